"""Works out what each file, folder or archive holds."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from etl.errors import InputError, TunescopeError
from etl.ingest import runs
from etl.ingest.runs import Run
from etl.ingest.versions import TABLE_FOLDER, Report, merge_tables, read_versions, text_of
from etl.readers.archives import Member, Unpacker
from etl.readers.text import preview
from etl.readers.timings import is_json
from etl.records import Entry
from etl.sources import Source, to_rows

_ENDINGS = re.compile(r"(\.(hpp|csv|tsv|txt|json|zip|7z|tar|tgz|gz|bz2|xz))+$", re.IGNORECASE)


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
    if members[0].error or is_json(preview(members[0].data)) or not text_of(members[0]).strip():
        return InputError(str(path), run.skipped[0][1])
    return InputError(str(path), "holds no CLBlast table, no CSV header of entries and no timings", 1)


def group_runs(found: Sequence[tuple[Path, list[Member]]], report: Report) -> list[Run]:
    """A run per folder or archive. Loose files that lie in one folder, as a shell's * gives them, are one run."""
    groups: dict[Path, list[tuple[Path, list[Member]]]] = {}
    for path, members in found:
        loose = _is_one_file(path, members)
        groups.setdefault(path.absolute().parent / "*" if loose else path, []).append((path, members))
    result = []
    for place, group in groups.items():
        path, members = group[0]
        named = (place.parent if len(group) > 1 and place.name == "*" else path).resolve().name
        run = runs.read_run(default_name(named), [member for _, files in group for member in files])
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


def read_sources(paths: Sequence[Path], name: str | None, report: Report) -> list[Source]:
    """Each path under a name of its own, or all of them as one source called `name`."""
    sources, rest = [], []
    for path in paths:
        report(f"Reading {path}")
        members = members_of(path / TABLE_FOLDER if (path / TABLE_FOLDER).is_dir() else path)
        origin = path.resolve().name
        versions = read_versions(members, report)
        for own_name, entries in versions:
            rows = to_rows("version", entries)
            sources.append(Source("version", own_name or default_name(origin), rows, {"origin": origin}))
        if not versions:
            rest.append((path, members))
    measured = group_runs(rest, report)
    if name is None:
        return sources + [runs.to_source(run) for run in measured]
    if sources and measured:
        raise TunescopeError("--as names one version or one run, but both tables and timings were given.")
    return [_as_one(sources, name) if sources else runs.to_source(runs.joined(name, measured))]
