"""Runs jobs in child processes: many compile and check at once, and one at a time is timed."""

import math
import os
import statistics
import sys
import time
from collections.abc import Collection, Hashable, Sequence
from queue import Empty, SimpleQueue
from typing import Any, cast

from etl.errors import TunescopeError
from tunescope.measure.calls import Call
from tunescope.measure.child import Child
from tunescope.measure.devices import DeviceInfo
from tunescope.measure.worker import Failure, Job, Timing

_MOST_WORKERS = 16
_WORKER_BYTES = 400 * 2**20
# Three operands, the fresh copy of the result, and CLBlast's temporary buffers.
_BUFFERS_PER_CALL = 5
# The whole round waits for its slowest job, so a search gives up on one that takes this much longer than the others.
_STRAGGLER_FACTOR, _STRAGGLER_SECONDS = 5, 10.0
_POLL_SECONDS = 0.1
_INQUIRY_SECONDS = 60


def inquire(library: str | None, device_number: int, method: str, *arguments: object) -> Any:
    """Asks a child of its own, so that this process never loads a driver."""
    answers: SimpleQueue[tuple[Child, Any]] = SimpleQueue()
    child = Child(library, device_number, answers)
    try:
        child.ask(method, *arguments)
        _, answer = answers.get(timeout=_INQUIRY_SECONDS)
    except Empty:
        answer = Failure(f"no answer within {_INQUIRY_SECONDS} s")
    finally:
        child.kill()
        child.wait()
    if isinstance(answer, Failure):
        raise TunescopeError(f"The OpenCL driver does not work ({answer.cause}). Run `clinfo` to see why.")
    if isinstance(answer, TunescopeError):
        raise answer
    return answer


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _host_memory_bytes() -> float:
    return math.inf if sys.platform == "win32" else os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


class Pool:
    def __init__(self, library: str | None, info: DeviceInfo, timeout: float) -> None:
        self._library, self._info, self._timeout = library, info, timeout
        self._answers: SimpleQueue[tuple[Child, Any]] = SimpleQueue()
        self._children: list[Child] = []
        self._compiled_by: dict[Hashable, Child] = {}
        # The jobs of this round that can be timed, and the data that the workers keep for them.
        self._ready: dict[Job, Child] = {}
        self._needed: set[tuple[int, Call]] = set()

    def close(self) -> None:
        self._retire(*self._children)

    def width(self, precision: int, calls: Collection[Call]) -> int:
        """How many workers can hold the data of these calls at once, in half of the memory."""
        bytes_per_worker = _WORKER_BYTES + _BUFFERS_PER_CALL * sum(call.buffer_bytes(precision) for call in calls)
        fitting = int(min(self._info.memory_bytes, _host_memory_bytes()) / 2 / bytes_per_worker)
        return max(1, min(fitting, _cores(), _MOST_WORKERS))

    def _retire(self, *children: Child) -> None:
        for child in children:
            child.kill()
        for child in children:
            child.wait()
            self._children.remove(child)
        self._compiled_by = {program: child for program, child in self._compiled_by.items() if child not in children}
        self._ready = {job: child for job, child in self._ready.items() if child not in children}

    def _next_answer(self, busy: Collection[Child], limits: dict[Child, float]) -> tuple[Child, Any] | None:
        """The next answer of a busy child, or the failure of one that is overdue; None if there is neither yet."""
        try:
            child, answer = self._answers.get(timeout=_POLL_SECONDS)
        except Empty:
            overdue = next((child for child in busy if child.seconds_busy > limits[child]), None)
            if overdue is None:
                return None
            child, answer = overdue, Failure(f"timed out: no answer within {limits[overdue]:.3g} s")
        if isinstance(answer, TunescopeError):
            raise answer
        if isinstance(answer, Failure) and answer.spoils_worker and child in self._children:
            self._retire(child)
        return (child, answer) if child in busy else None

    def _hand_out(self, waiting: list[Job], busy: dict[Child, Job], width: int) -> None:
        """A job goes to the worker that has compiled its program, and otherwise to any that is idle."""
        for job in sorted(waiting, key=lambda job: job.program not in self._compiled_by):
            if len(busy) == width:
                return
            if len(busy) == len(self._children) and job.program not in self._compiled_by:
                self._children.append(Child(self._library, self._info.number, self._answers))
            child = self._compiled_by.get(job.program) or next(idle for idle in self._children if idle not in busy)
            if child not in busy:
                child.ask("prepare", job, self._needed)
                busy[child] = job

    def _prepare(self, jobs: Sequence[Job], deadline: float, expendable: Collection[Job]) -> dict[Job, Failure]:
        failures: dict[Job, Failure] = {}
        busy: dict[Child, Job] = {}
        durations: list[float] = []
        width = self.width(jobs[0].precision, {call for _, call in self._needed})
        self._retire(*self._children[width:])
        while time.monotonic() < deadline:
            # A worker that ends takes the programs that it compiled with it, so those jobs wait again.
            waiting = [job for job in jobs if not (job in self._ready or job in failures or job in busy.values())]
            self._hand_out(waiting, busy, width)
            if not busy:
                break
            patience = self._timeout
            if 2 * len(durations) >= len(jobs):
                patience = min(patience, max(_STRAGGLER_SECONDS, _STRAGGLER_FACTOR * statistics.median(durations)))
            limits = {child: patience if job in expendable else self._timeout for child, job in busy.items()}
            if answered := self._next_answer(busy, limits):
                child, failure = answered
                job = busy.pop(child)
                if failure:
                    failures[job] = failure
                    continue
                if job.program not in self._compiled_by:
                    durations.append(child.seconds_busy)
                self._compiled_by[job.program] = self._ready[job] = child
        self._retire(*busy)
        return failures

    def prepare(
        self, jobs: Sequence[Job], deadline: float = math.inf, expendable: Collection[Job] = ()
    ) -> dict[Job, Failure]:
        """Starts a round: compiles and checks jobs of one precision, and returns those that failed.

        A job that the deadline cuts short neither fails nor is ready.
        """
        self._ready = {}
        self._needed = {(job.precision, call) for job in jobs for call in job.calls}
        return self._prepare(list(dict.fromkeys(jobs)), deadline, expendable)

    def is_ready(self, job: Job) -> bool:
        return job in self._ready

    def time(self, job: Job) -> list[Timing] | Failure:
        """Times each call of a job of this round, while no other worker uses the driver."""
        if job not in self._ready and (failures := self._prepare([job], math.inf, ())):
            return failures[job]
        child = self._ready[job]
        child.ask("time", job)
        while True:
            if answered := self._next_answer([child], {child: self._timeout}):
                _, timings = answered
                return cast(list[Timing] | Failure, timings)
