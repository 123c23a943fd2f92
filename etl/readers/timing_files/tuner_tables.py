"""Parses the tables of results that CLBlast's tuners print, in all of their layouts."""

import re
from itertools import pairwise
from typing import NamedTuple

from etl.clblast.kernels import THRESHOLD
from etl.wording import count, excerpt, listing

# Since 1.3.0, one line names the parameters, and each row lists its values in that order.
_PARAMETERS = re.compile(r"Parameters explored:((?:\s++[A-Z][A-Z0-9_]*+\b)++)")
ROW = re.compile(r"\| *+(?P<id>\d{1,9}) *+\| *+(?P<total>\d{1,9}) *+\|(?P<values>[\d ]++)\|")
_OUTCOME = re.compile(
    r"(?P<passed>results *+match)|(?P<wrong>L2 *+error)|(?P<not_compiled>error: *+-?\d)"
    r"|invalid *+config|error *+code|skipping"
)
_CAUSES = {"wrong": "failed the tuner's own check (L2 error)", "not_compiled": "did not compile"}
_NOT_RUN = "could not run"
_ONLY_SUMMARY = "has no rows, only the summary with the fastest configuration"
# Below its table, a tuner names the fastest configuration.
_SUMMARY = re.compile(
    r"Found best result (?P<time>\d{1,40}\.\d\d) ms.{0,100}?Best parameters:(?P<settings>(?: *+\w{1,40}+=\d{1,9}+)++)"
)
# Requiring decimals excludes the compile time in the previous cell, which has none.
_TIME = re.compile(r"(?<![\d.])(\d{1,40}\.\d\d) *+ms *+\|")
# Before 1.3.0, each row names its parameters, and the rows are printed only once the stage is complete.
OLD_ROW = re.compile(r"\[ *+RESULT *+\] *+\w++; *+(?P<time>[\d.]{1,40}) ms;(?P<settings>(?: *+\w++ \d++;)++)")
_SCORE_ROW = re.compile(r"\| *+(\d{1,9}) \|\|[ \d.|inf]{1,80}\|\| *+(\d{1,9}\.\d{3}) \|")
_BLOCK_SIZE_ROW = re.compile(r"\| *+(\d{1,2}) \| *+(?:(\d{1,40}\.\d\d) ms|error -?\d++) *+\|")


_Result = tuple[list[str], float | str]


class ResultTable(NamedTuple):
    names: list[str]
    # Per result: its values, and its time, or for a failure its cause.
    results: list[_Result]
    remarks: tuple[str, ...] = ()


def _missing_rows(rows: list[re.Match[str]], has_summary: bool) -> list[str]:
    """Returns a remark if rows are missing. Each row has its number, from 1, and the number of rows in its table."""
    ids, total = {int(row["id"]) for row in rows} - {0}, max(int(row["total"]) for row in rows)
    last, faults = max(ids, default=0), []
    if len(ids) < last:
        first = min(set(range(1, len(ids) + 2)) - ids)
        faults.append(f"has {count(last - len(ids), 'row')} missing or damaged, from row {first} on")
    if last < total:
        faults.append(f"ends at row {last:,} of {total:,}")
    consequence = "but its summary gives the fastest" if has_summary else "so the fastest may be lost"
    return [f"{', and '.join(faults)}, {consequence}"] if faults else []


def _may_be_cut(name: str, value: str) -> bool:
    """Returns whether a value could be the start of a longer one. Sizes are powers of two, and vectors are short."""
    longer = (str(2**power) for power in range(4, 13))
    return not name.startswith("VW") and any(other != value and other.startswith(value) for other in longer)


def _summary(lines: list[str], precision: str) -> tuple[dict[str, str], float] | None:
    """Returns the parameters and the time in a stage's summary, or None if it has none that is whole and its own."""
    text = "".join(line or "." for line in lines)
    if not (summary := _SUMMARY.search(text)):
        return None
    pairs = re.findall(r"([A-Z][A-Z0-9_]*+)=(\d++)", summary["settings"])
    if not pairs or (summary.end() == len(text) and _may_be_cut(*pairs[-1])):
        return None
    settings = dict(pairs)
    stated = settings.pop("PRECISION", precision)
    return (settings, float(summary["time"])) if settings and precision in ("", stated) else None


def _kernel_table(lines: list[str], precision: str) -> ResultTable:
    declared = _PARAMETERS.search("\n".join(lines))
    if not declared:
        raise ValueError("it lacks the line 'Parameters explored', which says what the values in its table are")
    names = declared[1].split()
    # A terminal wraps the rows, and a driver's messages interrupt them, so lines mean nothing here.
    text = "".join(lines)
    results: list[_Result] = []
    rows = list(ROW.finditer(text))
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
            results.append((values, _CAUSES.get(outcome.lastgroup or "", _NOT_RUN)))
        elif time := _TIME.search(cells, endpos=outcome.start()):
            results.append((values, float(time[1])))
        else:
            raise ValueError(f"its row {row['id']} has no time in {excerpt(cells.strip())}")
    summary = _summary(lines, precision)
    has_summary = summary is not None and set(summary[0]) == set(names)
    if summary and has_summary:
        # It goes first, because the tuner chose it by exact times, and the first of several equal times is the best.
        best = [summary[0][name] for name in names], summary[1]
        results = [best, *(result for result in results if result != best)]
    remarks = _missing_rows(rows, has_summary) if rows else [_ONLY_SUMMARY]
    if without_result:
        remarks.append(f"has no result for {listing(without_result, 3, '; ')}, where the output breaks off")
    return ResultTable(names, results, tuple(remarks))


def _old_table(text: str) -> ResultTable:
    names: list[str] = []
    results: list[_Result] = []
    for row in OLD_ROW.finditer(text):
        settings = dict(setting.split() for setting in row["settings"].split(";") if setting)
        settings.pop("PRECISION", None)
        names = names or list(settings)
        if list(settings) != names:
            raise ValueError(f"its result {len(results) + 1} has other parameters than the first")
        results.append((list(settings.values()), float(row["time"])))
    return ResultTable(names, results)


def read_table(lines: list[str], precision: str = "") -> ResultTable | None:
    """Returns the results in one stage's output, or None if it has none. Raises ValueError if they are malformed.

    If the stage's `precision` is known, a summary for another one is not read: it is left from a later stage.
    """
    text = "".join(lines)
    if ROW.search(text) or (_SUMMARY.search(text) and _PARAMETERS.search("\n".join(lines))):
        return _kernel_table(lines, precision)
    if OLD_ROW.search(text):
        return _old_table(text)
    if scores := _SCORE_ROW.findall(text):
        return ResultTable([THRESHOLD], [([size], float(score)) for size, score in scores])
    # The GEMM routine's tuner prints a table in the same layout before its scores, but its sizes start at 64.
    rows = _BLOCK_SIZE_ROW.findall(text)
    if rows and all(int(size) < 64 for size, _ in rows):
        return ResultTable(["TRSV_BLOCK_SIZE"], [([size], float(time) if time else _NOT_RUN) for size, time in rows])
    if summary := _summary(lines, precision):
        settings, time = summary
        return ResultTable(list(settings), [(list(settings.values()), time)], (_ONLY_SUMMARY,))
    return None
