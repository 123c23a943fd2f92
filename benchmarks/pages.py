"""What a user waits for in Chromium: the launch, and a filter click on each page."""

import sqlite3
import sys
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from statistics import median

import pandas as pd
from playwright.sync_api import Browser, Page

from benchmarks import driving, inputs
from benchmarks.driving import APP, IDLE, TUNESCOPE
from benchmarks.loading import once

BARE = Path(__file__).with_name("bare_app.py")
_AS_STREAMLIT_COMES = "--runner.postScriptGC=true"
_VENDORS = "Vendor", ["NVIDIA", "AMD", "Intel", "ARM", "QUALCOMM"]
_KERNELS = "Kernel", ["Xgemm", "Xger", "Xdot", "Copy", "Xaxpy"]
_EXAMPLES = ["Devices with identical Xgemm entries", "TVM's architectures that CLBlast lacks"]
# Each page's path, and the list and options to click there.
CLICKS = {
    "": _VENDORS,
    "compare": _KERNELS,
    "outliers": _VENDORS,
    "device": _KERNELS,
    "runs": _KERNELS,
    "changes": _VENDORS,
    "review": ("Judge against", ["The version above", "The nearest version"] * 2),
    "coverage": _VENDORS,
    "sql": ("Start from an example", _EXAMPLES * 2),
}
# From the click to the last change on the page, once the script has ended and the page is still.
_WATCH = """() => { window.waited = new Promise(done => {
  let start, last, ran = false;
  const app = document.querySelector('[data-testid=stApp]'), main = document.querySelector('[data-testid=stMain]');
  const idle = () => app.dataset.testScriptState === 'notRunning';
  addEventListener('pointerdown', () => start = performance.now(), {once: true, capture: true});
  new MutationObserver(() => { ran = true; last = performance.now(); })
    .observe(app, {attributeFilter: ['data-test-script-state']});
  new MutationObserver(() => last = performance.now())
    .observe(main, {subtree: true, childList: true, characterData: true});
  const timer = setInterval(() => {
    if (ran && idle() && performance.now() - last > 350) { clearInterval(timer); done(last - start); }
  }, 50);
})}"""


def _open(browser: Browser, url: str) -> Page:
    page = browser.new_page(viewport={"width": 1280, "height": 900})
    page.goto(url)
    return page


def click_ms(browser: Browser, url: str, label: str, options: Sequence[str]) -> float:
    """The median over the options, clicked one after another."""
    page, waits = _open(browser, url), []
    page.wait_for_selector(f"{IDLE} h1", timeout=120_000)
    page.wait_for_timeout(1200)
    for option in options:
        driving.offer(page, label, option)
        page.wait_for_timeout(150)
        page.evaluate(_WATCH)
        page.get_by_role("option", name=option, exact=True).click()
        waits.append(float(page.evaluate("window.waited")))
        page.keyboard.press("Escape")
    page.close()
    return median(waits)


def _launch_seconds(browser: Browser, script: Path, home: Path) -> float:
    start = time.perf_counter()
    with driving.streamlit(script, home) as server:
        page = _open(browser, server.url)
        page.wait_for_selector(".js-plotly-plot .bars .point", state="attached", timeout=60_000)
        seconds = time.perf_counter() - start
        page.close()
    return seconds


def _datasette_ms(browser: Browser, scratch: Path) -> float:
    file, port, waits = scratch / "clblast.db", driving.free_port(), []
    with closing(sqlite3.connect(file)) as connection:
        pd.read_csv(inputs.NEWEST).to_sql("entries", connection, index=False)
    with driving.listening(
        [sys.executable, "-m", "datasette", str(file), "-h", "127.0.0.1", "-p", str(port)], port, {}
    ) as server:
        facets = "&".join(f"_facet={name}" for name in ("vendor", "architecture", "kernel", "precision"))
        page = _open(browser, server.url)
        for vendor in _VENDORS[1]:
            page.goto(f"{server.url}/clblast/entries?{facets}")
            with page.expect_navigation():
                page.locator(".facet-info").get_by_role("link", name=vendor, exact=True).click()
            waits.append(float(page.evaluate("performance.getEntriesByType('navigation')[0].domComplete")))
        page.close()
    return median(waits)


def main(shared: Path, scratch: Path) -> None:
    with driving.chromium() as browser:
        launches = [
            [_launch_seconds(browser, app, scratch / f"first-{turn}") for app in (APP, BARE)] for turn in range(3)
        ]
        ours, bare = map(median, zip(*launches, strict=True))
        print(f"Launch to first chart: {ours / bare:.2f} times the bare page ({ours:.2f} s against {bare:.2f} s)")
        with (
            driving.streamlit(BARE, scratch, _AS_STREAMLIT_COMES) as baseline,
            driving.streamlit(APP, scratch / "home") as server,
        ):
            # The two take turns, so that a busy moment of the machine falls on both.
            turns = [
                (path, click_ms(browser, f"{server.url}/{path}", *click), click_ms(browser, baseline.url, *_VENDORS))
                for _ in range(2)
                for path, click in CLICKS.items()
            ]
        bare = median(turn[2] for turn in turns)
        waits = {path: median(turn[1] for turn in turns if turn[0] == path) for path in CLICKS}
        for path, wait in waits.items():
            print(f"Click on {path or 'explore'}: {wait / bare:.2f} times bare ({wait:.0f} against {bare:.0f} ms)")
        theirs = _datasette_ms(browser, scratch)
        print(f"Click on explore: {waits[''] / theirs:.2f} times Datasette's facet ({theirs:.0f} ms)")


def at_scale(shared: Path, scratch: Path) -> None:
    """Each page with more data, beside the same page with what ships."""
    more = {
        "history": shared / "upstream" / "clblast-tables.bundle",
        "ten times the devices": inputs.more_devices(scratch / "ten.csv", 10),
    }
    for name, source in more.items():
        once([*TUNESCOPE, "add", source], scratch / name)
    once([*TUNESCOPE, "add", inputs.raw_database(scratch / "big.json", 1, 120_000)], scratch / "big")
    with (
        driving.chromium() as browser,
        driving.streamlit(APP, scratch / "plain") as plain,
        driving.streamlit(APP, scratch / "history") as history,
        driving.streamlit(APP, scratch / "ten times the devices") as ten,
    ):
        for path, click in CLICKS.items():
            base, *others = (click_ms(browser, f"{server.url}/{path}", *click) for server in (plain, history, ten))
            ratios = ", ".join(f"{wait / base:.2f} times with {name}" for name, wait in zip(more, others, strict=True))
            print(f"Click on {path or 'explore'}: {ratios} ({base:.0f} ms with what ships)")
        with driving.streamlit(APP, scratch / "big") as server:
            big, small = (
                click_ms(browser, f"{server.url}/runs?view=kernel&run={run}", "CLBlast version", ["1.6.3", "1.7.0"] * 2)
                for run in ("big: Card 0", "h100-run-1: NVIDIA H100 80GB HBM3")
            )
        print(f"Click on a run of 120,000 timings: {big / small:.2f} times the H100's ({big:.0f} ms)")
