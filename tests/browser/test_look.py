"""Every page opens on a sentence, a chart and a table, and stays legible on a phone."""

import pytest
from playwright.sync_api import expect

from tests.browser.conftest import says

PAGES = ["", "compare", "outliers", "device", "program", "runs", "changes", "review", "coverage"]
PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True}
# The visible words above the chart. The header and the controls are not prose.
WORDS_ABOVE = """top => {
  const texts = document.createTreeWalker(document.querySelector('[data-testid=stMain]'), NodeFilter.SHOW_TEXT);
  let prose = '';
  while (texts.nextNode()) {
    const parent = texts.currentNode.parentElement;
    const isProse = !parent.closest('.st-key-header, button, label, table, [data-tag], .ts-switch');
    const isAbove = parent.checkVisibility() && parent.getBoundingClientRect().bottom <= top;
    if (isProse && isAbove) prose += ` ${texts.currentNode.data}`;
  }
  return prose.split(/\\s+/).filter(word => /\\w/.test(word));
}"""
# The texts of a chart that overlap another one or leave the chart, and the cells that hide part of their text.
ILLEGIBLE = """() => {
  const found = [];
  for (const chart of document.querySelectorAll('.js-plotly-plot')) {
    const frame = chart.getBoundingClientRect();
    const upright = [...chart.querySelectorAll('text')].filter(text => text.textContent && !text.getCTM().b);
    const boxes = upright.map(text => [text.textContent, text.getBoundingClientRect()]);
    boxes.forEach(([words, box], index) => {
      if (box.left < frame.left - 2 || box.right > frame.right + 2) found.push(words);
      for (const [others, other] of boxes.slice(0, index)) {
        const across = Math.min(box.right, other.right) - Math.max(box.left, other.left);
        const down = Math.min(box.bottom, other.bottom) - Math.max(box.top, other.top);
        if (across > 2 && down > 5) found.push(`${words} over ${others}`);
      }
    });
  }
  const cells = [...document.querySelectorAll('.ts-sheet td, .ts-sheet th')];
  return [...found, ...cells.filter(cell => cell.scrollWidth > cell.clientWidth + 1).map(cell => cell.textContent)];
}"""


def first_chart(page):
    page.locator(".js-plotly-plot .xtick, .js-plotly-plot .ytick").first.wait_for(state="attached")
    return page.locator(".js-plotly-plot").first


@pytest.mark.parametrize("path", PAGES)
def test_the_first_screen_has_a_sentence_a_chart_and_the_top_of_the_table(server, visit, path):
    page = visit(f"{server}/{path}")
    top = first_chart(page).bounding_box()["y"]
    assert top <= 480
    assert 5 < len(page.evaluate(WORDS_ABOVE, top)) <= 60
    expect(page.locator(".ts-verdict").first).to_be_in_viewport()
    expect(page.locator(".ts-sheet th").first).to_be_in_viewport()
    assert page.evaluate(ILLEGIBLE) == []


@pytest.mark.parametrize("path", [*PAGES, "compare?device=2070+Super&device=2070+SUPER"])
def test_on_a_phone_nothing_overprints_or_is_cut(server, visit, path):
    page = visit(f"{server}/{path}", **PHONE)
    first_chart(page)
    assert page.get_by_test_id("stMain").evaluate("main => main.scrollWidth") <= 390
    assert page.evaluate(ILLEGIBLE) == []


def test_on_a_phone_the_name_keeps_the_sidebar_button_off_the_menu(server, visit):
    page = visit(server, **PHONE)
    expect(page.locator(".ts-menu .ts-name")).to_be_visible()
    button = page.get_by_test_id("stExpandSidebarButton").bounding_box()
    assert button["y"] + button["height"] <= page.locator(".ts-menu a").first.bounding_box()["y"] + 4


def test_a_wide_chart_scrolls_on_a_phone(server, visit):
    assert first_chart(visit(f"{server}/?view=values", **PHONE)).bounding_box()["width"] > 800


def test_a_term_explains_itself_on_hover_and_on_a_tap(server, visit):
    page = visit(server)
    page.locator("dfn", has_text="defaults").first.hover()
    expect(page.get_by_role("tooltip")).to_contain_text("for a device that it does not list")
    page = visit(server, **PHONE)
    page.locator("dfn", has_text="CLBlast").first.tap()
    expect(page.get_by_role("tooltip")).to_be_in_viewport(ratio=1)


def test_a_caveat_opens_on_a_click_and_closes_on_a_click_elsewhere(server, visit):
    page = visit(f"{server}/compare?precision=64")
    detail = page.get_by_text("GEMMSTRIDEDBATCHED")
    expect(detail).to_be_hidden()
    page.get_by_text("6 routines can give wrong results").click()
    expect(detail).to_be_in_viewport()
    page.locator("h1").click()
    expect(detail).to_be_hidden()


def test_a_table_sorts_by_a_far_column_and_keeps_its_first_one_in_view(server, visit):
    page = visit(f"{server}/?kernel=Xgemm&precision=32", **PHONE)
    page.get_by_role("link", name="VWN", exact=True).click()
    says(page, "VWN ↑")
    page.get_by_role("link", name="VWN ↑").click()
    says(page, "VWN ↓")
    expect(page.get_by_role("link", name="VWN ↓")).to_be_in_viewport()
    expect(page.locator("tbody td").first).to_be_in_viewport(ratio=0.9)
    expect(page.locator("tbody tr").first.locator("td.value").last).to_have_text("8")


def test_on_a_phone_a_tap_on_a_row_brings_its_details_into_view(server, visit):
    page = visit(f"{server}/outliers?view=slow", **PHONE)
    page.get_by_role("link", name="NVIDIA SM8.6 default").first.tap()
    expect(page.locator(".st-key-details")).to_contain_text("NVIDIA SM8.6 default")
    expect(page.get_by_role("button", name="Download a patch for this entry")).to_be_in_viewport()


def test_a_bar_that_several_devices_share_stays_in_its_row(server, visit):
    page = visit(f"{server}/compare?device=2070+SUPER&device=2080+Ti&device=Tesla+T4")
    bars = first_chart(page).locator(".bars .point path")
    heights = bars.evaluate_all("bars => bars.map(bar => bar.getBBox().height)")
    assert len(heights) > 20 and max(heights) < 26
    assert page.evaluate(ILLEGIBLE) == []


def test_a_vendors_map_leaves_the_top_of_the_table_in_view(server, visit):
    page = visit(f"{server}/coverage?vendor=NVIDIA")
    first_chart(page)
    expect(page.locator(".ts-sheet th").first).to_be_in_viewport()
