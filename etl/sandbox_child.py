"""Runs one visitor's query, in a worker of its own. It does not import pandas, to start quickly."""

import json
import sys
from pathlib import Path

import duckdb
import pyarrow as pa

from etl import limits, streams
from etl.errors import QueryError, StoreError
from etl.memory import raise_if_out_of_memory

_PLAIN_TYPES = {"boolean", "varchar", "float", "double", "tinyint", "smallint", "integer", "bigint", "hugeint"}
_PLAIN_TYPES |= {"utinyint", "usmallint", "uinteger", "ubigint"}
_ONLY_SELECT = "Only one statement, and only one that reads, can run here."
_LISTED_PIVOT = "A PIVOT must list its values, as in ON vendor IN ('AMD', 'ARM'). Without them it writes a type."


def _connect(file: Path, store: Path) -> duckdb.DuckDBPyConnection:
    settings: dict[str, str | bool | int | float | list[str]] = {"threads": 1}
    settings["memory_limit"] = f"{limits.QUERY_MEMORY_BYTES}B"
    # The default for secrets is a path in the server's home, which a query could list.
    settings |= {"temp_directory": "", "secret_directory": "none"}
    settings |= dict.fromkeys(
        ["autoinstall_known_extensions", "autoload_known_extensions", "python_enable_replacements"], False
    )
    connection = duckdb.connect(config=settings)
    # A copy in memory: an attached file would show its path, and stay readable as a file.
    quoted = str(file).replace("'", "''")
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


def _result(connection: duckdb.DuckDBPyConnection, sql: str) -> pa.Table:
    kinds = [statement.type.name for statement in connection.extract_statements(sql)]
    if kinds not in (["SELECT"], ["EXPLAIN"]):
        raise QueryError(_LISTED_PIVOT if kinds == ["MULTI"] and "pivot" in sql.lower() else _ONLY_SELECT)
    result = connection.sql(_without_semicolons(sql))
    # Lists, structs, dates and the like become text, which a grid and a CSV can both hold.
    casts = (
        f"#{place}" + ("" if kind.id in _PLAIN_TYPES else "::DOUBLE" if kind.id == "decimal" else "::VARCHAR")
        for place, kind in enumerate(result.types, 1)
    )
    reader = result.project(", ".join(casts)).limit(limits.QUERY_ROWS + 1).to_arrow_reader(10_000)
    batches, size = [], 0
    for batch in reader:
        batches.append(batch)
        if (size := size + batch.nbytes) > limits.QUERY_RESULT_BYTES:
            raise QueryError(f"The result is beyond the size limit of {limits.QUERY_RESULT_BYTES // limits.MB} MB.")
    table = pa.Table.from_batches(batches, reader.schema).rename_columns(result.columns)
    if table.num_rows > limits.QUERY_ROWS:
        raise QueryError(f"The result is beyond the limit of {limits.QUERY_ROWS:,} rows. Add a LIMIT.")
    return table


def answer(file: Path, store: Path, sql: str) -> pa.Table | None:
    """The query's result, or None if `file` cannot be read as a warehouse."""
    try:
        connection = _connect(file, store)
    except duckdb.Error as error:
        raise_if_out_of_memory(error)
        return None
    try:
        with streams.cursor_of(connection, "memory", store) as cursor:
            return _result(cursor, sql)
    except StoreError as error:
        raise QueryError(str(error)) from None
    except duckdb.PermissionException:
        raise QueryError("A query cannot read or write files, or reach the network.") from None
    except (duckdb.Error, pa.ArrowException, OSError) as error:
        raise_if_out_of_memory(error)
        raise QueryError(str(error)[:2000]) from None


def main() -> int:
    """The first release's way in: a JSON request on stdin, and on stdout an Arrow stream, or a refusal with code 3.

    The limits on the result are those of `etl.limits`, not the request's. The caller must watch time and memory.
    """
    request = json.load(sys.stdin)
    try:
        if (table := answer(Path(request["file"]), Path(request["store"]), request["sql"])) is None:
            raise QueryError("The warehouse cannot be read.")
    except (QueryError, MemoryError) as error:
        sys.stdout.buffer.write(str(error).encode(errors="replace"))
        return 3
    with pa.ipc.new_stream(sys.stdout.buffer, table.schema) as stream:
        stream.write_table(table)
    return 0
