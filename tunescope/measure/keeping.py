"""Stores the result of a measurement as a run. It replaces nothing but the unfinished run that it resumed."""

import itertools
import re
from dataclasses import replace

from etl.errors import StoreError, TunescopeError
from etl.ingest import run_files
from etl.ingest.sources import Source
from etl.readers.archives import Member
from etl.storage.shipped import shipped_sources
from etl.storage.store import Store
from etl.wording import excerpt
from tunescope.measure.result import RunResult

# Keys of a stored run's details: whether it is unfinished, and if so, the name of the journal that resumes it.
_UNFINISHED, _JOURNAL = "unfinished", "journal"
# A name is cut to this length before a number is appended, so that it stays within the length limit.
_STEM_CHARACTERS = 60


def _resumed_names(sources: list[Source], journal_name: str) -> list[str]:
    return [source.name for source in sources if source.details.get(_JOURNAL) == journal_name]


def _taken_names(store: Store, resumed: list[str]) -> set[str]:
    return {*store.names(), *(source.name for source in shipped_sources())} - set(resumed)


def require_free(store: Store, name: str, journal_name: str) -> None:
    """Refuses a name that is in use, unless it belongs to the unfinished run that this journal resumes."""
    sources = store.outline().sources
    if name not in _taken_names(store, _resumed_names(sources, journal_name)):
        return
    if any(source.name == name and source.details.get(_UNFINISHED) for source in sources):
        raise TunescopeError(
            f"{excerpt(name)} is an unfinished run with other flags, or from another driver or library. Resume it with "
            "the command that started it, give --as another name, or remove that run first."
        )
    raise TunescopeError(f"{excerpt(name)} is already there. Give --as another name, or remove that one first.")


def _free_name(wanted: str, taken: set[str]) -> str:
    numbered = (f"{wanted[:_STEM_CHARACTERS]}-{number}" for number in itertools.count(2))
    return next(name for name in itertools.chain([wanted], numbered) if name not in taken)


def keep(store: Store, wanted: str | None, result: RunResult) -> str:
    """Stores the run and returns its name. If the wanted name was taken during the run, a number is appended."""
    journal_name = result.journal.name if result.journal else ""
    source = run_files.to_source(
        run_files.read_run("measured", [Member("tunescope-run.json", result.to_json().encode())])
    )
    details = source.details | ({} if result.is_complete else {_UNFINISHED: True, _JOURNAL: journal_name})
    device_name = "-".join(["measured", *re.findall("[a-z0-9]+", result.device.device.lower())])
    try:
        with store.changing():
            resumed = _resumed_names(store.outline().sources, journal_name)
            name = _free_name(wanted or next(iter(resumed), device_name), _taken_names(store, resumed))
            store.put([replace(source, name=name, details=details)])
            store.delete([earlier for earlier in resumed if earlier != name])
    except StoreError as error:
        raise StoreError(
            f"{error} The trials are safe in {result.journal}: once there is room, the same command stores them."
        ) from error
    return name
