"""Calls functions in another process, under hard limits of time and memory.

It is a plain subprocess: `multiprocessing` would run the main module again, which under Streamlit is the page.
"""

import atexit
import logging
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast
from weakref import WeakSet

import psutil

from etl import worker_child
from etl.errors import TunescopeError
from etl.worker_child import BUG, ERROR, MEMORY, RESULT, SIZE

__all__ = ["ENDED", "MEMORY", "SIZE", "TIME", "Allowance", "ExceededError", "Usage", "Worker"]

T = TypeVar("T")

TIME, ENDED = "time", "ended"

_log = logging.getLogger(__name__)
_WATCH_SECONDS = 0.02
# The folder that holds `etl`, which in a clone is not installed.
_ROOT = Path(__file__).resolve().parent.parent
# NumPy and Arrow would otherwise reserve memory for a thread per core.
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
_LOW_PRIORITY = psutil.BELOW_NORMAL_PRIORITY_CLASS if sys.platform == "win32" else 10

_workers: WeakSet["Worker"] = WeakSet()
_starting = threading.Lock()
_is_over = threading.Event()


class Allowance(NamedTuple):
    seconds: float
    memory_bytes: int
    result_bytes: int = sys.maxsize


class Usage(NamedTuple):
    processor_seconds: float
    memory_bytes: int


class ExceededError(Exception):
    """A call ran into the limit on TIME, MEMORY or its result's SIZE, or its process ENDED without a word."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


class Worker:
    """A process that takes one call at a time. After a call that exceeded its allowance, it is gone."""

    def __init__(self) -> None:
        with _starting:
            _refuse_if_over()
            self._process = subprocess.Popen(
                [sys.executable, "-m", worker_child.__name__, str(os.getpid())],
                cwd=_ROOT,
                env=os.environ | _ONE_THREAD,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
            _workers.add(self)

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *_: object) -> None:
        self.end()

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def _family(self) -> list[psutil.Process]:
        """On Windows, a virtual environment's python.exe is a launcher with the real one below it."""
        process = psutil.Process(self._process.pid)
        return [process, *(process.children() if sys.platform == "win32" else ())]

    def usage(self) -> Usage:
        with suppress(psutil.Error):
            family = self._family()
            seconds = sum(times.user + times.system for times in (member.cpu_times() for member in family))
            return Usage(seconds, sum(member.memory_info().rss for member in family))
        return Usage(0, 0)

    def lower_priority(self) -> None:
        with suppress(psutil.Error):
            for member in self._family():
                member.nice(_LOW_PRIORITY)

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def end(self) -> None:
        self.kill()
        for pipe in filter(None, (self._process.stdin, self._process.stdout)):
            with suppress(OSError):
                pipe.close()

    def _exchange(self, request: object, reply: Future[tuple[str, Any]]) -> None:
        assert self._process.stdin and self._process.stdout
        try:
            pickle.dump(request, self._process.stdin, pickle.HIGHEST_PROTOCOL)
            self._process.stdin.flush()
            reply.set_result(pickle.load(self._process.stdout))
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            reply.set_result((ENDED, None))
        except Exception as error:
            reply.set_exception(error)

    def _watched(self, request: object, allowance: Allowance, watch: Callable[[Usage], None]) -> tuple[str, Any]:
        reply: Future[tuple[str, Any]] = Future()
        deadline, before = time.monotonic() + allowance.seconds, self.usage()
        threading.Thread(target=self._exchange, args=[request, reply], daemon=True).start()
        while not wait([reply], _WATCH_SECONDS).done:
            usage = self.usage()
            if usage.memory_bytes > allowance.memory_bytes:
                return MEMORY, None
            if time.monotonic() > deadline:
                return TIME, None
            watch(usage._replace(processor_seconds=usage.processor_seconds - before.processor_seconds))
        return reply.result()

    def call(
        self,
        function: Callable[..., T],
        arguments: tuple[object, ...],
        allowance: Allowance,
        watch: Callable[[Usage], None] = lambda _: None,
    ) -> T:
        """The function's result, or its TunescopeError. `watch` is told what the call has used, and may raise."""
        try:
            kind, value = self._watched((function, arguments, tuple(allowance)), allowance, watch)
        except BaseException:
            self.end()
            raise
        if kind == RESULT:
            return cast(T, value)
        if kind == ERROR:
            raise value
        self.end()
        _refuse_if_over()
        if kind == BUG:
            raise RuntimeError(f"{function.__name__} failed in its worker.\n{value}")
        if kind == ENDED:
            _log.warning("The worker for %s ended with %s.", function.__name__, self._process.returncode)
        raise ExceededError(kind)


def _refuse_if_over() -> None:
    if _is_over.is_set():
        raise TunescopeError("The server is stopping.")


@atexit.register
def _end_all() -> None:
    """Pages run in daemon threads, which go on until the very end. So this also refuses new workers."""
    with _starting:
        _is_over.set()
        for worker in _workers:
            worker.kill()
