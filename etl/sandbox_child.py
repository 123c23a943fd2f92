"""Runs one visitor's query, in a process of its own: `python -m etl.sandbox_child`, with a JSON request on stdin.

It does not import pandas, to start quickly. The result is an Arrow stream on stdout; a refusal is exit
code 3 with the reason there instead.
"""

import json
import os
import sys
from pathlib import Path

import duckdb
import pyarrow as pa

from etl import streams
from etl.errors import StoreError

REFUSED = 3
MEMORY, ROWS, BYTES = "memory", "rows", "bytes"

_PLAIN_TYPES = {"boolean", "varchar", "float", "double", "tinyint", "smallint", "integer", "bigint", "hugeint"}
_PLAIN_TYPES |= {"utinyint", "usmallint", "uinteger", "ubigint"}
_ONLY_SELECT = "Only one statement, and only one that reads, can run here."
_LISTED_PIVOT = "A PIVOT must list its values, as in ON vendor IN ('AMD', 'ARM'). Without them it writes a type."


def _confine(memory_bytes: int, seconds: int) -> None:
    if sys.platform == "linux":  # elsewhere the parent's watch on time and memory is all there is
        import resource

        os.nice(10)
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_CPU, (seconds + 2, seconds + 2))  # ends it even if the parent is killed
        # Reserved memory counts here, so this is a backstop above the parent's watch on what is used.
        resource.setrlimit(resource.RLIMIT_DATA, (3 * memory_bytes, 3 * memory_bytes))


def _connect(file: str, store: Path, memory_bytes: int) -> duckdb.DuckDBPyConnection:
    settings: dict[str, str | bool | int | float | list[str]] = {"threads": 1, "memory_limit": f"{memory_bytes}B"}
    # The default for secrets is a path in the server's home, which a query could list.
    settings |= {"temp_directory": "", "secret_directory": "none"}
    settings |= dict.fromkeys(
        ["autoinstall_known_extensions", "autoload_known_extensions", "python_enable_replacements"], False
    )
    connection = duckdb.connect(config=settings)
    # A copy in memory: an attached file would show its path, and stay readable as a file.
    quoted = file.replace("'", "''")
    with streams.cursor_of(connection, "memory", store) as cursor:
        cursor.execute(f"ATTACH '{quoted}' AS stored (READ_ONLY); COPY FROM DATABASE stored TO memory; DETACH stored")
    connection.execute("SET enable_external_access = false; SET lock_configuration = true")
    return connection


def _without_semicolons(statement: str) -> str:
    """The statement becomes a subquery, where one before a closing comment would be an error."""
    text = bytearray(statement.encode())
    for offset, _ in duckdb.tokenize(statement):
        if text[offset : offset + 1] == b";":
            text[offset] = ord(" ")
    return text.decode()


def _answer(connection: duckdb.DuckDBPyConnection, sql: str, most_rows: int, most_bytes: int) -> pa.Table | str:
    kinds = [statement.type.name for statement in connection.extract_statements(sql)]
    if kinds not in (["SELECT"], ["EXPLAIN"]):
        return _LISTED_PIVOT if kinds == ["MULTI"] and "pivot" in sql.lower() else _ONLY_SELECT
    result = connection.sql(_without_semicolons(sql))
    # Lists, structs, dates and the like become text, which a grid and a CSV can both hold.
    casts = (
        f"#{place}" + ("" if kind.id in _PLAIN_TYPES else "::DOUBLE" if kind.id == "decimal" else "::VARCHAR")
        for place, kind in enumerate(result.types, 1)
    )
    reader = result.project(", ".join(casts)).limit(most_rows + 1).to_arrow_reader(10_000)
    batches, size = [], 0
    for batch in reader:
        batches.append(batch)
        if (size := size + batch.nbytes) > most_bytes:
            return BYTES
    table = pa.Table.from_batches(batches, reader.schema).rename_columns(result.columns)
    return ROWS if table.num_rows > most_rows else table


def main() -> int:
    request = json.load(sys.stdin)
    _confine(request["memory_bytes"], request["seconds"])
    store = Path(request["store"])
    connection = _connect(request["file"], store, request["memory_bytes"])
    try:
        with streams.cursor_of(connection, "memory", store) as cursor:
            answer = _answer(cursor, request["sql"], request["rows"], request["result_bytes"])
    except StoreError as error:
        answer = str(error)
    except duckdb.PermissionException:
        answer = "A query cannot read or write files, or reach the network."
    except (duckdb.Error, pa.ArrowException, OSError, MemoryError) as error:
        is_memory = isinstance(error, MemoryError) or any(sign in str(error) for sign in ("Out of Memory", "bad_alloc"))
        answer = MEMORY if is_memory else str(error)[:2000]
    if isinstance(answer, str):
        sys.stdout.buffer.write(answer.encode(errors="replace"))
        return REFUSED
    with pa.ipc.new_stream(sys.stdout.buffer, answer.schema) as stream:
        stream.write_table(answer)
    return 0


if __name__ == "__main__":
    sys.exit(main())
