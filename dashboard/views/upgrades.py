"""The two views of Changes that follow devices through an upgrade: a team's cards, and any one device."""

import pandas as pd
import streamlit as st

from dashboard.charts import changes as charts
from dashboard.ui import sidebar
from dashboard.ui.device_lists import choose_devices
from dashboard.ui.device_picker import device_query, pick_device, select_device
from dashboard.ui.figures import chart
from dashboard.ui.frame import Page
from dashboard.ui.link import update
from dashboard.ui.tables import table
from dashboard.ui.text import caption, lead
from etl.records import DEVICE_COLUMNS, Device
from tunescope import catalog
from tunescope.answers import filled
from tunescope.devices import known
from tunescope.devices.identify import Identity
from tunescope.filters import Filters
from tunescope.history import upgrade
from tunescope.history.changes import keys_of

EXAMPLE = ("NVIDIA GeForce RTX 3090 [SM8.6]", "NVIDIA H100 80GB HBM3 [SM9.0]", "AMD Radeon RX 6900 XT [gfx1030]")
MOST_CARDS = 40


def open_upgrade(row: pd.Series) -> None:
    select_device(device_query(Device(*row[DEVICE_COLUMNS])))
    update(view=["upgrade"], show=None)


def _filters(page: Page, old: str) -> Filters:
    return sidebar.filters(page, sidebar.TABLE_FACETS, known=catalog.keys_of_both(page.warehouse, old, page.version))


def _choose_cards(page: Page, old: str) -> dict[str, Identity]:
    offered = known.labelled_choices(page.warehouse, old) | known.labelled_choices(page.warehouse, page.version)
    labels = {device: label for label, device in offered.items()}
    cards = choose_devices(
        page,
        "card",
        "Our cards",
        labels,
        labels,
        [name for name in EXAMPLE if name in offered],
        max_selections=MOST_CARDS,
        placeholder="Pick cards, or type any card's name",
    )
    if "card" not in page.link.query:
        st.caption("These are examples. Pick your own, or type any card's name; the link keeps them.")
    return cards


def our_cards(page: Page, old: str) -> None:
    filters = _filters(page, old)
    if not (cards := _choose_cards(page, old)):
        return
    answer = upgrade.answer_for_cards(page.warehouse, old, page.version, cards, filters)
    lead(answer)
    if answer.rows.empty:
        return
    keys = keys_of(catalog.tables(page.warehouse, old), catalog.tables(page.warehouse, page.version))
    kernels = list(dict.fromkeys(kernel for kernel, precision in keys if filters.allows(kernel, precision)))
    chart(charts.cards_by_kernel(upgrade.counted(answer.rows), list(cards), kernels))
    caption(" ".join(["A number counts the precisions that change.", *answer.notes]))
    shown = ["card", "kernel", "precision", "cause", "difference", *filled(answer.rows, "warning")]
    table(answer.rows, "our-cards", show=shown, clicks={"card": open_upgrade})


def one_device(page: Page, old: str) -> None:
    filters = _filters(page, old)
    if not (identity := pick_device(page, limits=False)):
        return
    answer = upgrade.answer(page.warehouse, old, page.version, identity, filters)
    lead(answer)
    if len(counted := upgrade.counted(answer.rows)):
        chart(charts.causes(counted))
    if len(answer.rows):
        caption(" ".join(answer.notes))
        table(answer.rows, "upgrade", show=[*answer.brief, *filled(answer.rows, "warning")])
