"""The `tune` command: records a program, tunes its calls, and times the whole program with and without the winners."""

import hashlib
import os
import stat
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from typing import NamedTuple

from etl.errors import TunescopeError
from etl.storage.warehouse import Warehouse
from etl.wording import Reporter, count, excerpt
from tunescope.codegen import per_call
from tunescope.measure import keeping
from tunescope.measure.frontend import Measured
from tunescope.measure.request import Request
from tunescope.measure.workload.verdict import duration
from tunescope.workloads import applying, explaining, launching, recording, results, tuning
from tunescope.workloads.call_log import CallLog

DEFAULT_REPEATS = 5


@dataclass(frozen=True)
class Proof(Measured):
    # The whole program's time in each run without and with the winners. Both are empty if there were no winners.
    seconds_before: Sequence[float] = ()
    seconds_after: Sequence[float] = ()
    # None if that cannot be told.
    is_output_same: bool | None = None


class ProgramRun(NamedTuple):
    status: int
    seconds: float
    output_digest: str
    last_error_line: str
    log: CallLog | None


class Program:
    """Runs the user's program again and again, each time with the same input and with its output captured."""

    def __init__(self, home: Path, command: Sequence[str]) -> None:
        self._command, self._library = command, launching.interposer(home)
        # Only a file can be read again. A program that would read a terminal or a pipe gets no input.
        self._input_start: int | None = None
        with suppress(OSError):
            if stat.S_ISREG(os.fstat(0).st_mode):
                self._input_start = os.lseek(0, 0, os.SEEK_CUR)

    def run(self, choices: str | None) -> ProgramRun:
        """With None, nothing is preloaded. With empty choices, the calls are only counted."""
        if self._input_start is not None:
            os.lseek(0, self._input_start, os.SEEK_SET)
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            streams = launching.Streams(subprocess.DEVNULL if self._input_start is None else None, output, errors)
            if choices is None:
                ending, log = launching.run(self._command, streams), None
            else:
                ending, log = launching.run_preloaded(self._command, streams, [self._library], choices)
            if ending.was_interrupted:
                raise KeyboardInterrupt
            output.seek(0)
            errors.seek(max(0, errors.seek(0, os.SEEK_END) - 1000))
            last_line = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
            return ProgramRun(
                ending.status, ending.seconds, hashlib.file_digest(output, "sha256").hexdigest(), last_line, log
            )


def _failure(run: ProgramRun) -> str:
    return f"exit status {run.status}" + (
        f", after printing {excerpt(run.last_error_line, 200)}" if run.last_error_line else ""
    )


def _spread(seconds: Sequence[float]) -> str:
    return f"{duration(median(seconds))} ({duration(min(seconds))} to {duration(max(seconds))})"


def time_verdict(before: Sequence[float], after: Sequence[float]) -> str:
    """A difference counts only if every run on one side beat every run on the other."""
    times = f"{_spread(after)} with the winners and {_spread(before)} without, over {count(len(after), 'run')} each"
    if max(after) < min(before):
        return f"The program is {median(before) / median(after):.2f} times as fast: {times}."
    if min(after) > max(before):
        return f"No gain: the whole program is slower. It takes {times}."
    return f"No gain was shown: the times overlap. The program takes {times}."


def output_verdict(before: Sequence[ProgramRun], after: Sequence[ProgramRun]) -> tuple[bool | None, str]:
    old, new = ({run.output_digest for run in runs} for runs in (before, after))
    if len(old) > 1:
        return None, "Its output varies from run to run even without the winners, so it cannot be compared."
    if old == new:
        return True, "Its standard output is the same."
    return False, (
        "Its standard output differs with the winners. Other parameters add in another order, which can change "
        "the last digits. Compare the two outputs before you rely on the winners."
    )


def _prove(program: Program, choices: str, repeats: int, answer: Proof, report: Reporter) -> Proof:
    before: list[ProgramRun] = []
    after: list[ProgramRun] = []
    report("Running the program once with the winners, so that the driver can cache what it compiles.")
    program.run(choices)
    for number in range(repeats):
        report(f"Timing the program with and without the winners: {number + 1} of {repeats}.")
        sides = [(before, None), (after, choices)]
        for runs, own in reversed(sides) if number % 2 else sides:  # so that neither side always comes first
            runs.append(program.run(own))
    for runs, side in ((before, "without"), (after, "with")):
        if failed := next((run for run in runs if run.status), None):
            verdict = f"No gain was shown: the program failed {side} the winners ({_failure(failed)})."
            return replace(answer, verdict=verdict, notes=[answer.verdict, *answer.notes])
    log = after[-1].log
    assert log
    is_same, output = output_verdict(before, after)
    seconds_before, seconds_after = ([run.seconds for run in runs] for runs in (before, after))
    taken = f"In the last run, {log.chosen:,} of {count(log.total, 'call')} took a winner."
    return replace(
        answer,
        verdict=f"{time_verdict(seconds_before, seconds_after)} {output}",
        notes=[answer.verdict, taken, *applying.effect_notes(log), *answer.notes],
        seconds_before=seconds_before,
        seconds_after=seconds_after,
        is_output_same=is_same,
    )


def tune(
    warehouse: Warehouse, request: Request, command: Sequence[str], name: str | None, repeats: int, report: Reporter
) -> Proof:
    if repeats < 2:
        raise TunescopeError(f"--repeats must be at least 2 to show a spread, not {repeats}.")
    if name is not None:
        keeping.require_free(warehouse.store, name, None)
    program = Program(warehouse.store.home, command)
    report(
        f"This runs the program up to {2 + 2 * repeats} times: once to record its calls, and after measuring, once to "
        f"warm up and {repeats} times each with and without the winners."
    )
    first = program.run("")
    assert first.log
    if first.status:
        raise TunescopeError(f"The program failed with {_failure(first)}. Make it run first, or use `record`.")
    if not first.log.counts:
        raise TunescopeError(recording.why_nothing_was_seen(first.log))
    workload, notes = recording.workload_of(first.log)
    for line in [f"Recorded {explaining.size_in_words(workload)}.", *explaining.recording_notes(workload), *notes]:
        report(line)
    result, kept_as = tuning.measure_and_keep(
        warehouse, request, workload, name, recording.default_name(command), report
    )
    measured = results.answer(workload, result.run, None)
    answer = replace(Proof(**vars(measured)), notes=[*measured.notes, *tuning.next_steps(result, name, kept_as)])
    if not result.run.sets:
        return answer
    report(f"{answer.verdict} The run is kept as {kept_as}.")
    return _prove(program, per_call.choices_text(result.run), repeats, answer, report)
