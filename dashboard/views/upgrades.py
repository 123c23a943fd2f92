"""The two views of Changes that follow devices through an upgrade: a team's cards, and any one device."""

import pandas as pd
import streamlit as st

from dashboard.charts import changes as charts
from dashboard.ui import sidebar
from dashboard.ui.device_picker import device_query, pick_device
from dashboard.ui.figures import chart
from dashboard.ui.frame import Page
from dashboard.ui.link import update
from dashboard.ui.tables import table
from dashboard.ui.text import caption, finding, plain
from etl.errors import UnknownNameError
from etl.records import DEVICE_COLUMNS, Device
from tunescope import catalog
from tunescope.devices import identify, lookup
from tunescope.filters import Filters
from tunescope.history import upgrade
from tunescope.history.changes import keys_of

EXAMPLE = ("NVIDIA GeForce RTX 3090 [SM8.6]", "NVIDIA H100 80GB HBM3 [SM9.0]", "AMD Radeon RX 6900 XT [gfx1030]")
MOST_CARDS = 40
_UNMEASURED = "The tables hold no timings, so a change is not known to be faster or slower."


def open_upgrade(row: pd.Series) -> None:
    update(view=["upgrade"], show=None, **device_query(Device(*row[DEVICE_COLUMNS])))


def _filters(page: Page, old: str) -> Filters:
    return sidebar.filters(page, sidebar.TABLE_FACETS, known=catalog.keys_of_both(page.warehouse, old, page.version))


def _note(page: Page, rows: pd.DataFrame) -> str:
    return f"{_UNMEASURED} {upgrade.uncounted(page.warehouse, page.version, rows)}"


def _choose_cards(page: Page, old: str) -> dict[str, Device]:
    known = identify.labelled_choices(page.warehouse, old) | identify.labelled_choices(page.warehouse, page.version)
    offered, unknown = list(known), {}

    def find(text: str) -> str:
        """A known card takes its label, which shows what the text was taken for. An unknown one stays in the list."""
        try:
            device = known.get(text) or identify.card(page.warehouse, page.version, text)
        except UnknownNameError as error:
            unknown[text] = str(error)
            return text
        label = next((label for label, other in known.items() if other == device), text)
        known[label] = device
        return label

    names = page.link.many(
        "card",
        "Our cards",
        offered,
        find,
        [name for name in EXAMPLE if name in known],
        accept_new_options=True,
        max_selections=MOST_CARDS,
        select_all=False,
        filter_mode="contains",
        placeholder="Pick cards, or type each name as its driver spells it",
    )
    if "card" not in page.link.query:
        st.caption("These are examples. Pick your own, or type each name as its driver spells it; the link keeps them.")
    for problem in unknown.values():
        st.error(plain(f"Left out below. {problem}."))
    return {name: known[name] for name in names if name not in unknown}


def our_cards(page: Page, old: str) -> None:
    filters = _filters(page, old)
    if not (cards := _choose_cards(page, old)):
        return
    rows = filters.apply(upgrade.of_cards(page.warehouse, old, page.version, cards))
    finding(f"{upgrade.opening(old, page.version, filters)}, {upgrade.finding_for_cards(rows, list(cards))}.")
    for name, device in cards.items():
        if near_miss := lookup.near_miss(page.warehouse, page.version, device):
            st.warning(plain(f"{name}: {near_miss}"))
    if rows.empty:
        return
    keys = keys_of(catalog.tables(page.warehouse, old), catalog.tables(page.warehouse, page.version))
    kernels = list(dict.fromkeys(key[0] for key in keys if filters.allows(*key)))
    chart(charts.cards_by_kernel(upgrade.counted(rows), list(cards), kernels))
    caption(f"A number counts the precisions that change. {_note(page, rows)}")
    table(rows, "our-cards", show=["card", "kernel", "precision", "cause", "difference"], clicks={"card": open_upgrade})


def one_device(page: Page, old: str) -> None:
    filters = _filters(page, old)
    if not (report := pick_device(page, limits=False)):
        return
    rows = filters.apply(upgrade.upgrade(page.warehouse, old, page.version, report))
    finding(f"{upgrade.opening(old, page.version, filters)}, this device {upgrade.finding(rows)}.")
    for caution in lookup.cautions(page.warehouse, page.version, report):
        st.warning(plain(caution))
    if len(counted := upgrade.counted(rows)):
        chart(charts.causes(counted))
    if len(rows):
        caption(_note(page, rows))
        table(rows, "upgrade", show=["kernel", "precision", "cause", "level_before", "level_after", "difference"])
