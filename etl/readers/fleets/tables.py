"""Finds the table of devices in a text, with or without a header, and splits it into cells."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from etl.clblast.names import fold
from etl.errors import InputError
from etl.readers.console import console_lines
from etl.readers.csv_rows import DELIMITERS, HEADER_SEARCH_LINES, Header, find_header, read_cells, unguarded
from etl.readers.fleets import cells
from etl.readers.reports.fields import parse_field
from etl.wording import excerpt

# Titles that promise devices, and titles that inventories also use for the computer.
DEVICE_TITLES = ("device", "devicename", "gpu", "gpuname", "gpumodel", "gputype", "card", "graphicscard", "videocard")
VAGUE_TITLES = ("model", "name")
# The accepted titles of the other columns, best first.
OTHER_TITLES = {
    "vendor": ("devicevendor", "gpuvendor", "vendor"),
    "device_type": ("devicetype", "type"),
    "architecture": (
        *("architecture", "devicearchitecture", "gpuarchitecture", "gpuarch", "arch"),
        *("computecap", "computecapability"),
    ),
}
_MOST_TITLE_ROWS = 5
# A comment, or a command behind a shell's prompt.
_NOT_A_ROW = re.compile(r"#(?![,;\t|])|[^,;\t|]{0,200}\bnvidia-smi +-")
_LABELLED = re.compile(r"[^,;|\t:]{1,60}:\s")
# No text has this character, so that each line is one cell.
_NO_DELIMITER = "\0"


class Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


class Table(NamedTuple):
    # The header, or None for a list without one.
    header: Row | None
    rows: list[Row]
    # The lines that were taken for titles above a table whose header is missing or not a known one.
    title_lines: Sequence[int] = ()

    @property
    def first_row(self) -> Row:
        return self.header or self.rows[0]

    @property
    def width(self) -> int:
        return len(self.first_row.cells)

    def titled(self, titles: Sequence[str]) -> list[int]:
        """Returns the columns that have one of these titles, in the order of `titles`."""
        own = [fold(title) for title in self.header.cells] if self.header else []
        return [column for title in titles for column in range(len(own)) if own[column] == title]

    def label(self, column: int) -> str:
        """Returns a column's title in quotes, or its number if it has no title."""
        title = self.header.cell(column) if self.header else ""
        return excerpt(title) if title else str(column + 1)


def _rows(text: str, file: str, lines_above: int, delimiter: str) -> list[Row]:
    return [
        Row(line, [unguarded(cell.strip()) for cell in row])
        for line, row in read_cells(text, file, lines_above, delimiter)
        if fold("".join(row))  # not a rule of dashes
    ]


def _with_header(header: Row, rows: list[Row]) -> Table:
    """Leaves out repeats of the header, which appear when the output of several machines is joined."""
    return Table(header, [row for row in rows if row.cells != header.cells and not _is_remark(row)])


def _is_remark(row: Row) -> bool:
    return _NOT_A_ROW.match(row.cells[0]) is not None and not _has_product(row.cells[1:])


def has_report_fields(text: str, lines_above: int = 0) -> bool:
    """Returns whether the text has lines such as those of clinfo."""
    return any(parse_field(line) for line in console_lines(text)[lines_above:])


def _has_labelled_lines(text: str, lines_above: int) -> bool:
    """Returns whether most of the next few lines have the form "label: value", as a report's do."""
    lines = [line for line in text.split("\n", lines_above + 20)[lines_above : lines_above + 20] if fold(line)]
    return 2 * sum(bool(_LABELLED.match(line)) for line in lines) > len(lines)


def _known_header(text: str) -> Header | None:
    """Returns the header that has the most convincing titles. A title row above it may say just "GPU"."""
    naming_devices = {*DEVICE_TITLES, *VAGUE_TITLES}
    groups = [naming_devices, *map(set, OTHER_TITLES.values())]
    if header := find_header(text, lambda titles: sum(bool(titles & group) for group in groups) > 1):
        return header
    tests: list[Callable[[set[str]], bool]] = [
        lambda titles: bool(titles & naming_devices) and len(titles - {""}) > 1,
        lambda titles: bool(titles & naming_devices),
    ]
    header = next(filter(None, (find_header(text, test) for test in tests)), None)
    # One known title is weak evidence of a CSV, because AMD's clinfo also prints "Name:" followed by a tab, and a
    # report may have a heading such as "GPU".
    below = header.lines_above + 1 if header else 0
    return header if header and not (has_report_fields(text, below) or _has_labelled_lines(text, below)) else None


def _delimiter(line: str) -> str:
    """Returns the delimiter of a row. Quotes may hold others, and so may the brackets in a name from Mesa."""
    bare = re.sub(r'"[^"]*+"|\([^()]*+\)', "", line[:10_000])
    return next((delimiter for delimiter in sorted(DELIMITERS, key=",".__eq__) if delimiter in bare), _NO_DELIMITER)


def _has_product(row_cells: Sequence[str]) -> bool:
    return any(map(cells.is_only_a_product, row_cells))


def _start_of_products(lines: list[str]) -> int | None:
    """Returns the index of the first of a few lines that has a product's name as a cell, unless they are a log's."""
    for index, line in enumerate(lines[: _MOST_TITLE_ROWS + 1]):
        row_cells = line[:10_000].split(_delimiter(line))
        # A title row may name a product too, but it is narrower than the row below it.
        is_title = len(row_cells) == 1 and any(_delimiter(below) != _NO_DELIMITER for below in lines[index:][1:2])
        if _has_product(row_cells) and not is_title:
            return index
        if ": " in line:
            break
    return None


def _is_header_of(row: Row, first: Row) -> bool:
    """Returns whether a row is a header in any language: it is as wide as the next, with words above the products."""
    if len(row.cells) != len(first.cells) or any(map(str.isdigit, row.cells)):
        return False
    titles = [title for title, cell in zip(row.cells, first.cells, strict=True) if cells.is_only_a_product(cell)]
    return all(cells.device_name(title) and not re.search(r"\d\d", title) for title in titles)


def _table_by_content(text: str, file: str) -> Table | None:
    """Returns the table that starts near the top of the text, if most of its rows have a product's name."""
    top = enumerate(text.split("\n", HEADER_SEARCH_LINES)[:HEADER_SEARCH_LINES], 1)
    filled = [(number, line) for number, line in top if fold(line) and not _NOT_A_ROW.match(line)]
    start = _start_of_products([line for _, line in filled])
    if start is None or has_report_fields(text) or _has_labelled_lines(text, 0):
        return None
    first_number, first_line = filled[start]
    delimiter = _delimiter(first_line)
    try:
        rows = [row for row in _rows(text, file, first_number - 1, delimiter) if not _is_remark(row)]
        above = [
            row
            for number, line in filled[:start]
            for row in _rows("\n" * (number - 1) + line, file, number - 1, delimiter)
        ]
    except InputError:
        return None
    if not rows or any(": " in row.cells[0] for row in rows):
        return None
    is_one_name = delimiter == _NO_DELIMITER and len(filled) == 1  # which `read_reports` knows how to look up
    if 2 * sum(_has_product(row.cells) for row in rows) < len(rows) or is_one_name:
        return None
    header = None
    while above and not header and len(above[-1].cells) == len(rows[0].cells):
        if _is_header_of(above[-1], rows[0]):
            header = above.pop()
        else:
            rows.insert(0, above.pop())
    table = _with_header(header, rows) if header else Table(None, rows)
    return table._replace(title_lines=[row.line for row in above])


def find_table(text: str, file: str) -> Table | None:
    """Returns the table of devices in a text, or None if it is something else, such as a report or a log."""
    if text.lstrip().startswith("{"):
        return None
    if header := _known_header(text):
        titles, *rows = _rows(text, file, header.lines_above, header.delimiter)
        # A row of a list without a header may say "GPU" too.
        if not _has_product(titles.cells):
            return _with_header(titles, rows)
    return _table_by_content(text, file)
