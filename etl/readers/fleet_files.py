"""Reads a list of devices, from a CSV with one device per row or from any report that lists several."""

from etl.clblast.names import fold, typed_architecture
from etl.errors import InputError
from etl.hardware import products
from etl.hardware.families import generation
from etl.readers.console import console_lines
from etl.readers.csv_rows import Header, find_header, read_rows
from etl.readers.device_names import too_long
from etl.readers.device_reports import Report, read_reports
from etl.readers.reports.device_strings import KNOWN_VENDORS, Mention, library_type, to_report
from etl.readers.reports.fields import parse_field
from etl.readers.text import refuse_conflicts
from etl.wording import excerpt

# The accepted titles of each column, best first. If there is a "gpu" column, "name" is probably the machine's name.
_TITLES = {
    "device": ("device", "devicename", "gpu", "gpuname", "gpumodel", "card", "model", "name"),
    "vendor": ("vendor", "devicevendor"),
    "device_type": ("devicetype", "type"),
    "architecture": ("architecture", "devicearchitecture", "arch"),
}
_NOT_KNOWN = ("", "unknown", "na")
_NO_ARCHITECTURE = ("default", "none")


def _columns(titles: set[str]) -> dict[str, str]:
    """Maps each recognized title of a header to its column."""
    columns = {}
    for column, spellings in _TITLES.items():
        if title := next((spelling for spelling in spellings if spelling in titles), None):
            columns[title] = column
    return columns


def _find_header(text: str) -> Header | None:
    if text.lstrip().startswith("{"):
        return None
    if header := find_header(text, lambda titles: len(_columns(titles)) > 1):
        return header
    # One known title is weak evidence of a CSV, because AMD's clinfo also prints "Name:" followed by a tab.
    header = find_header(text, lambda titles: "device" in _columns(titles).values())
    if header and not any(parse_field(line) for line in console_lines(text)[header.lines_above + 1 :]):
        return header
    return None


def _architecture(cell: str, name: str, file: str, line: int) -> str:
    """Returns an architecture cell in CLBlast's spelling.

    Raises InputError for an unknown value that contradicts the device's name. Inventories often give the host's
    architecture (x86_64) or a family name (Ampere) here.
    """
    if fold(cell) in _NO_ARCHITECTURE:
        return ""
    architecture, expected = typed_architecture(cell), products.guess(name).architecture
    if expected not in ("", architecture) and generation(architecture) is None:
        cause = f"{excerpt(cell)} is not an architecture as CLBlast names them. For this device, write {expected}"
        raise InputError(file, f"{cause} or leave the cell empty.", line)
    return architecture


def _report(row: dict[str, str], file: str, line: int) -> Report:
    cells = {column: cell.strip() for column, cell in row.items() if fold(cell) not in _NOT_KNOWN}
    if "device" not in cells:
        raise InputError(file, "the device is empty. Fill in its name, or remove the row.", line)
    if cause := too_long(cells.values()):
        raise InputError(file, cause, line)
    type_bits = cells.get("device_type", "")
    if type_bits and not library_type(type_bits):
        cause = f"{excerpt(type_bits)} is not a device type. Write GPU, CPU or accelerator, or leave the cell empty."
        raise InputError(file, cause, line)
    name, vendor = cells["device"], cells.get("vendor", "")
    vendor = next((known for known in KNOWN_VENDORS if fold(known) == fold(vendor)), vendor)
    architecture = _architecture(cells["architecture"], name, file, line) if "architecture" in cells else None
    return to_report(Mention(line, name, vendor, type_bits, architecture))._replace(is_typed=True)


def read_fleet(text: str, file: str) -> list[Report]:
    """Returns one report for each distinct device in the text."""
    refuse_conflicts(text, file)
    header = _find_header(text)
    if not header:
        try:
            return read_reports(text, file)
        except InputError as error:
            if error.line:
                raise
            hint = 'A list of devices needs a header row with a column "device".'
            raise InputError(file, f"{error.cause.removesuffix('.')}. {hint}") from None
    rows = read_rows(text, file, header, _columns(header.titles), required=["device"])
    reports = list(dict.fromkeys(_report(row, file, line) for line, row in rows))
    if not reports:
        raise InputError(file, "has a header and no devices. Add a row for each device.", header.lines_above + 1)
    return reports
