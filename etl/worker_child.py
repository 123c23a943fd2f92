"""A worker's own side: `python -m etl.worker_child SERVER_PID` answers each call on stdin with a reply on stdout.

Both are pickles. It imports only what the calls name, to start quickly.
"""

import faulthandler
import os
import pickle
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import psutil

from etl.errors import TunescopeError

# A reply is one of these, and a value.
RESULT, ERROR, BUG, MEMORY, SIZE = "result", "error", "bug", "memory", "size"

_GRACE_SECONDS = 2


def _end_with(server_pid: int) -> None:
    with suppress(psutil.Error):
        psutil.Process(server_pid).wait()
    os._exit(1)


def _confine(seconds: float, memory_bytes: int) -> None:
    """Backstops for the server's watch. The timer needs no Python, so it also ends a call that never returns to it."""
    faulthandler.dump_traceback_later(seconds + _GRACE_SECONDS, exit=True)
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        # Reserved memory counts here, so this lies above the watch on what is used.
        _, ceiling = resource.getrlimit(resource.RLIMIT_DATA)
        reserved = 3 * memory_bytes if ceiling == resource.RLIM_INFINITY else min(3 * memory_bytes, ceiling)
        resource.setrlimit(resource.RLIMIT_DATA, (reserved, ceiling))


def _reply(function: Callable[..., object], arguments: tuple[Any, ...], allowance: tuple[float, int, int]) -> bytes:
    seconds, memory_bytes, most_bytes = allowance
    _confine(seconds, memory_bytes)
    try:
        reply = pickle.dumps((RESULT, function(*arguments)), pickle.HIGHEST_PROTOCOL)
        return reply if len(reply) <= most_bytes else pickle.dumps((SIZE, None))
    except TunescopeError as error:
        return pickle.dumps((ERROR, error))
    except MemoryError:
        return pickle.dumps((MEMORY, None))
    except Exception:
        return pickle.dumps((BUG, traceback.format_exc()))
    finally:
        faulthandler.cancel_dump_traceback_later()


def main() -> None:
    threading.Thread(target=_end_with, args=[int(sys.argv[1])], daemon=True).start()
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a library's progress bar would garble a reply
    with suppress(EOFError):
        while True:
            replies.write(_reply(*pickle.load(sys.stdin.buffer)))
            replies.flush()


if __name__ == "__main__":
    main()
