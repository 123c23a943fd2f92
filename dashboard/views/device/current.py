"""The view "What it gets": whether the device is tuned, what that costs, and its parameters."""

import pandas as pd
import streamlit as st

from dashboard.charts import device as charts
from dashboard.ui import markup, places
from dashboard.ui.columns import Row
from dashboard.ui.downloads import download_csv
from dashboard.ui.figures import chart
from dashboard.ui.frame import Page
from dashboard.ui.markup import Cell
from dashboard.ui.sheets import Parameters, Sheet, value_cell
from dashboard.ui.text import caption, finding, method
from dashboard.views.device import code, measure
from dashboard.views.device.parts import (
    doubt_folds,
    in_reading_order,
    next_step,
    offer_all_kernels,
    offer_all_rows,
    precision_cell,
    risks,
)
from dashboard.views.device.question import Question
from etl.clblast.lookup import as_searched, defaults_above
from etl.clblast.routines import gemm_kernel
from tunescope.core import catalog
from tunescope.core.answers import filled
from tunescope.devices import origins
from tunescope.devices.lookup import NextStep
from tunescope.devices.summary import Status, Summary

METHOD = """
CLBlast has a table of parameters for each kernel in each precision. It shortens a few vendor and architecture names,
drops `pthread-` from the device name and cuts it to 50 bytes. In each table, it then uses the first exact,
case-sensitive match among: the name in its architecture, that architecture's default, the name without an
architecture, the vendor's default, and the global default.

A precision that the driver probably lacks is not counted, and comes last in each table. A slowdown is the time of the
device's parameters divided by the best time in the same run. A kernel's bar shows its slowest precision.
"""
# For each step: the view to open, the link's words, and the rest of the sentence.
_STEPS = {
    NextStep.APPLY: ("code", "get the code", " that applies the faster parameters."),
    NextStep.MEASURE_MORE: ("measure", "measure other kernels or sizes", ", if you use them."),
    NextStep.MEASURE_TUNED: ("measure", "measure it", " to check your own matrix sizes."),
    NextStep.MEASURE_UNTUNED: ("measure", "measure it", " for faster parameters."),
}


def show(question: Question, device: Summary) -> None:
    page = question.page
    doubts = doubt_folds(page, [*device.doubts, *device.doubts_about_time])
    own_code = code.for_own_entries(question, device) if device.status is Status.OTHER_SPELLING else None
    finding(device.verdict, risks(device.answer.warnings), *doubts, *([code.risk(own_code)] if own_code else []))
    if own_code:
        with st.container(horizontal=True, vertical_alignment="center"):
            next_step(page, "code", "paste the code", " that applies its own parameters.")
            code.offer(own_code)
    elif not device.identity.report.is_apple_cpu:
        next_step(page, *_STEPS[device.next_step])
    if device.is_about_time:
        chart(charts.slowdowns(device.slowdowns, device.reference), is_wide=False)
    else:
        chart(charts.origins(device.shares), is_wide=False)
    _parameters(page, device)
    _which_gemm(page, device)
    method(METHOD, device.notes)


def _slowdown_cell(row: Row) -> Cell:
    return value_cell("slowdown", row["slowdown"])._replace(hint=row["measured"] and f"Measured: {row['measured']}")


def _parameters(page: Page, device: Summary) -> None:
    rows = device.rows
    offer_all_kernels(page)
    chosen = page.link.known("level", "Where the parameters come from", origins.ORIGINS)
    if len(clicked := rows[rows["origin"].isin(chosen) & rows["is_counted"]]):
        label = next(share.label for share in device.shares if share.origin in chosen)
        offer_all_rows(page, label)
        rows = clicked
    shown = in_reading_order(rows).sort_values("is_counted", ascending=False, kind="stable")
    shown = shown.assign(lacking=shown["is_counted"].map({True: "", False: "Probably not in the driver"}))
    times = filled(shown, "reference_slowdown" if device.reference else "slowdown") if device.is_about_time else []
    Sheet(
        page.link,
        ["precision", "answered_by", *times],
        Parameters("parameters", notes=["beyond_limits", "lacking"]),
        {
            "beyond_limits": "Needs",
            "reference_slowdown": f"Against the best {device.reference}",
        },
        cells={"precision": precision_cell, "slowdown": _slowdown_cell},
    ).draw(shown)
    searched, names = as_searched(device.identity.device), catalog.device_labels(page.warehouse, page.version)
    above = [default for default in defaults_above(searched) if default in names]
    with st.container(horizontal=True, vertical_alignment="center"):
        download_csv(device.answer.rows, "lookup")
        if searched in names and above:
            pair = {"device": [names[searched], names[above[0]]]}
            markup.sentence(("Compare it with its default", places.to("compare", pair)))


def _which_gemm(page: Page, device: Summary) -> None:
    st.subheader("Which matrix multiply runs at your size", anchor=False)
    left, right = st.columns(2, gap="medium")
    with left:
        m, n, k = measure.ask_size(page, str(measure.SIDE)) or (measure.SIDE,) * 3
        caption("GEMM runs the small kernel if m × n × k is below the threshold cubed, and otherwise the large one.")
    with right:
        if not device.thresholds:
            caption("This version has no GEMM threshold, so the tables do not say which kernel runs.")
            return
        rows = [(precision, least, gemm_kernel(m, n, k, least)) for precision, least in device.thresholds.items()]
        columns = ["precision", "threshold", "kernel"]
        Sheet(page.link, columns).draw(in_reading_order(pd.DataFrame(rows, columns=columns)))
