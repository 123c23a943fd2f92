"""The Explore page lists and charts the entries of one version."""

from dataclasses import replace

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from dashboard.charts import explore as charts
from dashboard.charts.runs import importance
from dashboard.ui import markup, places, sidebar
from dashboard.ui.downloads import download_csv
from dashboard.ui.figures import chart
from dashboard.ui.frame import Page
from dashboard.ui.markup import Fold
from dashboard.ui.sheets import Parameters, Sheet
from dashboard.ui.text import caption, finding, first_sentence, glossary, method, reference_fold
from dashboard.views import no_entries
from etl.clblast.kernels import describe_parameter, kernel_phrase
from etl.wording import count
from tunescope.core import catalog
from tunescope.core.answers import filled
from tunescope.core.filters import Filters, choices
from tunescope.tables import explore, sql_query
from tunescope.timings.reference import References

VIEWS = {"overview": "Entries", "values": "Parameter values", "space": "Typical values", "time": "What affects speed"}
# The colours of the classes `larger` and `smaller` in page.css.
_DISTANCE_KEY = {
    "At least 4× the default's value": "rgba(230, 159, 0, 0.45)",
    "At most a quarter of it. A stronger colour is farther.": "rgba(40, 140, 215, 0.4)",
}
METHOD = """
An **entry** is one line of one of CLBlast's tables: a kernel, a precision, a device or a default, and its
parameters. A **device** is vendor, type, architecture and name together, so ten Adrenos with one name are ten
devices. A **default** is the entry that CLBlast uses for a device that is not listed. It looks for the architecture's
default first, then the vendor's, then the global one.

The tables hold no timings. A **reference** is one device on which every shipped configuration was timed. The figure
shown for an entry is its time there, divided by the fastest time there. The entry's own device may behave differently.

With one kernel, a value is compared with the default that would apply without its entry. It is grey where they agree.
"""


def show(page: Page) -> None:
    filters = sidebar.filters(page, search=True, also_cleared=["defaults"])
    with st.sidebar:
        filters = replace(filters, defaults=page.link.toggle("defaults", "Include defaults", True))
    references = sidebar.references(page)
    everything = catalog.entries(page.warehouse, page.version)
    rows = filters.apply(everything)
    if rows.empty:
        no_entries.show(page, filters, everything)
        return

    summary, is_filtered = explore.summarise(rows), len(rows) < len(everything)
    counted = summary.sentence(page.version, is_filtered)
    answer = explore.answer(page.warehouse, page.version, filters, references)
    where = references.where(answer.rows)
    top = st.container()
    view = page.link.view(VIEWS, resets=["sort"])
    if view != "overview":
        _charts(page, top, rows, view, references)
    elif is_filtered:
        with top:
            finding(counted, reference_fold(where, answer.notes))
        if summary.kernels > 1:
            _devices(rows)
    else:
        _introduce(page, top, rows, references)
        caption(counted)
        if filled(answer.rows, "reference_slowdown"):
            markup.sentence(f"Below, each card's parameters were tried {where}. The times are not that card's own.")
    if view == "overview":
        labels = {"entry": "Parameters made for", "reference_slowdown": f"Tried {where}, against the best"}
        draw = _all_kernels if summary.kernels > 1 else _one_kernel
        draw(page, explore.most_telling_first(answer.rows), labels)
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        download_csv(answer.rows, "entries")
        markup.sentence(("Open as SQL", places.to("sql", {"q": [sql_query.entries_query(page.version, filters)]})))
    if summary.kernels == 1:
        glossary(rows["kernel"].iloc[0], explore.parameter_columns(rows).columns)
    method(METHOD, () if is_filtered else answer.notes)


def _open_card() -> None:
    if card := st.session_state["_card"].strip():
        places.go(places.to("device", {"device": [card]}))


def _introduce(page: Page, top: DeltaGenerator, rows: pd.DataFrame, references: References) -> None:
    introduction = explore.introduction(page.warehouse, page.version, references)
    with top:
        finding(introduction.sentence)
        st.text_input(
            "Is your card tuned?",
            key="_card",
            on_change=_open_card,
            placeholder="Type its name, such as RTX 4070, and press Enter",
            icon=":material/search:",
            width=520,
        )
    if introduction.slowdowns:
        chart(charts.cost_of_defaults(introduction.slowdowns, introduction.where), is_wide=False)
    else:
        _devices(rows)


def _devices(rows: pd.DataFrame) -> None:
    column, devices = explore.devices_by_group(rows)
    if len(devices):
        chart(charts.entries_by_vendor(devices, column, "tuned devices"), is_wide=False)


def _all_kernels(page: Page, rows: pd.DataFrame, labels: dict[str, str]) -> None:
    shown = [
        "entry",
        "kernel",
        "precision",
        *filled(rows, "reference_slowdown"),
        "vendor",
        "architecture",
        "parameters",
    ]
    Sheet(page.link, shown, labels=labels, most_pixels=440, look="nowrap").draw(rows)


def _one_kernel(page: Page, rows: pd.DataFrame, labels: dict[str, str]) -> None:
    varying = [column for column in ("architecture", "precision") if rows[column].nunique() > 1]
    shown = ["entry", *varying, *filled(rows, "reference_slowdown")]
    constant = explore.constant_parameters(rows)
    markup.legend("", _DISTANCE_KEY)
    parameters = Parameters("parameters", "fallback", left_out=list(constant), by_distance=True)
    sheet = Sheet(page.link, shown, parameters, labels, most_pixels=500)
    sheet.draw(explore.with_fallback(page.warehouse, page.version, rows))
    caption(
        f"All of these have {', '.join(f'{name}={value}' for name, value in constant.items())}." if constant else ""
    )


def _charts(page: Page, top: DeltaGenerator, rows: pd.DataFrame, view: str, references: References) -> None:
    kernel, *others = choices(rows, "kernel")
    rows = Filters({"kernel": [kernel]}).apply(rows)
    entries = f"{count(len(rows), 'entry', 'entries')} for {kernel_phrase(kernel)}"
    more: list[Fold] = []
    if view == "values":
        sentence = f"These are the values that each parameter has in {entries}."
        defaults = explore.default_values(page.warehouse, page.version, rows)
        chart(charts.distributions(kernel, explore.value_counts(rows), defaults))
        marked = " or the ".join(dict.fromkeys(catalog.label(owner) for owner, _ in defaults))
        caption(f"A triangle marks the {marked} of each precision shown." if marked else "")
    elif view == "space":
        by = page.link.one("by", "Group by", ["vendor", "architecture"], "vendor", buttons=True)
        sentence = f"These are the typical values of each {by}, among {entries}."
        chart(charts.parameter_space(kernel, explore.parameter_space(rows, by)))
        caption("Each cell is a median; a stronger blue is a higher value. Brackets give the number of entries.")
    else:
        answer = explore.parameter_importance(rows, references)
        sentence, rest = first_sentence(answer.verdict)
        if len(answer.rows):
            more.append(Fold("It need not be the cause", [rest, *answer.notes]))
            first = answer.rows["parameter"].iloc[0]
            caption(f"{first}: {describe_parameter(kernel, first)}")
            chart(importance(kernel, answer.rows), is_wide=False)
        else:
            caption(rest)
            for other in [] if references.asked else references.known[:1]:
                markup.sentence((f"Show the times {other.where} anyway", page.link.here(reference=[other.name])))
    with top:
        finding(sentence, *more)
    caption("Choose another kernel in the sidebar." if others else "")
