"""Warnings of wrong results, for rows that have a kernel and parameters."""

from functools import lru_cache

import pandas as pd

from etl.clblast import wrong_results
from etl.records import parse_parameters
from etl.wording import series


@lru_cache(maxsize=8192)
def warning(kernel: str, parameters: str, has_gemm_fix: bool) -> str:
    return wrong_results.warning(kernel, parse_parameters(parameters), has_gemm_fix)


def warning_column(rows: pd.DataFrame, has_gemm_fix: bool, parameters: str = "parameters") -> pd.Series:
    texts = [warning(kernel, text, has_gemm_fix) for kernel, text in zip(rows["kernel"], rows[parameters], strict=True)]
    return pd.Series(texts, index=rows.index, dtype=str)


def summary(rows: pd.DataFrame, has_gemm_fix: bool, subject: str, parameters: str = "parameters") -> list[str]:
    """One warning for all risky rows, or none. `subject` says whose parameters they are: "that X gets in 1.7.0"."""
    risky = rows[warning_column(rows, has_gemm_fix, parameters) != ""]
    if risky.empty:
        return []

    def routines(is_fixed: bool) -> list[str]:
        affected = (
            wrong_results.affected_routines(kernel, parse_parameters(text), is_fixed)
            for kernel, text in zip(risky["kernel"], risky[parameters], strict=True)
        )
        return sorted({routine for names in affected for routine in names})

    lasting = routines(True)
    precisions = series([str(precision) for precision in sorted(set(risky["precision"]))])
    text = (
        f"May give wrong results: {series(lasting)} can return wrong values in precision {precisions} with the Xgemm "
        f"parameters {subject}. No CLBlast up to {wrong_results.NEWEST_CHECKED} fixes this."
    )
    if mended := [routine for routine in routines(has_gemm_fix) if routine not in lasting]:
        text += f" Before {wrong_results.FIXED_IN}, it also affects {series(mended)}."
    return [text]
