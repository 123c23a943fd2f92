"""Measures the time and peak memory of `tunescope add`."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks import inputs
from benchmarks.driving import ROOT, TUNESCOPE

# A small launcher runs the command, because a direct child would inherit the peak memory of this large process.
_LAUNCHER = """
import json, os, resource, subprocess, sys, time
os.environ["TUNESCOPE_HOME"] = sys.argv[1]
start = time.perf_counter()
subprocess.run(sys.argv[2:], check=True, capture_output=True)
print(json.dumps([time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000]))
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


def once(command: Sequence[object], home: Path | str) -> Cost:
    launched = [sys.executable, "-c", _LAUNCHER, str(home), *map(str, command)]
    return Cost(*json.loads(subprocess.check_output(launched, cwd=ROOT)))


def cost(*command: object) -> Cost:
    """Returns the median cost of three runs, each with an empty TUNESCOPE_HOME."""
    costs = []
    for _ in range(3):
        with tempfile.TemporaryDirectory() as home:
            costs.append(once(command, home))
    return sorted(costs)[1]


def _report(what: str, ours: Cost, baseline: str, theirs: Cost) -> None:
    print(f"{what}: {ours.seconds / theirs.seconds:.2f} times {baseline} ({ours} against {theirs})")


def main(shared: Path, scratch: Path) -> None:
    bundle, clone = shared / "upstream" / "clblast-tables.bundle", scratch / "CLBlast"
    subprocess.run(["git", "clone", "-q", bundle, clone], check=True)
    checkout = cost(*TUNESCOPE, "add", clone)
    _report("A checkout", checkout, "importing duckdb and pandas", cost(sys.executable, "-c", "import duckdb, pandas"))
    _report("The whole history", cost(*TUNESCOPE, "add", bundle), "a checkout", checkout)
    one, ten = (cost(*TUNESCOPE, "add", inputs.more_devices(scratch / f"{times}.csv", times)) for times in (1, 10))
    _report("Ten times the devices", ten, "today's", one)
    database = inputs.raw_database(scratch / "database.json", 1000, 3000)
    # The baseline exits without clean-up, so that its time does not include freeing the result.
    parse = cost(
        sys.executable, "-c", "import json, os, sys; kept = json.load(open(sys.argv[1])); os._exit(0)", database
    )
    _report("Three million timings", cost(*TUNESCOPE, "add", database), "json.load", parse)
