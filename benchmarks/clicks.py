"""Times clicks in Chromium, and defines a representative click for each page."""

from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from playwright.sync_api import Browser, Page

from benchmarks import driving
from etl.clblast.kernels import kernel_label
from tunescope.tables.sql_query import EXAMPLES

VENDORS = "Vendor", ["NVIDIA", "AMD", "Intel", "ARM", "QUALCOMM"]
_KERNELS = "Kernel", [kernel_label(kernel) for kernel in ("Xgemm", "Xger", "Xdot", "Copy", "Xaxpy")]
_EXAMPLES = [EXAMPLES[name].title for name in ("shared", "untuned")]
# Each page's path, and the list and options to click there.
CLICKS = {
    "": VENDORS,
    "compare": _KERNELS,
    "outliers": VENDORS,
    "device": _KERNELS,
    "program": ("CLBlast version", ["1.6.3", "1.7.0"] * 2),
    "runs": _KERNELS,
    "changes": VENDORS,
    "review": ("Judge against", ["The version above", "The best-fitting version"] * 2),
    "coverage": VENDORS,
    "sql": ("Start from an example", _EXAMPLES * 2),
}
# A table is painted on a canvas. Its hidden copy for screen readers, inside the canvas, follows on a 200 ms timer.
_WATCH = """() => { window.waited = new Promise((done, fail) => {
  setTimeout(() => fail(new Error(ran ? 'The page did not come to rest' : 'The click changed nothing')), 30000);
  let start, drawn, settled, ran = false;
  const app = document.querySelector('[data-testid=stApp]'), main = document.querySelector('[data-testid=stMain]');
  const draw = () => drawn = settled = performance.now();
  const hidden = change => (change.target.closest ? change.target : change.target.parentElement)?.closest('canvas');
  const canvas = CanvasRenderingContext2D.prototype, fillText = canvas.fillText;
  canvas.fillText = function (...text) { draw(); fillText.apply(this, text); };
  addEventListener('pointerdown', () => start = performance.now(), {once: true, capture: true});
  const state = new MutationObserver(() => { ran = true; draw(); });
  const content = new MutationObserver(changes => {
    if (changes.every(hidden)) settled = performance.now(); else { ran ||= start; draw(); }
  });
  state.observe(app, {attributeFilter: ['data-test-script-state']});
  content.observe(main, {subtree: true, childList: true, characterData: true});
  const timer = setInterval(() => {
    if (!ran || app.dataset.testScriptState !== 'notRunning' || performance.now() - settled < 350) return;
    clearInterval(timer); state.disconnect(); content.disconnect(); canvas.fillText = fillText;
    done([drawn - start, settled - start]);
  }, 50);
})}"""


class Wait(NamedTuple):
    """The time from pressing the mouse button to the last visible change, and to the last change of any kind."""

    drawn_ms: float
    settled_ms: float


def typical(waits: Sequence[Wait]) -> Wait:
    return Wait(*map(median, zip(*waits, strict=True)))


def open_page(browser: Browser, url: str) -> Page:
    page = browser.new_page(viewport={"width": 1280, "height": 900})
    page.goto(url)
    return page


def click_through(browser: Browser, url: str, label: str, options: Sequence[str]) -> list[Wait]:
    """Opens a page as a new visitor, and clicks the options one after another."""
    page, waits = open_page(browser, url), []
    page.wait_for_selector(f"{driving.IDLE} h1", timeout=120_000)
    page.wait_for_timeout(2000)
    for option in options:
        driving.offer(page, label, option)
        page.wait_for_timeout(300)
        page.evaluate(_WATCH)
        page.get_by_role("option", name=option, exact=True).click()
        waits.append(Wait(*page.evaluate("window.waited")))
        driving.close_list(page)
    page.close()
    return waits
