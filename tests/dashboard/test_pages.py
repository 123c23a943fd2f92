import plotly.io
import pytest

from dashboard.ui.text import plain
from tests.conftest import checked, page, run, words
from tests.dashboard.reading import read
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
    header, *rows = read(app).rows
    assert header == ["Device or default", "Precision", "On an H100", "WGS1", "WGS2", ""]
    assert len(rows) == 8


def test_one_kernel_drops_constant_columns_marks_what_differs_and_sorts_by_slowdown():
    query = {"kernel": "Xgemm", "precision": "32", "search": "2070super"}
    app = page("explore", **query, sort="-reference_slowdown")
    header, slower, faster = read(app).rows
    assert "All of these have GEMMK=0, KREG=1" in words(app) and "GEMMK" not in header
    assert (slower[:2], faster[:2]) == (
        ["NVIDIA GeForce RTX 2070 SUPER", "1.64×"],
        ["NVIDIA GeForce RTX 2070 Super", "1.14×"],
    )
    assert 0 < len(read(app).marked) < 2 * len(header)
    assert read(page("explore", **query, sort="reference_slowdown")).rows[1] == faster


def test_explore_says_which_parameter_moves_the_time():
    assert "affects the time of Xgemm most, in precision 32 (single)" in words(page("explore", view="time"))
    assert "No reference has timed" in words(page("explore", view="time", vendor="AMD"))


def test_copy_link_pins_the_version_and_the_defaults():
    pinned = "./?version=1.7.0&vendor=AMD&defaults=true&reference=nearest&view=overview"
    assert read(page("explore", vendor="amd")).shared == pinned
    assert read(page("compare")).shared.count("device=NVIDIA+GeForce+RTX+2070") == 2


@pytest.mark.parametrize(
    ("name", "query"),
    [
        ("explore", {"vendor": "Nope"}),
        ("explore", {"version": "Nope"}),
        ("explore", {"Nope": "1"}),
        ("explore", {"defaults": "Nope"}),
        ("compare", {"device": ["Nope", "Tesla T4"]}),
        ("outliers", {"entry": "Nope"}),
        ("outliers", {"reference": "Nope"}),
    ],
)
def test_a_link_naming_something_unknown_says_so(name, query):
    assert "'Nope'" in page(name, **query).warning[0].value


def test_a_links_problem_names_the_widget_and_no_key():
    [notice] = page("compare", view="neighbours", near="Nope", device=["T4", "P100"]).warning[:1]
    assert "“Nearest to” has no choice 'Nope'" in notice.value.replace("` ", "").replace(" `", "")


def test_an_empty_result_says_which_filter_to_loosen():
    assert "Loosen the vendor filter" in words(page("explore", vendor="AMD", architecture="SM7.5"))


def test_compare_opens_on_the_2070s_and_keeps_them_through_filters():
    app = page("compare")
    assert "They differ in 36 of 60 shared entries" in words(app)
    assert "On an H100, Xgemm 32 runs 1.44 times faster" in words(app)
    assert read(app).row("Xgemm")[:2] == ["B 1.44×", "same"]
    assert read(app).row("On an H100")[:2] == ["1.64×", "1.14×"]
    assert read(app).row("NWG")[:2] == ["128", "64"]
    checked(app.multiselect("vendor").select("AMD").run())
    assert "They differ in 36 of 60 shared entries" in words(app)
    assert "Tesla T4" not in app.selectbox("_add_device").options


def test_compare_applies_no_reference_to_another_vendor_until_asked():
    amd = ["AMD Radeon RX 6800 XT", "AMD Radeon RX 6900 XT"]
    app = page("compare", device=amd)
    assert "cannot tell which is faster" in words(app) and "×" not in read(app).text
    assert "reference=h100-reference" in read(app).links["Show the times on an H100 anyway"]
    assert "may say nothing about another vendor" in words(page("compare", device=amd, reference="h100"))


def test_outliers_opens_on_the_slow_list_with_a_proposal():
    shown = read(page("outliers"))
    assert shown.rows[1] == ["NVIDIA SM3.0 default", "XgemvFastRot 6464", "4.82×", "54"]
    assert shown.row("WPT3")[:2] == ["4", "32"]


def test_an_empty_list_of_outliers_leads_to_those_that_have_entries():
    links = read(page("outliers", vendor="AMD", show="defaults")).links
    assert any(words.startswith("May give wrong results: ") for words in links)


def test_my_device_shows_how_a_candidate_differs_and_which_gemm_kernel_runs():
    shown = read(page("device", device="AMD Radeon RX 6800", view="faster", kernel="Xgemm", precision="32"))
    assert "128 (was 64)" in shown.row("32", "1", "inferred")
    assert read(page("device", device="H100", precision="32", m="2000", n="2000")).rows[-1] == ["32", "1,280", "Xgemm"]


def test_the_timeline_has_values_dates_and_releases():
    shown = read(page("changes", view="timeline", kernel="Xgemm", precision="32"))
    assert "16 (was 64)" in shown.row("32", "1.6.3", "2024-06-13", "changed")


def test_tvms_gpus_filter_by_level():
    assert set(page("coverage", view="gpus", level="vendor").dataframe[0].value["level"]) == {"vendor"}


def test_outliers_opens_the_linked_entry():
    app = page("outliers", entry="Xgemm|32|NVIDIA|GPU|SM7.5|default")
    assert "**NVIDIA SM7.5 default, Xgemm 32**: GEMMK is 1" in words(app)


EVERY_VIEW = [
    *(("explore", {"view": view, "by": "architecture"}) for view in ("overview", "values", "space", "time")),
    *(("compare", {"view": view}) for view in ("overview", "parameters", "distance", "missing", "neighbours")),
    *(
        ("outliers", {"view": view})
        for view in ("slow", "odd", "ranked", "wrong-results", "constraints", "thresholds", "names", "gemmk-bug")
    ),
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


@pytest.mark.slow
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
        ("a`b\n# c", "`` a`b `` \\# c"),
        ("CPU @ 2.60GHz", r"CPU \@ 2.60GHz"),
    ],
)
def test_text_stays_text_in_markdown(text, markdown):
    assert plain(text) == markdown


def test_a_links_routine_may_name_its_precision():
    assert page("device", routine="sgemm").multiselect("precision").value == [32]


def test_code_that_was_not_measured_is_called_a_guess():
    assert "never timed on this device" in words(page("device", device="RX 6800", view="code"))
    assert "never timed on this device" not in words(page("device", view="code"))
