"""Between the warehouse and `tunescope.measure`: what a search starts from, and what becomes of its result."""

import itertools
import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from etl import library
from etl.clblast.lookup import as_searched
from etl.clblast.names import release_number
from etl.clblast.wrong_results import FIXED_IN
from etl.errors import InputError, TunescopeError
from etl.ingest import runs
from etl.problems import problem_of
from etl.readers.archives import Member
from etl.records import DEVICE_COLUMNS, Device, TableKey, format_parameters, parse_parameters
from etl.store import Store
from etl.warehouse import Warehouse
from etl.wording import Reporter, count, excerpt
from tunescope import catalog, risks, storing
from tunescope.answers import Answer, sentences
from tunescope.devices import cautions, code, identify
from tunescope.devices.candidates import MEASURED
from tunescope.devices.given import Given
from tunescope.filters import Filters
from tunescope.measure import engine, replay, script
from tunescope.measure.request import MEASURABLE, Lead, Request, Settings
from tunescope.measure.result import Result, Row
from tunescope.measure.space import is_safe
from tunescope.timings import stored
from tunescope.timings.evidence import Evidence, stored_evidence
from tunescope.timings.reference import Reference

SCRIPT_NAME = "tunescope-measure.py"
# Each lead costs a trial, and reading its run.
_MOST_LEADING_DEVICES = 8
# The fastest on one card is often not the fastest on another, but one of its first few is usually near.
_LEADS_PER_REFERENCE = 4
_UNFINISHED = "unfinished"


@dataclass(frozen=True)
class Measured(Answer):
    # False if running it again would go on.
    is_complete: bool = True


def narrowed(settings: Settings, filters: Filters) -> Settings:
    """With the kernels, precisions and routine of the filters. A routine's other kernels are left out."""
    kernels = filters.chosen.get("kernel", [])
    if filters.routine:
        kernels = [kernel for kernel in kernels if kernel in MEASURABLE]
        if not kernels:
            raise TunescopeError(f"None of these kernels can be measured for {filters.routine}. Try GEMM or GEMV.")
    routines = [filters.routine] if filters.routine else settings.routines
    return replace(settings, kernels=kernels, precisions=filters.chosen.get("precision", []), routines=routines)


def reference_leads(references: Iterable[Reference]) -> list[Lead]:
    """The fastest configurations of each reference. Of one device's references, the first that has a table counts."""
    leads: dict[tuple[Device, TableKey], list[Lead]] = {}
    for reference in references:
        for (kernel, precision), times in reference.times.items():
            safe = (parameters for parameters in times if is_safe(kernel, parse_parameters(parameters)))
            fastest = itertools.islice(safe, _LEADS_PER_REFERENCE)
            own = [Lead(reference.device, kernel, precision, text, is_from_reference=True) for text in fastest]
            leads.setdefault((reference.device, (kernel, precision)), own)
    return [lead for own in leads.values() for lead in own]


def _latest_winners(evidence: Evidence) -> list[Lead]:
    """What won on the devices that were measured last."""
    leads = []
    for device in list(reversed(evidence.tables))[:_MOST_LEADING_DEVICES]:
        for kernel, precision in evidence.tables[device]:
            measurements = evidence.on(device, (kernel, precision)) if kernel in MEASURABLE else []
            if best := next((measurement.best for measurement in measurements if measurement.parts), None):
                leads.append(Lead(as_searched(device), kernel, precision, format_parameters(best)))
    return leads


def request(warehouse: Warehouse, version: str, settings: Settings, evidence: Evidence) -> Request:
    leads = [*_latest_winners(evidence), *reference_leads(evidence.references.known)]
    return Request(settings, version, catalog.tables(warehouse, version), leads)


def devices() -> Answer:
    rows = [
        (info.number, *info.device, info.driver, " ".join(map(str, info.precisions))) for info in engine.list_devices()
    ]
    return Measured(pd.DataFrame(rows, columns=["number", *DEVICE_COLUMNS, "driver", "precisions"]))


def _rows(rows: Sequence[Row]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=list(Row._fields)).astype(
        dict.fromkeys(["current_ms", "best_ms", "speedup"], float)
    )


def write_script(asked: Request, file: Path) -> Answer:
    try:
        file.write_text(script.script_text(asked), encoding="utf-8")
    except OSError as error:
        raise InputError(str(file), f"cannot be written: {error.strerror}") from None
    verdict = f"Wrote {file}. Run it with python3 on the machine to measure; it needs only NumPy and CLBlast."
    return Measured(_rows([]), verdict=verdict)


def _whole_calls(result: Result) -> list[str]:
    lines = []
    for call in result.together:
        before = f"{call.current_ms:.4g} ms" if call.current_ms else "a failure"
        what = f"{call.routine} {call.precision} at {problem_of(call.problem)}"
        lines.append(f"With all winners, {what} takes {call.best_ms:.4g} ms instead of {before}.")
    return lines


def _verdict(result: Result, rows: pd.DataFrame) -> str:
    name, tables = result.device.device, count(len(result.outcomes), "table")
    if not result.winners:
        return f"On {name}, nothing was confirmed to be faster than the current parameters, in {tables} measured."
    verdict = f"On {name}, {len(result.winners)} of {tables} measured got faster"
    if rows["speedup"].isna().all():
        return f"{verdict}."
    most = rows.iloc[rows["speedup"].argmax()]
    return (
        f"{verdict}, by up to {most['speedup']:.2f} times: {most['kernel']} {most['precision']} at {most['problem']}."
    )


def _answer(result: Result, form: str | None, evidence: str, notes: Sequence[str]) -> Measured:
    rows = _rows(result.rows())
    version = result.clblast_version or result.tables_version
    has_gemm_fix = (release_number(version) or ()) >= (release_number(FIXED_IN) or ())
    overrides = []
    for (kernel, precision), parameters in result.winners.items():
        problems = rows.loc[(rows["kernel"] == kernel) & (rows["precision"] == precision), "problem"]
        warning = risks.warning(kernel, parameters, has_gemm_fix)
        overrides.append(code.Override(kernel, precision, parameters, evidence, warning, "; ".join(problems)))
    winners = pd.DataFrame(overrides, columns=list(code.Override._fields))
    return Measured(
        rows,
        warnings=risks.summary(winners, has_gemm_fix, "that won"),
        verdict=_verdict(result, rows),
        notes=[*_whole_calls(result), *result.notes, *notes],
        code=code.for_device(form, code.DeviceOverrides(result.device, overrides), version) if form else None,
        is_complete=result.is_complete,
    )


def replayed(
    warehouse: Warehouse, version: str, settings: Settings, cache: Path, given: Given, form: str | None
) -> Answer:
    """Unless it is named, the device is the cache's. Of all stored timings, only other cards' references lead."""
    stages = replay.read_cache(cache)
    strings = given.vendor, given.device_type, given.architecture
    identity = identify.from_strings(warehouse, version, *strings, given.name or stages[0].device)
    leads = reference_leads(stored_evidence(warehouse).references.known)
    asked = Request(settings, version, catalog.tables(warehouse, version), leads)
    result = replay.replay(stages, as_searched(identity.device), asked)
    notes = sentences(cautions.assumptions(identity), "These times are the cache's. Nothing was stored.")
    return _answer(result, form, "replayed from a cache", notes)


def _taken_names(warehouse: Warehouse) -> set[str]:
    """An unfinished run gives up its name to the one that goes on from it."""
    unfinished = {source.name for source in warehouse.store.outline().sources if source.details.get(_UNFINISHED)}
    return {*warehouse.store.names(), *stored.run_names(warehouse), *catalog.version_labels(warehouse)} - unfinished


def _free_name(device: Device, taken: set[str]) -> str:
    stem = "-".join(["measured", *re.findall("[a-z0-9]+", device.device.lower())])
    return next(
        name for number in itertools.count(1) if (name := stem if number == 1 else f"{stem}-{number}") not in taken
    )


def _keep(store: Store, name: str, result: Result, report: Reporter) -> None:
    source = runs.to_source(runs.read_run(name, [Member("tunescope-run.json", result.to_json().encode())]))
    storing.keep(store, [replace(source, details=source.details | {_UNFINISHED: not result.is_complete})], True, report)


def measured(warehouse: Warehouse, asked: Request, name: str | None, form: str | None, report: Reporter) -> Answer:
    """Measures on this machine, and keeps the result as a run."""
    if name is not None:  # now, and not after five minutes
        library.check_name(name)
        if name in _taken_names(warehouse):
            raise TunescopeError(f"{excerpt(name)} is already there. Give --as another name, or remove that one first.")
    result = engine.measure(asked, warehouse.store.home / "measuring", report)
    notes = []
    if result.outcomes:
        name = name or _free_name(result.device, _taken_names(warehouse))
        _keep(warehouse.store, name, result, report)
        notes.append(f"The run is kept as {name}.")
    if result.winners and result.is_complete and not form:
        notes.append("To apply the winners, print their code: " + _apply_command(result.device))
    result.discard_journal()
    return _answer(result, form, MEASURED, notes)


def _apply_command(device: Device) -> str:
    flags = zip(("--vendor", "--type", "--architecture", "--device"), device, strict=True)
    return shlex.join(
        ["tunescope", "suggest", *(word for flag in flags for word in flag), "--measured", "--code", "cpp"]
    )
