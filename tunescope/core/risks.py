"""Writes warnings for parameters with which CLBlast can compute wrong results."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

import pandas as pd

from etl.clblast import wrong_results
from etl.clblast.kernels import kernel_phrase
from etl.clblast.names import precision_words
from etl.clblast.routines import ROUTINES
from etl.records import parse_parameters
from etl.wording import count, series


@lru_cache(maxsize=8192)
def warning(kernel: str, parameters: str, has_gemm_fix: bool) -> str:
    """Returns the warning for one kernel's parameters, or "" if they have no known risk."""
    return wrong_results.warning(kernel, parse_parameters(parameters), has_gemm_fix)


def headline(warnings: Sequence[str]) -> str:
    """Sums up warnings of wrong results in a few words, by counting the routines that they name."""
    routines = ROUTINES.keys() & set(re.findall(r"\b[A-Z][A-Z0-9]+\b", " ".join(warnings)))
    return f"{count(len(routines), 'routine') if routines else 'Some calls'} can give wrong results"


def _kernels_and_parameters(rows: pd.DataFrame, parameters: str) -> list[tuple[str, str]]:
    return list(zip(rows["kernel"].tolist(), rows[parameters].tolist(), strict=True))


def warning_column(rows: pd.DataFrame, has_gemm_fix: bool, parameters: str = "parameters") -> pd.Series:
    """Returns the `warning` of each row. `parameters` names the column that holds the parameters."""
    texts = [warning(kernel, text, has_gemm_fix) for kernel, text in _kernels_and_parameters(rows, parameters)]
    return pd.Series(texts, index=rows.index, dtype=str)


def _precisions(rows: pd.DataFrame) -> str:
    return series([precision_words(precision) for precision in sorted(set(rows["precision"]))]) + " precision"


def _calls(rows: pd.DataFrame, has_gemm_fix: bool, parameters: str = "parameters") -> tuple[str, ...]:
    """Returns the calls that can give wrong results with any of these rows."""
    affected = (
        wrong_results.affected_calls(kernel, parse_parameters(text), has_gemm_fix)
        for kernel, text in set(_kernels_and_parameters(rows, parameters))
    )
    return tuple(sorted({call for calls in affected for call in calls}))


def _risky_by_kernel(rows: pd.DataFrame, has_gemm_fix: bool, parameters: str = "parameters") -> dict[str, pd.DataFrame]:
    risky = rows.loc[warning_column(rows, has_gemm_fix, parameters) != "", ["kernel", "precision", parameters]]
    return {str(kernel): of_kernel for kernel, of_kernel in risky.groupby("kernel")}


def _sentences(risky: pd.DataFrame, has_gemm_fix: bool, where: str, parameters: str = "parameters") -> str:
    """Returns a warning that names the calls that can give wrong results with these rows' parameters.

    It first names the calls that no CLBlast version fixes. Without the GEMM fix, it then names those that the fix
    repairs.
    """
    unfixed = _calls(risky, True, parameters)
    text = (
        f"May give wrong results: {series(list(unfixed))} can return wrong values {where}. "
        f"No CLBlast up to {wrong_results.NEWEST_CHECKED} fixes this."
    )
    if fixed := [call for call in _calls(risky, has_gemm_fix, parameters) if call not in unfixed]:
        text += f" Before {wrong_results.FIXED_IN}, it also affects {series(fixed)}."
    return text


def summary(rows: pd.DataFrame, has_gemm_fix: bool, subject: str, parameters: str = "parameters") -> list[str]:
    """Returns one warning for each kernel that has risky rows.

    `subject` completes the phrase "with the Xgemm parameters ...", for example with "that won".
    """
    return [
        _sentences(
            risky,
            has_gemm_fix,
            f"in {_precisions(risky)} with the {kernel_phrase(kernel)} parameters {subject}",
            parameters,
        )
        for kernel, risky in _risky_by_kernel(rows, has_gemm_fix, parameters).items()
    ]


def of_devices(rows_by_device: Mapping[str, pd.DataFrame], has_gemm_fix: bool, version: str) -> list[str]:
    """Returns warnings about the parameters that `version` uses on each named device.

    Devices share a warning if the same kernel puts the same calls at risk on them.
    """
    alike: dict[tuple[str, tuple[str, ...]], dict[str, pd.DataFrame]] = {}
    for name, rows in rows_by_device.items():
        for kernel, risky in _risky_by_kernel(rows, has_gemm_fix).items():
            alike.setdefault((kernel, _calls(risky, has_gemm_fix)), {})[name] = risky
    warnings = []
    for (kernel, _), devices in sorted(alike.items(), key=lambda item: item[0][0]):
        names = series([f"{name} ({_precisions(risky)})" for name, risky in devices.items()])
        where = f"with the {kernel_phrase(kernel)} parameters that {version} gives {names}"
        warnings.append(_sentences(pd.concat(devices.values()), has_gemm_fix, where))
    return warnings
