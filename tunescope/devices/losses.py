"""Describes the largest slowdown among the rows of a lookup."""

from collections.abc import Mapping, Sequence

import pandas as pd

from etl.clblast.calls import Call, parse_call
from etl.clblast.dispatch import GEMM_KERNELS
from etl.clblast.names import PRECISIONS
from etl.clblast.routines import gemm_kernel
from etl.records import TableKey
from tunescope.core import catalog
from tunescope.timings.reference import References

# Maps each precision to the GEMM threshold that the device uses.
Thresholds = Mapping[int, int]


def _is_bypassed(table: TableKey, problem: Call, thresholds: Thresholds) -> bool:
    """Returns whether a real GEMM call of this size would run the other GEMM kernel.

    Each of the two kernels is timed at every size, whichever one the threshold would choose.
    """
    kernel, precision = table
    if kernel not in GEMM_KERNELS or precision not in thresholds or not (problem.m and problem.n and problem.k):
        return False
    return kernel != gemm_kernel(problem.m, problem.n, problem.k, thresholds[precision])


def _worst(slowdowns: pd.Series, answers: pd.DataFrame, problems: Sequence[Call], thresholds: Thresholds) -> int:
    """Returns the position of the row with the largest slowdown.

    A row whose kernel would not run at the timed size is chosen only if no other row has a slowdown.
    """
    tables = zip(catalog.table_keys(answers), problems, strict=True)
    is_met = [not _is_bypassed(table, problem, thresholds) for table, problem in tables]
    met = slowdowns.where(pd.Series(is_met, slowdowns.index))
    return int((met if met.max() > 1 else slowdowns).argmax())


def measured(answers: pd.DataFrame, thresholds: Thresholds) -> str:
    """Returns a sentence about the largest slowdown measured on the device, or "" if nothing was measured."""
    slowdowns = answers["measured_ms"] / answers["best_ms"]
    if slowdowns.isna().all():
        return ""
    if slowdowns.max() <= 1:
        return "Where it was measured, nothing was faster."
    problems = [parse_call(text) for text in answers["problem"]]
    place = _worst(slowdowns, answers, problems, thresholds)
    kernel, precision = table = catalog.table_keys(answers)[place]
    cost = (
        f"Measured, {kernel} in {PRECISIONS[precision].words} precision takes {slowdowns.iloc[place]:.2f} "
        f"times as long as it could, at {answers['problem'].iloc[place]}."
    )
    if _is_bypassed(table, problems[place], thresholds):
        cost += " A GEMM call of that size runs the other GEMM kernel, though."
    return cost


def on_reference(defaults: pd.DataFrame, references: References, thresholds: Thresholds) -> str:
    """Describes the largest slowdown that these defaults had in a reference run, or returns "" if none was timed."""
    inherited = defaults.dropna(subset="reference_slowdown")
    if inherited.empty:
        return ""
    timed = zip(references.of_rows(inherited), catalog.table_keys(inherited), strict=True)
    problems = [reference.measurements[table].problem for reference, table in timed if reference]
    place = _worst(inherited["reference_slowdown"], inherited, problems, thresholds)
    worst = inherited.iloc[place]
    cost = (
        f"Its defaults take up to {worst['reference_slowdown']:.2f} times the best "
        f"{references.where(inherited)} ({worst['kernel']} {worst['precision']}), at {problems[place]}."
    )
    return " ".join([cost, *references.caveats(inherited)])
