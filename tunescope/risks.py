"""Warnings of wrong results, for rows that have a kernel and parameters."""

from collections.abc import Mapping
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


def _precisions(rows: pd.DataFrame) -> str:
    return "precision " + series([str(precision) for precision in sorted(set(rows["precision"]))])


def _routines(rows: pd.DataFrame, has_gemm_fix: bool, parameters: str = "parameters") -> tuple[str, ...]:
    affected = (
        wrong_results.affected_routines(kernel, parse_parameters(text), has_gemm_fix)
        for kernel, text in zip(rows["kernel"], rows[parameters], strict=True)
    )
    return tuple(sorted({routine for names in affected for routine in names}))


def _sentences(risky: pd.DataFrame, has_gemm_fix: bool, where: str, parameters: str = "parameters") -> str:
    lasting = _routines(risky, True, parameters)
    text = (
        f"May give wrong results: {series(list(lasting))} can return wrong values {where}. "
        f"No CLBlast up to {wrong_results.NEWEST_CHECKED} fixes this."
    )
    if mended := [routine for routine in _routines(risky, has_gemm_fix, parameters) if routine not in lasting]:
        text += f" Before {wrong_results.FIXED_IN}, it also affects {series(mended)}."
    return text


def summary(rows: pd.DataFrame, has_gemm_fix: bool, subject: str, parameters: str = "parameters") -> list[str]:
    """One warning for all risky rows, or none. `subject` says whose parameters they are: "that won"."""
    risky = rows[warning_column(rows, has_gemm_fix, parameters) != ""]
    if risky.empty:
        return []
    return [_sentences(risky, has_gemm_fix, f"in {_precisions(risky)} with the Xgemm parameters {subject}", parameters)]


def of_devices(rows_by_device: Mapping[str, pd.DataFrame], has_gemm_fix: bool, version: str) -> list[str]:
    """From the rows that each named device gets: one warning for all devices on which the same routines are at risk."""
    alike: dict[tuple[str, ...], dict[str, pd.DataFrame]] = {}
    for name, rows in rows_by_device.items():
        if len(risky := rows[warning_column(rows, has_gemm_fix) != ""]):
            alike.setdefault(_routines(risky, has_gemm_fix), {})[name] = risky
    warnings = []
    for devices in alike.values():
        names = series([f"{name} ({_precisions(risky)})" for name, risky in devices.items()])
        where = f"with the Xgemm parameters that {version} gives {names}"
        warnings.append(_sentences(pd.concat(devices.values()), has_gemm_fix, where))
    return warnings
