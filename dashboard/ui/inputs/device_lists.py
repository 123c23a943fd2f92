"""Widgets for choosing several devices. They can be picked from a list or typed, even if CLBlast lacks them."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import zip_longest

import streamlit as st

from dashboard.ui.frame import Page
from dashboard.ui.link import update
from dashboard.ui.text import caption, plain
from etl.clblast.lookup import as_searched
from etl.clblast.names import with_form_factor
from etl.errors import UnknownNameError
from etl.readers.device_reports import Report
from etl.records import Device
from tunescope.identify import matching
from tunescope.identify.matching import Identity
from tunescope.tables import likeness

_HINT = "Type any device, listed or not"


class _Finder:
    """Finds the devices that a visitor names, and remembers the names that match none."""

    def __init__(self, page: Page, labels: Mapping[Device, str]) -> None:
        self._page, self._labels = page, labels
        self._found = {label: Identity(Report(device)) for device, label in labels.items()}
        self._problems: dict[str, str] = {}

    def label(self, text: str) -> str:
        """Returns the label of the device that the text names, or the text itself if no known device matches."""
        if text in self._found:
            return text
        try:
            identity = matching.device_or_default(self._page.warehouse, self._page.version, text)
        except UnknownNameError as error:
            self._problems[text] = str(error)
            return text
        label = self._labels.get(identity.device, text)
        self._found.setdefault(label, identity)
        return label

    def identities(self, labels: Sequence[str]) -> dict[str, Identity]:
        """Returns the devices by label, and draws a warning for each name that matched none."""
        for problem in self._problems.values():
            st.warning(plain(f"Left out below. {problem}"))
        return {label: self._found[label] for label in labels if label in self._found}

    def with_similar(self, text: str) -> list[str]:
        """Returns the name, and after it that of a similar listed device, if the name is known and there is one."""
        identity = self._found.get(self.label(text))
        similar = identity and likeness.similar_card(
            self._page.warehouse, self._page.version, as_searched(identity.device)
        )
        return [text, self._labels[similar]] if similar else [text]


def _box(
    page: Page,
    key: str,
    title: str,
    offered: Sequence[str],
    value: str | None,
    take: Callable[[str | None], None],
    is_main: bool = False,
) -> None:
    """Draws a drop-down list that accepts any name. `take` gets the new name, or None if the box is cleared."""
    page.link.set_widget(key, value)
    st.selectbox(
        title,
        offered if value is None or value in offered else [*offered, value],
        index=None,
        format_func=with_form_factor,
        key=key,
        on_change=lambda: take(st.session_state[key]),
        accept_new_options=True,
        filter_mode="contains",
        placeholder=_HINT if is_main else "Search",
        width="stretch" if is_main else 200,
    )


def side_by_side(page: Page, labels: Mapping[Device, str], example: Sequence[str], most: int) -> list[Identity]:
    """Draws a box for each device to compare, and one that adds another. They start with the example."""
    finder, offered = _Finder(page, labels), list(labels.values())
    start = [finder.label(text) for text in example]
    chosen = page.link.values("device", "Devices", finder.label, start, most)
    page.link.pin("device", chosen, start)
    suggests_lender = chosen in (start, [])

    def take(place: int, text: str | None) -> None:
        names = [name for name in (*chosen[:place], text, *chosen[place + 1 :]) if name]
        # What is left of the example would seldom be worth comparing with the visitor's own card.
        if text and place == 0 and suggests_lender:
            names = finder.with_similar(text)
        update(device=names or [""])

    lender = "Borrow from (suggested once you type yours)" if suggests_lender else "Borrow from"
    titles = ["Your card", lender, *(f"Device {place + 1}" for place in range(2, len(chosen)))]
    with st.container(horizontal=True, key="compared"):
        for place, (title, value) in enumerate(zip_longest(titles, chosen)):
            _box(page, f"_device_{place}", title, offered, value, partial(take, place), is_main=True)
        if 2 <= len(chosen) < most:
            _box(page, "_add_device", "Add another", offered, None, partial(take, len(chosen)))
    return list(finder.identities(chosen).values())


def our_cards(page: Page, labels: Mapping[Device, str], example: Sequence[str], most: int) -> dict[str, Identity]:
    """Draws one box for a list of cards, and returns them by label. The first card replaces the example."""
    finder = _Finder(page, labels)
    # In a multiselect, Enter picks the first matching option, which may be another product. So the multiselect has no
    # options, and a separate drop-down list offers them.
    with st.container(horizontal=True, vertical_alignment="bottom", key="devices"):
        chosen = page.link.many(
            "card",
            "Our cards",
            [],
            finder.label,
            accept_new_options=True,
            placeholder=_HINT,
            wrap=True,
            max_selections=most,
        )
        _box(
            page,
            "_add_card",
            "Add from the list",
            list(labels.values()),
            None,
            lambda text: update(card=[*chosen, text or ""]),
        )
    if not chosen:
        caption("This is an example. Type your own.")
        page.link.pin("card", list(example))
    return finder.identities(chosen or [finder.label(text) for text in example])
