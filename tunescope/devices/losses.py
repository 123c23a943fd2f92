"""Finds the slowdowns among the rows of a lookup, and describes the largest."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from etl.clblast.calls import Call, parse_call
from etl.clblast.dispatch import GEMM_KERNELS
from etl.clblast.kernels import table_phrase
from etl.clblast.routines import gemm_kernel
from etl.records import TableKey
from tunescope.core import catalog
from tunescope.core.answers import sentences
from tunescope.timings.reference import References

# Maps each precision to the GEMM threshold that the device uses.
Thresholds = Mapping[int, int]


class TimeRatio(NamedTuple):
    """The time of one table's parameters, divided by the time of others at the same problem."""

    table: TableKey
    ratio: float
    problem: Call
    # Whether a real GEMM call of this size would run the other GEMM kernel. Both kernels are timed at every size.
    is_bypassed: bool = False


def _is_bypassed(table: TableKey, problem: Call, thresholds: Thresholds) -> bool:
    kernel, precision = table
    if kernel not in GEMM_KERNELS or precision not in thresholds or not (problem.m and problem.n and problem.k):
        return False
    return kernel != gemm_kernel(problem.m, problem.n, problem.k, thresholds[precision])


def time_ratios(
    rows: pd.DataFrame, ratios: pd.Series, problems: Sequence[Call], thresholds: Thresholds
) -> list[TimeRatio]:
    """Pairs each row's table with its ratio and its problem."""
    return [
        TimeRatio(table, ratio, problem, _is_bypassed(table, problem, thresholds))
        for table, ratio, problem in zip(catalog.table_keys(rows), ratios.tolist(), problems, strict=True)
    ]


def measured_slowdowns(answers: pd.DataFrame, thresholds: Thresholds) -> list[TimeRatio]:
    """Returns the slowdown of each row that was timed on the device."""
    timed = answers[["kernel", "precision", "measured_ms", "best_ms", "problem"]].dropna()
    problems = [parse_call(text) for text in timed["problem"]]
    return time_ratios(timed, timed["measured_ms"] / timed["best_ms"], problems, thresholds)


def reference_slowdowns(rows: pd.DataFrame, references: References, thresholds: Thresholds) -> list[TimeRatio]:
    """Returns the slowdown of each row that was timed in a reference run."""
    timed = rows.dropna(subset="reference_slowdown")
    pairs = zip(references.of_rows(timed), catalog.table_keys(timed), strict=True)
    problems = [reference.measurements[table].problem for reference, table in pairs if reference]
    return time_ratios(timed, timed["reference_slowdown"], problems, thresholds)


def worst(slowdowns: Sequence[TimeRatio]) -> TimeRatio:
    """Returns the largest slowdown. One whose kernel would not run is chosen only if no other is above 1."""
    real = [each for each in slowdowns if not each.is_bypassed and each.ratio > 1]
    return max(real or slowdowns, key=lambda each: each.ratio)


def about_bypassed(slowdowns: Sequence[TimeRatio]) -> str:
    """Says so if the `worst` slowdown is of a kernel that would not run, or if it leaves out a larger one that is."""
    quoted, largest = worst(slowdowns), max(slowdowns, key=lambda each: each.ratio)
    if quoted.is_bypassed:
        return "A GEMM call of that size runs the other GEMM kernel, though."
    if largest.ratio > quoted.ratio:
        return (
            f"That leaves out {table_phrase(*largest.table)}, which takes {largest.ratio:.2f} times the best, because "
            f"GEMM does not run it at {largest.problem}."
        )
    return ""


def measured(answers: pd.DataFrame, thresholds: Thresholds) -> str:
    """Describes the largest slowdown measured on the device, or returns "" if nothing was measured."""
    if not (slowdowns := measured_slowdowns(answers, thresholds)):
        return ""
    table, ratio, problem, _ = worst(slowdowns)
    if ratio <= 1:
        return "Where it was measured, nothing was faster."
    cost = f"Measured, {table_phrase(*table)} takes {ratio:.2f} times as long as it could, at {problem}."
    return " ".join(sentences(cost, about_bypassed(slowdowns)))


def on_reference(defaults: pd.DataFrame, references: References, thresholds: Thresholds) -> str:
    """Describes the largest slowdown that these defaults had in a reference run, or returns "" if none was timed."""
    if not (slowdowns := reference_slowdowns(defaults, references, thresholds)):
        return ""
    table, ratio, problem, _ = worst(slowdowns)
    cost = (
        f"Its defaults take up to {ratio:.2f} times the best {references.where(defaults)}, "
        f"for {table_phrase(*table)} at {problem}."
    )
    return " ".join(sentences(cost, about_bypassed(slowdowns), *references.caveats(defaults)))
