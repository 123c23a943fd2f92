"""Finds the size from which GEMM should run Xgemm and not XgemmDirect, given the winners of both."""

from collections.abc import Sequence
from statistics import geometric_mean

import numpy as np

from etl.clblast.kernels import THRESHOLD, THRESHOLD_KERNEL, THRESHOLD_SWEEP
from etl.clblast.routines import gemm_kernel
from etl.records import parse_parameters
from tunescope.measure import noise
from tunescope.measure.bench import FORCING, Bench
from tunescope.measure.calls import GEMM_KERNELS, Call, Form, timed_calls
from tunescope.measure.confirm import CONFIRMED, NOTHING_FASTER
from tunescope.measure.result import Trial, Verdict
from tunescope.measure.worker import summarize

_SIDES = (64, 128, 192, 256, 384, 512, 768, 1024, 1280, 1536, 1984)


def _side(call: Call) -> int:
    return round(float(np.cbrt(call.m * call.n * call.k)))


def _sweep(own_calls: Sequence[Call], forms: Sequence[Form]) -> list[Call]:
    """Square calls up to the size of the largest own call, and the own calls that a threshold can decide."""
    largest = max(map(_side, own_calls))
    squares = timed_calls("Xgemm", [(side, side, side) for side in _SIDES if side <= largest], forms)
    decidable = [call for call in own_calls if _side(call) <= THRESHOLD_SWEEP[-1]]
    return sorted({*squares, *decidable}, key=lambda call: (_side(call), call))


def _thresholds(calls: Sequence[Call], current: int) -> dict[tuple[bool, ...], int]:
    """For each way to divide the calls, marking those that run directly, the threshold nearest to the current one."""
    thresholds: dict[tuple[bool, ...], int] = {}
    for threshold in sorted([current, *THRESHOLD_SWEEP], key=lambda threshold: abs(threshold - current)):
        runs_directly = tuple(gemm_kernel(call.m, call.n, call.k, threshold) == "XgemmDirect" for call in calls)
        thresholds.setdefault(runs_directly, threshold)
    return thresholds


def find_threshold(bench: Bench, precision: int, own_calls: Sequence[Call], forms: Sequence[Form]) -> Verdict:
    """Times both kernels over a sweep. A threshold's time is the geometric mean over the calls of the sweep."""
    table, calls = (THRESHOLD_KERNEL, precision), _sweep(own_calls, forms)
    current = bench.current[table]
    bench.journal.start(table, [f"from={_side(calls[0])} to={_side(calls[-1])}"], current)
    winners = {kernel: text for kernel, text in bench.winners(precision).items() if kernel in GEMM_KERNELS}
    indirect, direct = (bench.job(precision, winners | FORCING[kernel], calls) for kernel in GEMM_KERNELS)
    times, failures = bench.time_in_turns([indirect, direct])
    if failures:
        cause = next(iter(failures.values())).cause
        bench.journal.record_trial(table, current, Trial(failure=cause))
        return Verdict(None, None, None, f"The threshold stays, since one of the two kernels failed ({cause}).")
    candidates = {
        f"{THRESHOLD}={threshold}": np.where(runs_directly, times[direct], times[indirect])
        for runs_directly, threshold in _thresholds(calls, parse_parameters(current)[THRESHOLD]).items()
    }
    timings = {text: summarize([geometric_mean(row) for row in rounds]) for text, rounds in candidates.items()}
    for text, timing in timings.items():
        bench.journal.record_trial(table, text, Trial((timing,)))
    for winner in noise.ranked_gains(candidates, candidates[current]):
        if timings[winner].ms < timings[current].ms:
            return Verdict(winner, [timings[current].ms], [timings[winner].ms], CONFIRMED)
    return Verdict(None, [timings[current].ms], None, NOTHING_FASTER)
