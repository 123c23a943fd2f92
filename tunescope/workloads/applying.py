"""Runs a program with the winners of a run, and reports whether they took effect."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from etl.errors import TunescopeError
from etl.records import Device
from etl.wording import count
from tunescope.workloads import explaining, launching, recording
from tunescope.workloads.call_log import CallLog, DeviceState
from tunescope.workloads.recording import ProgramAnswer

_FORCE = "Measure again, or add --force."
_REASONS = {
    DeviceState.OTHER_DEVICE: "they were measured on another device.",
    DeviceState.OTHER_DRIVER: f"they were measured with another driver. {_FORCE}",
    DeviceState.OTHER_LIBRARY: f"they were measured with another version of CLBlast. {_FORCE}",
    DeviceState.UNREACHABLE: "this build of CLBlast does not call OpenCL through a shared library. Use --code cpp.",
}


class Applicable(NamedTuple):
    """A finished run that can be applied to a program.

    A workload's run has `choices`, the text that tells the preloaded library which parameters each call uses. A run for
    the whole device has `preload_source`, the C source of a library that overrides the parameters.
    """

    name: str
    device: Device
    driver: str
    library_version: str
    choices: str = ""
    preload_source: str = ""
    warnings: Sequence[str] = ()


def effect_notes(log: CallLog) -> list[str]:
    """Says why winners were not applied, for each device on which they were not."""
    notes = [
        f"The winners were not applied on {device.name} (driver {device.driver}, {Path(device.library).name}), "
        f"because {_REASONS[device.state]}"
        for device in log.counts
        if device.state in _REASONS
    ]
    if log.has_own_overrides:
        notes.append("The program overrides some of CLBlast's parameters itself, and those calls kept its own.")
    return notes


def require_same(what: str, measured: str, found: str, run: Applicable) -> None:
    if measured != found:
        raise TunescopeError(f"{run.name} was measured with {what} {measured}, and this machine has {found}. {_FORCE}")


def apply(home: Path, run: Applicable, program: Sequence[str], is_forced: bool) -> ProgramAnswer:
    """Runs the program with the run's winners preloaded. Returns its calls, and whether the winners were applied."""
    libraries = [launching.interposer(home)]
    if run.preload_source:
        libraries.append(launching.built_library(home, run.preload_source))
    ending, log = launching.run_preloaded(program, launching.Streams(), libraries, run.choices, is_forced)
    counts = recording.workload_of(log)[0].counts if log.counts else {}
    if run.preload_source:
        on_device = sum(
            sum(own.values()) for seen, own in log.counts.items() if seen.name.startswith(run.device.device)
        )
        verdict = (
            f"The winners of {run.name} apply to every routine on {run.device.device}. "
            f"{on_device:,} of the program's {count(log.total, 'GEMM or GEMV call')} ran there."
        )
    elif log.counts:
        verdict = f"{log.chosen:,} of {count(log.total, 'call')} took a winner of {run.name}."
    else:
        verdict = recording.why_nothing_was_seen(log)
    # Skip the notes for a whole-device run: they would report its preloaded overrides as the program's own.
    notes = effect_notes(log) if run.choices else []
    return ProgramAnswer(explaining.call_rows(counts), run.warnings, verdict, notes=notes, exit_status=ending.status)
