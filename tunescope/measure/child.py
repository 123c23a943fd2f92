"""The parent's end of one worker process."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from multiprocessing.connection import Pipe
from pathlib import Path
from typing import Any

from tunescope.measure.worker import Failure

# The folder that holds the packages, which for the one-file script is not on any path.
_ROOT = str(Path(__file__).resolve().parent.parent.parent)
# The drivers load before NumPy does. NumPy brings in the system's C++ runtime, and Intel's driver needs its own.
_START = (
    "import sys; sys.path[0] = sys.argv[1];"
    "from tunescope.measure.loading import load_drivers; load_drivers();"
    "from tunescope.measure.worker import serve; serve(int(sys.argv[2]))"
)
# Idle BLAS threads spin, which would disturb the timings on a CPU.
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}


def _inheriting(handle: int) -> dict[str, Any]:
    if sys.platform == "win32":
        os.set_handle_inheritable(handle, True)
        return {"startupinfo": subprocess.STARTUPINFO(lpAttributeList={"handle_list": [handle]})}
    return {"pass_fds": [handle]}


def _ending(code: int) -> str:
    if code < 0:
        return f"crashed: {signal.strsignal(-code) or 'signal'} ({-code})"
    return f"crashed: the process exited with status {code}"


class Child:
    """A worker process that answers one request at a time. `connection` becomes readable when the answer is there."""

    def __init__(self, library: str | None, device_number: int) -> None:
        self.connection, child_end = Pipe()
        with child_end:
            self._process = subprocess.Popen(
                [sys.executable, "-c", _START, _ROOT, str(child_end.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=os.environ | _ONE_THREAD,
                start_new_session=True,  # so that Ctrl-C does not look like a crash of the trial
                **_inheriting(child_end.fileno()),
            )
        self._asked_at = time.monotonic()
        self._send((library, device_number))

    def _send(self, message: object) -> None:
        with contextlib.suppress(OSError):  # if the process has died, `answer` says so
            self.connection.send(message)

    def ask(self, method: str, *arguments: object) -> None:
        self._asked_at = time.monotonic()
        self._send((method, arguments))

    def answer(self) -> Any:
        """The answer to the last request, or a `Failure` if the process has died."""
        try:
            return self.connection.recv()
        except (EOFError, OSError):
            return Failure(_ending(self._process.wait()))

    @property
    def seconds_busy(self) -> float:
        return time.monotonic() - self._asked_at

    def kill(self) -> None:
        self._process.kill()

    def wait(self) -> None:
        """Waits for the process to end, because a context that is still closing disturbs the next timing."""
        with contextlib.suppress(subprocess.TimeoutExpired):  # a process that is stuck in the driver cannot be killed
            self._process.wait(10)
        self.connection.close()
