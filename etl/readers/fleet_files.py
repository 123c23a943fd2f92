"""Reads a list of devices: a table with one device per row, the output of nvidia-smi, or any report of several."""

from typing import NamedTuple

from etl.errors import InputError
from etl.readers.csv_rows import fits_header
from etl.readers.device_names import too_long
from etl.readers.device_reports import Report, read_reports
from etl.readers.fleets.cells import is_blank, is_index, product_in
from etl.readers.fleets.columns import choose_columns
from etl.readers.fleets.nvidia_smi import listed_cards
from etl.readers.fleets.tables import Table, find_table
from etl.readers.reports.device_strings import Mention, to_report
from etl.readers.text import refuse_conflicts
from etl.wording import count, excerpt, listing, one_line


class Fleet(NamedTuple):
    # One report for each distinct device.
    reports: list[Report]
    # Sentences for the user on how the file was read, such as which columns were used.
    notes: list[str]


def _report(mention: Mention, file: str) -> Report:
    if cause := too_long([mention.name, mention.vendor, mention.type_bits, mention.architecture or ""]):
        raise InputError(file, cause, mention.line)
    return to_report(mention)


def _row_report(fields: dict[str, str], file: str, line: int) -> Report:
    if is_index(name := fields["device"]):
        raise InputError(file, f"{excerpt(name)} is not the name of a device. Correct it, or remove the row.", line)
    if one_line(name) != name:
        cause = f"{excerpt(name)} has a line break or another control character. Give one plain name in each row."
        raise InputError(file, cause, line)
    try:
        name = name if too_long([name]) else product_in(name)
    except ValueError as error:
        raise InputError(file, f"{error}.", line) from None
    mention = Mention(line, name, fields.get("vendor", ""), fields.get("device_type", ""), fields.get("architecture"))
    return _report(mention, file)._replace(is_typed=True)


def _refuse_uneven_rows(table: Table, file: str, last_needed: int) -> None:
    for row in table.rows:
        if not fits_header(row.cells, table.width, last_needed):
            first = "the header" if table.header else "the first row"
            raise InputError(file, f"has {count(len(row.cells), 'cell')} where {first} has {table.width}", row.line)


def _from_table(table: Table, file: str) -> Fleet:
    # Cells that slipped to the right would mislead the choice of columns, so look for those first.
    _refuse_uneven_rows(table, file, last_needed=0)
    columns = choose_columns(table, file)
    _refuse_uneven_rows(table, file, max(columns.places.values()) if table.header else table.width - 1)
    describing = [column for field, column in columns.places.items() if field != "device"]
    empty = [row for row, fields in zip(table.rows, columns.rows, strict=True) if not fields]
    for row in empty:
        # An inventory may list a computer that has no card. A row that describes a card must name it.
        if len(empty) == len(table.rows) or not all(is_blank(row.cell(column)) for column in describing):
            raise InputError(file, "the device is empty. Fill in its name, or remove the row.", row.line)
    rows = [(row.line, fields) for row, fields in zip(table.rows, columns.rows, strict=True)]
    named = [(fields["device"], _row_report(fields, file, line)) for line, fields in rows if fields]
    if not named:
        raise InputError(file, "has a header and no devices. Add a row for each device.", table.first_row.line)
    notes, names = list(columns.notes), {cell: report.device.device for cell, report in named}
    if shortened := [f"{excerpt(cell)} as {name}" for cell, name in names.items() if name != cell]:
        notes.append(f"As a guess, the chip was taken from the board's name: {listing(shortened, 5, '; ')}.")
    if unread := [str(line) for line in (*table.title_lines, *(row.line for row in empty))]:
        notes.append(f"No device was found on line {listing(unread, 5)}.")
    return Fleet(list(dict.fromkeys(report for _, report in named)), notes)


def read_fleet_with_notes(text: str, file: str) -> Fleet:
    """Returns the distinct devices in the text, and says how they were found."""
    refuse_conflicts(text, file)
    if cards := listed_cards(text, file):
        reports = list(dict.fromkeys(_report(card, file) for card in cards))
        return Fleet(reports, [f"The devices were read from {count(len(cards), 'line')} of nvidia-smi -L."])
    if table := find_table(text, file):
        return _from_table(table, file)
    try:
        return Fleet(read_reports(text, file), [])
    except InputError as error:
        if error.line:
            raise
        hint = 'A list of devices that Tunescope does not know needs a header row with a column "device".'
        raise InputError(file, f"{error.cause.removesuffix('.')}. {hint}") from None


def read_fleet(text: str, file: str) -> list[Report]:
    """Returns one report for each distinct device in the text."""
    return read_fleet_with_notes(text, file).reports
