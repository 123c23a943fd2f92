"""The first release's entry point for running a query in a child process. Tunescope itself no longer uses it."""

import json
import sys
from pathlib import Path

import pyarrow as pa

from etl.errors import QueryError
from etl.isolation.sql_execution import execute_query


def main() -> int:
    """Reads a JSON request from stdin. Writes an Arrow stream to stdout, or writes an error message and returns 3.

    The limits on the result come from `etl.limits`, not from the request. The caller must limit time and memory.
    """
    request = json.load(sys.stdin)
    try:
        if (table := execute_query(Path(request["file"]), Path(request["store"]), request["sql"])) is None:
            raise QueryError("The warehouse cannot be read.")
    except (QueryError, MemoryError) as error:
        sys.stdout.buffer.write(str(error).encode(errors="replace"))
        return 3
    with pa.ipc.new_stream(sys.stdout.buffer, table.schema) as stream:
        stream.write_table(table)
    return 0
