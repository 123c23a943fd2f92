"""The two views of the Changes page that show what an upgrade does to a team's cards, or to one device."""

from collections.abc import Callable, Sequence
from functools import partial

import streamlit as st
from plotly.graph_objects import Figure

from dashboard.charts import changes as charts
from dashboard.ui import markup, sidebar
from dashboard.ui.columns import Row, device_query, owner_of
from dashboard.ui.downloads import download_csv
from dashboard.ui.figures import chart
from dashboard.ui.frame import Page
from dashboard.ui.inputs import device_lists
from dashboard.ui.inputs.device_picker import about_only, pick_device
from dashboard.ui.places import PageAddress
from dashboard.views import changed_rows
from tunescope.core import catalog
from tunescope.core.filters import Filters
from tunescope.history import timeline, upgrade
from tunescope.identify import known
from tunescope.identify.matching import Identity

EXAMPLE = ("NVIDIA GeForce RTX 5070 Ti [SM12.0]", "NVIDIA H100 80GB HBM3 [SM9.0]", "AMD Radeon RX 6900 XT [gfx1030]")
MOST_CARDS = 40


def to_upgrade(page: Page, row: Row) -> PageAddress:
    """Returns the address of the "If I upgrade" view for the device in a row."""
    return page.link.here(**about_only(device_query(owner_of(row))), view=["upgrade"], show=None, rows=None)


def offer_more(page: Page, old: str, filters: Filters) -> None:
    """Draws a link to a wider comparison, for an upgrade that changes nothing."""
    if filters.chosen:
        markup.sentence(("Clear the filters", page.link.here(kernel=None, precision=None)))
    elif other := timeline.other_release(page.warehouse, old, page.version):
        markup.sentence((f"Compare with {other} instead", page.link.here(**{"from": [other]})))


def _folded_chart(title: str, draw: Callable[[], Figure], is_wide: bool) -> None:
    if (expander := st.expander(title, on_change="rerun")).open:
        with expander:
            chart(draw(), "folded", is_wide=is_wide)


def _filters(page: Page, old: str) -> Filters:
    return sidebar.filters(page, sidebar.TABLE_FACETS, known=catalog.keys_of_both(page.warehouse, old, page.version))


def _choose_cards(page: Page, old: str) -> dict[str, Identity]:
    offered = known.labelled_choices(page.warehouse, old) | known.labelled_choices(page.warehouse, page.version)
    labels = {device: label for label, device in offered.items()}
    return device_lists.our_cards(page, labels, [name for name in EXAMPLE if name in offered], MOST_CARDS)


def our_cards(page: Page, old: str) -> Sequence[str]:
    """Draws the view "Our cards", and returns the notes for "How this is worked out"."""
    filters, references = _filters(page, old), sidebar.references(page)
    if not (cards := _choose_cards(page, old)):
        return []
    answer = upgrade.answer_for_cards(page.warehouse, old, page.version, cards, filters, references)
    counted = upgrade.counted(answer.rows)
    changed_rows.lead(page, answer, counted, references)
    chart(charts.by_card(counted, list(cards), answer.risks.by_name, answer.where), is_wide=False)
    if counted.empty:
        offer_more(page, old, filters)
    if len(answer.rows):
        rows, leads = changed_rows.notable_first(answer.rows), {"card": partial(to_upgrade, page)}
        changed_rows.table(page, rows, answer.where, ["card", "table"], ["cause"], filters, leads)
        download_csv(answer.rows, "our-cards")
    if len(counted):
        draw = partial(charts.cards_by_kernel, counted, list(cards), catalog.ordered("kernel", counted["kernel"]))
        _folded_chart("How many precisions change, by card and kernel", draw, is_wide=True)
    return answer.other_notes


def one_device(page: Page, old: str) -> Sequence[str]:
    """Draws the view "If I upgrade", and returns the notes for "How this is worked out"."""
    filters, references = _filters(page, old), sidebar.references(page)
    if not (identity := pick_device(page, limits=False)):
        return []
    answer = upgrade.answer(page.warehouse, old, page.version, identity, filters, references)
    counted = upgrade.counted(answer.rows)
    changed_rows.lead(page, answer, counted, references)
    if counted.empty:
        offer_more(page, old, filters)
    else:
        chart(charts.by_kernel(counted, answer.where), is_wide=False)
    if len(answer.rows):
        changed_rows.table(page, changed_rows.notable_first(answer.rows), answer.where, ["table"], ["cause"], filters)
        download_csv(answer.rows, "upgrade")
    if len(counted):
        _folded_chart("Why each kernel changes", partial(charts.causes, counted), is_wide=False)
    return answer.other_notes
