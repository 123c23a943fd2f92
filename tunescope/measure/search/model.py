"""Predicts the time of untried configurations from the tried ones, with a Gaussian process."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from etl.clblast.distance import Floats, log_scale
from tunescope.measure.search.space import Values

# As shares of the variance: how unsure the general level of the times is, and how noisy one time is.
_LEVEL, _NOISE = 1.0, 0.003
# Beyond this many times the best, it does not matter how slow a trial is, and one extreme would flatten all the rest.
_HOPELESS = 3
_erf = np.vectorize(math.erf)


def _covariance(some: Floats, others: Floats) -> Floats:
    """It falls by a factor of e when half of the parameters differ by a step: a doubling, or the flip of a switch."""
    steps = np.zeros((len(some), len(others)))
    for parameter in range(some.shape[1]):
        steps += np.abs(some[:, [parameter]] - others[:, parameter])
    return np.asarray(np.exp(-2 * steps / some.shape[1]) + _LEVEL)


def _standardized(costs: Sequence[float | None]) -> Floats:
    """Logarithms, since parameters multiply the time. A failure counts as hopeless."""
    hopeless = _HOPELESS * min(filter(None, costs))
    logs = np.log([min(cost or hopeless, hopeless) for cost in costs])
    return np.asarray((logs - logs.mean()) / (logs.std() or 1))


def _expected_improvement(gain: Floats, deviation: Floats) -> Floats:
    score = gain / deviation
    chance, density = (1 + _erf(score / math.sqrt(2))) / 2, np.exp(-(score**2) / 2) / math.sqrt(2 * math.pi)
    return np.asarray(gain * chance + deviation * density)


def most_promising(costs: Mapping[Values, float | None], candidates: Sequence[Values], number: int) -> list[Values]:
    """The candidates that are expected to improve most on the best time. At least one trial must have a time."""
    tried, untried = log_scale(list(costs)), log_scale(candidates)
    times = _standardized(list(costs.values()))
    factor = np.linalg.cholesky(_covariance(tried, tried) + _NOISE * np.eye(len(tried)))
    explained = np.linalg.solve(factor, _covariance(tried, untried))
    surprises = np.linalg.solve(factor, times)
    gain = times.min() - explained.T @ surprises
    scale = float(np.mean(surprises**2)) or 1.0
    chosen: list[int] = []
    for _ in range(min(number, len(candidates))):
        variance = np.maximum(1 + _LEVEL - (explained**2).sum(axis=0), 1e-9)
        improvement = _expected_improvement(gain, np.sqrt(scale * variance))
        improvement[chosen] = -np.inf
        best = int(improvement.argmax())
        chosen.append(best)
        # Its time will soon be known, which makes its neighbours less worth a place in the same round.
        remaining = _covariance(untried[[best]], untried)[0] - explained[:, best] @ explained
        explained = np.vstack([explained, remaining / math.sqrt(variance[best] + _NOISE)])
    return [candidates[place] for place in chosen]
