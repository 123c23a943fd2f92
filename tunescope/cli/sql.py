"""Commands for working with the warehouse directly."""

import sys
from contextlib import suppress
from pathlib import Path

import click

from etl.errors import InputError, TunescopeError
from tunescope import sql as querying
from tunescope.cli import options
from tunescope.cli.output import emit

_WRITERS = {".duckdb": querying.as_duckdb, ".zip": querying.as_parquet}


@click.command()
@click.argument("query")
@options.style
def sql(query: str, style: str) -> None:
    """Run one read-only query over the warehouse. QUERY is DuckDB SQL, or - for stdin.

    Example: tunescope sql "SELECT version, count(*) AS devices FROM devices GROUP BY ALL"
    """
    text = options.read_text(sys.stdin.buffer)[0] if query == "-" else query
    emit(querying.answer(options.open_warehouse(), text), style)


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
def export(file: Path) -> None:
    """Write the warehouse for a notebook: FILE.duckdb, or FILE.zip with a Parquet file per table.

    Example: tunescope export tunescope.duckdb
    """
    if file.suffix not in _WRITERS:
        raise TunescopeError("The file's name must end in .duckdb or, for Parquet, in .zip.")
    content = _WRITERS[file.suffix](options.open_warehouse())
    is_ours = False
    try:
        with file.open("xb") as stream:
            is_ours = True
            stream.write(content)
    except OSError as error:
        if is_ours:
            with suppress(OSError):
                file.unlink()
        raise InputError(str(file), f"cannot be written: {error.strerror}") from None
    click.echo(f"Wrote {file}.")
