"""My device: what it really gets, what that costs, and what may be faster."""

from dataclasses import replace

import pandas as pd
import streamlit as st

from dashboard.charts.levels import device_levels
from dashboard.ui import sidebar, uploads
from dashboard.ui.device_picker import pick_device
from dashboard.ui.downloads import download
from dashboard.ui.figures import chart
from dashboard.ui.frame import Page, go
from dashboard.ui.tables import table
from dashboard.ui.text import caption, finding, glossary, method, plain
from etl.clblast.families import architecture_label
from etl.clblast.lookup import as_searched, defaults_above
from etl.clblast.routines import ROUTINES
from etl.readers.device_reports import Report
from etl.records import Device, parse_parameters
from etl.wording import count
from tunescope import catalog, resolve
from tunescope.devices import hardware, lookup, snippets, suggest
from tunescope.filters import Filters

VIEWS = {"gets": "What it gets", "faster": "What may be faster", "code": "Code to paste"}
TOP = 3
METHOD = """
CLBlast shortens a few vendor and architecture names, drops `pthread-` from the device name and cuts it to 50
characters. It then tries, by exact and case-sensitive match: the name in its architecture, that architecture's
default, the name without an architecture, the vendor's default, and the global default. Each kernel and precision
is looked up on its own.

Candidates come in order of evidence: configurations **measured** on this device; its own entry under another
spelling; configurations measured on other devices of its vendor; and the entries of similar devices, where each
device supports the candidates near its own winner and nearer architectures count more. The best-supported has a
**relative support** of 1. Timings from just one device of another architecture rank after those entries. Every
candidate meets the kernel's constraints and the known limits.
"""
_COLUMNS = {
    "measured_ms": {"label": "Measured", "format": "%.3f ms"},
    "speedup": {"label": "Measured speedup", "format": "%.2f×"},
    "threads": {"help": "The work-group size.", "format": "%d"},
    "local_bytes": {"label": "Memory", "help": "Bytes of local memory per work-group.", "format": "%d"},
    "devices_behind": {"label": "Based on", "help": "How many devices of this table the default stands for."},
    "missed": {"label": "Tried first, and missed"},
}


def show(page: Page) -> None:
    with st.sidebar:
        routine = page.link.one(
            "routine",
            "BLAS routine",
            ["all", *ROUTINES],
            "all",
            find=lambda text: "all" if text == "all" else resolve.routine(text),
            format_func=lambda name: "All" if name == "all" else name,
        )
    filters = sidebar.filters(page, sidebar.TABLE_FACETS).for_routine(None if routine == "all" else routine)
    if not (report := pick_device(page)):
        return
    report, limits = hardware.with_known_limits(page.warehouse, report)
    everything = lookup.lookup(page.warehouse, page.version, report, uploads.evidence(page.warehouse))
    everything = everything[~everything["precision"].isin(report.limits.lacks_precisions)]
    answers = filters.apply(everything)
    if answers.empty:
        st.info(plain(filters.to_loosen(everything)))
        return

    finding(lookup.finding(answers))
    for caution in lookup.cautions(page.warehouse, page.version, report):
        st.warning(plain(caution))
    if beyond := [f"{row.kernel} {row.precision}" for row in answers.itertuples() if row.beyond_limits]:
        st.error(plain(f"Beyond this device's limits: {', '.join(beyond)}. The table says by how much."))
    chart(device_levels(answers))
    notes = ["No timings of these entries are loaded, so what they cost is not known."]
    if answers["measured"].any():
        notes = ["A number is a measured time, as a multiple of the best in its run."]
    notes += [f"Precision {one} is left out: the driver lacks it." for one in report.limits.lacks_precisions]
    notes.append(lookup.doubtful_precisions(page.warehouse, page.version, as_searched(report.device).vendor, answers))
    family = architecture_label(report.device.architecture)
    caption(" ".join([*notes, limits, f"The architecture is {family}." * (family != report.device.architecture)]))

    view = page.link.view(VIEWS)
    if view == "gets":
        _gets(page, answers, filters.without("kernel").apply(everything), as_searched(report.device))
    else:
        _better(page, view, report, filters, answers)
    if len(kernels := answers["kernel"].unique()) == 1:
        glossary(kernels[0], parse_parameters(answers["parameters"].iloc[0]))
    method(METHOD)


def _gets(page: Page, answers: pd.DataFrame, of_precision: pd.DataFrame, device: Device) -> None:
    optional = ["beyond_limits"] * bool(answers["beyond_limits"].any())
    optional += ["measured_ms"] * bool(answers["measured"].any())
    shown = [
        "kernel",
        "precision",
        "level",
        *optional,
        "parameters",
        "threads",
        "local_bytes",
        "devices_behind",
        "missed",
    ]
    untuned = catalog.untuned_precisions(page.warehouse, page.version, device.vendor)
    answers = answers.sort_values("precision", key=lambda precisions: precisions.isin(untuned), kind="stable")
    table(answers, "lookup", show=shown, columns=_COLUMNS)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.markdown("**Which GEMM kernel runs at**", width="content")
        m, n, k = (page.link.number(name, name, 1024, width=140) or 1024 for name in "mnk")
    st.markdown(plain(lookup.which_gemm(of_precision, m, n, k)))
    labels = catalog.device_labels(page.warehouse, page.version)
    above = [one for one in defaults_above(device) if one in labels]
    if device in labels and above:
        query = {"device": [labels[device], labels[above[0]]]}
        st.button("Compare it with its default", icon=":material/compare_arrows:", on_click=go, args=("compare", query))


def _better(page: Page, view: str, report: Report, filters: Filters, answers: pd.DataFrame) -> None:
    top = page.link.number("top", "Candidates per table", TOP, width=160) or TOP
    wanted = replace(filters, chosen={**filters.chosen, "precision": answers["precision"].unique().tolist()})
    found = suggest.suggest(page.warehouse, page.version, report, uploads.evidence(page.warehouse), wanted, top)
    if view == "code":
        _code(page, found, answers, as_searched(report.device))
    elif found.empty:
        st.info(suggest.NONE)
    else:
        caption(suggest.CAUTION)
        speedup = ["speedup"] * bool(found["speedup"].any())
        shown = ["kernel", "precision", "rank", "evidence", *speedup, "basis", "parameters"]
        table(found, "suggestions", show=shown, columns=_COLUMNS)


def _code(page: Page, found: pd.DataFrame, answers: pd.DataFrame, device: Device) -> None:
    rows = pd.concat([found, answers.assign(rank=0, evidence=snippets.CURRENT)], ignore_index=True)
    names = [f"{row.kernel} {row.precision} {f'#{row.rank}' if row.rank else 'current'}" for row in rows.itertuples()]
    picked = page.link.many(
        "pick",
        "Entries",
        names,
        lambda text: resolve.value("entry", text, names),
        placeholder="The first candidate of each table, where it differs from what the device gets",
    )
    chosen = rows.iloc[[names.index(name) for name in picked]] if picked else snippets.worth_overriding(found)
    measured = chosen[chosen["evidence"] == suggest.MEASURED]
    label = f"Only what was measured on this device ({len(measured)} of {len(chosen)})"
    if 0 < len(measured) < len(chosen) and page.link.toggle("measured", label, not picked):
        chosen = measured
    form = page.link.one(
        "form", "As", list(snippets.FORMS), "cpp", buttons=True, format_func=lambda one: snippets.FORMS[one][0]
    )
    if chosen.duplicated(["kernel", "precision"]).any():
        st.warning("Two of these are for the same kernel and precision. The later call wins.")
    if chosen.empty:
        st.info("No candidate differs from what this device gets. Choose entries above to export them as they are.")
        return
    kinds = ", ".join(f"{number} {kind}" for kind, number in chosen["evidence"].value_counts().items())
    caption(f"{count(len(chosen), 'entry', 'entries')}: {kinds}. {suggest.CAUTION}")
    _, language, file_name, _ = snippets.FORMS[form]
    code = snippets.snippet(form, chosen, device)
    st.code(code, language=language, wrap_lines=True, height=420 if len(chosen) > 4 else "content")
    download(f"Download {file_name}", lambda: code, file_name)
