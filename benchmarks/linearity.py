"""Checks that readers and name matchers take linear time on repetitive input.

The tests count function calls on the same inputs. Only a timer can see the work inside a regular expression.
"""

import time
import timeit
from collections.abc import Callable
from pathlib import Path

from tests.repetitive_inputs import GROUPS

# Eight times the input takes 8 times as long if the work is linear, and 64 times if it is quadratic.
MOST_GROWTH = 20
_TOO_SHORT_TO_JUDGE_SECONDS = 0.02


def _seconds(work: Callable[[], None]) -> float:
    return min(timeit.repeat(work, timer=time.process_time, repeat=3, number=1))


def main(shared: Path, scratch: Path) -> None:
    too_steep = []
    for group, cases in GROUPS.items():
        for case in cases:
            small, large = _seconds(case.work(case.size // 8)), _seconds(case.work(case.size))
            if large > MOST_GROWTH * small + _TOO_SHORT_TO_JUDGE_SECONDS:
                too_steep.append(f"{group}, {case.description}: {small:.3f} s, then {large:.3f} s")
    total = sum(map(len, GROUPS.values()))
    print(f"{len(too_steep)} of {total:,} inputs take over {MOST_GROWTH} times as long at eight times the size.")
    if too_steep:
        raise SystemExit("\n".join(too_steep))
