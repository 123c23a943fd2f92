"""Starts a Python child process that is joined to this one by a `multiprocessing` connection.

`multiprocessing.Process` is not used, because it runs the main module again in the child. That module may be a page of
the dashboard, or a user's script.
"""

import os
import subprocess
import sys
from multiprocessing.connection import Pipe
from pathlib import Path
from typing import Any

if sys.platform == "win32":
    from multiprocessing.connection import PipeConnection as Connection
else:
    from multiprocessing.connection import Connection

# The folder that holds the packages. In a clone, and in the one-file script, they are not installed.
_ROOT = str(Path(__file__).resolve().parents[2])
# Idle BLAS threads reserve memory, and their spinning disturbs timings on a CPU.
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}


def _inheriting(handle: int) -> dict[str, Any]:
    """Returns the keyword arguments for `Popen` that let the child process inherit `handle`."""
    if sys.platform == "win32":
        os.set_handle_inheritable(handle, True)
        return {"startupinfo": subprocess.STARTUPINFO(lpAttributeList={"handle_list": [handle]})}
    return {"pass_fds": [handle]}


def start_child(code: str) -> tuple["subprocess.Popen[bytes]", Connection]:
    """Starts a Python process that runs `code`, and returns the process and a connection to it.

    `code` gets its end of the connection by calling `parent_connection`. Ctrl-C does not reach the child.
    """
    ours, theirs = Pipe()
    with theirs:
        start = f"import sys; sys.path[0] = sys.argv[1]; {code}"
        process = subprocess.Popen(
            [sys.executable, "-c", start, _ROOT, str(theirs.fileno()), str(os.getpid())],
            env=os.environ | _ONE_THREAD,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            **_inheriting(theirs.fileno()),
        )
    return process, ours


def parent_connection() -> Connection:
    return Connection(int(sys.argv[2]))


def parent_pid() -> int:
    return int(sys.argv[3])
