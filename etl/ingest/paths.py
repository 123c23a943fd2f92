"""Works out what each file, folder or archive holds."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from etl.clblast.layout import TABLE_FOLDER
from etl.errors import InputError, TunescopeError
from etl.ingest import runs
from etl.ingest.runs import Run
from etl.ingest.versions import Report, merge_tables, read_versions, text_of
from etl.readers.archives import Member, Unpacker
from etl.readers.text import preview
from etl.readers.timing_json import is_json
from etl.readers.tuner_log import is_tuner_log
from etl.readers.tvm_tags import TAG_FILES, is_tag_file, read_tags
from etl.records import Device, Entry
from etl.sources import Source, to_rows

_ENDINGS = re.compile(r"(\.(hpp|cc|py|whl|csv|tsv|txt|log|json|zip|7z|tar|tgz|gz|bz2|xz))+$", re.IGNORECASE)


def default_name(file_name: str) -> str:
    name = _ENDINGS.sub("", file_name)
    return re.sub(r"^clblast[-_ ]v?(?=\d+\.\d+\.\d+$)", "", name, flags=re.IGNORECASE) or "added"


def members_of(path: Path) -> list[Member]:
    if not path.exists():
        raise InputError(str(path), "no such file or folder")
    return list(Unpacker().path(path))


def _is_one_file(path: Path, members: Sequence[Member]) -> bool:
    return [member.name for member in members] == [path.as_posix()]


def _nothing_in(path: Path, members: Sequence[Member], run: Run) -> InputError:
    if not _is_one_file(path, members):
        return InputError(str(path), f"holds no CLBlast tables and no timings ({runs.why_empty(run)})")
    (member,) = members
    start = preview(member.data)
    if member.error or is_json(start) or is_tuner_log(start) or not text_of(member).strip():
        return InputError(str(path), run.skipped[0][1])
    return InputError(str(path), "holds no CLBlast table, no CSV header of entries, no timings and no TVM tags", 1)


def group_runs(found: Sequence[tuple[Path, list[Member]]], report: Report, device: Device | None = None) -> list[Run]:
    """A run per folder or archive. Loose files that lie in one folder, as a shell's * gives them, are one run."""
    groups: dict[Path, list[tuple[Path, list[Member]]]] = {}
    for path, members in found:
        loose = _is_one_file(path, members)
        groups.setdefault(path.absolute().parent / "*" if loose else path, []).append((path, members))
    result = []
    for place, group in groups.items():
        path, members = group[0]
        named = (place.parent if len(group) > 1 and place.name == "*" else path).resolve().name
        run = runs.read_run(default_name(named), [member for _, files in group for member in files], device)
        if not run.stages:
            raise _nothing_in(path, members, run)
        for file, cause in run.skipped:
            report(f"Skipped {file}: {cause}")
        result.append(run)
    return result


def _as_one(versions: list[Source], name: str) -> Source:
    if len(versions) == 1:
        return replace(versions[0], name=name)
    parts = [(source.name, [Entry(**row) for row in source.rows.to_pylist()]) for source in versions]
    try:
        return Source("version", name, to_rows("version", merge_tables(parts)), versions[0].details)
    except InputError as error:
        raise TunescopeError(f"--as makes one version of everything given, but {error}") from None


def _part_to_read(path: Path) -> Path:
    """Of a CLBlast or TVM checkout, only the tables or the tag file."""
    parts = (path / part for part in (TABLE_FOLDER, *(f"python/{file}" for file in TAG_FILES), *TAG_FILES))
    return next((part for part in parts if path.is_dir() and part.exists()), path)


def _tags(members: Sequence[Member], origin: str) -> list[Source]:
    named = [member for file in TAG_FILES for member in members if member.name.endswith(file)]
    for member in named or (members if len(members) == 1 else ()):
        if is_tag_file(member.name, preview(member.data)):
            rows = to_rows("tags", read_tags(text_of(member), member.name))
            return [Source("tags", default_name(origin), rows, {"origin": origin})]
    return []


def read_sources(paths: Sequence[Path], name: str | None, report: Report, device: Device | None = None) -> list[Source]:
    """Each path under a name of its own, or all of them as one source called `name`.

    `device` is for a tuner's console output that names none.
    """
    sources: list[Source] = []
    rest: list[tuple[Path, list[Member]]] = []
    for path in paths:
        report(f"Reading {path}")
        members, origin = members_of(_part_to_read(path)), path.resolve().name
        found = [
            Source("version", own_name or default_name(origin), to_rows("version", entries), {"origin": origin})
            for own_name, entries in read_versions(members, report)
        ] or _tags(members, origin)
        sources += found
        rest += [] if found else [(path, members)]
    measured = group_runs(rest, report, device)
    if name is None:
        return sources + [runs.to_source(run) for run in measured]
    if (sources and measured) or (len(sources) > 1 and any(source.kind != "version" for source in sources)):
        raise TunescopeError("--as names one version, one run or one tag file, and these do not make one.")
    return [_as_one(sources, name) if sources else runs.to_source(runs.joined(name, measured))]
