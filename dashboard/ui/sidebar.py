"""The cascading filters."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from dashboard.ui.frame import Page
from dashboard.ui.link import update
from dashboard.ui.text import caption
from etl.clblast.families import architecture_label
from etl.clblast.kernels import describe_kernel
from etl.clblast.names import precision_label
from tunescope import catalog, resolve
from tunescope.choices import FACETS
from tunescope.filters import Filters, choices

DEVICE_FACETS = ("vendor", "device_type", "architecture")
TABLE_FACETS = ("kernel", "precision")
_LABELS: dict[str, Callable[[Any], str]] = {"precision": precision_label, "architecture": architecture_label}


def _find(rows: pd.DataFrame, column: str, text: str) -> Any:
    return resolve.value(column, text, choices(rows, column))


def filters(
    page: Page,
    columns: Sequence[str] = (*DEVICE_FACETS, *TABLE_FACETS),
    *,
    search: bool = False,
    rows: pd.DataFrame | None = None,
    known: pd.DataFrame | None = None,
) -> Filters:
    """A filter per column, each offering what those above it leave of `rows`: by default, the version's entries.

    A link may also name what only `known` has.
    """
    everything = catalog.entries(page.warehouse, page.version) if rows is None else rows
    chosen, remaining = Filters(), everything[list(columns)]
    with st.sidebar:
        for column in columns:
            values = page.link.many(
                FACETS[column],
                column.replace("_", " ").capitalize(),
                choices(remaining, column),
                partial(_find, everything if known is None else known, column),
                placeholder="All",
                format_func=_LABELS.get(column, str),
            )
            chosen = chosen.narrowed(column, values)
            remaining = Filters().narrowed(column, values).apply(remaining)
            if column == "kernel":  # always there, so that the widgets below keep their places
                caption(describe_kernel(values[0]) if len(values) == 1 else "Choose one to see what it does.")
        if search:
            chosen = replace(chosen, search=page.link.text("search", "Device search", placeholder="rtx 2070"))
        cleared = dict.fromkeys([*(FACETS[column] for column in columns), "search"])
        st.button("Clear filters", type="tertiary", on_click=update, kwargs=cleared, disabled=chosen == Filters())
    return chosen
