"""Calls a function in a child process, and kills the process if it takes too much time or memory."""

import logging
import sys
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self, TypeVar, cast

import psutil

from etl.isolation.pipes import start_child
from etl.isolation.protocol import CallStatus, ResourceLimits

T = TypeVar("T")

_log = logging.getLogger(__name__)
_CHECK_EVERY_SECONDS = 0.02


class CallAbortedError(Exception):
    """A call gave no result, because it exceeded a limit or its process crashed. `status` says which."""

    def __init__(self, status: CallStatus) -> None:
        super().__init__(status.name)
        self.status = status


class IsolatedProcess:
    """A child process that runs one call at a time. It cannot be used again after an aborted call."""

    def __init__(self) -> None:
        self._process, self._connection = start_child("from etl.isolation.process_main import main; main()")
        # This also runs when Python exits, so that stopping the server stops its children.
        weakref.finalize(self, self._process.kill)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def memory_bytes(self) -> int:
        """Returns the resident memory of the child process, or 0 if it cannot be read.

        On Windows this includes its children, because a virtual environment's python.exe starts the real Python as one.
        """
        with suppress(psutil.Error):
            process = psutil.Process(self._process.pid)
            children = process.children() if sys.platform == "win32" else []
            return sum(member.memory_info().rss for member in [process, *children])
        return 0

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._connection.close()

    def _wait_for_reply(self, limits: ResourceLimits) -> tuple[CallStatus, Any]:
        deadline = time.monotonic() + limits.seconds
        while not self._connection.poll(_CHECK_EVERY_SECONDS):
            if self.memory_bytes() > limits.memory_bytes:
                return CallStatus.OUT_OF_MEMORY, None
            if time.monotonic() > deadline:
                return CallStatus.TIMED_OUT, None
        return cast(tuple[CallStatus, Any], self._connection.recv())

    def call(self, function: Callable[..., T], arguments: tuple[object, ...], limits: ResourceLimits) -> T:
        """Runs `function` in the child process, and returns its result or raises its TunescopeError.

        Raises CallAbortedError if the call exceeds a limit or the process crashes, and RuntimeError for any other
        exception in the function.
        """
        try:
            self._connection.send((function, arguments, limits))
            status, value = self._wait_for_reply(limits)
        except (OSError, EOFError):
            status, value = CallStatus.CRASHED, None
        except BaseException:
            self.close()
            raise
        if status is CallStatus.RETURNED:
            return cast(T, value)
        if status is CallStatus.USER_ERROR:
            raise value
        self.close()
        if status is CallStatus.BUG:
            raise RuntimeError(f"{function.__name__} failed in its child process.\n{value}")
        if status is CallStatus.CRASHED:
            _log.warning("The process that ran %s exited with code %s.", function.__name__, self._process.returncode)
        raise CallAbortedError(status)
