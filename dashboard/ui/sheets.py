"""Draws an answer's rows as HTML tables, with wrapped text, linked names and one column per parameter."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Number

import pandas as pd

from dashboard.ui import columns, markup
from dashboard.ui.columns import Lead, Row
from dashboard.ui.link import Link, among
from dashboard.ui.markup import Cell, HtmlRow, HtmlTable
from etl.clblast.kernels import describe_kernel, describe_parameter
from tunescope.core import catalog
from tunescope.review.effect import UNKNOWN
from tunescope.tables.slow import SLOW
from tunescope.timings.merged import NOISE

PIXELS = 520
# The rows shown at first, and at most. A browser is slow with many more.
_ROWS_AT_FIRST, _MOST_ROWS = 100, 2000
# With more parameters, a row has no room for its notes, which then go below it.
_MOST_BESIDE_NOTES = 7
_LONG_TEXT = 30
_DESCENDING = "-"
_NAMES = ("entry", "device", "card")


@dataclass(frozen=True)
class Parameters:
    """Says which column holds the parameters. Each kernel then gets a table, with one column per parameter."""

    column: str
    # The column to compare them with. A value that differs from it is marked.
    against: str = ""
    # If true, the other column has the old values, which are shown struck out below the new ones.
    is_change: bool = False
    # Columns of long text, which follow the values.
    notes: Sequence[str] = ()
    left_out: Sequence[str] = ()


@dataclass(frozen=True)
class Sheet:
    """A table's layout. `show` may include `entry`, a computed column that names each row's device or default."""

    link: Link
    show: Sequence[str]
    parameters: Parameters | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    leads: Mapping[str, Lead] = field(default_factory=dict)
    is_chosen: Callable[[Row], bool] = lambda row: False
    # Given a column's name, returns the arrow and the link that sort by that column.
    sorting: Callable[[str], Cell] | None = None
    most_pixels: int | None = PIXELS
    # CSS classes from page.css, for a table without parameter columns.
    look: str = ""

    def draw(self, rows: pd.DataFrame) -> None:
        most = _MOST_ROWS if self.link.known("rows", "Rows", ["all"]) else _ROWS_AT_FIRST
        first = catalog.with_labels(rows.head(most)) if "entry" in self.show else rows.head(most)
        records, leads = first.to_dict("records"), columns.leads(list(rows.columns), self.leads)
        if self.parameters:
            by_kernel: dict[str, list[Row]] = {}
            for row in records:
                by_kernel.setdefault(row["kernel"], []).append(row)
            tables = [self._of_kernel(own, self.parameters, leads) for own in by_kernel.values()]
        else:
            lines = [self._line(row, self._cells(row, leads)) for row in records]
            tables = [HtmlTable(self._header(records), lines, self.look)]
        markup.draw(tables, self.most_pixels)
        if len(rows) > most == _ROWS_AT_FIRST:
            markup.sentence(
                f"These are the first {most} of {len(rows):,} rows. ", ("Show more", self.link.here(rows=["all"]))
            )
        elif len(rows) > most:
            markup.sentence(f"These are the first {most:,} of {len(rows):,} rows. The download has all.")

    def _heading(self, column: str, label: str, look: str, hint: str) -> Cell:
        if not self.sorting:
            return Cell(label, look, hint=hint)
        arrow = self.sorting(column)
        return Cell(label + arrow.text, look, arrow.to, hint)

    def _header(self, rows: Sequence[Row]) -> list[Cell]:
        cells = []
        for column in self.show:
            look = columns.look(column, self.labels)
            is_number = look.format or any(_is_number(row[column]) for row in rows[:1])
            cells.append(self._heading(column, look.label, "number" if is_number else "", look.help))
        return cells

    def _line(self, row: Row, cells: Sequence[Cell]) -> HtmlRow:
        return HtmlRow(cells, "chosen" if self.is_chosen(row) else "")

    def _cells(self, row: Row, leads: Mapping[str, Lead]) -> list[Cell]:
        cells = []
        for column in self.show:
            cell = value_cell(column, row[column])
            if column in _NAMES and self.parameters:
                cell = cell._replace(look="name")
            cells.append(cell._replace(to=leads[column](row)) if column in leads else cell)
        return cells

    def _notes(self, row: Row, parameters: Parameters) -> str:
        notes = ((self.labels.get(column), value_cell(column, row[column]).text) for column in parameters.notes)
        texts = [f"{label} {text}" if label else columns.sentence_case(text) for label, text in notes if text]
        return " ".join(f"{text.removesuffix('.')}." for text in texts)

    def _of_kernel(self, rows: Sequence[Row], parameters: Parameters, leads: Mapping[str, Lead]) -> HtmlTable:
        kernel = rows[0]["kernel"]
        pairs = [(_values(row[parameters.column]), _values(row.get(parameters.against))) for row in rows]
        names = list(dict.fromkeys(name for pair in pairs for values in pair for name in values))
        names = [name for name in names if name not in parameters.left_out]
        title = Cell(kernel, "short", leads["kernel"](rows[0]), describe_kernel(kernel))
        header = [self._heading(name, name, "value", describe_parameter(kernel, name)) for name in names]
        lines = []
        for row, (own, other) in zip(rows, pairs, strict=True):
            cells = [*self._cells(row, leads), *_value_cells(names, own, other, parameters.is_change)]
            notes = self._notes(row, parameters)
            is_beside = len(names) <= _MOST_BESIDE_NOTES
            lines.append(self._line(row, [*cells, Cell(notes if is_beside else "", "rest")]))
            if notes and not is_beside:
                lines.append(HtmlRow([Cell(), Cell(notes, "faint", span=len(cells))], "note"))
        return HtmlTable([*self._header(rows), *header, Cell(look="rest")], lines, title=title)


def sort_order(link: Link, keys: Sequence[str]) -> tuple[str, bool, Callable[[str], Cell]]:
    """Reads the sort order from the URL, and returns (column or "", whether it ascends, a `Sheet.sorting` function)."""
    both_ways = [f"{sign}{key}" for key in keys for sign in ("", _DESCENDING)]
    order = ["", *link.read("sort", among("Sort", both_ways))][-1]
    link.pin("sort", order)

    def sorting(column: str) -> Cell:
        arrow = {column: " ↑", f"{_DESCENDING}{column}": " ↓"}.get(order, "")
        return Cell(arrow, to=link.here(sort=[f"{_DESCENDING}{column}" if order == column else column]))

    return order.removeprefix(_DESCENDING), order in keys, sorting


def _is_number(value: object) -> bool:
    return isinstance(value, Number) and not isinstance(value, bool)


def _values(text: object) -> dict[str, str]:
    """Parses parameter text into values by name. Values without a name, as in some patches, are named #1, #2, etc."""
    words = text.removeprefix(f"{UNKNOWN}: ").replace(",", " ").split() if isinstance(text, str) else []
    pairs = (word.rpartition("=") for word in words)
    return {name or f"#{number}": value for number, (name, _, value) in enumerate(pairs, 1)}


def _value_cells(
    names: Sequence[str], own: Mapping[str, str], other: Mapping[str, str], is_change: bool
) -> Iterator[Cell]:
    for name in names:
        value, before = own.get(name, ""), other.get(name, "")
        if not other or value == before:
            yield Cell(value, "value")
        elif is_change:
            yield Cell(value, "value differs" if own else "value", replaced=before)
        else:
            yield Cell(value, "value differs", hint=f"Instead of {before or 'none'}")


def slowness(slowdown: float) -> str:
    return "reference slower" if slowdown > SLOW else "reference slow" if slowdown > NOISE else "reference"


def value_cell(column: str, value: object) -> Cell:
    if value is None or value is pd.NA or value != value:
        return Cell()
    if isinstance(value, bool):
        return Cell("yes" if value else "no")
    if not isinstance(value, int | float):
        return Cell(str(value), "short" if len(str(value)) < _LONG_TEXT else "")
    form = columns.look(column, {}).format
    look = {
        "reference_slowdown": slowness(value),
        "speedup": "measured faster" if value > 1 else "measured",
        "slowdown": "measured",
    }.get(column, "")
    return Cell(form % value if form else f"{value:,.10g}", f"number {look}".strip())
