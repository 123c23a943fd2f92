"""How far apart two parameter sets are, in steps: a doubling of a size, or a flip of a switch."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from etl.clblast.kernels import SHARED_BY_VARIANTS, VARIANT

Floats = NDArray[np.float64]


def log_scale(values: ArrayLike) -> Floats:
    """Base-2 logarithms, with 0 one step below 1. That makes the flip of a switch one step too."""
    return np.log2(np.maximum(np.asarray(values, dtype=np.float64), 0.5))


def steps(names: Sequence[str], one: ArrayLike, other: ArrayLike) -> Floats:
    """The steps per parameter, along the last axis. The other axes broadcast.

    Across the two Xgemm kernels, a parameter that does not mean the same in both counts as one step.
    """
    apart: Floats = np.abs(log_scale(one) - log_scale(other))
    if VARIANT not in names:
        return apart
    other_kernel = apart[..., [names.index(VARIANT)]] > 0
    return np.where(other_kernel & [name not in SHARED_BY_VARIANTS for name in names], 1.0, apart)


def distance(names: Sequence[str], one: ArrayLike, other: ArrayLike) -> Floats:
    """The mean steps per parameter, so that a kernel with many parameters does not outweigh the others."""
    return np.asarray(steps(names, one, other).mean(axis=-1))
