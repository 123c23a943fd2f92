"""A visitor's fleet: a pasted or uploaded list of devices. It is kept in the session, and in the URL if it fits."""

from typing import NamedTuple

import streamlit as st

from dashboard.ui import link as links
from dashboard.ui import session
from dashboard.ui.frame import Page
from dashboard.ui.inputs.paste_box import PasteBox
from dashboard.ui.text import caption
from etl.errors import LimitError
from etl.readers.fleet_files import Fleet, read_fleet_with_notes
from etl.wording import count
from tunescope.api import guarded

# The server looks up each distinct device while the visitor waits.
MOST_DEVICES = 100
_HELD, _LINKED = "_fleet", "The link's fleet"
_EXAMPLE = """device
NVIDIA GeForce RTX 4090
NVIDIA GeForce RTX 4070
NVIDIA L40S
NVIDIA TITAN RTX
AMD Radeon RX 6800
Intel(R) Arc(TM) A770 Graphics
"""


class _Given(NamedTuple):
    name: str
    fleet: Fleet
    # The text as a link carries it, or None if it is too long for that.
    packed: str | None


def keep(name: str, content: bytes, fleet: Fleet) -> None:
    """Makes this the visitor's fleet. `fleet` is what was read from `content`."""
    session.hold(_HELD, _Given(name, fleet, links.pack(guarded.text(content, name))))
    links.update(fleet=None, level=None, show=None)


def _take(name: str, content: bytes) -> None:
    keep(name, content, guarded.fleet(content, name))


_BOX = PasteBox(
    "fleet",
    "Paste or upload your devices",
    "A list of names, a table with a column of them, or the output of nvidia-smi",
    _take,
)


def _given(page: Page) -> _Given | None:
    """Returns the fleet that the URL carries, or else the one that the visitor last gave."""
    held: _Given | None = session.held(_HELD)
    for packed, text in page.link.read("fleet", lambda packed: (packed, links.unpack(packed)))[-1:]:
        if not held or held.packed != packed:
            held = _Given(_LINKED, guarded.fleet(text.encode(), _LINKED), packed)
            session.hold(_HELD, held)
    return held


def pick_fleet(page: Page) -> Fleet:
    """Draws the box for a fleet. Returns the visitor's fleet, or else an example."""
    with (row := st.container(horizontal=True, vertical_alignment="center")):
        _BOX.draw()
    _BOX.show_error()
    if not (given := _given(page)):
        with row:
            caption("This is an example.")
        return read_fleet_with_notes(_EXAMPLE, "The example")._replace(notes=[])
    if len(given.fleet.reports) > MOST_DEVICES:
        cause = f"has more distinct devices than the page's limit of {MOST_DEVICES}"
        raise LimitError(given.name, f"{cause}. Give a part of it, or use the command line.")
    with row:
        caption(f"{given.name}: {count(len(given.fleet.reports), 'distinct name')}")
    if not given.packed:
        page.link.depends_on(given.name)
    elif page.link.query.get("fleet") != [given.packed]:
        links.update(fleet=[given.packed])
    page.link.pin("fleet", given.packed)
    return given.fleet
