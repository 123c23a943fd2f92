from urllib.parse import urlencode

from playwright.sync_api import expect


def test_a_click_on_a_header_sorts_all_rows_of_a_large_result(server, visit):
    page = visit(f"{server}/sql?{urlencode({'q': 'SELECT range AS n FROM range(5000)'})}")
    grid = page.get_by_test_id("stDataFrame")
    # The grid is a canvas, but it repeats its visible cells as text for screen readers.
    first_cell = grid.locator("td").first
    expect(first_cell).to_have_text("0")
    for _ in ("ascending", "descending"):
        grid.hover(position={"x": 18, "y": 17})
        grid.click(position={"x": 18, "y": 17}, delay=80)
        page.wait_for_timeout(1000)
    expect(first_cell).to_have_text("4999")
