"""Column widths and a row height that show a table's long texts without scrolling sideways."""

from collections.abc import Container, Mapping
from typing import NamedTuple

import pandas as pd

# What a window of 1280 pixels leaves for a table.
ROOM = 940
LINE = 33

_PADDING, _BUTTON_PADDING, _NUMBER = 20, 32, 56
# Shorter texts stay on one line. Of longer ones, such as a list of names, only the start gets room.
_WRAPS_FROM, _LONGEST = 200, 900
# The grid wraps only in rows of more than 60 pixels.
_ROW_PIXELS = {2: 61, 3: 71, 4: 90}


class Fit(NamedTuple):
    widths: dict[str, int]
    row_pixels: int = LINE


def _pixels(text: str) -> float:
    return sum(10 if one in "MW→@" else 7.2 if one.isupper() else 3 if one in " .,:;il()" else 6.2 for one in text)


def _longest(values: pd.Series) -> str:
    lengths = values.str.len().fillna(0).to_numpy()
    return str(values.iloc[lengths.argmax()])[:300] if len(lengths) else ""


def fit(frame: pd.DataFrame, labels: Mapping[str, str], buttons: Container[str] = ()) -> Fit:
    """The fewest lines per row that fit. A table that fits anyway, or not even then, is left to the grid."""
    widths, long = {}, {}
    for column, label in labels.items():
        text = _longest(frame[column]) if pd.api.types.is_string_dtype(frame[column]) else ""
        cell = min(_pixels(text), _LONGEST) + (_BUTTON_PADDING if column in buttons else _PADDING)
        widths[column] = max(cell, _pixels(label) + _PADDING, _NUMBER)
        if cell > _WRAPS_FROM and " " in text and column not in buttons:
            long[column] = _pixels(text)
    wanted = sum(widths[column] for column in long)
    room = ROOM - (sum(widths.values()) - wanted)
    if not long or wanted <= room or room < 0.8 * _WRAPS_FROM * len(long):
        return Fit({})
    # A line seldom breaks at its very end, so each column loses about half a word to it.
    lost = 2.2 * _PADDING
    share = (room - lost * len(long)) / wanted
    needed = max(pixels / (share * widths[column]) for column, pixels in long.items())
    lines = next((lines for lines in _ROW_PIXELS if lines >= needed), max(_ROW_PIXELS))
    widths |= {column: lost + share * widths[column] for column in long}
    return Fit({column: int(width) for column, width in widths.items()}, _ROW_PIXELS[lines])
