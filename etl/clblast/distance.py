"""Measures the distance between parameter sets in steps. One step doubles or halves a size, or flips a switch."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from etl.clblast.kernels import SHARED_BY_VARIANTS, VARIANT

Floats = NDArray[np.float64]


def log_scale(values: ArrayLike) -> Floats:
    """Returns base-2 logarithms, with 0 mapped to -1 so that flipping a switch between 0 and 1 is one step."""
    return np.log2(np.maximum(np.asarray(values, dtype=np.float64), 0.5))


def steps(names: Sequence[str], one: ArrayLike, other: ArrayLike) -> Floats:
    """Returns the steps between two sets for each parameter. Parameters are on the last axis; other axes broadcast.

    If the sets use different Xgemm variants (GEMMK), each parameter whose meaning differs counts as one step.
    """
    apart: Floats = np.abs(log_scale(one) - log_scale(other))
    if VARIANT not in names:
        return apart
    other_kernel = apart[..., [names.index(VARIANT)]] > 0
    return np.where(other_kernel & [name not in SHARED_BY_VARIANTS for name in names], 1.0, apart)


def distance(names: Sequence[str], one: ArrayLike, other: ArrayLike) -> Floats:
    """Returns the mean steps per parameter, so that a kernel with many parameters does not outweigh the others."""
    return np.asarray(steps(names, one, other).mean(axis=-1))
