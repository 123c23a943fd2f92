"""The two views of the Changes page that show what an upgrade does to a team's cards, or to one device."""

from functools import partial

from dashboard.charts import changes as charts
from dashboard.ui import sidebar
from dashboard.ui.columns import Row, device_query, owner_of
from dashboard.ui.downloads import download_csv
from dashboard.ui.figures import chart
from dashboard.ui.frame import Page
from dashboard.ui.inputs import uploads
from dashboard.ui.inputs.device_lists import choose_devices
from dashboard.ui.inputs.device_picker import about_only, pick_device
from dashboard.ui.places import PageAddress
from dashboard.ui.sheets import Parameters, Sheet
from dashboard.ui.text import caption, lead
from tunescope.core import catalog
from tunescope.core.filters import Filters
from tunescope.history import upgrade
from tunescope.history.changes import keys_of
from tunescope.identify import known
from tunescope.identify.matching import Identity

EXAMPLE = ("NVIDIA GeForce RTX 3090 [SM8.6]", "NVIDIA H100 80GB HBM3 [SM9.0]", "AMD Radeon RX 6900 XT [gfx1030]")
MOST_CARDS = 40


_CHANGE = Parameters("after", "before", is_change=True, notes=["warning", "cause", "on_reference"])


def to_upgrade(page: Page, row: Row) -> PageAddress:
    """Returns the address of the "If I upgrade" view for the device in a row."""
    return page.link.here(**about_only(device_query(owner_of(row))), view=["upgrade"], show=None, rows=None)


def _filters(page: Page, old: str) -> Filters:
    return sidebar.filters(page, sidebar.TABLE_FACETS, known=catalog.keys_of_both(page.warehouse, old, page.version))


def _choose_cards(page: Page, old: str) -> dict[str, Identity]:
    offered = known.labelled_choices(page.warehouse, old) | known.labelled_choices(page.warehouse, page.version)
    labels = {device: label for label, device in offered.items()}
    return choose_devices(
        page,
        "card",
        "Our cards",
        labels,
        labels,
        [name for name in EXAMPLE if name in offered],
        max_selections=MOST_CARDS,
    )


def our_cards(page: Page, old: str) -> None:
    filters = _filters(page, old)
    if not (cards := _choose_cards(page, old)):
        return
    answer = upgrade.answer_for_cards(page.warehouse, old, page.version, cards, filters, uploads.references(page))
    lead(answer)
    if answer.rows.empty:
        return
    keys = keys_of(catalog.tables(page.warehouse, old), catalog.tables(page.warehouse, page.version))
    kernels = list(dict.fromkeys(kernel for kernel, precision in keys if filters.allows(kernel, precision)))
    chart(charts.cards_by_kernel(upgrade.counted(answer.rows), list(cards), kernels))
    caption("A number counts the precisions that change. Below, a marked value is new.", *answer.notes)
    Sheet(page.link, ["precision", "card"], _CHANGE, leads={"card": partial(to_upgrade, page)}).draw(answer.rows)
    download_csv(answer.rows, "our-cards")


def one_device(page: Page, old: str) -> None:
    filters = _filters(page, old)
    if not (identity := pick_device(page, limits=False)):
        return
    answer = upgrade.answer(page.warehouse, old, page.version, identity, filters, uploads.references(page))
    lead(answer)
    if len(answer.rows):
        caption("A marked value is new, and the old one is below it.", *answer.notes)
        Sheet(page.link, ["precision"], _CHANGE).draw(answer.rows)
        download_csv(answer.rows, "upgrade")
    if len(counted := upgrade.counted(answer.rows)):
        chart(charts.causes(counted))
