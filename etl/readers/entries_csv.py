"""Tunescope's own CSV of entries, also after a spreadsheet has saved it again."""

import csv
import io
import re
from collections.abc import Iterator
from functools import lru_cache

from etl import limits
from etl.clblast import names
from etl.clblast.kernels import kernel_name
from etl.errors import InputError
from etl.readers.text import refuse_conflicts
from etl.records import DEFAULT, Entry, format_parameters, parse_parameters
from etl.wording import excerpt

# An export puts an apostrophe before text that matches this, so that a spreadsheet does not run it.
FORMULA = r"'*(?:\s*[=+\-@]|[\t\r])"

_DELIMITERS = ",;\t|"
_HEADER_SEARCH_LINES = 50
_COLUMNS = {names.fold(column): column for column in ("version", *Entry._fields)} | {"type": "device_type"}
_PAIR = re.compile(r"([A-Za-z_][A-Za-z0-9_]*)=([0-9]{1,18})")
_GUARDED = re.compile(f"'{FORMULA}")


def _find_header(text: str) -> tuple[int, str] | None:
    """The index of the header line, and its delimiter."""
    for index, line in enumerate(text.split("\n", _HEADER_SEARCH_LINES)[:_HEADER_SEARCH_LINES]):
        for delimiter in _DELIMITERS:
            if {"kernel", "precision"} <= {names.fold(cell) for cell in line[:10_000].split(delimiter)}:
                return index, delimiter
    return None


def is_entries_csv(text: str) -> bool:
    return _find_header(text) is not None


@lru_cache(maxsize=65536)
def _parameters(cell: str) -> tuple[str, tuple[str, ...]]:
    values: dict[str, int] = {}
    for word in cell.split():
        pair = _PAIR.fullmatch(word)
        if not pair or int(pair[2]) > limits.PARAMETER_VALUE:
            raise ValueError(f"{excerpt(word)} in the parameters is not NAME=number (0 to {limits.PARAMETER_VALUE})")
        if pair[1] in values:
            raise ValueError(f"the parameter {pair[1]} is given twice")
        values[pair[1]] = int(pair[2])
    return format_parameters(values), tuple(sorted(values))


@lru_cache(maxsize=4096)
def _table(kernel: str, precision: str, device_type: str) -> tuple[str, int, str]:
    number = names.find_precision(precision)
    if number is None:
        raise ValueError(f"{excerpt(precision)} is not a precision ({', '.join(map(str, names.PRECISIONS))})")
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", kernel_name(kernel)):
        raise ValueError(f"{excerpt(kernel)} cannot be a kernel name")
    return kernel_name(kernel), number, names.device_type(device_type)


def _name(cell: str) -> str:
    """A name keeps its case, which the library matches exactly. A spreadsheet's "Default" is no name."""
    return DEFAULT if cell.lower() == DEFAULT else cell


def _rows(text: str, file: str) -> Iterator[tuple[int, dict[str, str]]]:
    """Each data row's line number and known cells."""
    found = _find_header(text)
    if not found:
        raise InputError(file, f"has no header row with the columns {', '.join(Entry._fields)}", 1)
    skipped, delimiter = found
    body = text.split("\n", skipped)[-1]
    # Spaces before a device name are part of it, unless the header shows that every cell is padded.
    padded = f"{delimiter} " in body.partition("\n")[0]
    reader = csv.reader(io.StringIO(body), delimiter=delimiter, skipinitialspace=padded, strict=not padded)
    try:
        header = next(reader)
        known = [(_COLUMNS[key], index) for index, cell in enumerate(header) if (key := names.fold(cell)) in _COLUMNS]
        places = dict(known)
        if missing := [column for column in Entry._fields if column not in places]:
            raise InputError(file, f"lacks the column {', '.join(missing)}", skipped + 1)
        if len(places) < len(known):
            raise InputError(file, "names one of its columns twice", skipped + 1)
        for cells in reader:
            line = skipped + reader.line_num
            if cells == header or not "".join(cells).strip():
                continue
            if len(cells) <= max(places.values()) or "".join(cells[len(header) :]).strip():
                raise InputError(file, f"has {len(cells)} cells where the header has {len(header)}", line)
            row = {column: cells[index].strip() for column, index in known}
            row["device"] = cells[places["device"]].rstrip()
            yield line, {key: cell[1:] if _GUARDED.match(cell) else cell for key, cell in row.items()}
    except csv.Error as error:
        raise InputError(file, f"is not valid CSV: {error}", skipped + reader.line_num) from None


def read_entries_csv(text: str, file: str) -> dict[str, list[Entry]]:
    """The entries by version. The version is "" if the file has no such column."""
    refuse_conflicts(text, file)
    versions: dict[str, list[Entry]] = {}
    lines: dict[tuple[object, ...], int] = {}
    first_of_table: dict[tuple[str, str, int], tuple[int, tuple[str, ...]]] = {}
    for line, row in _rows(text, file):
        try:
            if empty := [column for column, cell in row.items() if not cell]:
                raise ValueError(f"the {empty[0]} is empty")
            kernel, precision, device_type = _table(row["kernel"], row["precision"], row["device_type"])
            parameters, parameter_names = _parameters(row["parameters"])
        except ValueError as error:
            raise InputError(file, str(error), line) from None
        version = row.get("version", "")
        vendor, architecture, device = (_name(row[column]) for column in ("vendor", "architecture", "device"))
        entry = Entry(kernel, precision, vendor, device_type, architecture, device, parameters)
        if (first := lines.setdefault((version, *entry[:-1]), line)) != line:
            raise InputError(file, f"{excerpt(entry.device)} is listed twice, first on line {first}", line)
        first, expected = first_of_table.setdefault((version, kernel, precision), (line, parameter_names))
        if parameter_names != expected:
            odd = ", ".join(sorted(set(expected) ^ set(parse_parameters(parameters))))
            raise InputError(file, f"this row and line {first} of the same table disagree on having {odd}", line)
        versions.setdefault(version, []).append(entry)
    if not versions:
        raise InputError(file, "has a header and no entries", 1)
    return versions
