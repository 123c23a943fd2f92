"""Explore: what the database holds."""

from dataclasses import replace

import pandas as pd
import streamlit as st

from dashboard.charts import explore as charts
from dashboard.ui import sidebar
from dashboard.ui.figures import chart
from dashboard.ui.frame import Page, go
from dashboard.ui.tables import parameter_help, table
from dashboard.ui.text import caption, finding, glossary, method, plain
from etl.records import DEVICE_COLUMNS
from etl.wording import count
from tunescope import catalog, sql
from tunescope.filters import Filters, choices
from tunescope.tables import explore

VIEWS = {"overview": "Overview", "values": "Parameter values", "space": "Parameter space"}
METHOD = """
An **entry** is one line of one of CLBlast's tables: a kernel, a precision, a device or a default, and its
parameters. A **device** is vendor, type, architecture and name together, so ten Adrenos with one name are ten
devices. A **default** is what a device gets when its name is not listed: first its architecture's, then its
vendor's, then the global one.

The tables hold no timings. A common value is one that often won a tuning run, which says nothing of the margin.
"""


def show(page: Page) -> None:
    filters = sidebar.filters(page, search=True)
    with st.sidebar:
        filters = replace(filters, defaults=page.link.toggle("defaults", "Include defaults", True))
    everything = catalog.entries(page.warehouse, page.version)
    rows = filters.apply(everything)
    if rows.empty:
        st.info(plain(filters.to_loosen(everything)))
        return

    summary = explore.summarise(rows)
    subject = (
        f"CLBlast {page.version} holds" if len(rows) == len(everything) else f"In {page.version}, these filters leave"
    )
    finding(
        f"{subject} {count(summary.entries, 'entry', 'entries')}: {summary.entries - summary.defaults:,} tuned on "
        f"{count(summary.devices, 'device')}, and {count(summary.defaults, 'default')} for devices that are not listed."
    )
    figures = {"Entries": summary.entries, "Devices": summary.devices, "Vendors": summary.vendors}
    figures |= {"Architectures": summary.architectures, "Kernels": summary.kernels}
    for column, (label, number) in zip(st.columns(len(figures)), figures.items(), strict=True):
        column.metric(label, f"{number:,}")

    view = page.link.view(VIEWS, "values" if filters.only("kernel") else "overview")
    if view == "overview":
        by = "architecture" if summary.kernels == 1 else "kernel"
        chart(charts.entries_by_vendor(explore.count_by_vendor(rows, by), by))
    else:
        _parameters(page, rows, view)
    _entries(rows[catalog.ROW_COLUMNS], summary.kernels == 1)
    query = {"q": [sql.entries_query(page.version, filters)]}
    st.button("Open as SQL", icon=":material/terminal:", on_click=go, args=("sql", query))
    method(METHOD)


def _parameters(page: Page, rows: pd.DataFrame, view: str) -> None:
    kernel, *others = choices(rows, "kernel")
    if others:
        caption(f"This shows {kernel}. Choose a kernel in the sidebar for another.")
        rows = Filters({"kernel": [kernel]}).apply(rows)
    if view == "values":
        defaults = explore.default_values(page.warehouse, page.version, rows)
        chart(charts.distributions(kernel, explore.value_counts(rows), defaults))
        marked = " or the ".join(dict.fromkeys(catalog.label(owner) for owner, _ in defaults))
        caption("Entries per value." + (f" A triangle marks the {marked} of each precision shown." if marked else ""))
    else:
        by = page.link.one("by", "Group by", ["vendor", "architecture"], "vendor", buttons=True)
        chart(charts.parameter_space(kernel, explore.parameter_space(rows, by)))
        caption(
            "Each group's median, with its number of entries. A stronger blue is higher within the parameter's range."
        )


def _entries(rows: pd.DataFrame, one_kernel: bool) -> None:
    if not one_kernel:
        caption("Click a kernel, or choose one in the sidebar, to get a column per parameter.")
        table(rows, "entries", wrap=False)
        return
    wide, kernel = explore.with_parameter_columns(rows), rows["kernel"].iloc[0]
    names = [name for name in wide.columns if name not in rows]
    table(wide, "entries", show=["precision", *DEVICE_COLUMNS, *names], columns=parameter_help(kernel, names))
    glossary(kernel, names)
