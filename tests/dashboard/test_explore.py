import pytest

from tests.conftest import checked, h100_times, page, words
from tests.dashboard.reading import read, traces


def test_it_opens_on_what_clblast_is_and_what_a_default_costs(tables):
    app = page("explore")
    assert read(app).verdict == (
        "CLBlast, a matrix library for GPUs, is tuned for speed on 173 devices. "
        "Any other gets defaults: an H100, for one, runs up to 3.1× slower."
    )
    times = h100_times("Xger", 32)
    default = tables["Xger", 32].entries["NVIDIA", "GPU", "default", "default"]
    assert 1 + traces(app)[0]["x"][0] == pytest.approx(times[default] / min(times.values()), abs=0.001)
    assert "CLBlast 1.7.0 holds 12,231 entries: 8,774 tuned on 173 devices" in words(app)


def test_the_table_opens_on_timed_rows_in_single_precision():
    _, first, *rest = read(page("explore")).rows
    assert first[:4] == ["NVIDIA GeForce RTX 5060 Laptop GPU", "Large matrix multiply (Xgemm)", "single", "2% slower"]
    assert all(row[2] == "single" and row[3] for row in rest)


def test_sorting_orders_all_rows_and_not_only_those_shown():
    assert read(page("explore", sort="-reference_slowdown")).rows[1][1:4] == [
        "Dot product (Xdot)",
        "single",
        "14.9× slower",
    ]
    architectures = [
        row[5]
        for row in read(page("explore", vendor="NVIDIA", precision="32", search="rtx", sort="-architecture")).rows
    ]
    assert architectures[:2] == ["Architecture ↓", "SM12.0"]


def test_filters_cascade_and_one_kernel_gives_parameter_columns():
    app = page("explore")
    checked(app.multiselect("vendor").select("NVIDIA").run())
    assert app.multiselect("architecture").options[-3:] == ["SM8.9 (Ada Lovelace)", "SM12.0 (Blackwell)", "default"]
    assert "Fiji" not in app.multiselect("architecture").options
    checked(app.multiselect("kernel").select("Xdot").run())
    checked(app.toggle("defaults").set_value(False).run())
    checked(app.text_input("search").input("2070 super").run())
    header, *rows = read(app).rows
    assert header == ["Parameters made for", "Precision", "Tried on an H100, against the best", "WGS1", "WGS2", ""]
    assert len(rows) == 8


def test_one_kernel_drops_constant_columns_and_sorts_by_time_or_by_a_parameter():
    query = {"kernel": "Xgemm", "precision": "32", "search": "2070super"}
    app = page("explore", **query, sort="-reference_slowdown")
    header, slower, faster = read(app).rows
    assert "All of these have GEMMK=0, KREG=1" in words(app) and "GEMMK" not in header
    assert slower[:2] == ["NVIDIA GeForce RTX 2070 SUPER", "64% slower"]
    assert faster[:2] == ["NVIDIA GeForce RTX 2070 Super", "14% slower"]
    assert read(page("explore", **query, sort="reference_slowdown")).rows[1] == faster
    assert read(page("explore", **query, sort="NWG")).rows[1] == faster


def test_one_kernel_colours_only_the_values_far_from_the_default():
    [html] = [each.proto.body for each in page("explore", kernel="Xgemm").get("html") if "<table" in each.proto.body]
    coloured = html.count('larger"') + html.count('smaller"')
    assert 0.02 < coloured / html.count('<td class="value') < 0.15
    assert 'class="value larger" data-hint="The default has 8">32<' in html


def test_it_says_which_parameter_moves_the_time():
    assert (
        "time of large matrix multiply (Xgemm) in single precision most" in read(page("explore", view="time")).verdict
    )
    untimed = read(page("explore", view="time", vendor="AMD"))
    assert "No reference has timed" in untimed.verdict and "Show the times on an H100 anyway" in untimed.links


def test_an_empty_result_offers_the_click_that_fills_it():
    shown = read(page("explore", vendor="AMD", architecture="SM7.5"))
    assert "Loosen the vendor filter" in shown.verdict and shown.links["Clear all filters"] == "./"
    hidden = read(page("explore", vendor="AMD", search="Tesla T4"))
    assert hidden.links["See what CLBlast does on that device"] == "device?device=Tesla+T4"


@pytest.mark.parametrize("name", ["explore", "outliers"])
def test_a_card_that_no_table_lists_gets_the_verdict_of_its_own_page(name):
    app = page(name, search="L40S")
    assert "L40S is not tuned" in read(app).verdict
    assert read(app).verdict == read(page("device", device="L40S")).verdict
    assert read(app).links["open it on My device"] == "device?device=L40S"
    assert len(app.get("plotly_chart")) == 1


@pytest.mark.parametrize(("name", "query"), [("explore", {"defaults": "false"}), ("outliers", {"show": "defaults"})])
def test_clear_filters_also_clears_the_pages_own(name, query):
    app = page(name, **query)
    [button] = [button for button in app.button if button.label == "Clear filters"]
    assert read(checked(button.click().run())).verdict == read(page(name)).verdict != read(page(name, **query)).verdict
