"""Column widths and a row height that show a table's long texts without scrolling sideways."""

from collections.abc import Container, Mapping
from typing import NamedTuple

import pandas as pd

# What a window of 1280 pixels leaves for a table.
ROOM = 940
LINE = 33

_PADDING, _BUTTON_PADDING, _NUMBER = 20, 32, 56
# Shorter texts stay on one line. Of longer ones, such as a list of names, only the start gets room.
_WRAPS_FROM, _LONGEST, _LEAST_SPARE = 200, 900, 40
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
            long[column] = text
    # Each long text gets its longest word, and a share of the room that is left.
    least = {column: _PADDING + max(map(_pixels, [labels[column], *text.split()])) for column, text in long.items()}
    spare = ROOM - sum((widths | least).values())
    wanted = sum(widths[column] - least[column] for column in long)
    if not long or wanted <= spare or spare < _LEAST_SPARE * len(long):
        return Fit({})
    widths |= {column: least[column] + (widths[column] - least[column]) * spare / wanted for column in long}
    # A line seldom breaks at its very end.
    needed = max(_pixels(text) / (widths[column] - 2.2 * _PADDING) for column, text in long.items())
    lines = next((lines for lines in _ROW_PIXELS if lines >= needed), max(_ROW_PIXELS))
    return Fit({column: int(width) for column, width in widths.items()}, _ROW_PIXELS[lines])
