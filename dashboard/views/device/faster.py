"""The view "What may be faster": the candidates, and what they gained where they were timed."""

import streamlit as st

from dashboard.charts import device as charts
from dashboard.ui.columns import Row
from dashboard.ui.downloads import download_csv
from dashboard.ui.figures import chart
from dashboard.ui.frame import Page
from dashboard.ui.markup import Cell, Fold
from dashboard.ui.sheets import Parameters, Sheet, value_cell
from dashboard.ui.text import caption, finding, method
from dashboard.views.device.code import ask_top
from dashboard.views.device.parts import (
    doubt_folds,
    for_page,
    in_reading_order,
    next_step,
    offer_all_kernels,
    precision_cell,
    risks,
)
from dashboard.views.device.question import Question
from etl.wording import speed_change
from tunescope.core.answers import filled
from tunescope.devices.gains import Gains
from tunescope.devices.summary import Summary

METHOD = """
Candidates are ordered by their evidence: configurations **measured** on this device; this device's entry under
another spelling; configurations measured on the vendor's other devices; and the entries of similar devices. An
entry has more support the closer it is to other devices' entries, and nearer architectures count more. The
best-supported entry has a **relative support** of 1. Timings from just one device of another architecture rank
after the first five of those entries. Every candidate meets the kernel's constraints and the device's known limits.

The chart shows the candidates that the code applies. A kernel's bar shows the precision that changes most.
"""


def show(question: Question, device: Summary) -> None:
    page = question.page
    [gains] = question.gains([device], ask_top(page))
    rows, notes = gains.answer.rows, for_page(gains.answer.notes)
    doubts = doubt_folds(page, [*device.doubts, *gains.doubts])
    finding(gains.verdict, risks(gains.answer.warnings), *doubts, Fold("Why", notes if rows.empty else []))
    _next_step(page, gains)
    if rows.empty:
        offer_all_kernels(page)
        return
    if gains.ratios:
        chart(charts.gains(gains.ratios, gains.reference), is_wide=False)
    elif gains.differences:
        chart(charts.differences(gains.differences), is_wide=False)
    offer_all_kernels(page)
    labels = {"speedup": "Against now", "problem": "Timed at", "slower_at": "Slower than now at"}
    labels["reference_slowdown"] = f"Against the best {gains.reference}"
    Sheet(
        page.link,
        ["precision", "rank", "evidence", *filled(rows, "reference_slowdown" if gains.reference else "speedup")],
        Parameters("parameters", "replaces", is_change=True, notes=["basis", "problem", "slower_at"]),
        labels,
        cells={"precision": precision_cell, "speedup": _speedup_cell},
    ).draw(in_reading_order(rows))
    with st.container(horizontal=True, vertical_alignment="center"):
        download_csv(rows, "suggestions")
        caption("A marked value differs from the current one, which is struck out below it.")
    method(METHOD, notes)


def _next_step(page: Page, gains: Gains) -> None:
    if gains.is_proven:
        next_step(page, "code", "get the code", " that applies them.")
    elif gains.ratios or gains.differences:
        next_step(page, "measure", "measure it", ", because a guess can be slower.")
    else:
        next_step(page, "measure", "measure it", " to check your own matrix sizes.")


def _speedup_cell(row: Row) -> Cell:
    cell = value_cell("speedup", row["speedup"])
    return cell._replace(text=speed_change(1 / row["speedup"])) if cell.text else cell
