"""Measures what a user waits for in Chromium: the launch, and a filter click on each page."""

import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path
from statistics import median

import pandas as pd
from playwright.sync_api import Browser

from benchmarks import driving, inputs
from benchmarks.clicks import CLICKS, VENDORS, Wait, click_through, open_page, typical
from benchmarks.driving import APP

BARE = Path(__file__).with_name("bare_app.py")
_ROUNDS = 3
_STREAMLIT_DEFAULTS = "--runner.postScriptGC=true"


def _launch_seconds(browser: Browser, script: Path, home: Path) -> float:
    start = time.perf_counter()
    with driving.streamlit(script, home) as server:
        page = open_page(browser, server.url)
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
        page = open_page(browser, server.url)
        for vendor in VENDORS[1] * _ROUNDS:
            page.goto(f"{server.url}/clblast/entries?{facets}")
            with page.expect_navigation():
                page.locator(".facet-info").get_by_role("link", name=vendor, exact=True).click()
            waits.append(float(page.evaluate("performance.getEntriesByType('navigation')[0].domComplete")))
        page.close()
    return median(waits)


def _clicks(browser: Browser, scratch: Path) -> dict[str, Wait]:
    with (
        driving.streamlit(BARE, scratch, _STREAMLIT_DEFAULTS) as bare,
        driving.streamlit(BARE, scratch) as tuned,
        driving.streamlit(APP, scratch / "home") as ours,
    ):
        waits: dict[str, list[Wait]] = {}
        # Pages and baselines take turns, so that changes in the machine's load affect all of them.
        for turn, (path, click) in enumerate([*CLICKS.items()] * _ROUNDS):
            name, baseline = ("tuned", tuned) if turn % 2 else ("bare", bare)
            waits.setdefault(path, []).extend(click_through(browser, f"{ours.url}/{path}", *click))
            waits.setdefault(name, []).extend(click_through(browser, baseline.url, *VENDORS))
    return {name: typical(found) for name, found in waits.items()}


def main(shared: Path, scratch: Path) -> None:
    with driving.chromium() as browser:
        launches = [
            [_launch_seconds(browser, app, scratch / f"first-{turn}") for app in (APP, BARE)] for turn in range(_ROUNDS)
        ]
        ours, theirs = map(median, zip(*launches, strict=True))
        print(f"Launch to first chart: {ours / theirs:.2f} times the bare page ({ours:.2f} s against {theirs:.2f} s)")
        waits, datasette = _clicks(browser, scratch), _datasette_ms(browser, scratch)
    bare, tuned = waits.pop("bare"), waits.pop("tuned")
    print(f"The bare page: drawn after {bare.drawn_ms:.0f} ms, settled after {bare.settled_ms:.0f} ms")
    print(f"With Tunescope's settings: drawn after {tuned.drawn_ms:.0f} ms")
    for path, (drawn, settled) in waits.items():
        print(
            f"Click on {path or 'explore'}: drawn after {drawn:.0f} ms, {drawn / bare.drawn_ms:.2f} times bare, "
            f"{drawn / tuned.drawn_ms:.2f} with those settings; settled {settled / bare.settled_ms:.2f} times bare"
        )
    print(f"Click on explore: {waits[''].drawn_ms / datasette:.2f} times Datasette's facet ({datasette:.0f} ms)")
