"""Checks that ten million stored timings do not slow down three commands that do not need them."""

import shutil
from pathlib import Path

from benchmarks import inputs
from benchmarks.driving import TUNESCOPE
from benchmarks.loading import Cost, once

_RUNS, _SECTIONS, _RESULTS, _ROUNDS = 5, 500, 4000, 5


def _five_entries(file: Path) -> Path:
    file.write_text("".join(inputs.NEWEST.read_text().splitlines(keepends=True)[:6]))
    return file


def main(shared: Path, scratch: Path) -> None:
    empty, full = scratch / "empty", scratch / "full"
    once([*TUNESCOPE, "versions"], empty)
    for number in range(_RUNS):
        database = inputs.raw_database(scratch / "database.json", _SECTIONS, _RESULTS, seed=number)
        once([*TUNESCOPE, "add", database, "--as", f"run-{number}"], full)
    commands: dict[str, list[object]] = {
        "SELECT 1": ["sql", "SELECT 1"],
        "Adding five entries": ["add", _five_entries(scratch / "five.csv"), "--as", "five"],
        "Looking up an unmeasured device": ["lookup", "--device", "RTX 3090"],
    }
    for name, command in commands.items():
        costs: dict[Path, list[Cost]] = {empty: [], full: []}
        for home in [empty, full] * _ROUNDS:
            copy = shutil.copytree(home, scratch / "copy")
            costs[home].append(once([*TUNESCOPE, *command], copy))
            shutil.rmtree(copy)
        none, many = (sorted(costs[home])[_ROUNDS // 2] for home in (empty, full))
        print(
            f"{name}: {many.seconds / none.seconds:.2f} times the time and {many.megabytes / none.megabytes:.2f} times "
            f"the memory ({many} against {none})",
            flush=True,
        )
