"""Typed SQL, under hard limits. DuckDB's own settings do not bound one huge value, so each query gets a process."""

import json
import logging
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pyarrow as pa

from etl import limits, sandbox_child
from etl.errors import QueryError
from etl.warehouse import Warehouse

_log = logging.getLogger(__name__)
_turns = threading.BoundedSemaphore(limits.QUERIES_AT_ONCE)
_WATCH_SECONDS = 0.02
_TIME = "time"


def _refusal(reason: str) -> QueryError:
    wording = {
        _TIME: f"The query ran into the time limit of {limits.QUERY_SECONDS} seconds.",
        sandbox_child.MEMORY: f"The query ran into the memory limit of {limits.QUERY_MEMORY_BYTES // limits.MB:,} MB.",
        sandbox_child.ROWS: f"The result is beyond the limit of {limits.QUERY_ROWS:,} rows. Add a LIMIT.",
        sandbox_child.BYTES: f"The result is beyond the size limit of {limits.QUERY_RESULT_BYTES // limits.MB} MB.",
    }
    return QueryError(wording.get(reason, reason))


def _watched(child: subprocess.Popen[bytes], request: bytes) -> tuple[bytes, bytes]:
    deadline, pending = time.monotonic() + limits.QUERY_SECONDS, [request]
    while time.monotonic() < deadline:
        with suppress(subprocess.TimeoutExpired):
            return child.communicate(pending.pop() if pending else None, timeout=_WATCH_SECONDS)
        with suppress(psutil.Error):
            # On Windows, a virtual environment's python.exe is a launcher with the real one below it.
            family = [process := psutil.Process(child.pid), *(process.children() if sys.platform == "win32" else ())]
            if sum(member.memory_info().rss for member in family) > limits.QUERY_MEMORY_BYTES:
                raise _refusal(sandbox_child.MEMORY)
    raise _refusal(_TIME)


def _run(warehouse: Warehouse, sql: str) -> pa.Table | None:
    request: dict[str, object] = {"file": str(warehouse.file), "store": str(warehouse.store.folder), "sql": sql}
    request |= {"seconds": limits.QUERY_SECONDS, "rows": limits.QUERY_ROWS}
    request |= {"memory_bytes": limits.QUERY_MEMORY_BYTES, "result_bytes": limits.QUERY_RESULT_BYTES}
    pipe = subprocess.PIPE
    # From the folder that holds `etl`, which in a clone is not installed.
    command, root = [sys.executable, "-m", sandbox_child.__name__], Path(__file__).resolve().parent.parent
    with subprocess.Popen(command, cwd=root, stdin=pipe, stdout=pipe, stderr=pipe) as child:
        try:
            output, errors = _watched(child, json.dumps(request).encode())
        finally:
            child.kill()
    if child.returncode == sandbox_child.REFUSED:
        raise _refusal(output.decode())
    if child.returncode:
        _log.warning("The query's process ended with %s: %s", child.returncode, errors.decode(errors="replace")[-300:])
        return None
    return pa.ipc.open_stream(output).read_all()


def run_query(warehouse: Warehouse, sql: str) -> pa.Table:
    if len(sql) > limits.QUERY_CHARACTERS:
        raise QueryError(f"The query is beyond the limit of {limits.QUERY_CHARACTERS:,} characters.")
    if not _turns.acquire(timeout=limits.QUERY_WAIT_SECONDS):
        raise QueryError(f"The server is at its limit of {limits.QUERIES_AT_ONCE} queries at once. Try again shortly.")
    try:
        result = _run(warehouse, sql)
        if result is None and warehouse.repair():
            result = _run(warehouse, sql)
    finally:
        _turns.release()
    if result is None:
        raise QueryError("The query ended its process, most likely by asking for memory beyond the limit.")
    return result
