"""Tells a gain from noise, given times that were taken in turns: an array with a row per round, a column per call."""

from collections.abc import Mapping

import numpy as np

from etl.clblast.distance import Floats

ROUNDS = 7
# With seven rounds, chance alone goes this many standard errors one way about once in a hundred times.
_STANDARD_ERRORS = 3
# Two processes can differ by nearly this much in every round, through where their buffers lie.
_LEAST_GAIN = 1.03


def is_faster(times: Floats, others: Floats) -> bool:
    """Over all calls in which the two differ, each counting by its ratio and not by its length."""
    differs = (times != others).any(axis=0)
    if not differs.any():
        return False
    gains = np.log(others / times)[:, differs].mean(axis=1)
    standard_error = gains.std(ddof=1) / np.sqrt(len(gains))
    return bool(gains.mean() > _STANDARD_ERRORS * standard_error and np.median(gains) > np.log(_LEAST_GAIN))


def slower_calls(times: Floats, others: Floats) -> list[int]:
    return [call for call in range(times.shape[1]) if is_faster(others[:, [call]], times[:, [call]])]


def medians(times: Floats) -> list[float]:
    return [round(float(ms), 6) for ms in np.median(times, axis=0)]


def ranked_gains(candidates: Mapping[str, Floats], current: Floats | None) -> list[str]:
    """Those that beat the current parameters, the fastest first; but one that slows a call comes after all others."""
    by_time = sorted(candidates, key=lambda name: float(np.log(medians(candidates[name])).sum()))
    if current is None:
        return by_time
    faster = [name for name in by_time if is_faster(candidates[name], current)]
    return sorted(faster, key=lambda name: bool(slower_calls(candidates[name], current)))
