"""Between the warehouse and `tunescope.measure`: what a search starts from, and what becomes of its result."""

import itertools
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from etl.clblast.calls import parse_call
from etl.clblast.lookup import as_searched
from etl.errors import InputError, TunescopeError
from etl.records import DEVICE_COLUMNS, Device, TableKey, format_parameters, parse_parameters
from etl.storage import adding
from etl.storage.warehouse import Warehouse
from etl.wording import Reporter, count
from tunescope import codegen
from tunescope.core import catalog, risks
from tunescope.core.answers import Answer, sentences
from tunescope.core.filters import Filters
from tunescope.devices.candidates import MEASURED
from tunescope.identify import cautions, matching
from tunescope.identify.given import Given
from tunescope.measure import engine, keeping
from tunescope.measure.request import MEASURABLE, Lead, Request, Settings
from tunescope.measure.result import UNFINISHED, Row, RunResult
from tunescope.measure.runtime.pool import inquire, list_devices
from tunescope.measure.script import packing
from tunescope.measure.search import replay
from tunescope.measure.search.space import is_safe
from tunescope.timings.evidence import Evidence, stored_evidence
from tunescope.timings.reference import Reference

SCRIPT_NAME = "tunescope-measure.py"
# Each lead costs a trial, and reading its run.
_MOST_LEADING_DEVICES = 8
# The fastest on one card is often not the fastest on another, but one of its first few is usually near.
_LEADS_PER_REFERENCE = 4


@dataclass(frozen=True)
class Measured(Answer):
    # False if running it again would go on.
    is_complete: bool = True
    was_interrupted: bool = False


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
    rows = [(info.number, *info.device, info.driver, " ".join(map(str, info.precisions))) for info in list_devices()]
    columns = ["number", *DEVICE_COLUMNS, "driver", "precisions"]
    return Measured(pd.DataFrame(rows, columns=columns), notes=inquire(None, 0, "driver_errors"))


def _rows(rows: Sequence[Row]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=list(Row._fields)).astype(
        dict.fromkeys(["current_ms", "best_ms", "speedup"], float)
    )


def write_script(asked: Request, file: Path) -> Answer:
    try:
        file.write_text(packing.script_text(asked), encoding="utf-8")
    except OSError as error:
        raise InputError(str(file), f"cannot be written: {error.strerror}") from None
    verdict = f"Wrote {file}. Run it with python3 on the machine to measure; it needs only NumPy and CLBlast."
    return Measured(_rows([]), verdict=verdict)


def _whole_calls(result: RunResult) -> list[str]:
    lines = []
    for call in result.together:
        before = f"{call.current_ms:.4g} ms" if call.current_ms else "a failure"
        what = f"{call.routine} {call.precision} at {parse_call(call.problem)}"
        lines.append(f"With all winners, {what} takes {call.best_ms:.4g} ms instead of {before}.")
    return lines


def _verdict(result: RunResult, rows: pd.DataFrame) -> str:
    if not result.is_complete:
        return UNFINISHED
    name = result.device.device
    tables = count(sum(outcome.is_decided for outcome in result.outcomes.values()), "table")
    if not result.winners:
        return f"On {name}, nothing was confirmed to be faster than the current parameters, in {tables} measured."
    if rows["speedup"].max(skipna=True) > 1:
        most = rows.iloc[rows["speedup"].argmax()]
        faster = len(rows.loc[rows["speedup"] > 1, ["kernel", "precision"]].drop_duplicates())
        return (
            f"On {name}, {faster} of {tables} measured got faster, by up to {most['speedup']:.2f} times: "
            f"{most['kernel']} {most['precision']} at {most['problem']}."
        )
    return (
        f"On {name}, working parameters were found for {len(result.winners)} of {tables} measured. "
        "No gain is known, because the current parameters have no time."
    )


def _overrides(result: RunResult, rows: pd.DataFrame, evidence: str) -> codegen.DeviceOverrides:
    overrides = [
        codegen.Override(
            kernel,
            precision,
            parameters,
            evidence,
            warning=risks.warning(kernel, parameters, result.has_gemm_fix),
            problem="; ".join(rows.loc[(rows["kernel"] == kernel) & (rows["precision"] == precision), "problem"]),
            replaces=result.outcomes[kernel, precision].current,
            driver=result.driver,
            library_version=result.clblast_version,
        )
        for (kernel, precision), parameters in result.winners.items()
    ]
    return codegen.DeviceOverrides(result.device, overrides)


def _warnings(result: RunResult) -> list[str]:
    in_effect = [(*table, parameters, table in result.winners) for table, parameters in result.in_effect.items()]
    rows = pd.DataFrame(in_effect, columns=["kernel", "precision", "parameters", "has_won"]).astype({"has_won": bool})
    return [
        *risks.summary(rows[rows["has_won"]], result.has_gemm_fix, "that won"),
        *risks.summary(rows[~rows["has_won"]], result.has_gemm_fix, "that the device has now"),
        *result.batch_warnings,
    ]


def _answer(result: RunResult, form: str | None, evidence: str, notes: Sequence[str]) -> Measured:
    rows, text = _rows(result.rows()), None
    if form:  # an unfinished run prints nothing, so that a redirected file cannot look finished
        version = result.clblast_version or result.tables_version
        text = codegen.for_device(form, _overrides(result, rows, evidence), version) if result.is_complete else ""
    return Measured(
        rows,
        warnings=_warnings(result),
        verdict=_verdict(result, rows),
        notes=[*_whole_calls(result), *result.notes, *notes],
        code=text,
        is_complete=result.is_complete,
        was_interrupted=result.was_interrupted,
    )


def replayed(
    warehouse: Warehouse, version: str, settings: Settings, cache: Path, given: Given, form: str | None
) -> Answer:
    """Unless it is named, the device is the cache's. Of all stored timings, only other cards' references lead."""
    stages = replay.read_cache(cache)
    strings = given.vendor, given.device_type, given.architecture
    identity = matching.from_strings(warehouse, version, *strings, given.name or stages[0].device)
    leads = reference_leads(stored_evidence(warehouse).references.known)
    asked = Request(settings, version, catalog.tables(warehouse, version), leads)
    result = replay.replay(stages, as_searched(identity.device), asked)
    notes = sentences(cautions.assumptions(identity), "These times are the cache's. Nothing was stored.")
    return _answer(result, form, "replayed from a cache", notes)


def measured(warehouse: Warehouse, request: Request, name: str | None, form: str | None, report: Reporter) -> Answer:
    """Measures on this machine, and keeps the result as a run."""
    store = warehouse.store
    if name is not None:
        adding.check_name(name)
    measurer = engine.Measurer(request)
    if name is not None:  # now, and not after five minutes
        keeping.require_free(store, name, measurer.journal_name)
    result = measurer.run(store.home / "measuring", report)
    notes = []
    if result.outcomes:
        kept_as = keeping.keep(store, name, result)
        notes.append(f"The run is kept as {kept_as}.")
        if name not in (None, kept_as):
            notes.append(f"The name {name} was taken by something else while this ran.")
        if result.winners and not form:
            notes.append(f"To apply the winners, print their code: {_apply_command(result, kept_as)}")
    result.discard_journal()
    return _answer(result, form, MEASURED, notes)


def _apply_command(result: RunResult, name: str) -> str:
    """`runs` leaves out a winner that has a risk unless its kernel is named. The user's flags ruled it out here."""
    has_risk = any(not is_safe(kernel, parse_parameters(text)) for (kernel, _), text in result.winners.items())
    kernels = dict.fromkeys(kernel for kernel, _ in result.winners if has_risk)
    flags = [*(word for kernel in kernels for word in ("--kernel", kernel)), "--code", "cpp"]
    return shlex.join(["tunescope", "runs", *([*flags, "--", name] if name.startswith("-") else [name, *flags])])
