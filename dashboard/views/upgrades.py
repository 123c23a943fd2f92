"""The two views of Changes that follow devices through an upgrade: a team's cards, and any one device."""

import pandas as pd
import streamlit as st

from dashboard.analysis import catalog, identify, lookup, upgrade
from dashboard.analysis.changes import keys_of
from dashboard.analysis.filters import Filters
from dashboard.charts import changes as charts
from dashboard.ui import sidebar
from dashboard.ui.device_picker import device_query, pick_device
from dashboard.ui.figures import chart
from dashboard.ui.frame import Page
from dashboard.ui.link import update
from dashboard.ui.tables import table
from dashboard.ui.text import caption, finding, plain
from etl.records import DEVICE_COLUMNS, Device

EXAMPLE = ("NVIDIA GeForce RTX 3090 [SM8.6]", "NVIDIA H100 80GB HBM3 [SM9.0]", "AMD Radeon RX 6900 XT [gfx1030]")
MOST_CARDS = 40
_UNMEASURED = "The tables hold no timings, so a change is not known to be faster or slower."


def open_upgrade(row: pd.Series) -> None:
    update(view=["upgrade"], show=None, **device_query(Device(*row[DEVICE_COLUMNS])))


def _filters(page: Page, old: str) -> Filters:
    return sidebar.filters(page, sidebar.TABLE_FACETS, known=catalog.keys_of_both(page.warehouse, old, page.version))


def _doubts(page: Page, rows: pd.DataFrame) -> str:
    vendors = rows.groupby("vendor")
    return " ".join(lookup.doubtful_precisions(page.warehouse, page.version, *vendor) for vendor in vendors)


def our_cards(page: Page, old: str) -> None:
    filters = _filters(page, old)
    known = identify.labelled_choices(page.warehouse, old) | identify.labelled_choices(page.warehouse, page.version)
    spelled: dict[Device, str] = {}

    def find(text: str) -> str:
        """Two ways to name one device are one card."""
        return spelled.setdefault(known.get(text) or identify.card(page.warehouse, page.version, text), text)

    names = page.link.many(
        "card",
        "Our cards",
        list(known),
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
    if not names:
        return
    typed = {name: device for device, name in spelled.items()}
    cards = {name: typed.get(name) or known[name] for name in names}
    rows = filters.apply(upgrade.of_cards(page.warehouse, old, page.version, cards))
    finding(f"{upgrade.opening(old, page.version, filters)}, {upgrade.finding_for_cards(rows, names)}.")
    for name, device in cards.items():
        if near_miss := lookup.near_miss(page.warehouse, page.version, device):
            st.warning(plain(f"{name}: {near_miss}"))
    if rows.empty:
        return
    keys = keys_of(catalog.tables(page.warehouse, old), catalog.tables(page.warehouse, page.version))
    chart(charts.cards_by_kernel(rows, names, list(dict.fromkeys(key[0] for key in keys if filters.allows(*key)))))
    caption(f"A number counts the precisions that change. {_UNMEASURED} {_doubts(page, rows)}")
    table(rows, "our-cards", show=["card", "kernel", "precision", "cause", "difference"], clicks={"card": open_upgrade})


def one_device(page: Page, old: str) -> None:
    filters = _filters(page, old)
    if not (report := pick_device(page, limits=False)):
        return
    rows = filters.apply(upgrade.upgrade(page.warehouse, old, page.version, report))
    finding(f"{upgrade.opening(old, page.version, filters)}, this device {upgrade.finding(rows)}.")
    for caution in lookup.cautions(page.warehouse, page.version, report):
        st.warning(plain(caution))
    if len(rows):
        chart(charts.causes(rows))
        caption(f"{_UNMEASURED} {_doubts(page, rows)}")
        table(rows, "upgrade", show=["kernel", "precision", "cause", "level_before", "level_after", "difference"])
