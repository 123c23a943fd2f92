"""Parses the tables of results that CLBlast's tuners print, in all of their layouts."""

import re
from itertools import pairwise
from typing import NamedTuple

from etl.clblast.kernels import THRESHOLD
from etl.wording import count, excerpt, listing

# Since 1.3.0, one line names the parameters, and each row lists its values in that order.
_PARAMETERS = re.compile(r"Parameters explored:((?:\s++[A-Z][A-Z0-9_]*+\b)++)")
ROW = re.compile(r"\| *+(?P<id>\d{1,9}) *+\| *+\d{1,9} *+\|(?P<values>[\d ]++)\|")
_OUTCOME = re.compile(r"(?P<passed>results *+match)|skipping|invalid *+config|L2 *+error|error *+code|error: *+-?\d")
# Requiring decimals excludes the compile time in the previous cell, which has none.
_TIME = re.compile(r"(?<![\d.])(\d{1,40}\.\d\d) *+ms *+\|")
# Before 1.3.0, each row names its parameters, and the rows are printed only once the stage is complete.
OLD_ROW = re.compile(r"\[ *+RESULT *+\] *+\w++; *+(?P<time>[\d.]{1,40}) ms;(?P<settings>(?: *+\w++ \d++;)++)")
_SCORE_ROW = re.compile(r"\| *+(\d{1,9}) \|\|[ \d.|inf]{1,80}\|\| *+(\d{1,9}\.\d{3}) \|")
_BLOCK_SIZE_ROW = re.compile(r"\| *+(\d{1,2}) \| *+(?:(\d{1,40}\.\d\d) ms|error -?\d++) *+\|")


class ResultTable(NamedTuple):
    names: list[str]
    # Per result: its values, and its time, which is None for a failure.
    results: list[tuple[list[str], float | None]]
    remarks: tuple[str, ...] = ()


def _missing_rows(ids: list[int]) -> list[str]:
    """Returns a remark if rows are missing. A tuner numbers its rows from 1, so a gap shows that some were lost."""
    missing = max(ids) - len(set(ids) - {0})
    if not missing:
        return []
    first = min(set(range(1, len(ids) + 2)) - set(ids))
    return [f"has {count(missing, 'row')} missing or damaged, from row {first} on, so the fastest may be lost"]


def _kernel_table(lines: list[str]) -> ResultTable:
    declared = _PARAMETERS.search("\n".join(lines))
    if not declared:
        raise ValueError("it lacks the line 'Parameters explored', which says what the values in its table are")
    names = declared[1].split()
    # A terminal wraps the rows, and a driver's messages interrupt them, so lines mean nothing here.
    text = "".join(lines)
    results: list[tuple[list[str], float | None]] = []
    rows = list(ROW.finditer(text))
    remarks = _missing_rows([int(row["id"]) for row in rows])
    without_result = []
    for row, following in pairwise([*rows, None]):
        assert row
        values = row["values"].split()
        if len(values) != len(names):
            raise ValueError(f"its row {row['id']} has {len(values)} values for {len(names)} parameters")
        cells = text[row.end() : following.start() if following else len(text)]
        outcome = _OUTCOME.search(cells)
        if not outcome:
            without_result.append(" ".join(f"{name}={value}" for name, value in zip(names, values, strict=True)))
        elif not outcome["passed"]:
            results.append((values, None))
        elif time := _TIME.search(cells, endpos=outcome.start()):
            results.append((values, float(time[1])))
        else:
            raise ValueError(f"its row {row['id']} has no time in {excerpt(cells.strip())}")
    if without_result:
        remarks.append(f"has no result for {listing(without_result, 3, '; ')}, where the output breaks off")
    return ResultTable(names, results, tuple(remarks))


def _old_table(text: str) -> ResultTable:
    names: list[str] = []
    results: list[tuple[list[str], float | None]] = []
    for row in OLD_ROW.finditer(text):
        settings = dict(setting.split() for setting in row["settings"].split(";") if setting)
        settings.pop("PRECISION", None)
        names = names or list(settings)
        if list(settings) != names:
            raise ValueError(f"its result {len(results) + 1} has other parameters than the first")
        results.append((list(settings.values()), float(row["time"])))
    return ResultTable(names, results)


def read_table(lines: list[str]) -> ResultTable | None:
    """Returns the results in one stage's output, or None if it has none. Raises ValueError if they are malformed."""
    text = "".join(lines)
    if ROW.search(text):
        return _kernel_table(lines)
    if OLD_ROW.search(text):
        return _old_table(text)
    if scores := _SCORE_ROW.findall(text):
        return ResultTable([THRESHOLD], [([size], float(score)) for size, score in scores])
    # The GEMM routine's tuner prints a table in the same layout before its scores, but its sizes start at 64.
    rows = _BLOCK_SIZE_ROW.findall(text)
    if rows and all(int(size) < 64 for size, _ in rows):
        return ResultTable(["TRSV_BLOCK_SIZE"], [([size], float(time) if time else None) for size, time in rows])
    return None
