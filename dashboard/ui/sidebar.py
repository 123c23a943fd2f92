"""The sidebar's filters, and the choice of a reference run."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from dashboard.ui import markup
from dashboard.ui.frame import Page
from dashboard.ui.inputs import uploads
from dashboard.ui.link import update
from dashboard.ui.text import finding, plain
from etl.clblast.kernels import kernel_label
from etl.clblast.names import precision_label, precision_words
from etl.errors import UnknownNameError
from etl.hardware.families import architecture_label
from tunescope.core import catalog, resolve
from tunescope.core.choices import FACETS
from tunescope.core.filters import Filters, choices
from tunescope.timings.reference import References

DEVICE_FACETS = ("vendor", "device_type", "architecture")
TABLE_FACETS = ("kernel", "precision")
NEAREST = "nearest"
_LABELS: dict[str, Callable[[Any], str]] = {
    "kernel": kernel_label,
    "precision": precision_label,
    "architecture": architecture_label,
}
# The URL parameters for the selected row. They are cleared when a filter changes, because it may hide that row.
_CHOSEN_ROW = ("entry", "rows")


def _find(page: Page, rows: pd.DataFrame | None, column: str, text: str) -> Any:
    """Finds the filter value that `text` means. If only another version has it, shows a notice and returns None."""
    known = choices(catalog.entries(page.warehouse, page.version), column)
    try:
        return resolve.value(column, text, known if rows is None else list({*known, *choices(rows, column)}))
    except UnknownNameError as error:
        try:
            value = resolve.value(column, text, catalog.ever_had(page.warehouse, column))
        except UnknownNameError:
            raise error from None
    what = f"{precision_words(value)} precision" if column == "precision" else value
    page.notices.info(plain(f"CLBlast {page.version} has no {what} entries, so that filter is off."))
    return None


def filters(
    page: Page,
    columns: Sequence[str] = (*DEVICE_FACETS, *TABLE_FACETS),
    *,
    search: bool = False,
    rows: pd.DataFrame | None = None,
    known: pd.DataFrame | None = None,
    also_cleared: Sequence[str] = (),
) -> Filters:
    """Draws one filter per column. Each offers the values left in `rows` after the filters above it.

    `rows` defaults to the version's entries. A link may also use values that occur only in `known`.
    "Clear filters" also resets the URL parameters in `also_cleared`, which are the page's own filters.
    """
    everything = catalog.entries(page.warehouse, page.version) if rows is None else rows
    chosen, remaining = Filters(), everything[list(columns)]
    with st.sidebar:
        for column in columns:
            values = page.link.many(
                FACETS[column],
                column.replace("_", " ").capitalize(),
                choices(remaining, column),
                partial(_find, page, rows if known is None else known, column),
                resets=_CHOSEN_ROW,
                placeholder="All",
                # The list keeps its order, so that Enter after "single" does not take "complex single".
                filter_mode="contains",
                format_func=_LABELS.get(column, str),
            )
            chosen = chosen.narrowed(column, values)
            remaining = Filters().narrowed(column, values).apply(remaining)
        if search:
            typed = page.link.text("search", "Device search", resets=_CHOSEN_ROW, placeholder="Any name")
            chosen = replace(chosen, search=typed)
        cleared = dict.fromkeys([*(FACETS[column] for column in columns), "search", *also_cleared])
        is_clear = not cleared.keys() & page.link.query.keys()
        cleared |= dict.fromkeys(_CHOSEN_ROW)
        st.button("Clear filters", type="tertiary", on_click=update, kwargs=cleared, disabled=is_clear)
    return chosen


def nothing_matches(page: Page, advice: str) -> None:
    finding(advice)
    offer_to_clear(page)


def offer_to_clear(page: Page) -> None:
    """Draws a link that clears every filter, for a result that is empty."""
    cleared = dict.fromkeys([*FACETS.values(), "search", "show", "defaults", *_CHOSEN_ROW])
    markup.sentence(("Clear all filters", page.link.here(**cleared)))


def references(page: Page) -> References:
    known = uploads.references(page)
    labels = {NEAREST: "Only the same vendor's"}
    labels |= {each.name: f"All: {each.name}" for each in known.known}

    def find(text: str) -> str:
        return text if text in labels else getattr(known.named(text).asked, "name", NEAREST)

    with st.sidebar:
        name = page.link.one(
            "reference",
            "Reference times",
            list(labels),
            NEAREST,
            find=find,
            format_func=labels.get,
            help="A reference is one device on which every shipped configuration was timed. "
            "Its times apply only to its own vendor's devices, unless you choose it here.",
        )
    return known.named(None if name == NEAREST else name)
