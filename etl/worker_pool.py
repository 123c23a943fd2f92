"""Warm workers, shared by a server's visitors so that long calls cannot keep quick ones waiting.

Size does not tell the two apart, as a small archive may hold anything. So every call starts in a place for quick ones,
and gives it up once it has used more than they do. It goes on in a place for long calls if one is free, and otherwise
starts over when one is.
"""

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from etl import limits
from etl.errors import TunescopeError
from etl.worker import Allowance, ExceededError, Usage, Worker

T = TypeVar("T")

_TO_START = Allowance(seconds=120, memory_bytes=1000 * limits.MB)


class BusyError(TunescopeError):
    """No place became free in time."""

    def __init__(self) -> None:
        super().__init__("The server is busy reading what other visitors gave it. Try again shortly.")


class _NoLongPlaceError(Exception):
    """A call has outgrown its quick place, and has to wait for another."""


class Pool:
    """Its workers have called `warm_up` before they get a call, and keep their caches between calls."""

    def __init__(self, warm_up: Callable[[], None]) -> None:
        self._warm_up = warm_up
        self._quick = threading.BoundedSemaphore(limits.QUICK_READS_AT_ONCE)
        self._long = threading.BoundedSemaphore(limits.LONG_READS_AT_ONCE)
        self._idle: list[Worker] = []
        self._lock = threading.Lock()
        self._starting_spare = threading.Lock()

    def _started(self) -> Worker:
        worker = Worker()
        worker.call(self._warm_up, (), _TO_START)
        return worker

    def _take_idle(self) -> Worker | None:
        with self._lock:
            while self._idle:
                if (worker := self._idle.pop()).is_alive:  # the last one used has the warmest caches
                    return worker
                worker.end()
        return None

    def _take(self) -> Worker:
        if worker := self._take_idle():
            return worker
        with self._starting_spare:  # one that is already starting is ready sooner than a new one
            worker = self._take_idle()
        return worker or self._started()

    def _give_back(self, worker: Worker) -> None:
        # One that has grown would make the next call look long.
        is_fit = worker.is_alive and worker.usage().memory_bytes < 0.8 * limits.QUICK_MEMORY_BYTES
        with self._lock:
            if is_fit and len(self._idle) < limits.QUICK_READS_AT_ONCE:
                self._idle.append(worker)
                return
        worker.end()
        self._start_spare_soon()

    def start_spare(self) -> None:
        """Makes sure that a worker is ready for the next call. If that fails, the call will say why."""
        with self._starting_spare, suppress(ExceededError, TunescopeError, OSError):
            if not self._idle:
                spare = self._started()
                with self._lock:
                    self._idle.insert(0, spare)

    def _start_spare_soon(self) -> None:
        threading.Thread(target=self.start_spare, daemon=True).start()

    def _call_as_quick(self, function: Callable[..., T], arguments: tuple[object, ...], allowance: Allowance) -> T:
        place = _entered(self._quick)

        def watch(usage: Usage) -> None:
            nonlocal place
            is_quick = usage.processor_seconds < limits.QUICK_SECONDS and usage.memory_bytes < limits.QUICK_MEMORY_BYTES
            if is_quick or place is self._long:
                return
            self._start_spare_soon()
            if not self._long.acquire(blocking=False):
                raise _NoLongPlaceError
            place.release()
            place = self._long
            worker.lower_priority()

        try:
            worker = self._take()
            try:
                return worker.call(function, arguments, allowance, watch)
            finally:
                if place is self._long:  # its priority cannot be raised again
                    worker.end()
                else:
                    self._give_back(worker)
        finally:
            place.release()

    def _call_as_long(self, function: Callable[..., T], arguments: tuple[object, ...], allowance: Allowance) -> T:
        place = _entered(self._long)
        try:
            with Worker() as worker:
                worker.lower_priority()
                return worker.call(function, arguments, allowance)
        finally:
            place.release()

    def call(self, function: Callable[..., T], arguments: tuple[object, ...], allowance: Allowance) -> T:
        """As `Worker.call`. The function may be run twice."""
        with suppress(_NoLongPlaceError):
            return self._call_as_quick(function, arguments, allowance)
        return self._call_as_long(function, arguments, allowance)


def _entered(places: threading.BoundedSemaphore) -> threading.BoundedSemaphore:
    if not places.acquire(timeout=limits.READ_WAIT_SECONDS):
        raise BusyError
    return places
