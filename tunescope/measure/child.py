"""The parent's end of one worker process."""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from tunescope.measure.worker import Failure

# The folder that holds the packages, which for the one-file script is not on any path.
_ROOT = str(Path(__file__).resolve().parent.parent.parent)
_START = "import sys; sys.path[0] = sys.argv[1]; from tunescope.measure.worker import serve; serve()"
# Idle BLAS threads spin, which would disturb the timings on a CPU.
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}


def _ending(code: int) -> str:
    if code < 0:
        return f"crashed: {signal.strsignal(-code) or 'signal'} ({-code})"
    return f"crashed: the process exited with status {code}"


class Child:
    """Its answers arrive on a queue that it shares with the other children. Its end arrives as a `Failure`."""

    def __init__(self, library: str | None, device_number: int, answers: "SimpleQueue[tuple[Child, Any]]") -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-c", _START, _ROOT],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | _ONE_THREAD,
            start_new_session=True,  # so that Ctrl-C does not look like a crash of the trial
        )
        self._asked_at = time.monotonic()
        threading.Thread(target=self._listen, args=(answers,), daemon=True).start()
        self._send((library, device_number))

    def _listen(self, answers: "SimpleQueue[tuple[Child, Any]]") -> None:
        assert self._process.stdout
        with self._process.stdout as output, contextlib.suppress(EOFError, pickle.UnpicklingError):
            while True:
                answers.put((self, pickle.load(output)))
        answers.put((self, Failure(_ending(self._process.wait()))))

    def _send(self, message: object) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError):  # if it has died, the listener says so
            pickle.dump(message, self._process.stdin)
            self._process.stdin.flush()

    def ask(self, method: str, *arguments: object) -> None:
        self._asked_at = time.monotonic()
        self._send((method, arguments))

    @property
    def seconds_busy(self) -> float:
        return time.monotonic() - self._asked_at

    def kill(self) -> None:
        self._process.kill()

    def wait(self) -> None:
        """Waits for the end, since a context that is still closing disturbs the next timing."""
        assert self._process.stdin
        with contextlib.suppress(subprocess.TimeoutExpired):  # a process that is stuck in the driver cannot be killed
            self._process.wait(10)
        with contextlib.suppress(OSError):
            self._process.stdin.close()
