"""Measures how time grows with ten times the hunks in a patch, and ten times the devices in a diff."""

import io
import time
from collections.abc import Callable
from pathlib import Path

import pandas as pd

import tunescope
from benchmarks import inputs
from etl.clblast.layout import entry_line, table_path
from etl.storage import warehouse as warehouses
from tunescope.core import export

HUNKS, DEVICES = 2000, 1000
MOST_GROWTH = 12
_TRIES = 3


def patch_of(hunks: int) -> str:
    """Returns a patch in which each hunk adds one device to the same table."""
    path = table_path("Xdot", 32)
    lines = [f"--- a/{path}", f"+++ b/{path}"]
    for number in range(hunks):
        entry = entry_line(f"Card {number}", {"WGS1": 64, "WGS2": 32})
        lines += ["@@ -1,2 +1,3 @@", ' kDeviceTypeGPU, "NVIDIA", {', ' { "SM6.0", {', f"+{entry}"]
    return "\n".join([*lines, ""])


def version_of(devices: int, file: Path) -> Path:
    """Writes version 9.0.0: the newest release's defaults, and renamed copies of its devices, ten per architecture.

    Each architecture is new and has its own default, so the number of devices that inherit a default grows too.
    """
    rows = pd.read_csv(inputs.NEWEST).assign(version="9.0.0")
    is_default = rows["device"] == "default"
    originals = [
        entries for _, entries in rows[~is_default].groupby(["vendor", "device_type", "architecture", "device"])
    ]
    copies = [rows[is_default]]
    for number in range(devices):
        copy = originals[number % len(originals)].assign(architecture=f"A{number // 10}", device=f"Card {number}")
        copies += [copy, copy.assign(device="default")] if number % 10 == 0 else [copy]
    pd.concat(copies).to_csv(file, index=False)
    return file


def _seconds(home: Path, ask: Callable[[], pd.DataFrame]) -> float:
    """Returns the least CPU time of a few tries, including the CSV export.

    Python's start-up is excluded, because it would make the growth look smaller.
    """
    times = []
    for _ in range(_TRIES):
        warehouses.current(home).answers.clear()
        start = time.process_time()
        export.to_csv(ask())
        times.append(time.process_time() - start)
    return min(times)


def _review_seconds(scratch: Path, hunks: int) -> float:
    home, patch = scratch / "shipped", patch_of(hunks)
    return _seconds(home, lambda: tunescope.open(home).review(io.StringIO(patch)))


def _diff_seconds(scratch: Path, devices: int) -> float:
    home = scratch / f"{devices} devices"
    library = tunescope.open(home, report=lambda _: None)
    library.add(version_of(devices, scratch / "version.csv"))
    return _seconds(home, lambda: library.diff(inputs.NEWEST.stem.removeprefix("clblast-"), "9.0.0"))


def main(shared: Path, scratch: Path) -> None:
    too_steep = []
    for what, size, seconds in (("hunks", HUNKS, _review_seconds), ("devices", DEVICES, _diff_seconds)):
        small, large = seconds(scratch, size), seconds(scratch, 10 * size)
        times = f"{10 * size:,} in {large:.2f} s, {size:,} in {small:.2f} s"
        print(f"Ten times the {what}: {large / small:.1f} times as long ({times})", flush=True)
        if large > MOST_GROWTH * small:
            too_steep.append(what)
    if too_steep:
        raise SystemExit(f"Over {MOST_GROWTH} times as long for ten times the {' and the '.join(too_steep)}.")
