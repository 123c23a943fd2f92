"""The Overview of the Compare page shows a grid of tables, and beside it the values in the selected table."""

from collections.abc import Mapping
from string import ascii_uppercase

import streamlit as st

from dashboard.ui import markup
from dashboard.ui.columns import Row, sentence_case
from dashboard.ui.frame import Page
from dashboard.ui.markup import Cell, HtmlRow, HtmlTable
from dashboard.ui.sheets import value_cell
from dashboard.ui.text import caption
from etl.clblast.kernels import describe_kernel, describe_parameter
from etl.clblast.names import precision_label
from etl.records import TableKey
from tunescope.core import catalog
from tunescope.tables import cost
from tunescope.tables.compare import Compared

# Maps each device's name to the letter (A, B, ...) that represents it in the grid.
Letters = Mapping[str, str]


def _name(table: TableKey) -> str:
    kernel, precision = table
    return f"{kernel} {precision}"


def _tile(differences: Row, gap: Row, letters: Letters) -> Cell:
    counted = f"{differences['differing']} of {differences['parameters']}"
    hint = f"{counted} parameters differ."
    if gap["outcome"] == cost.COSTS_TIME:
        letter = letters[gap["fastest"]]
        look = "reference first" if letter == ascii_uppercase[0] else "reference other"
        return Cell(
            f"{letter} {gap['ratio']:.2f}×", look, hint=f"{hint} The parameters of {gap['fastest']} are faster."
        )
    if gap["outcome"] == cost.WITHIN_NOISE:
        return Cell("noise", "reference", hint=f"{hint} Their times are within noise.")
    return Cell(counted, hint=f"{hint} They were not timed.") if differences["differing"] else Cell("same", "faint")


def _map(page: Page, answer: Compared, letters: Letters, chosen: TableKey) -> HtmlTable:
    tables, gaps = answer.comparison.tables, answer.cost.gaps
    differences, gap = (
        dict(zip(catalog.table_keys(rows), rows.to_dict("records"), strict=True)) for rows in (tables, gaps)
    )
    kernels, precisions = (catalog.ordered(column, tables[column].tolist()) for column in ("kernel", "precision"))

    def tile(table: TableKey) -> Cell:
        if table not in differences:
            return Cell()
        cell = _tile(differences[table], gap[table], letters)
        look = f"tile {cell.look} {'chosen' if table == chosen else ''}"
        return cell._replace(look=look, to=page.link.here(table=[_name(table)]))

    lines = [
        HtmlRow([Cell(kernel, hint=describe_kernel(kernel)), *(tile((kernel, precision)) for precision in precisions)])
        for kernel in kernels
    ]
    header = [Cell(str(precision), "centre", hint=precision_label(precision)) for precision in precisions]
    return HtmlTable([Cell("Precision"), *header], lines, "tight")


def _values(answer: Compared, letters: Letters, table: TableKey) -> HtmlTable:
    kernel, precision = table
    rows, times = (
        frame[(frame["kernel"] == kernel) & (frame["precision"] == precision)].to_dict("records")
        for frame in (answer.rows, answer.cost.rows)
    )
    lines = []
    if answer.cost.reference and any(time["reference"] for time in times):
        about = Cell(sentence_case(answer.cost.reference.where), "short", hint=f"At {times[0]['problem']}")
        slowdowns = (value_cell("reference_slowdown", time["reference_slowdown"]) for time in times)
        lines.append(HtmlRow([about, *slowdowns, Cell("times the fastest shipped one", "rest clipped")]))
    if any(time["level"] != "device" for time in times):
        sources = (Cell("own" if time["level"] == "device" else f"{time['level']} default", "number") for time in times)
        lines.append(HtmlRow([Cell("Entry"), *sources, Cell()]))
    for row in sorted(rows, key=lambda row: not row["differs"]):
        look, meaning = (
            "number differs" if row["differs"] else "number faint",
            describe_parameter(kernel, row["parameter"]),
        )
        values = (value_cell("", row[name])._replace(look=look) for name in letters)
        lines.append(HtmlRow([Cell(row["parameter"]), *values, Cell(meaning, "rest clipped", hint=meaning)]))
    header = [Cell(letter, "number letter", hint=name) for name, letter in letters.items()]
    return HtmlTable([Cell(_name(table), "short"), *header, Cell(look="rest")], lines, "tight")


def show(page: Page, answer: Compared) -> None:
    letters = dict(zip(answer.comparison.devices.values(), ascii_uppercase, strict=False))
    tables = {_name(table): table for table in catalog.table_keys(answer.comparison.tables)}
    [name, *_] = [*page.link.known("table", "Kernel and precision", list(tables)), _name(answer.main_table)]
    reference, key = answer.cost.reference, "'3 of 4' counts the parameters that differ."
    if reference and (answer.cost.gaps["outcome"] == cost.COSTS_TIME).any():
        key = f"'B 1.50×': B's parameters are 1.5 times faster {reference.where}. {key}"
    markup.letter_key(letters, key)
    left, right = st.columns([9, 11], gap="medium")
    with left:
        markup.draw([_map(page, answer, letters, tables[name])])
    with right:
        markup.draw([_values(answer, letters, tables[name])])
    caption("Click a cell to see its values.")
