"""Puts a chart or a scrolling grid of rows on the page."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import pandas as pd
import streamlit as st
from plotly.graph_objects import Figure

from dashboard.ui import columns, places
from dashboard.ui.columns import Lead

# If a table has more rows than this, they are sent to the browser as they scroll into view.
_ROWS_AT_ONCE = 1000
_ROW_PIXELS, _MOST_ROWS = 28, 15


def _draw(rows: pd.DataFrame, config: Mapping[str, Any], **look: Any) -> None:
    height: int | Literal["content"] = "content" if len(rows) <= _MOST_ROWS else (_MOST_ROWS + 1) * _ROW_PIXELS + 8
    st.dataframe(rows, column_config=config, hide_index=True, row_height=_ROW_PIXELS, height=height, **look)


def _button(key: str, rows: pd.DataFrame, lead: Lead, look: columns.Look) -> Any:
    def clicked() -> None:
        places.go(lead(rows.iloc[st.session_state[key]["row"]].to_dict()))

    return st.column_config.ButtonColumn(
        look.label, help=look.help or None, type="tertiary", alignment="left", key=key, on_click=clicked
    )


def grid(
    rows: pd.DataFrame,
    show: Sequence[str] = (),
    *,
    labels: Mapping[str, str] | None = None,
    leads: Mapping[str, Lead] | None = None,
) -> None:
    shown, config = list(show or rows.columns), {}
    all_leads = columns.leads(list(rows.columns), leads or {})
    for column in shown:
        look = columns.look(column, labels or {})
        if column in all_leads:
            config[column] = _button(f"_click_{column}", rows, all_leads[column], look)
        elif look.format:
            config[column] = st.column_config.NumberColumn(look.label, help=look.help or None, format=look.format)
        else:
            config[column] = st.column_config.Column(look.label, help=look.help or None)
    _draw(rows[shown], config, lazy=len(rows) > _ROWS_AT_ONCE, placeholder="")


def bare_grid(rows: pd.DataFrame) -> None:
    """Draws rows in a scrolling grid, with their column names unchanged and no links."""
    _draw(
        rows,
        {str(name): st.column_config.Column(pinned=True) for name in rows.columns[:1]},
        lazy=True,
        placeholder="NULL",
    )


def chart(figure: Figure, name: str = "chart", *, is_wide: bool = True) -> None:
    """Draws a Plotly figure. Each chart on a page needs its own `name`. On a phone, a wide chart scrolls sideways."""
    key = f"wide_{name}" if is_wide else f"narrow_{name}"
    st.plotly_chart(figure, theme=None, key=key, config={"displayModeBar": False}, height=figure.layout.height)
