"""My device: what it really gets, what that costs, and what may be faster."""

import pandas as pd
import streamlit as st

from dashboard.charts.levels import device_levels
from dashboard.ui import sidebar, uploads
from dashboard.ui.device_picker import pick_device
from dashboard.ui.downloads import download
from dashboard.ui.figures import chart
from dashboard.ui.frame import Page, go
from dashboard.ui.tables import table
from dashboard.ui.text import caption, glossary, lead, method, plain
from etl.clblast.lookup import as_searched, defaults_above
from etl.clblast.routines import ROUTINES
from etl.records import parse_parameters
from etl.wording import count
from tunescope import catalog, measuring, resolve
from tunescope.answers import filled
from tunescope.devices import lookup, snippets, suggest
from tunescope.devices.candidates import MEASURED
from tunescope.devices.code import FORMS
from tunescope.devices.identify import Identity
from tunescope.filters import Filters
from tunescope.measure.request import Settings
from tunescope.measure.script import script_text

VIEWS = {"gets": "What it gets", "faster": "What may be faster", "measure": "Measure it", "code": "Code to paste"}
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
MEASURE = """
This script finds faster parameters in five minutes, for the routine, kernels and precisions in the sidebar. Run it on
the machine that has the device; it needs only Python, NumPy and CLBlast. It checks every result, and leaves a JSON
file. Upload that, and **Code to paste** has the winners. With Tunescope on that machine, run `tunescope measure`.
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
    if not (identity := pick_device(page)):
        return
    evidence = uploads.evidence(page.warehouse)
    answer = lookup.answer(page.warehouse, page.version, identity, evidence, filters)
    if answer.rows.empty:
        st.info(plain(" ".join(answer.notes)))
        return

    lead(answer)
    chart(device_levels(answer.rows))
    key = "No timings of these entries are loaded, so what they cost is not known. Measure it to find out."
    if answer.rows["measured"].any():
        key = "A number is a measured time, as a multiple of the best in its run; its tooltip names the problem."
    caption(" ".join([key, *answer.notes]))

    view = page.link.view(VIEWS)
    if view == "gets":
        _gets(page, identity, answer.rows, filters)
    elif identity.report.is_apple_cpu:
        st.info("CLBlast ignores overrides on this device, so there is nothing to try.")
    elif view == "measure":
        _measure(page, filters)
    else:
        _better(page, view, identity, filters, answer.rows)
    if len(kernels := answer.rows["kernel"].unique()) == 1:
        glossary(kernels[0], parse_parameters(answer.rows["parameters"].iloc[0]))
    method(METHOD)


def _gets(page: Page, identity: Identity, rows: pd.DataFrame, filters: Filters) -> None:
    shown = ["kernel", "precision", "level", *filled(rows, "warning", "beyond_limits", "measured_ms", "problem")]
    shown += ["parameters", "threads", "local_bytes", "devices_behind", "missed"]
    device = as_searched(identity.device)
    untuned = catalog.untuned_precisions(page.warehouse, page.version, device.vendor)
    rows = rows.sort_values("precision", key=lambda precisions: precisions.isin(untuned), kind="stable")
    table(rows, "lookup", show=shown, columns=_COLUMNS)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.markdown("**Which GEMM kernel runs at**", width="content")
        m, n, k = (page.link.number(name, name, 1024, width=140) or 1024 for name in "mnk")
    st.markdown(plain(lookup.which_gemm_for(page.warehouse, page.version, identity.report, filters, (m, n, k))))
    labels = catalog.device_labels(page.warehouse, page.version)
    above = [default for default in defaults_above(device) if default in labels]
    if device in labels and above:
        query = {"device": [labels[device], labels[above[0]]]}
        st.button("Compare it with its default", icon=":material/compare_arrows:", on_click=go, args=("compare", query))


def _measure(page: Page, filters: Filters) -> None:
    settings, evidence = measuring.narrowed(Settings(), filters), uploads.evidence(page.warehouse)
    st.markdown(MEASURE)
    download(
        f"Download {measuring.SCRIPT_NAME}",
        lambda: script_text(measuring.request(page.warehouse, page.version, settings, evidence)),
        measuring.SCRIPT_NAME,
    )
    st.code(f"python3 {measuring.SCRIPT_NAME}", language="bash")
    st.button("Upload the result on Runs", icon=":material/upload:", on_click=go, args=("runs", {}))


def _better(page: Page, view: str, identity: Identity, filters: Filters, gets: pd.DataFrame) -> None:
    top = page.link.number("top", "Candidates per table", TOP, width=160) or TOP
    answer = suggest.answer(page.warehouse, page.version, identity, uploads.evidence(page.warehouse), filters, top)
    if view == "code":
        _code(page, answer.rows, gets, identity)
    elif answer.rows.empty:
        st.info(plain(answer.verdict))
    else:
        caption(" ".join(answer.notes))
        shown = ["kernel", "precision", "rank", "evidence", *filled(answer.rows, "warning", "speedup", "problem")]
        table(answer.rows, "suggestions", show=[*shown, "basis", "parameters"], columns=_COLUMNS)


def _entry_names(rows: pd.DataFrame) -> list[str]:
    """A table with several measured problems has a ranking for each."""
    names: dict[str, None] = {}
    for row in rows.to_dict("records"):
        name = f"{row['kernel']} {row['precision']} " + (f"#{row['rank']}" if row["rank"] else "current")
        names[f"{name} at {row['problem']}" if name in names else name] = None
    return list(names)


def _code(page: Page, candidates: pd.DataFrame, gets: pd.DataFrame, identity: Identity) -> None:
    rows = pd.concat([candidates, gets.assign(rank=0, evidence=snippets.CURRENT)], ignore_index=True)
    names = _entry_names(rows)
    picked = page.link.many(
        "pick",
        "Entries",
        names,
        lambda text: resolve.value("entry", text, names),
        placeholder="The first candidate of each table, where it differs from what the device gets",
    )
    chosen = rows.iloc[[names.index(name) for name in picked]] if picked else snippets.worth_overriding(candidates)
    measured = chosen[chosen["evidence"] == MEASURED]
    label = f"Only what was measured on this device ({len(measured)} of {len(chosen)})"
    if 0 < len(measured) < len(chosen) and page.link.toggle("measured", label, not picked):
        chosen = measured
    form = page.link.one("form", "As", list(FORMS), "cpp", buttons=True, format_func=lambda name: FORMS[name].title)
    if chosen.duplicated(["kernel", "precision"]).any():
        st.warning("Two of these are for the same kernel and precision. The later call wins.")
    if chosen.empty:
        st.info("No candidate differs from what this device gets. Choose entries above to export them as they are.")
        return
    kinds = ", ".join(f"{number} {kind}" for kind, number in chosen["evidence"].value_counts().items())
    caption(f"{count(len(chosen), 'entry', 'entries')}: {kinds}. {suggest.CAUTION}")
    code = snippets.snippet(form, chosen, identity.device, page.version, identity.assumed)
    st.code(code, language=FORMS[form].language, wrap_lines=True, height=420 if len(chosen) > 4 else "content")
    download(f"Download {FORMS[form].file_name}", lambda: code, FORMS[form].file_name)
