import re

import plotly.io
import pytest

from dashboard.ui.text import plain
from tests.conftest import page, run, words
from tests.dashboard.reading import read
from tests.samples import ENTRIES, table_text, write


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


def test_the_timeline_has_values_dates_and_releases():
    shown = read(page("changes", view="timeline", kernel="Xgemm", precision="32"))
    assert "16 (was 64)" in shown.row("single", "1.6.3", "2024-06-13", "changed")


def test_tvms_gpus_filter_by_level():
    _, *rows = read(page("coverage", view="gpus", level="vendor")).rows
    assert len(rows) > 5 and all("Its vendor's default" in row for row in rows)


EVERY_VIEW = [
    *(("explore", {"view": view, "by": "architecture"}) for view in ("overview", "values", "space", "time")),
    *(("compare", {"view": view}) for view in ("overview", "parameters", "distance", "missing", "neighbours")),
    *(
        ("outliers", {"view": view})
        for view in (
            "worse",
            "slow",
            "odd",
            "ranked",
            "wrong-results",
            "constraints",
            "thresholds",
            "names",
            "gemmk-bug",
        )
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
        shown = read(app)
        cells = {cell for row in shown.rows for cell in row}
        assert not cells & {"nan", "None", "<NA>", "#1"}, (name, query)
        assert not re.search(r"\bnan\b|\b(Xgemm\w*|Xdot|precision) (16|32|64|3232|6464)\b", shown.prose), (name, query)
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


@pytest.mark.parametrize("name", ["compare", "outliers"])
def test_an_unknown_view_is_reported_once(name):
    assert len(page(name, view="nope").warning) == 1
