"""Times each page with much more data, and compares that with the same page on the shipped data."""

import time
from pathlib import Path
from statistics import median

from playwright.sync_api import Browser

from benchmarks import driving, inputs
from benchmarks.clicks import CLICKS, Wait, click_through, open_page, typical
from benchmarks.driving import APP, TUNESCOPE
from benchmarks.loading import once

_SHIPPED, _ROUNDS = "what ships", 2


def _first_view_ms(browser: Browser, url: str) -> float:
    start = time.perf_counter()
    page = open_page(browser, url)
    page.wait_for_selector(f"{driving.IDLE} h1", state="attached", timeout=120_000)
    wait = 1000 * (time.perf_counter() - start)
    page.close()
    return wait


def _report(what: str, waits: dict[str, float]) -> None:
    base = waits.pop(_SHIPPED)
    ratios = ", ".join(f"{wait / base:.2f} times with {name}" for name, wait in waits.items())
    print(f"{what}: {ratios} ({base:.0f} ms with {_SHIPPED})", flush=True)


def _long_run(browser: Browser, scratch: Path) -> None:
    once([*TUNESCOPE, "add", inputs.raw_database(scratch / "big.json", 1, 120_000)], scratch / "big")
    runs = {_SHIPPED: "h100-run-1: NVIDIA H100 80GB HBM3", "120,000 timings": "big: Card 0"}
    with driving.streamlit(APP, scratch / "big") as server:
        waits = {
            name: click_through(
                browser, f"{server.url}/runs?view=kernel&run={run}", "CLBlast version", ["1.6.3", "1.7.0"] * 2
            )
            for name, run in runs.items()
        }
    _report("Click on one kernel of a run", {name: typical(found).drawn_ms for name, found in waits.items()})


def main(shared: Path, scratch: Path) -> None:
    commands: dict[str, list[object]] = {
        _SHIPPED: ["versions"],
        "history": ["add", shared / "upstream" / "clblast-tables.bundle"],
        "ten times the devices": ["add", inputs.more_devices(scratch / "ten.csv", 10)],
    }
    for name, command in commands.items():
        once([*TUNESCOPE, *command], scratch / name)
    with driving.chromium() as browser:
        for path, click in CLICKS.items():
            views: dict[str, list[float]] = {name: [] for name in commands}
            clicks: dict[str, list[Wait]] = {name: [] for name in commands}
            for name in [*commands] * _ROUNDS:
                # A new server each time, so that the first view finds nothing cached.
                with driving.streamlit(APP, scratch / name) as server:
                    views[name].append(_first_view_ms(browser, f"{server.url}/{path}"))
                    clicks[name] += click_through(browser, f"{server.url}/{path}", *click)
            _report(f"First view of {path or 'explore'}", {name: median(found) for name, found in views.items()})
            _report(f"Click on {path or 'explore'}", {name: typical(found).drawn_ms for name, found in clicks.items()})
        _long_run(browser, scratch)
