"""Measures what a user waits for in Chromium: the launch, and a filter click on each page."""

import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path
from statistics import median
from typing import NamedTuple

import pandas as pd
from playwright.sync_api import Browser

from benchmarks import driving, inputs
from benchmarks.clicks import CLICKS, VENDORS, Wait, click_through, open_page, typical
from benchmarks.driving import APP

BARE = Path(__file__).with_name("bare_app.py")
_ROUNDS, _CLICK_ROUNDS = 3, 5
_STREAMLIT_DEFAULTS = "--runner.postScriptGC=true"


class Turn(NamedTuple):
    """A page's clicks, and the bare page's right after them. The machine's speed drifts within minutes."""

    page: Wait
    bare: Wait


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


def _clicks(browser: Browser, scratch: Path) -> dict[str, list[Turn]]:
    with (
        driving.streamlit(BARE, scratch, _STREAMLIT_DEFAULTS) as bare,
        driving.streamlit(BARE, scratch) as without_collection,
        driving.streamlit(APP, scratch / "home") as ours,
    ):
        pages = {path or "explore": (f"{ours.url}/{path}", click) for path, click in CLICKS.items()}
        pages["the bare page without forced garbage collection"] = without_collection.url, VENDORS
        turns: dict[str, list[Turn]] = {name: [] for name in pages}
        for name, (url, click) in [*pages.items()] * _CLICK_ROUNDS:
            page = typical(click_through(browser, url, *click))
            turns[name].append(Turn(page, typical(click_through(browser, bare.url, *VENDORS))))
    return turns


def main(shared: Path, scratch: Path) -> None:
    with driving.chromium() as browser:
        launches = [
            [_launch_seconds(browser, app, scratch / f"first-{turn}") for app in (APP, BARE)] for turn in range(_ROUNDS)
        ]
        ours, theirs = map(median, zip(*launches, strict=True))
        print(f"Launch to first chart: {ours / theirs:.2f} times the bare page ({ours:.2f} s against {theirs:.2f} s)")
        turns, datasette = _clicks(browser, scratch), _datasette_ms(browser, scratch)
    bare = typical([turn.bare for of_page in turns.values() for turn in of_page])
    print(f"The bare page: drawn after {bare.drawn_ms:.0f} ms, settled after {bare.settled_ms:.0f} ms")
    for name, of_page in turns.items():
        drawn = [turn.page.drawn_ms / turn.bare.drawn_ms for turn in of_page]
        settled = [turn.page.settled_ms / turn.bare.settled_ms for turn in of_page]
        print(
            f"Click on {name}: drawn {median(drawn):.2f} times bare ({min(drawn):.2f} to {max(drawn):.2f}), "
            f"settled {median(settled):.2f}"
        )
    explore = typical([turn.page for turn in turns["explore"]])
    print(f"Click on explore: {explore.drawn_ms / datasette:.2f} times Datasette's facet ({datasette:.0f} ms)")
