"""Lets a visitor switch between the CLBlast version that a run measured and the loaded versions."""

import streamlit as st

from dashboard.ui.frame import Page
from dashboard.ui.link import update
from tunescope.core import catalog

_BOX = "_measured_version"


def is_version_chosen(page: Page) -> bool:
    return "version" in page.link.query


def offer_sidebar_version(page: Page, shown_version: str) -> None:
    """If the answer is for a measured library and not for the sidebar's version, makes the sidebar's box say so.

    The box then offers the loaded versions. After a choice, the page draws its usual box again.
    """
    if shown_version == page.version:
        return
    # Keep the default version out of a copied link, which would otherwise open a different answer.
    page.link.pinned.pop("version", None)
    page.link.hidden(["version"])
    labels = {"": f"{shown_version}, as measured", **catalog.version_labels(page.warehouse)}
    page.version_box.selectbox(
        "CLBlast version",
        list(labels),
        format_func=labels.__getitem__,
        key=_BOX,
        on_change=lambda: update(version=[st.session_state[_BOX]]),
        filter_mode="contains",
    )
