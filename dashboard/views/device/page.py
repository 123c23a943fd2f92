"""Draws what the views of "My device" share, and then the chosen view."""

import streamlit as st

from dashboard.ui import sidebar
from dashboard.ui.frame import Page
from dashboard.ui.inputs.device_picker import pick_device
from dashboard.ui.text import finding, glossary
from dashboard.views import own_library
from dashboard.views.device import code, current, faster, fleet, measure
from dashboard.views.device.parts import nothing_matches
from dashboard.views.device.question import Question
from etl.clblast.routines import ROUTINES
from etl.records import parse_parameters
from tunescope.core import resolve
from tunescope.core.filters import Filters

VIEWS = {
    "gets": "What it gets",
    "faster": "What may be faster",
    "measure": "Measure it",
    "code": "Code to paste",
    "fleet": "Many devices",
}
_OF_ONE_DEVICE = {"gets": current.show, "faster": faster.show, "measure": measure.show, "code": code.show}


def _filters(page: Page) -> Filters:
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
        precisions = page.link.read("routine", lambda text: resolve.call(text).precision)
        page.link.assume({"precision": [str(precision) for precision in precisions]})
    filters = sidebar.filters(page, sidebar.TABLE_FACETS, also_cleared=["level"])
    return filters.for_routine(None if routine == "all" else routine)


def show(page: Page) -> None:
    question, inputs = Question.of(page, _filters(page)), st.container()
    view = page.link.view(VIEWS, resets=["rows", "sort", "level", "show", "fleet"])
    if view == "fleet":
        fleet.show(question, inputs)
        return
    with inputs:
        identity = pick_device(page)
    if not identity:
        return
    device = question.summary(identity)
    own_library.offer_sidebar_version(page, device.library.version)
    if device.rows.empty:
        nothing_matches(page, device)
        return
    if identity.report.is_apple_cpu and view != "gets":
        finding(f"CLBlast fixes the kernels' parameters on {device.name}, so there is nothing to tune.")
        return
    _OF_ONE_DEVICE[view](question, device)
    if len(kernels := device.rows["kernel"].unique()) == 1:
        glossary(kernels[0], parse_parameters(device.rows["parameters"].iloc[0]))
