"""The child process that calls OpenCL and CLBlast, so that a hang or a crash ends only this process."""

import os
import pickle
import statistics
import sys
import threading
import time
from collections.abc import Collection, Hashable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from etl.clblast.routines import ROUTINES
from etl.errors import TunescopeError
from etl.records import TableKey, format_parameters, parse_parameters
from tunescope.measure.calls import Call
from tunescope.measure.clblast import CLBlast
from tunescope.measure.devices import DeviceInfo, describe_all
from tunescope.measure.opencl import OpenCL, Queue, StatusError
from tunescope.measure.retrieve import retrieve_parameters
from tunescope.measure.workloads import Workload

# A call is repeated after one warm-up, but less often if it is long.
_REPEATS, _MOST_SECONDS = 7, 0.15
# Waiting for the device takes a good part of a short call, and varies more than parameters do. So these share one wait.
_QUEUED_CALLS, _SHORT_SECONDS = 20, 0.001


class Job(NamedTuple):
    """Calls of one routine. The state gives parameters for all its kernels, since earlier overrides persist."""

    precision: int
    state: tuple[tuple[str, str], ...]
    calls: tuple[Call, ...]

    @classmethod
    def of(cls, precision: int, state: Mapping[str, str], calls: Sequence[Call]) -> "Job":
        kernels = ROUTINES[calls[0].routine.upper()]
        return cls(precision, tuple((kernel, state[kernel]) for kernel in kernels), tuple(calls))

    @property
    def program(self) -> Hashable:
        """What CLBlast compiles once per process."""
        return self.precision, self.state, self.calls[0].routine


class Timing(NamedTuple):
    """The median of the repeats, and (slowest - fastest) / median, unless the call was too long to repeat."""

    ms: float
    spread: float | None


class Failure(NamedTuple):
    cause: str
    # After a wrong result or an error on the device, the worker's buffers and context cannot be trusted.
    spoils_worker: bool = True


def summarize(times_ms: Sequence[float]) -> Timing:
    median = statistics.median(times_ms)
    spread = round((max(times_ms) - min(times_ms)) / median, 4) if len(times_ms) > 1 else None
    return Timing(round(median, 6), spread)


def _seconds(workload: Workload, calls: int) -> float:
    start = time.perf_counter()
    workload.run(calls)
    return time.perf_counter() - start


def _time(workload: Workload, call: Call) -> Timing:
    warm_up = _seconds(workload, 1)
    if warm_up > _MOST_SECONDS:
        return summarize([warm_up * 1000])
    # GEMM is not queued: how many kernels it launches and waits for is part of what its parameters decide.
    is_queued = call.routine != "gemm" and min(_seconds(workload, 1) for _ in range(2)) < _SHORT_SECONDS
    calls = _QUEUED_CALLS if is_queued else 1
    times: list[float] = []
    while warm_up + sum(times) <= _MOST_SECONDS and len(times) < _REPEATS:
        times.append(_seconds(workload, calls))
    return summarize([seconds * 1000 / calls for seconds in times])


class Session:
    """What the parent can ask for. Its public methods are called by name."""

    def __init__(self, library: str | None, device_number: int) -> None:
        self._library, self._device_number = library, device_number
        self._workloads: dict[tuple[int, Call], Workload] = {}

    @cached_property
    def _clblast(self) -> CLBlast:
        return CLBlast(self._library)

    @cached_property
    def _queue(self) -> Queue:
        opencl = OpenCL()
        return Queue(opencl, opencl.devices()[self._device_number])

    def devices(self) -> list[DeviceInfo]:
        return describe_all()

    def version(self) -> str:
        return self._clblast.version()

    def current(self, tables: Sequence[TableKey]) -> dict[TableKey, str]:
        """The parameters that the library gives the device; none if it cannot be asked."""
        library, device = self._clblast.library, self._queue.device
        answers = {table: retrieve_parameters(library, device, *table) for table in tables}
        return {table: format_parameters(parameters) for table, parameters in answers.items() if parameters}

    def _apply(self, job: Job) -> None:
        for kernel, parameters in job.state:
            self._clblast.override(self._queue.device, kernel, job.precision, parse_parameters(parameters))

    def prepare(self, job: Job, still_needed: Collection[tuple[int, Call]]) -> Failure | None:
        """Compiles the job's program, and checks the result of each call."""
        for key in [key for key in self._workloads if key not in still_needed]:
            self._workloads.pop(key).release()
        self._apply(job)
        for call in job.calls:
            if (job.precision, call) not in self._workloads:
                self._workloads[job.precision, call] = Workload(self._clblast, self._queue, job.precision, call)
            wrong, total = self._workloads[job.precision, call].wrong_values()
            if wrong:
                return Failure(f"wrong result: {wrong:,} of {total:,} values in {call.routine} at {call.arguments}")
        return None

    def time(self, job: Job) -> list[Timing]:
        self._apply(job)
        return [_time(self._workloads[job.precision, call], call) for call in job.calls]


def _exit_with(parent: int) -> None:
    """A worker that hangs in the driver would otherwise outlive a killed parent, and keep the device busy."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def serve() -> None:
    # CLBlast and drivers print to standard output, so the answers go over a copy of it.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    threading.Thread(target=_exit_with, args=(os.getppid(),), daemon=True).start()
    session = Session(*pickle.load(sys.stdin.buffer))
    while True:
        try:
            method, arguments = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        try:
            answer = getattr(session, method)(*arguments)
        except StatusError as error:
            answer = Failure(f"refused: {error}", spoils_worker=not error.is_harmless)
        except MemoryError:
            answer = Failure("refused: the host is out of memory")
        except TunescopeError as error:
            answer = error
        pickle.dump(answer, answers)
        answers.flush()
