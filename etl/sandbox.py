"""Typed SQL, under hard limits. DuckDB's own settings do not bound one huge value, so each query gets a worker."""

import threading

import pyarrow as pa

from etl import limits, sandbox_child, worker
from etl.errors import QueryError
from etl.warehouse import Warehouse
from etl.worker import Allowance, ExceededError, Worker

_turns = threading.BoundedSemaphore(limits.QUERIES_AT_ONCE)


def _run(warehouse: Warehouse, sql: str) -> pa.Table | None:
    """None if the warehouse's file could not be read, or the process ended."""
    arguments = warehouse.file, warehouse.store.folder, sql
    allowance = Allowance(limits.QUERY_SECONDS, limits.QUERY_MEMORY_BYTES)
    try:
        with Worker() as process:  # a new one, so that no query meets what another visitor left in memory
            process.lower_priority()
            return process.call(sandbox_child.answer, arguments, allowance)
    except ExceededError as error:
        if error.reason == worker.ENDED:
            return None
        limit = f"time limit of {allowance.seconds} seconds"
        if error.reason == worker.MEMORY:
            limit = f"memory limit of {allowance.memory_bytes // limits.MB:,} MB"
        raise QueryError(f"The query ran into the {limit}.") from None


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
