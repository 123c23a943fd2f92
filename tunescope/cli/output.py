"""Results to stdout; progress and warnings to stderr."""

import io
import json
import math
import os
import re
import sys

import click
import pandas as pd

from tunescope.export import to_csv

FORMATS = ("table", "csv", "json")
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Text from a file must not steer the terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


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


def _text(value: object) -> str:
    if value is None or (pd.api.types.is_scalar(value) and pd.isna(value)):
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.10g}" if isinstance(value, float) else printable(str(value)).replace("\n", " ")


def _table(frame: pd.DataFrame) -> str:
    columns = []
    for name, values in frame.items():
        cells = [_text(name), *map(_text, values.tolist())]
        width = max(map(len, cells))
        is_number = pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values)
        cells = [cell.rjust(width) if is_number else cell.ljust(width) for cell in cells]
        columns.append([cells[0], "-" * width, *cells[1:]])
    return "".join("  ".join(line).rstrip() + "\n" for line in zip(*columns, strict=True))


def _json(frame: pd.DataFrame) -> str:
    """pandas's own writer rounds to ten decimals."""
    is_known = frame.notna() & ~frame.isin([math.inf, -math.inf])
    return json.dumps(frame.astype(object).where(is_known, None).to_dict("records"), indent=2, default=str) + "\n"


def emit(frame: pd.DataFrame, style: str, brief: list[str] | None = None) -> None:
    """Prints rows. `brief` names the columns worth a terminal's width; CSV and JSON always have all."""
    if style == "csv":
        text = to_csv(frame)
    elif style == "json":
        text = _json(frame)
    else:
        text = _table(frame[brief] if brief else frame)
    click.echo(text.encode() if style != "table" else text, nl=False)
