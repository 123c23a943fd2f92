"""A box for several devices, picked from a list or typed, listed or not."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import streamlit as st

from dashboard.ui.frame import Page
from dashboard.ui.text import plain
from etl.errors import UnknownNameError
from etl.readers.device_reports import Report
from etl.records import Device
from tunescope.devices import identify
from tunescope.devices.identify import Identity


def choose_devices(
    page: Page,
    name: str,
    title: str,
    labels: Mapping[Device, str],
    offered: Iterable[Device],
    example: Sequence[str],
    **look: Any,
) -> dict[str, Identity]:
    """The chosen devices by their names in the box. A name that means none stays there, with a message."""
    chosen = {label: Identity(Report(device)) for device, label in labels.items()}
    problems = {}

    def find(text: str) -> str:
        """A known device takes its label, which shows what the text was taken for."""
        if text in chosen:
            return text
        try:
            identity = identify.device_or_default(page.warehouse, page.version, text)
        except UnknownNameError as error:
            problems[text] = str(error)
            return text
        label = labels.get(identity.device, text)
        chosen.setdefault(label, identity)
        return label

    options = [labels[device] for device in offered]
    names = page.link.many(
        name, title, options, find, example, accept_new_options=True, select_all=False, filter_mode="contains", **look
    )
    for problem in problems.values():
        st.warning(plain(f"Left out below. {problem}"))
    return {label: chosen[label] for label in names if label in chosen}
