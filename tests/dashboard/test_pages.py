import plotly.io
import pytest

from dashboard.ui.text import plain
from tests.conftest import checked, page, run, words
from tests.samples import ENTRIES, table_text, write


def test_explore_opens_on_the_newest_release():
    app = page("explore")
    assert "CLBlast 1.7.0 holds 12,231 entries: 8,774 tuned on 173 devices" in words(app)
    assert len(app.dataframe[0].value) == 12231


def test_filters_cascade_and_one_kernel_gives_parameter_columns():
    app = page("explore")
    checked(app.multiselect("vendor").select("NVIDIA").run())
    assert app.multiselect("architecture").options[-3:] == ["SM8.9 (Ada Lovelace)", "SM12.0 (Blackwell)", "default"]
    assert "Fiji" not in app.multiselect("architecture").options
    checked(app.multiselect("kernel").select("Xdot").run())
    checked(app.toggle("defaults").set_value(False).run())
    checked(app.text_input("search").input("2070 super").run())
    assert list(app.dataframe[0].value.columns[-2:]) == ["WGS1", "WGS2"]
    assert len(app.dataframe[0].value) == 8


def test_copy_link_pins_the_version_and_the_defaults():
    assert "version=1.7.0&vendor=AMD&defaults=true&view=overview" in page("explore", vendor="amd").code[0].value
    assert page("compare").code[0].value.count("device=NVIDIA+GeForce+RTX+2070") == 2


@pytest.mark.parametrize(
    ("name", "query"),
    [
        ("explore", {"vendor": "Nope"}),
        ("explore", {"version": "Nope"}),
        ("explore", {"Nope": "1"}),
        ("explore", {"defaults": "Nope"}),
        ("compare", {"device": ["Nope", "Tesla T4"]}),
        ("outliers", {"entry": "Nope"}),
    ],
)
def test_a_link_naming_something_unknown_says_so(name, query):
    assert "'Nope'" in page(name, **query).warning[0].value


def test_an_empty_result_says_which_filter_to_loosen():
    assert "Loosen the vendor filter" in words(page("explore", vendor="AMD", architecture="SM7.5"))


def test_compare_opens_on_the_2070s_and_keeps_them_through_filters():
    app = page("compare")
    assert "They differ in 36 of 60 shared entries" in words(app)
    assert "NVIDIA SM7.5 default" in app.dataframe[0].value
    checked(app.multiselect("vendor").select("AMD").run())
    assert "They differ in 36 of 60 shared entries" in words(app)
    assert "Tesla T4" not in app.multiselect("device").options


def test_outliers_opens_the_linked_entry():
    app = page("outliers", entry="Xgemm|32|NVIDIA|GPU|SM7.5|default")
    assert "**NVIDIA SM7.5 default, Xgemm 32**: GEMMK is 1" in words(app)


EVERY_VIEW = [
    *(("explore", {"view": view, "by": "architecture"}) for view in ("overview", "values", "space")),
    *(("compare", {"view": view}) for view in ("parameters", "missing", "neighbours")),
    *(("outliers", {"view": view}) for view in ("ranked", "constraints", "thresholds", "names", "gemmk-bug")),
    ("compare", {"view": "measured"}),
    *(("device", {"view": view}) for view in ("gets", "faster", "measure", "code")),
    *(("runs", {"view": view}) for view in ("kernels", "kernel", "noise", "ready")),
    ("compare", {"view": "hardware"}),
    *(("changes", {"view": view}) for view in ("versions", "cards", "upgrade", "timeline", "growth")),
    *(("changes", {"show": part}) for part in ("devices", "affected", "parameters", "all")),
    ("review", {"base": "chosen", "all": "true"}),
    *(("coverage", {"view": view}) for view in ("map", "gpus", "next", "half")),
    ("coverage", {"by": "device"}),
    ("sql", {}),
]


@pytest.mark.parametrize("version", ["1.5.3", "tiny", "lone"])
def test_every_view_works_at_any_version_and_draws_valid_charts(version, tmp_path):
    if version != "1.5.3":
        entries = [entry._replace(kernel="Xnew") for entry in (ENTRIES if version == "tiny" else ENTRIES[-1:])]
        run("add", write(tmp_path / f"{version}.hpp", table_text(entries)))
    for name, query in EVERY_VIEW:
        app = page(name, version=version, **query)
        assert [error.value for error in app.error if "May give wrong" not in error.value] == [], (name, query)
        assert app.selectbox("version").value == version
        for chart in app.get("plotly_chart"):
            assert plotly.io.from_json(chart.proto.spec).data, (name, query)


@pytest.mark.parametrize(
    ("text", "markdown"),
    [
        ("Intel(R) Core(TM) i7-920", "Intel(R) Core(TM) i7-920"),
        ("T4 [SM7.5] [a](b)", r"T4 \[SM7.5\] \[a\](b)"),
        ("COPY_VW _x_", r"COPY_VW \_x\_"),
        ("![a](//h/i) <b>", "` ![a](//h/i) ` ` <b> `"),
        ("www.a.b a@b.c :smile: $x$", "` www.a.b ` ` a@b.c ` ` :smile: ` ` $x$ `"),
        ("a`b\n# c", "`` a`b `` ` # ` c"),
    ],
)
def test_text_stays_text_in_markdown(text, markdown):
    assert plain(text) == markdown
