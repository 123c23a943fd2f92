"""Chooses the columns of a fleet's table, by what they hold as well as by their titles."""

from collections.abc import Callable
from typing import NamedTuple

from etl.clblast.names import product_key
from etl.errors import InputError
from etl.readers.fleets import cells
from etl.readers.fleets.tables import DEVICE_TITLES, OTHER_TITLES, VAGUE_TITLES, Table
from etl.wording import excerpt, listing, series

_READERS: dict[str, Callable[[str, str], str | None]] = {
    "vendor": cells.vendor,
    "device_type": cells.device_type,
    "architecture": cells.architecture,
}
_PLURALS = {"vendor": "vendors", "device_type": "device types", "architecture": "architectures"}
# A column is judged by this many of its distinct names.
_SAMPLE = 200


class Columns(NamedTuple):
    # The index of each column that is read, by the field that it gives.
    places: dict[str, int]
    # For each row of the table, the fields that it gives, as a driver would spell them.
    rows: list[dict[str, str]]
    # Sentences that say which columns were read, and which were not although they looked the part.
    notes: list[str]


class _Misfit(NamedTuple):
    line: int
    cause: str


def _distinct_names(table: Table) -> list[list[str]]:
    """Returns, for each column, its first distinct cells that are not blank."""
    columns: list[dict[str, None]] = [{} for _ in range(table.width)]
    for row in table.rows:
        for names, cell in zip(columns, row.cells, strict=False):
            if len(names) < _SAMPLE and (name := cells.device_name(cell)):
                names[name] = None
    return [list(names) for names in columns]


def _kinds(names: list[str], is_titled: bool) -> list[str]:
    """Returns the device type of each name that is a product's."""
    return [kind for name in names if (kind := cells.kind_of_device(name)) and (is_titled or not name.isdigit())]


def _same_products(table: Table, one: int, other: int) -> bool:
    return all(product_key(row.cell(one)) == product_key(row.cell(other)) for row in table.rows)


def _only_one(table: Table, file: str, columns: list[int]) -> int:
    """Returns the first of the columns. Raises InputError if another one names different devices."""
    if all(_same_products(table, columns[0], other) for other in columns[1:]):
        return columns[0]
    labels = [table.label(column) for column in sorted(columns)]
    advice = "Title the one to read 'device', and remove the others or title them 'other'"
    cause = f"the columns {series(labels) if len(labels) < 8 else listing(labels)} could each hold the devices"
    raise InputError(file, f"{cause}. {advice}.", table.first_row.line)


def _describes_drivers(table: Table) -> bool:
    """Returns whether the table has a vendor and OpenCL's device types, as one that was made from clinfo has."""
    types = [row.cell(column) for column in table.titled(OTHER_TITLES["device_type"])[:1] for row in table.rows]
    return bool(table.titled(OTHER_TITLES["vendor"])) and not {"gpu", "cpu", "accelerator"}.isdisjoint(
        map(str.lower, types)
    )


def _by_title_alone(table: Table, file: str, titled: list[int], names: list[list[str]]) -> int:
    """Returns the device column of a table in which no column is mostly known products."""
    if not titled:
        raise InputError(file, "lacks the column device, and no other column holds devices", table.first_row.line)
    if _describes_drivers(table):
        return titled[0]
    with_products = [column for column in titled if _kinds(names[column], is_titled=True)]
    possible = [column for column in titled if not all(map(cells.is_host_or_index, names[column]))]
    if with_products or possible:
        return _only_one(table, file, with_products or possible)
    if not (examples := names[titled[0]]):
        return titled[0]
    cause = f"the column {table.label(titled[0])} holds host names or numbers, such as {excerpt(examples[0])}"
    advice = "Add a column 'device' with names such as NVIDIA GeForce RTX 3090"
    raise InputError(file, f"{cause}, and no other column holds devices. {advice}.", table.first_row.line)


def _device_column(table: Table, file: str) -> tuple[int, list[int]]:
    """Returns the column of the devices, and the other columns that name different devices."""
    names = _distinct_names(table)
    promising, vague = table.titled(DEVICE_TITLES), table.titled(VAGUE_TITLES)
    titled, architectures = {*promising, *vague}, table.titled(OTHER_TITLES["architecture"])
    kinds = {column: _kinds(names[column], column in titled) for column in range(table.width)}
    holding = [
        column
        for column, found in kinds.items()
        if found and (column in promising or 2 * len(found) >= len(names[column])) and column not in architectures
    ]
    # An inventory lists each computer's processor too, and CLBlast is rarely run on it.
    best = [column for column in holding if set(kinds[column]) != {"CPU"}] or holding
    if promising and _describes_drivers(table) and not all(map(cells.is_host_or_index, names[promising[0]])):
        best = [promising[0]]
    for preferred in (promising, vague, best):
        if candidates := [column for column in preferred if column in best]:
            chosen = _only_one(table, file, candidates)
            break
    else:
        chosen = _by_title_alone(table, file, [*promising, *vague], names)
    return chosen, [column for column in holding if not _same_products(table, chosen, column)]


def _read_column(table: Table, column: int, field: str, names: list[str]) -> tuple[dict[int, str], list[_Misfit], int]:
    """Returns a column's values by the row's index, the cells that hold something else, and how many cells fit."""
    values, misfits, fitting = {}, [], 0
    # Microsoft makes computers, but also an OpenCL driver for other companies' cards.
    literal = ["Microsoft"] if field == "vendor" and _describes_drivers(table) else []
    for index, (row, name) in enumerate(zip(table.rows, names, strict=True)):
        cell = row.cell(column)
        if not name or cells.is_blank(cell):
            continue
        try:
            value = cell if cell in literal else _READERS[field](cell, name)
        except ValueError as error:
            misfits.append(_Misfit(row.line, str(error)))
            continue
        fitting += 1
        if value is not None:
            values[index] = value
    return values, misfits, fitting


def _untitled_architectures(table: Table, device_column: int, names: list[str]) -> list[int]:
    """Returns the columns in which at least half of the rows have the architecture that their name implies."""
    agreeing = [0] * table.width
    for row, name in zip(table.rows[:_SAMPLE], names, strict=False):
        for column, cell in enumerate(row.cells[: table.width]):
            agreeing[column] += column != device_column and cells.is_architecture_of(cell[:100], name)
    return [column for column, number in enumerate(agreeing) if number and 2 * number >= len(names[:_SAMPLE])][:1]


def choose_columns(table: Table, file: str) -> Columns:
    """Reads the columns that describe devices. Raises InputError if it is unclear which they are."""
    device_column, others = _device_column(table, file)
    names = [cells.device_name(row.cell(device_column)) for row in table.rows]
    places, rows = {"device": device_column}, [{"device": name} if name else {} for name in names]
    notes = [f"Column {table.label(column)} names devices too, and was not read." for column in others[:8]]
    for field, titles in OTHER_TITLES.items():
        candidates = [column for column in table.titled(titles)[:8] if column != device_column]
        if field == "architecture":
            candidates += [
                each for each in _untitled_architectures(table, device_column, names) if each not in candidates
            ]
        for column in candidates:
            values, misfits, fitting = _read_column(table, column, field, names)
            if len(misfits) >= max(fitting, 1):
                notes.append(f"Column {table.label(column)} was not read: {misfits[0].cause}.")
                continue
            # A column of vendors often has a few makers of boards in it. In the other columns, a misfit is a mistake.
            if misfits and field != "vendor":
                cause = f"in the column {table.label(column)}, {misfits[0].cause}. Correct the cell, or leave it empty."
                raise InputError(file, cause, misfits[0].line)
            if misfits:
                lines = listing([str(misfit.line) for misfit in misfits], 5)
                notes.append(f"Column {table.label(column)} was not read on line {lines}: {misfits[0].cause}.")
            if values:
                places[field] = column
                for index, value in values.items():
                    rows[index][field] = value
                break
    used = [
        f"{_PLURALS[field]} from column {table.label(column)}" for field, column in places.items() if field != "device"
    ]
    start = "The devices" if table.header else "The list has no header. The devices"
    return Columns(
        places, rows, [series([f"{start} were read from column {table.label(device_column)}", *used]) + ".", *notes]
    )
