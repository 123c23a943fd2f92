"""Puts a chart or a scrolling grid of rows on the page."""

from typing import Literal

import pandas as pd
import streamlit as st
from plotly.graph_objects import Figure

_ROW_PIXELS, _MOST_ROWS = 28, 15


def bare_grid(rows: pd.DataFrame) -> None:
    """Draws rows with their column names unchanged and no links. They are sent to the browser as it scrolls."""
    height: int | Literal["content"] = "content" if len(rows) <= _MOST_ROWS else (_MOST_ROWS + 1) * _ROW_PIXELS + 8
    st.dataframe(
        rows,
        # Headers are always on the left, so a number on the right would seem to belong to the next column.
        column_config={
            str(name): st.column_config.Column(pinned=place == 0, alignment="left")
            for place, name in enumerate(rows.columns)
        },
        hide_index=True,
        row_height=_ROW_PIXELS,
        height=height,
        lazy=True,
        placeholder="NULL",
    )


def chart(figure: Figure, name: str = "chart", *, is_wide: bool = True) -> None:
    """Draws a Plotly figure. Each chart on a page needs its own `name`. On a phone, a wide chart scrolls sideways."""
    key = f"wide_{name}" if is_wide else f"narrow_{name}"
    st.plotly_chart(figure, theme=None, key=key, config={"displayModeBar": False}, height=figure.layout.height)
