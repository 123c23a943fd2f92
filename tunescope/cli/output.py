"""Results to stdout; progress and warnings to stderr."""

import io
import os
import sys
from typing import TYPE_CHECKING

import click

from etl.wording import one_line, printable

if TYPE_CHECKING:
    import pandas as pd

INTERRUPTED = 130
FORMATS = ("table", "csv", "json")


def prepare_stdout() -> None:
    """Unbuffered, Python loses the rest of a write that only partly fits the disk. And a code page may lack "→"."""
    if (stdout := sys.__stdout__) and stdout is sys.stdout and not stdout.isatty():
        buffered = io.BufferedWriter(io.FileIO(stdout.fileno(), "w", closefd=False))
        sys.stdout = io.TextIOWrapper(buffered, stdout.encoding, "backslashreplace", line_buffering=True)


def drop_stdout() -> None:
    """Gives up on what cannot be written, which Python would try again as it exits, with another exit code."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def note(message: str) -> None:
    click.echo(printable(message), err=True)


def emit(rows: "pd.DataFrame", style: str) -> None:
    """Prints what a method of the library returned. A table has the columns worth a terminal's width."""
    from tunescope.core import export

    if rows.attrs["code"] is not None:
        click.echo(rows.attrs["code"], nl=False)
    elif style == "table":
        click.echo(export.to_table(rows[list(rows.attrs["brief"] or rows.columns)]), nl=False)
    else:
        click.echo((export.to_csv(rows) if style == "csv" else export.to_json(rows)).encode(), nl=False)
    for text in filter(None, [rows.attrs["verdict"], *rows.attrs["notes"]]):
        note(one_line(text))
