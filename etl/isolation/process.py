"""Calls a function in a child process, and kills the process if it takes too much time or memory.

The child is started with `subprocess`. `multiprocessing.Process` would run the main module again in the child, and
under Streamlit the main module is the page.
"""

import logging
import os
import subprocess
import sys
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Pipe
from pathlib import Path
from typing import Any, Self, TypeVar, cast

import psutil

from etl.isolation import process_main
from etl.isolation.protocol import CallStatus, ResourceLimits

T = TypeVar("T")

_log = logging.getLogger(__name__)
_CHECK_EVERY_SECONDS = 0.02
# The child starts in the folder that contains `etl`, because in a clone the package is not installed.
_ROOT = Path(__file__).resolve().parents[2]
# NumPy and Arrow would otherwise reserve memory for one thread per core.
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


class CallAbortedError(Exception):
    """A call gave no result, because it exceeded a limit or its process crashed. `status` says which."""

    def __init__(self, status: CallStatus) -> None:
        super().__init__(status.name)
        self.status = status


def _inheriting(handle: int) -> dict[str, Any]:
    """The arguments of `Popen` that let a child use one of this process's handles."""
    if sys.platform == "win32":
        os.set_handle_inheritable(handle, True)
        return {"startupinfo": subprocess.STARTUPINFO(lpAttributeList={"handle_list": [handle]})}
    return {"pass_fds": [handle]}


class IsolatedProcess:
    """A child process that runs one call at a time. It cannot be used again after an aborted call."""

    def __init__(self) -> None:
        self._connection, child_end = Pipe()
        with child_end:
            self._process = subprocess.Popen(
                [sys.executable, "-m", process_main.__name__, str(os.getpid()), str(child_end.fileno())],
                cwd=_ROOT,
                env=os.environ | _ONE_THREAD,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                **_inheriting(child_end.fileno()),
            )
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
        """The memory in use. On Windows, a virtual environment's python.exe starts the real Python as its child."""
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
        """Returns the function's result or raises its TunescopeError. Raises CallAbortedError at a limit."""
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
