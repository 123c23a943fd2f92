"""Each page with more data, beside the same page with what ships."""

import time
from pathlib import Path
from statistics import median

from playwright.sync_api import Browser

from benchmarks import driving, inputs
from benchmarks.clicks import CLICKS, click_through, open_page, typical
from benchmarks.driving import APP, TUNESCOPE
from benchmarks.loading import once

_SHIPPED = "what ships"


def _first_view_ms(browser: Browser, home: Path, path: str) -> float:
    """On a server that has drawn nothing yet, so that no answer is kept."""
    with driving.streamlit(APP, home) as server:
        start = time.perf_counter()
        page = open_page(browser, f"{server.url}/{path}")
        page.wait_for_selector(f"{driving.IDLE} canvas", state="attached", timeout=120_000)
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
            views = {name: median(_first_view_ms(browser, scratch / name, path) for _ in range(3)) for name in commands}
            _report(f"First view of {path or 'explore'}", views)
            waits = {}
            for name in commands:
                with driving.streamlit(APP, scratch / name) as server:
                    waits[name] = typical(click_through(browser, f"{server.url}/{path}", *click)).drawn_ms
            _report(f"Click on {path or 'explore'}", waits)
        _long_run(browser, scratch)
