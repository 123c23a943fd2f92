"""What Explore and Outliers show when their filters leave no entry, which is usual for a card that is not listed."""

from contextlib import suppress

import pandas as pd

from dashboard.charts import device as charts
from dashboard.ui import markup, places, sidebar
from dashboard.ui.figures import chart
from dashboard.ui.frame import Page
from dashboard.ui.markup import Fold
from dashboard.ui.text import finding, risk_fold
from dashboard.views.device.question import Question
from etl.errors import UnknownNameError
from tunescope.core.filters import Filters
from tunescope.devices.summary import Summary
from tunescope.identify import matching


def _searched_card(page: Page, filters: Filters, entries: pd.DataFrame) -> Summary | None:
    """Returns what CLBlast does on the card in the search box, if no entry has that name and the card is recognised."""
    if not Filters(search=filters.search).apply(entries).empty:
        return None
    tables = Filters({column: values for column, values in filters.chosen.items() if column in sidebar.TABLE_FACETS})
    with suppress(UnknownNameError):
        card = Question.of(page, tables).summary(matching.by_name(page.warehouse, page.version, filters.search))
        return card if len(card.rows) else None
    return None


def show(page: Page, filters: Filters, entries: pd.DataFrame) -> None:
    to_card = places.to("device", {"device": [filters.search]})
    if card := _searched_card(page, filters, entries):
        doubts = [
            Fold(doubt.title, doubt.details, doubt.is_warning) for doubt in (*card.doubts, *card.doubts_about_time)
        ]
        finding(card.verdict, risk_fold(card.answer.warnings), *doubts)
        markup.sentence("Next: ", ("open it on My device", to_card), " to see what it gets and what may be faster.")
        if card.is_about_time:
            chart(charts.slowdowns(card.slowdowns, card.reference), is_wide=False)
    else:
        finding(filters.to_loosen(entries))
        if filters.search:
            markup.sentence(("See what CLBlast does on that device", to_card))
    sidebar.offer_to_clear(page)
