"""The view "Many devices": a row for each device of a fleet, and one file of code for all."""

from collections.abc import Callable
from functools import partial

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from dashboard.charts import device as charts
from dashboard.ui import markup
from dashboard.ui.columns import Row, sentence_case
from dashboard.ui.downloads import download, download_csv
from dashboard.ui.figures import chart
from dashboard.ui.frame import Page
from dashboard.ui.inputs import fleets
from dashboard.ui.inputs.device_picker import about_only, identity_query
from dashboard.ui.markup import Cell, Fold
from dashboard.ui.places import PageAddress
from dashboard.ui.sheets import Sheet
from dashboard.ui.text import finding, method
from dashboard.views import own_library
from dashboard.views.device import code
from dashboard.views.device.parts import doubt_folds, nothing_matches, offer_all_rows, risks
from dashboard.views.device.question import Question
from tunescope.core.answers import filled, stacked
from tunescope.core.export import to_download
from tunescope.devices import in_use
from tunescope.devices.fleet_summary import FleetSummary
from tunescope.devices.summary import Status

METHOD = """
A fleet is a table with a column of device names, a list of names, the output of `nvidia-smi`, or a report of several
devices. Each distinct device has one row, however many machines have it, and is looked up as under **What it gets**.

A device is partly tuned if it has its own parameters in some tables, and gets defaults in the others. The slowdown is
the largest among its kernels. It is in italics if it is that of the device's defaults, timed on another device.
"""
_LABELS = {
    "status": "Is it tuned?",
    "tuned_tables": "Tables tuned",
    "answered_by": "Mostly gets",
    "slowdown": "Measured, at worst",
    "warning": "Risk",
    "version": "CLBlast",
}


def show(question: Question, inputs: DeltaGenerator) -> None:
    page = question.page
    with inputs:
        listed = fleets.pick_fleet(page)
        summary = question.fleet(listed)
    if not summary:
        nothing_matches(page)
        return
    own_library.offer_sidebar_version(page, in_use.versions(member.library for member in summary.members))
    if page.link.known("show", "Show", ["code"]):
        code.show_fleet(question, summary)
        return
    doubts = doubt_folds(page, summary.doubts)
    finding(summary.verdict, risks(summary.warnings), *doubts, Fold("How it was read", listed.notes))
    markup.sentence("Next: ", ("get one file of code", page.link.here(show=["code"])), " for all.")
    chart(charts.statuses(summary.counts), is_wide=False)
    _devices(question, summary)
    with st.container(horizontal=True):
        download_csv(summary.rows, "fleet")
        entries = [member.answer.rows for member in summary.members]
        download("Download every device's parameters", lambda: to_download(stacked(entries)), "tunescope-lookup.csv")
    method(METHOD)


def _to_device(page: Page, summary: FleetSummary, row: Row) -> PageAddress:
    """The link leaves out the fleet, which would make each row long. The visitor's session still has it."""
    device = about_only(identity_query(summary.members[row["member"]].identity))
    return page.link.here(**device, view=None, fleet=None, level=None, sort=None, rows=None)


def _status_cell(row: Row) -> Cell:
    return Cell(row["status"], "short differs" if row["status"] == Status.OTHER_SPELLING else "short")


_CELLS: dict[str, Callable[[Row], Cell]] = {
    "status": _status_cell,
    "tuned_tables": lambda row: Cell(f"{row['tuned_tables']} of {row['tables']}", "number"),
    "answered_by": lambda row: Cell("its own" if row["answered_by"] == row["device"] else row["answered_by"], "short"),
    "warning": lambda row: Cell("⚠ can be wrong", "short", hint=row["warning"]) if row["warning"] else Cell(),
}


def _devices(question: Question, summary: FleetSummary) -> None:
    page, rows = question.page, summary.rows.assign(member=range(len(summary.rows)))
    statuses = {status.name.lower(): status for status in Status}
    chosen = [statuses[name] for name in page.link.known("level", "Is it tuned?", list(statuses))]
    if len(clicked := rows[rows["status"].isin(chosen)]):
        offer_all_rows(page, chosen[0])
        rows = clicked
    where = question.evidence.references.where(rows)
    versions = ["version"] if rows["version"].nunique() > 1 else []
    costs = filled(rows, "slowdown", "reference_slowdown", "warning")
    Sheet(
        page.link,
        ["device", "status", "tuned_tables", *versions, "answered_by", *costs],
        labels=_LABELS | {"reference_slowdown": f"{sentence_case(where)}, at worst"},
        leads={"device": partial(_to_device, page, summary)},
        cells=_CELLS,
    ).draw(rows)
