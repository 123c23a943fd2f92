"""What the page Coverage shows."""

import plotly.io
import pytest

from tests.conftest import page, words
from tests.dashboard.reading import read


def figure(app):
    (chart,) = app.get("plotly_chart")
    return plotly.io.from_json(chart.proto.spec)


def test_it_opens_on_a_bar_for_each_vendor_and_on_the_newest_untuned_architecture():
    app = page("coverage")
    shown, drawn = read(app), figure(app)
    assert shown.verdict.startswith("4 of 65 architectures are not tuned at all, such as NVIDIA SM10.0 (Blackwell)")
    assert shown.rows[1] == ["NVIDIA SM10.0 (Blackwell)", "0%", "", "62 of 80", "18 of 80"]
    assert all(row[0].endswith("Jetson") for row in read(page("coverage", rows="all")).rows[-5:])
    place = drawn.layout.yaxis.ticktext.index("NVIDIA")
    assert (drawn.data[0].text[place], drawn.data[0].customdata[place]) == ("56%", "vendor=NVIDIA&by=architecture")


@pytest.mark.parametrize("query", [{"by": "architecture"}, {"by": "device"}, {"vendor": "AMD"}])
def test_a_link_to_the_map_opens_the_map(query):
    (cells,) = figure(page("coverage", **query)).data
    assert (cells.type, cells.x[1]) == ("heatmap", "Large matrix multiply (Xgemm), single")


def test_tune_next_names_the_vendor_and_puts_jetsons_last():
    app = page("coverage", view="next")
    shown = read(app)
    assert shown.verdict.startswith("Tune NVIDIA SM10.0 (Blackwell) next")
    assert shown.row("AMD Vega")[1] == "41"
    assert ["no OpenCL driver" in row[-1] for row in shown.rows[-6:]] == [False, *[True] * 5]
    assert figure(app).layout.yaxis.ticktext[:2] == ("NVIDIA SM10.0 (Blackwell)", "NVIDIA SM9.0 (Hopper)")
    assert "To tune AMD Vega" in words(page("coverage", view="next", of="Vega"))
    assert read(page("coverage", view="next", architecture="SM8.7")).verdict.startswith("Only Jetsons")


def test_the_gpus_say_in_words_what_they_get():
    shown = read(page("coverage", view="gpus", level="vendor"))
    assert shown.verdict.endswith("58 get their vendor's default.")
    assert {row[3] for row in shown.rows[1:]} == {"Its vendor's default"}


def test_half_precision_has_the_only_empty_bar():
    assert figure(page("coverage", view="half")).data[0].x == (0, 52, 52, 52, 52)


@pytest.mark.parametrize("view", ["next", "gpus", "half"])
def test_an_empty_view_offers_the_click_that_fills_it(view):
    assert "vendor" not in read(page("coverage", view=view, vendor="Apple")).links["Show everything"]
