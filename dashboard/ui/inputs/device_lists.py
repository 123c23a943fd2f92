"""A widget for choosing several devices. They can be picked from a list or typed, even if CLBlast lacks them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import streamlit as st

from dashboard.ui.frame import Page
from dashboard.ui.link import update
from dashboard.ui.text import caption, plain
from etl.errors import UnknownNameError
from etl.readers.device_reports import Report
from etl.records import Device
from tunescope.identify import matching
from tunescope.identify.matching import Identity


def choose_devices(
    page: Page,
    name: str,
    title: str,
    labels: Mapping[Device, str],
    offered: Iterable[Device],
    example: Sequence[str],
    keeps_example: bool = False,
    **look: Any,
) -> dict[str, Identity]:
    """Returns the chosen devices by label. A name that matches no device stays in the box, with a warning.

    With `keeps_example`, the example starts in the box and new devices join it. Otherwise the first one replaces it.
    """
    chosen = {label: Identity(Report(device)) for device, label in labels.items()}
    problems = {}

    def find(text: str) -> str:
        """Returns the label of the device that the text names, or the text itself if no known device matches."""
        if text in chosen:
            return text
        try:
            identity = matching.device_or_default(page.warehouse, page.version, text)
        except UnknownNameError as error:
            problems[text] = str(error)
            return text
        label = labels.get(identity.device, text)
        chosen.setdefault(label, identity)
        return label

    def add() -> None:
        if text := st.session_state[f"_add_{name}"]:
            st.session_state[f"_add_{name}"] = None
            update(**{name: [*names, text]})

    hint = "Type any device, listed or not"
    # In a multiselect, Enter picks the first matching option, which may be another product. So the multiselect has no
    # options, and a separate drop-down list offers them.
    with st.container(horizontal=True, vertical_alignment="bottom", key="devices"):
        start = [find(text) for text in example] if keeps_example else []
        names = page.link.many(
            name, title, [], find, start, accept_new_options=True, placeholder=hint, wrap=True, **look
        )
        st.selectbox(
            "Add from the list",
            [labels[device] for device in offered],
            index=None,
            key=f"_add_{name}",
            on_change=add,
            accept_new_options=True,
            filter_mode="contains",
            placeholder="Search",
            width=200,
        )
    shown = names
    if not (names or keeps_example):
        shown = [find(text) for text in example]
        caption("This is an example. Type your own.")
        page.link.pin(name, list(example))
    for problem in problems.values():
        st.warning(plain(f"Left out below. {problem}"))
    return {label: chosen[label] for label in shown if label in chosen}
