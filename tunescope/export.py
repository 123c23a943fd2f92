"""Rows as CSV that is safe to open in a spreadsheet."""

import re

import pandas as pd

from etl.readers.entries_csv import FORMULA

_FORMULA = re.compile(FORMULA)


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def to_csv(frame: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe, which our reader takes off."""
    safe = frame.copy()
    for place, kind in enumerate(frame.dtypes):
        if pd.api.types.is_bool_dtype(kind) or not pd.api.types.is_numeric_dtype(kind):
            safe.isetitem(place, frame.iloc[:, place].astype(object).map(_cell))
    return str(safe.to_csv(index=False, header=[_cell(str(name)) for name in frame.columns], lineterminator="\n"))


def to_download(frame: pd.DataFrame) -> bytes:
    """Excel reads UTF-8 only after a byte-order mark; plain ASCII needs none."""
    text = to_csv(frame)
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")
