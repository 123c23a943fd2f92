"""The Explore page lists and charts the entries of one version."""

from dataclasses import replace

import pandas as pd
import streamlit as st

from dashboard.charts import explore as charts
from dashboard.charts.runs import importance
from dashboard.ui import markup, places, sidebar
from dashboard.ui.columns import sentence_case
from dashboard.ui.downloads import download_csv
from dashboard.ui.figures import chart, grid
from dashboard.ui.frame import Page
from dashboard.ui.sheets import Parameters, Sheet
from dashboard.ui.text import caption, finding, glossary, method, plain
from etl.clblast.kernels import describe_kernel
from etl.records import KEY_COLUMNS
from tunescope.core import catalog
from tunescope.core.answers import filled
from tunescope.core.filters import Filters, choices
from tunescope.tables import explore, sql_query
from tunescope.timings.reference import References

VIEWS = {"overview": "Entries", "values": "Parameter values", "space": "Parameter space", "time": "What affects speed"}
METHOD = """
An **entry** is one line of one of CLBlast's tables: a kernel, a precision, a device or a default, and its
parameters. A **device** is vendor, type, architecture and name together, so ten Adrenos with one name are ten
devices. A **default** is the entry that CLBlast uses for a device that is not listed. It looks for the architecture's
default first, then the vendor's, then the global one.

The tables hold no timings. A **reference** is one device on which every shipped configuration was timed. The figure
shown for an entry is its time there, divided by the fastest time there. The entry's own device may behave differently.
"""


def show(page: Page) -> None:
    filters = sidebar.filters(page, search=True)
    with st.sidebar:
        filters = replace(filters, defaults=page.link.toggle("defaults", "Include defaults", True))
    references = sidebar.references(page)
    everything = catalog.entries(page.warehouse, page.version)
    rows = filters.apply(everything)
    if rows.empty:
        st.info(plain(filters.to_loosen(everything)))
        return

    summary = explore.summarise(rows)
    finding(summary.sentence(page.version, is_filtered=len(rows) < len(everything)))
    view = page.link.view(VIEWS)
    if view == "overview" and summary.kernels > 1:
        _overview(rows)
    answer = explore.answer(page.warehouse, page.version, filters, references)
    labels = {"reference_slowdown": sentence_case(references.where(answer.rows))}
    if view != "overview":
        _charts(page, rows, view, references)
    elif summary.kernels > 1:
        grid(answer.rows, [*KEY_COLUMNS, *filled(answer.rows, "reference_slowdown"), "parameters"], labels=labels)
    else:
        _one_kernel(page, answer.rows, labels)
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        download_csv(answer.rows, "entries")
        markup.sentence(("Open as SQL", places.to("sql", {"q": [sql_query.entries_query(page.version, filters)]})))
    caption(*answer.notes)
    if summary.kernels == 1:
        glossary(rows["kernel"].iloc[0], explore.parameter_columns(rows).columns)
    method(METHOD)


def _overview(rows: pd.DataFrame) -> None:
    left, right = st.columns([3, 2], gap="medium")
    column, devices = explore.devices_by_group(rows)
    if len(devices):
        with left:
            chart(charts.entries_by_vendor(devices, column, "tuned devices"), is_wide=False)
    with right:
        markup.paragraphs(
            ["Any other device silently uses a default. ", ("Is mine tuned?", places.to("device"))],
            ["Two tunings of a card seldom agree. ", ("Does it matter?", places.to("compare"))],
            ["Some entries are slow or unusual. ", ("Which ones?", places.to("outliers"))],
        )
        caption("Click a kernel below to see a column per parameter, or a device to see its parameters.")


def _one_kernel(page: Page, rows: pd.DataFrame, labels: dict[str, str]) -> None:
    kernel, wide = rows["kernel"].iloc[0], explore.with_parameter_columns(rows)
    varying = [column for column in ("architecture", "precision") if rows[column].nunique() > 1]
    shown = ["entry", *varying, *filled(rows, "reference_slowdown")]
    constant = explore.constant_parameters(rows)
    same = f"All of these have {', '.join(f'{name}={value}' for name, value in constant.items())}." if constant else ""
    caption(
        describe_kernel(kernel), "A marked value differs from the default that would apply without this entry.", same
    )
    parameters = Parameters("parameters", "fallback", left_out=list(constant))
    sheet = Sheet(page.link, shown, parameters, labels, most_pixels=470)
    sheet.draw(explore.with_fallback(page.warehouse, page.version, wide))


def _charts(page: Page, rows: pd.DataFrame, view: str, references: References) -> None:
    kernel, *others = choices(rows, "kernel")
    if others:
        caption(f"This shows {kernel}. Choose another kernel in the sidebar.")
        rows = Filters({"kernel": [kernel]}).apply(rows)
    if view == "values":
        defaults = explore.default_values(page.warehouse, page.version, rows)
        chart(charts.distributions(kernel, explore.value_counts(rows), defaults))
        marked = " or the ".join(dict.fromkeys(catalog.label(owner) for owner, _ in defaults))
        caption(
            "The bars count the entries with each value.",
            f"A triangle marks the {marked} of each precision shown." if marked else "",
        )
    elif view == "space":
        by = page.link.one("by", "Group by", ["vendor", "architecture"], "vendor", buttons=True)
        chart(charts.parameter_space(kernel, explore.parameter_space(rows, by)))
        caption(
            "Each cell is a group's median; a stronger blue is a higher value. Brackets give the number of entries."
        )
    else:
        _time(kernel, rows, references)


def _time(kernel: str, rows: pd.DataFrame, references: References) -> None:
    answer = explore.parameter_importance(rows, references)
    if answer.rows.empty:
        st.info(plain(answer.verdict))
        return
    st.markdown(plain(answer.verdict))
    chart(importance(kernel, answer.rows), is_wide=False)
    caption(*answer.notes)
