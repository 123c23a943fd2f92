"""Reads versions from C++ table files or CSV exports. If one file is bad, the whole source is refused."""

from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from etl import limits
from etl.clblast.layout import TABLE_FOLDER, table_at
from etl.clblast.names import PRECISIONS
from etl.errors import ForeignFileError, InputError, LimitError
from etl.readers.archives import Member
from etl.readers.cpp_tables import has_table, read_tables
from etl.readers.entries_csv import is_entries_csv, read_entries_csv
from etl.readers.text import decode, preview
from etl.records import Entry, TableKey
from etl.wording import Reporter, count, listing, one_line

_HEADERS = (".hpp", ".h", ".hh", ".hxx")


def text_of(member: Member) -> str:
    """Decodes a file. Raises LimitError if it is larger than a table file may be."""
    if len(member.data) > limits.TABLE_FILE_BYTES:
        raise LimitError(member.name, f"is beyond the limit of {limits.TABLE_FILE_BYTES // limits.MB} MB for tables")
    return decode(member.data, member.name)


def is_table_file(member: Member) -> bool:
    """Returns whether a file holds a table or is named like one.

    The name is enough, so that a truncated table file is reported and not silently skipped.
    """
    if PurePosixPath(member.name).name == "apple_cpu_fallback.hpp":
        return False
    return bool(table_at(member.name)) or has_table(preview(member.data))


def merge_tables(files: Iterable[tuple[str, Sequence[Entry]]]) -> list[Entry]:
    """Returns the entries of all files. Raises InputError if two files hold the same table."""
    file_of_table: dict[TableKey, str] = {}
    merged: list[Entry] = []
    for file, entries in files:
        for kernel, precision in {entry.table for entry in entries}:
            if (kernel, precision) in file_of_table:
                first = file_of_table[kernel, precision]
                raise InputError(file, f"holds the table {kernel} {precision}, and so does {first}; add one at a time")
            file_of_table[kernel, precision] = file
        merged += entries
    return merged


def _warn_of_gaps(entries: Sequence[Entry], report: Reporter) -> None:
    tables = {entry.table for entry in entries}
    expected = {(kernel, precision) for kernel, _ in tables for precision in PRECISIONS}
    if len(tables) > 1 and (missing := sorted(expected - tables)):
        report(f"Warning: there is no table for {listing([f'{kernel} {number}' for kernel, number in missing])}.")


def _in_checkout(members: Sequence[Member]) -> list[Member]:
    """Returns the files in a CLBlast checkout's table folder.

    Tests and build output hold other tables, to be ignored.
    """
    return [member for member in members if f"/{TABLE_FOLDER}/" in f"/{member.name}"]


def table_files(members: Sequence[Member]) -> list[Member]:
    """Returns the files that should be parsed as tables."""
    # Prefer headers, since backups and merge leftovers (.bak, .orig) repeat a table under another extension.
    headers = [member for member in _in_checkout(members) or members if member.name.lower().endswith(_HEADERS)]
    return [member for member in headers or members if is_table_file(member)]


def _refuse_unreadable(members: Sequence[Member]) -> None:
    """Raises the error of an unreadable file, which may have held a table.

    In a checkout, only the table folder counts.
    """
    for member in _in_checkout(members) or members:
        if member.error and not isinstance(member.error, ForeignFileError):
            raise member.error


def read_versions(members: Sequence[Member], report: Reporter) -> list[tuple[str, list[Entry]]]:
    """Returns (name, entries) for each version in the files. The name is empty unless a CSV file gives one."""
    tables = table_files(members)
    used = tables or [member for member in members if is_entries_csv(preview(member.data))]
    if not used:
        return []
    _refuse_unreadable(members)
    used_names = {member.name for member in used}
    others = [member.name for member in members if member.name not in used_names]
    if others and not _in_checkout(members):
        report(one_line(f"Skipped, because they hold no table: {listing(others, 5)}"))
    if not tables:
        return [version for export in used for version in read_entries_csv(text_of(export), export.name).items()]
    report(f"Reading {count(len(tables), 'table file')}")
    entries = merge_tables((member.name, read_tables(text_of(member), member.name)) for member in tables)
    _warn_of_gaps(entries, report)
    return [("", entries)]
