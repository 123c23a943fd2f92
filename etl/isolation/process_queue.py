"""Shares a few child processes among all visitors. A call waits if they are all busy."""

import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from etl import limits
from etl.errors import TunescopeError
from etl.isolation.process import IsolatedProcess
from etl.isolation.protocol import ResourceLimits

T = TypeVar("T")


class ProcessQueue:
    """Reuses its processes, because a new one needs about two seconds for its imports."""

    def __init__(self, size: int) -> None:
        self._turns = threading.BoundedSemaphore(size)
        self._idle: deque[IsolatedProcess] = deque()

    def _idle_or_new(self) -> IsolatedProcess:
        with suppress(IndexError):
            # The process that was used last is the most likely to have what the call needs in its caches.
            while not (process := self._idle.pop()).is_alive:
                process.close()
            return process
        return IsolatedProcess()

    def call(self, function: Callable[..., T], arguments: tuple[object, ...], call_limits: ResourceLimits) -> T:
        """Waits for a turn, then does the same as `IsolatedProcess.call`."""
        if not self._turns.acquire(timeout=limits.READ_WAIT_SECONDS):
            raise TunescopeError("The server is busy reading other visitors' files. Try again shortly.")
        try:
            process = self._idle_or_new()
            try:
                return process.call(function, arguments, call_limits)
            finally:
                # Memory that a process still holds would count against the limit of its next call.
                if process.is_alive and process.memory_bytes() <= limits.IDLE_PROCESS_BYTES:
                    self._idle.append(process)
                else:
                    process.close()
        finally:
            self._turns.release()
