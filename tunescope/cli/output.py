"""Prints results to stdout, and progress and warnings to stderr."""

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
    """Makes a redirected stdout buffered, and lets it escape characters that its encoding lacks, such as "→".

    Without a buffer, Python silently loses the rest of a write that only partly fits on the disk.
    """
    if (stdout := sys.__stdout__) and stdout is sys.stdout and not stdout.isatty():
        buffered = io.BufferedWriter(io.FileIO(stdout.fileno(), "w", closefd=False))
        sys.stdout = io.TextIOWrapper(buffered, stdout.encoding, "backslashreplace", line_buffering=True)


def drop_stdout() -> None:
    """Discards output that cannot be written. Otherwise Python would retry it on exit, and change the exit code."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def note(message: str) -> None:
    click.echo(printable(message), err=True)


def emit(rows: "pd.DataFrame", style: str) -> None:
    """Prints the result of a library method. The table format shows only the main columns, to fit a terminal."""
    from tunescope.core import export

    if rows.attrs["code"] is not None:
        click.echo(rows.attrs["code"], nl=False)
    elif style == "table":
        click.echo(export.to_table(rows[list(rows.attrs["brief"] or rows.columns)]), nl=False)
    else:
        click.echo((export.to_csv(rows) if style == "csv" else export.to_json(rows)).encode(), nl=False)
    emit_remarks(rows)


def emit_remarks(rows: "pd.DataFrame") -> None:
    """Prints the verdict and the notes to stderr."""
    for text in filter(None, [rows.attrs["verdict"], *rows.attrs["notes"]]):
        note(one_line(text))
