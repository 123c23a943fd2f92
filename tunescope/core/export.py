"""Rows as text: CSV that is safe to open in a spreadsheet, JSON, and tables that are safe in a terminal."""

import json
import math
import re

import pandas as pd
from tabulate import tabulate

from etl.readers.entries_csv import FORMULA
from etl.wording import one_line, printable

_FORMULA = re.compile(FORMULA)


def _csv_cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str):
        return value
    guarded = f"'{value}" if _FORMULA.match(value) else value
    return one_line(guarded)


def _is_number(column: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column)


def to_csv(frame: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe, which our reader takes off.

    Control characters are spelled out: a carriage return would start a row, and an escape would steer a terminal.
    """
    columns = [values if _is_number(values) else values.astype(object).map(_csv_cell) for _, values in frame.items()]
    header = [str(_csv_cell(str(name))) for name in frame.columns]
    return printable(pd.concat(columns, axis=1).to_csv(index=False, header=header, lineterminator="\n"))


def to_download(frame: pd.DataFrame) -> bytes:
    """Excel reads UTF-8 only after a byte-order mark; plain ASCII needs none."""
    text = to_csv(frame)
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")


def _plain_values(frame: pd.DataFrame) -> pd.DataFrame:
    """Python's own values, with None for what is missing."""
    return frame.astype(object).where(frame.notna(), None)


def to_json(frame: pd.DataFrame) -> str:
    """pandas's own writer rounds to ten decimals."""
    finite = frame.mask(frame.isin([math.inf, -math.inf]))
    text = json.dumps(_plain_values(finite).to_dict("records"), indent=2, default=str)
    return text.replace("##", "#\\u0023") + "\n"  # the same to a parser, and no command to a CI runner


def _table_cell(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.10g}" if isinstance(value, float) else one_line(str(value))


def to_table(frame: pd.DataFrame) -> str:
    """Aligned columns for a terminal, a line per row."""
    cells = [list(map(_table_cell, row)) for row in _plain_values(frame).to_numpy().tolist()]
    alignment = ["right" if _is_number(values) else "left" for _, values in frame.items()]
    header = list(map(_table_cell, frame.columns))
    return printable(tabulate(cells, header, disable_numparse=True, colalign=alignment if cells else None)) + "\n"
