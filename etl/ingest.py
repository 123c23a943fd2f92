"""Works out what a file, folder or archive holds, and reads it into sources."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from etl import limits
from etl.clblast.names import PRECISIONS
from etl.errors import InputError, LimitError, TunescopeError, listing
from etl.readers.archives import Member, Unpacker
from etl.readers.cpp_tables import has_table, read_tables
from etl.readers.entries_csv import is_entries_csv, read_entries_csv
from etl.readers.text import decode, preview
from etl.records import Entry
from etl.sources import Source, to_rows

Report = Callable[[str], None]

TABLE_FOLDER = "src/database/kernels/"
_TABLE_NAME = re.compile(rf"_({'|'.join(map(str, PRECISIONS))})\.hpp$", re.IGNORECASE)
_HEADERS = (".hpp", ".h", ".hh", ".hxx")
_ENDINGS = re.compile(r"(\.(hpp|csv|tsv|txt|json|zip|7z|tar|tgz|gz|bz2|xz))+$", re.IGNORECASE)


def _wanted(name: str) -> bool:
    return name.lower().endswith((*_HEADERS, ".csv", ".tsv"))


def _default_name(path: Path) -> str:
    name = _ENDINGS.sub("", path.resolve().name)
    return re.sub(r"^clblast[-_ ]v?(?=\d+\.\d+\.\d+$)", "", name, flags=re.IGNORECASE) or "added"


def _text(member: Member) -> str:
    if member.error or member.data is None:
        raise member.error or InputError(member.name, "is not a regular file")
    if len(member.data) > limits.TABLE_FILE_BYTES:
        raise LimitError(member.name, f"is beyond the limit of {limits.TABLE_FILE_BYTES // limits.MB} MB for tables")
    return decode(member.data, member.name)


def is_table_file(member: Member) -> bool:
    """A file named like a table counts as one, so that one cut off early is an error and not passed over."""
    if PurePosixPath(member.name).name == "apple_cpu_fallback.hpp":
        return False
    return bool(_TABLE_NAME.search(member.name)) or has_table(preview(member.data or b"", limits.MB))


def merge_tables(files: Iterable[tuple[str, Sequence[Entry]]]) -> list[Entry]:
    """The entries of several files, of which no two may hold the same table."""
    found: dict[tuple[str, int], str] = {}
    merged: list[Entry] = []
    for file, entries in files:
        for kernel, precision in {(entry.kernel, entry.precision) for entry in entries}:
            if (kernel, precision) in found:
                first = found[kernel, precision]
                raise InputError(file, f"holds the table {kernel} {precision}, and so does {first}; add one at a time")
            found[kernel, precision] = file
        merged += entries
    return merged


def _warn_of_gaps(entries: Sequence[Entry], place: str, report: Report) -> None:
    tables = {(entry.kernel, entry.precision) for entry in entries}
    whole = {(kernel, precision) for kernel, _ in tables for precision in PRECISIONS}
    if len(tables) > 1 and (missing := sorted(whole - tables)):
        report(f"Warning: {place} has no table for {listing([f'{kernel} {number}' for kernel, number in missing])}.")


def _versions(members: list[Member], path: Path, report: Report) -> list[Source]:
    # In a checkout only one folder counts: tests and build output hold tables of their own.
    in_checkout = [member for member in members if TABLE_FOLDER in f"/{member.name}" and _wanted(member.name)]
    tables = [member for member in in_checkout or members if is_table_file(member)]
    found: list[tuple[str, list[Entry]]] = []
    if tables:
        report(f"Reading {len(tables)} table file{'s' * (len(tables) > 1)} from {path}")
        entries = merge_tables((member.name, read_tables(_text(member), member.name)) for member in tables)
        _warn_of_gaps(entries, str(path), report)
        found.append((_default_name(path), entries))
    else:
        tables = [member for member in members if is_entries_csv(preview(member.data or b""))]
        for member in tables:
            versions = read_entries_csv(_text(member), member.name)
            found += [(name or _default_name(Path(member.name)), entries) for name, entries in versions.items()]
    used = {member.name for member in tables}
    if found and not in_checkout and (others := [member.name for member in members if member.name not in used]):
        report(f"Passed over, with no table in them: {listing(others, 5)}")
    return [
        Source("version", name, to_rows("version", entries), {"origin": path.resolve().name}) for name, entries in found
    ]


def read_path(path: Path, report: Report) -> list[Source]:
    if not path.exists():
        raise InputError(str(path), "no such file or folder")
    members = list(Unpacker(_wanted).path(path))
    for member in members:
        if member.error:
            raise member.error
    if sources := _versions(members, path, report):
        return sources
    if [member.name for member in members] == [path.as_posix()]:
        cause = "is empty" if not _text(members[0]).strip() else "holds no CLBlast table, and no CSV header of entries"
        raise InputError(str(path), cause, 1)
    raise InputError(str(path), f"holds no CLBlast tables among its {len(members)} files")


def _as_one(sources: list[Source], name: str) -> Source:
    if len(sources) == 1:
        return replace(sources[0], name=name)
    parts = [(source.name, [Entry(**row) for row in source.rows.to_pylist()]) for source in sources]
    try:
        return Source("version", name, to_rows("version", merge_tables(parts)), sources[0].details)
    except InputError as error:
        raise TunescopeError(f"--as makes one version of everything given, but {error}") from None


def read_sources(paths: Sequence[Path], name: str | None, report: Report) -> list[Source]:
    """Each path under a name of its own, or all of them as one source called `name`."""
    sources = [source for path in paths for source in read_path(path, report)]
    return sources if name is None else [_as_one(sources, name)]
