"""Draws the page "My device": the parameters that CLBlast uses on a device, and those that may be faster."""

from dataclasses import replace
from functools import partial

import pandas as pd
import streamlit as st

from dashboard.charts.levels import device_levels
from dashboard.ui import markup, places, sidebar
from dashboard.ui.columns import device_query, sentence_case
from dashboard.ui.downloads import download, download_csv
from dashboard.ui.figures import chart
from dashboard.ui.frame import Page
from dashboard.ui.inputs import uploads
from dashboard.ui.inputs.device_picker import pick_device, select_device
from dashboard.ui.link import among, update
from dashboard.ui.sheets import Parameters, Sheet
from dashboard.ui.text import caption, glossary, lead, method, plain
from dashboard.views import own_library
from etl.clblast.lookup import as_searched, defaults_above
from etl.clblast.routines import ROUTINES
from etl.records import Device, parse_parameters
from tunescope.codegen import FORMS
from tunescope.core import catalog, resolve
from tunescope.core.answers import Answer, filled
from tunescope.core.filters import Filters
from tunescope.devices import fleet, in_use, lookup, selection, suggest
from tunescope.devices.in_use import LibraryInUse
from tunescope.devices.lookup import NextStep
from tunescope.identify.matching import Identity
from tunescope.measure import frontend
from tunescope.measure.request import Settings
from tunescope.measure.script.packing import script_text
from tunescope.timings.evidence import Evidence

VIEWS = {"gets": "What it gets", "faster": "What may be faster", "measure": "Measure it", "code": "Code to paste"}
TOP = 3
PROTECT_HELP = "For programs that call GemmStridedBatched with offsets, gaps between matrices, or a stride of 0."
METHOD = """
CLBlast shortens a few vendor and architecture names, drops `pthread-` from the device name and cuts it to 50
bytes. For each kernel and precision, it then uses the first exact, case-sensitive match among: the name in its
architecture, that architecture's default, the name without an architecture, the vendor's default, and the global
default.

Candidates are ordered by their evidence: configurations **measured** on this device; this device's entry under
another spelling; configurations measured on the vendor's other devices; and the entries of similar devices. An
entry has more support the closer it is to other devices' entries, and nearer architectures count more. The
best-supported entry has a **relative support** of 1. Timings from just one device of another architecture rank
after the first five of those entries. Every candidate meets the kernel's constraints and the device's known limits.
"""
MEASURE = f"""
1. Download the script below. It tunes the routine, kernels and precisions in the sidebar.
2. On the machine that has the device, run `python3 {frontend.SCRIPT_NAME}`. It needs only Python, NumPy and CLBlast,
   takes five minutes, checks every result, and leaves a JSON file.
3. Upload that file here. If anything was faster, **Code to paste** then has it. A link cannot carry your results, so
   send a colleague that code, or the JSON file to upload.

With Tunescope on that machine, `tunescope measure` does the same and keeps the result.
"""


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
    if routine != "all" and "precision" not in page.link.query:  # In a link, sgemm also sets the precision.
        page.link.assume({"precision": [str(each) for each in page.link.read("routine", _precision_of)]})
    filters = sidebar.filters(page, sidebar.TABLE_FACETS).for_routine(None if routine == "all" else routine)
    if not (identity := pick_device(page)):
        return
    evidence = uploads.evidence(page)
    library = _library(page, identity, evidence)
    answer = lookup.answer(page.warehouse, library, identity, evidence, filters)
    if answer.rows.empty:
        st.info(plain(" ".join(answer.notes)))
        return

    lead(answer)
    own_library.offer_sidebar_version(page, library.version)
    if not identity.report.is_apple_cpu:
        _show_next_step(page, lookup.next_step(answer.rows))
        if answer.warnings:
            caption(
                "Only the routines in the warning are known to be at risk.",
                "If you call one, choose it in the sidebar for candidates that avoid the risk.",
            )
    view = page.link.view(VIEWS, resets=["rows"])
    if view == "gets":
        _current_parameters(page, library, identity, answer, filters, evidence)
    elif identity.report.is_apple_cpu:
        st.info("CLBlast ignores overrides on this device, so there is nothing to try.")
    elif view == "measure":
        _measure(page, identity, filters, evidence)
    else:
        _suggestions(page, view, library, identity, filters, answer.rows, evidence)
    if len(kernels := answer.rows["kernel"].unique()) == 1:
        glossary(kernels[0], parse_parameters(answer.rows["parameters"].iloc[0]))
    method(METHOD)


def _library(page: Page, identity: Identity, evidence: Evidence) -> LibraryInUse:
    """Returns the library that the visitor last measured the device with, unless they chose a version."""
    chosen = in_use.of_version(page.version)
    if own_library.is_version_chosen(page):
        return chosen
    return in_use.of_newest_run(page.warehouse, evidence, identity.report) or chosen


def _precision_of(routine: str) -> int | None:
    return resolve.call(routine).precision


def _half_precision_last(rows: pd.DataFrame) -> pd.DataFrame:
    """Moves the half-precision rows to the end, because few programs use it and many drivers lack it."""
    return rows.sort_values("precision", key=lambda precisions: precisions == 16, kind="stable")


def _show_next_step(page: Page, step: NextStep) -> None:
    measure, faster, code = (page.link.here(view=[view]) for view in ("measure", "faster", "code"))
    match step:
        case NextStep.APPLY:
            markup.sentence(
                *("Next: ", ("get the code", code), " that applies the faster parameters, or "),
                *(("see them", faster), " first."),
            )
        case NextStep.MEASURE_MORE:
            markup.sentence(
                "There is nothing to apply. Next: ", ("measure", measure), " other kernels or sizes, if you use them."
            )
        case NextStep.MEASURE_TUNED:
            markup.sentence(
                "Next: ", ("measure it", measure), " for five minutes, to see whether anything is faster at your sizes."
            )
        case NextStep.MEASURE_UNTUNED:
            markup.sentence(
                *("Next: ", ("measure it", measure), " for five minutes to find faster parameters, or see "),
                *(("what similar devices suggest", faster), "."),
            )


def _current_parameters(
    page: Page, library: LibraryInUse, identity: Identity, answer: Answer, filters: Filters, evidence: Evidence
) -> None:
    device, rows = as_searched(identity.device), answer.rows
    untuned = catalog.untuned_precisions(page.warehouse, library.tables_version, device.vendor)
    chart(device_levels(rows, untuned))
    is_measured = rows["measured"].any()
    caption("Each number is a measured time divided by the best time in its run." if is_measured else "", *answer.notes)
    shown = _half_precision_last(rows).assign(slowdown=rows["measured_ms"] / rows["best_ms"])
    times = filled(shown, "slowdown") or filled(shown, "reference_slowdown")
    labels = {"problem": "Measured at", "beyond_limits": "Needs"}
    labels["reference_slowdown"] = sentence_case(evidence.references.where(rows))
    parameters = Parameters("parameters", notes=["warning", "beyond_limits", "problem"])
    Sheet(page.link, ["precision", "answered_by", *times], parameters, labels).draw(shown)
    names = catalog.device_labels(page.warehouse, page.version)
    above = [default for default in defaults_above(device) if default in names]
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        download_csv(rows, "lookup")
        if device in names and above:
            markup.sentence(
                ("Compare it with its default", places.to("compare", {"device": [names[device], names[above[0]]]}))
            )
    _which_gemm(page, library, identity, filters)


def _which_gemm(page: Page, library: LibraryInUse, identity: Identity, filters: Filters) -> None:
    st.subheader("Which GEMM kernel runs", anchor=False)
    left, right = st.columns(2, gap="medium")
    with left:
        with st.container(horizontal=True):
            m, n, k = (page.link.number(name, name, 1024, width=110) or 1024 for name in "mnk")
        caption("GEMM runs XgemmDirect if m × n × k is below the threshold cubed, and otherwise Xgemm.")
    with right:
        kernels = lookup.gemm_kernels_for(page.warehouse, library, identity.report, filters, (m, n, k))
        if kernels.empty:
            caption("This version has no GEMM threshold, so the tables do not say which kernel runs.")
        else:
            Sheet(page.link, list(kernels.columns)).draw(kernels)


def _measure(page: Page, identity: Identity, filters: Filters, evidence: Evidence) -> None:
    settings = frontend.narrowed(Settings(), filters)
    st.markdown(MEASURE)
    download(
        f"Download {frontend.SCRIPT_NAME}",
        lambda: script_text(frontend.request(page.warehouse, page.version, settings, evidence)),
        frontend.SCRIPT_NAME,
        is_main=True,
    )
    uploads.uploader(page.warehouse, then=partial(_show_measured, identity.device))
    uploads.show_error(page.warehouse)
    uploads.show_list()


def _show_measured(shown: Device, measured: Device) -> None:
    """Switches to the device of an uploaded run.

    If that device is already shown, only the view changes, which keeps the limits from a pasted report.
    """
    if as_searched(measured) == shown:
        update(view=["gets"])
    else:
        select_device(device_query(measured) | {"view": ["gets"]})


def _suggestions(
    page: Page,
    view: str,
    library: LibraryInUse,
    identity: Identity,
    filters: Filters,
    current: pd.DataFrame,
    evidence: Evidence,
) -> None:
    with st.sidebar:
        top = page.link.number("top", "Candidates per table", TOP) or TOP
    if view == "code":
        label = "Protect batches: leave Xgemm and GemmRoutine as they are"
        filters = replace(filters, protects_batches=page.link.toggle("protect", label, False, help=PROTECT_HELP))
    answer = suggest.answer(page.warehouse, library, identity, evidence, filters, top)
    rows = answer.rows
    if view == "code":
        _code(page, rows, filters.apply(current), identity, library)
        caption(*answer.notes)
        return
    if rows.empty:
        st.info(plain(" ".join([answer.verdict, *answer.notes])))
        return
    caption(
        "A marked value differs from the current one, which is shown below it.",
        "Support measures how close a candidate is to similar devices' entries. The highest is 1.",
        *answer.notes,
    )
    now = current[["kernel", "precision", "parameters"]].rename(columns={"parameters": "current"})
    times = filled(rows, "speedup") or filled(rows, "reference_slowdown")
    labels = {"speedup": "Speedup", "problem": "Timed at", "slower_at": "Slower than now at"}
    labels["reference_slowdown"] = sentence_case(evidence.references.where(rows))
    parameters = Parameters("parameters", "current", is_change=True, notes=["warning", "basis", "problem", "slower_at"])
    Sheet(page.link, ["precision", "rank", "evidence", *times], parameters, labels).draw(
        _half_precision_last(rows).merge(now, "left")
    )
    download_csv(rows, "suggestions")


def _code(
    page: Page, candidates: pd.DataFrame, current: pd.DataFrame, identity: Identity, library: LibraryInUse
) -> None:
    names = selection.options(candidates, current).index.tolist()
    picked = page.link.many(
        "pick",
        "Entries",
        names,
        among("Entries", names),
        placeholder="The first candidate of each table, where it differs from what the device gets",
    )
    chosen = selection.select(candidates, current, picked)
    measured = chosen.only_measured()
    label = f"Only what was measured on this device ({len(measured)} of {len(chosen)})"
    # A link that asks for measured entries must not fall back to guesses when its upload is missing.
    has_choice = 0 < len(measured) < len(chosen) or "measured" in page.link.query
    if has_choice and page.link.toggle("measured", label, not picked):
        chosen = measured
    elif len(measured) == len(chosen) > 0:
        page.link.pin("measured", True)
    form = page.link.one("form", "As", list(FORMS), "cpp", buttons=True, format_func=lambda name: FORMS[name].title)
    if chosen.has_conflict:
        st.warning("Two of these are for the same kernel and precision. Only the later one takes effect.")
    if not chosen:
        st.info("There is nothing to apply. Choose entries above to export them anyway.")
        return
    if chosen.has_guesses:
        st.info("This code has guesses that were never timed on this device, and a guess can be slower. Measure first.")
    code = fleet.generate_code({identity: chosen.rows}, form, library.version)
    caption(chosen.summary, code.caution)
    for warning in code.warnings:
        st.warning(
            plain(warning.replace("add --protect-batches", "turn on Protect batches")), icon=":material/warning:"
        )
    download(f"Download {FORMS[form].file_name}", lambda: code.text, FORMS[form].file_name, is_main=True)
    st.code(code.text, language=FORMS[form].language, wrap_lines=True, height=420 if len(chosen) > 4 else "content")
