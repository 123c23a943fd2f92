"""Reads a workload from a CSV file of calls, or from the JSON file that the `measure --workload` script writes."""

import json
import re

from etl import limits
from etl.clblast.calls import Call, Placement
from etl.clblast.dispatch import operand_shapes
from etl.clblast.names import find_precision, fold
from etl.clblast.routines import find_routine
from etl.clblast.workload import PLACEMENT_COLUMNS, WORKLOAD_COLUMNS, Workload, with_placements
from etl.clblast.workload_json import MARK, call_fault, from_document
from etl.errors import InputError, LimitError
from etl.readers.csv_rows import Header, find_header, read_rows
from etl.wording import excerpt

_SIZES = ("m", "n", "k")
_COLUMNS = {fold(column): column for column in (*WORKLOAD_COLUMNS, *PLACEMENT_COLUMNS)} | {
    **dict.fromkeys(["calls", "times"], "count"),
    **dict.fromkeys(["batchcount", "batchsize", "batches"], "batch"),
    **dict.fromkeys(["transposes", "trans"], "transpose"),
    **{"transa": "transpose_a", "transb": "transpose_b", "lda": "a_ld", "ldb": "b_ld", "ldc": "c_ld"},
}
# Titles that profilers and people use. Ignoring one would silently give every call the default. They are read only if
# the file has no better title for the column, since they can mean other things too.
_LOOSE_TITLES = {
    "count": ("callcount", "numcalls", "ncalls", "numberofcalls"),
    "precision": ("dtype", "datatype"),
}
_LAYOUTS = {
    **dict.fromkeys(["row", "rowmajor", "r"], "row"),
    **dict.fromkeys(["", "column", "columnmajor", "col", "colmajor"], "column"),
}
# A spreadsheet may group thousands, or add zeros after the point. It writes 1.024 for both, so that is refused.
_WHOLE_NUMBER = re.compile(r"([0-9]{1,18})(?:[.,]0{1,2})?|([1-9][0-9]{0,2}(?:[, '\u202f][0-9]{3}){1,5})(?:\.0+)?")


def _is_header(titles: set[str]) -> bool:
    """Returns whether these column titles are those of a workload's CSV file.

    They must include m, n and k. A CSV of timings has those too, and is told apart by having `kernel` but no `count`.
    """
    return titles >= set(_SIZES) and ("count" in titles or "kernel" not in titles)


def _is_json(text: str) -> bool:
    return text.lstrip().startswith("{") and f'"{MARK}"' in text[:200]


def is_workload(start: str) -> bool:
    """Returns whether a file that starts with this text is a workload, in JSON or CSV."""
    return _is_json(start) or (not start.lstrip().startswith("{") and find_header(start, _is_header) is not None)


def _number(row: dict[str, str], column: str, default: int | None) -> int | None:
    if not (cell := row.get(column, "")):
        return default
    if not (match := _WHOLE_NUMBER.fullmatch(cell)):
        raise ValueError(f"its {column} is {excerpt(cell)}, not a whole number such as 1024")
    return int(re.sub(r"\D", "", match[1] or match[2]))


def _routine_and_precision(row: dict[str, str], batch: int) -> tuple[str, int]:
    """Returns the routine and precision that a row names, by default GEMM and 32.

    GEMM with a batch of more than 1 becomes GEMMSTRIDEDBATCHED. Raises ValueError for an unknown or conflicting value.
    """
    named = find_routine(row.get("routine") or ("GEMMSTRIDEDBATCHED" if batch > 1 else "GEMM"))
    if named is None:
        raise ValueError(f"{excerpt(row['routine'])} is not a routine. Try gemm, gemv or gemmStridedBatched")
    routine, precision = named
    if cell := row.get("precision"):
        if (given := find_precision(cell)) is None:
            raise ValueError(f"{excerpt(cell)} is not a precision. Try 16, 32, 64, 3232 or 6464")
        if precision not in (None, given):
            raise ValueError(f"its routine {excerpt(row['routine'])} is not of precision {given}")
        precision = given
    return "GEMMSTRIDEDBATCHED" if routine == "GEMM" and batch > 1 else routine, precision or 32


def call_of(row: dict[str, str]) -> Call:
    """Returns the call that a row's cells describe. Raises ValueError with the cause if they do not."""
    m, n, k = (_number(row, size, 0) or 0 for size in _SIZES)
    batch = _number(row, "batch", 1) or 0
    routine, precision = _routine_and_precision(row, batch)
    if (layout := _LAYOUTS.get(fold(row.get("layout", "")))) is None:
        raise ValueError(f"its layout is {excerpt(row['layout'])}, not row or column")
    transpose = (row.get("transpose") or (row.get("transpose_a") or "N") + (row.get("transpose_b") or "N")).upper()
    if routine == "GEMV":  # it has no k and no matrix B, but a typed file has those columns in every row
        transpose, k = transpose[:1] + transpose[1:].removeprefix("N"), 0 if k <= 1 else k
    call = Call(routine, precision, layout, transpose, m, n, k, batch)
    if fault := call_fault(call):
        raise ValueError(fault)
    placements = []
    for matrix, (width, _) in zip("abc", operand_shapes(call), strict=True):
        offset, step = (_number(row, f"{matrix}_{name}", 0) or 0 for name in ("offset", "ld"))
        if 0 < step < width:
            raise ValueError(f"its {matrix}_ld is {step}, less than the {width} values that must fit in it")
        placements.append(Placement(offset, step, _number(row, f"{matrix}_stride", None)))
    return with_placements(call, placements)


def _columns(titles: set[str]) -> dict[str, str]:
    """Maps the titles that are read to their columns."""
    present = {_COLUMNS.get(title) for title in titles}
    loose = {title: column for column, each in _LOOSE_TITLES.items() for title in each if column not in present}
    return _COLUMNS | loose


def _read_csv(text: str, file: str, header: Header) -> Workload:
    counts: dict[Call, int] = {}
    required = _SIZES[:2] if "routine" in header.titles else _SIZES
    for line, row in read_rows(text, file, header, _columns(header.titles), required):
        try:
            call, count = call_of(row), _number(row, "count", 1)
        except ValueError as error:
            raise InputError(file, f"this call cannot be read: {error}", line) from None
        if not count:
            raise InputError(file, "this call has a count of 0. Leave the row out, or give at least 1", line)
        counts[call] = min(counts.get(call, 0) + count, 2**62)
        if len(counts) > limits.WORKLOAD_CALLS:
            raise LimitError(file, f"has more than the limit of {limits.WORKLOAD_CALLS:,} distinct calls", line)
    if not counts:
        raise InputError(file, "has a header, but no calls", header.lines_above + 1)
    return Workload(counts)


def read_workload(text: str, file: str) -> Workload:
    if _is_json(text):
        try:
            return from_document(json.loads(text))
        except json.JSONDecodeError as error:
            raise InputError(file, f"is cut off or is not valid JSON: {error.msg}", error.lineno) from None
        except (ValueError, RecursionError) as error:
            raise InputError(file, f"is not a valid workload: {error}") from None
    if header := find_header(text, lambda titles: len(titles & set(_SIZES)) >= 2):
        return _read_csv(text, file, header)
    raise InputError(file, "is not a workload. A workload is a CSV file whose header has at least m, n and k", 1)
