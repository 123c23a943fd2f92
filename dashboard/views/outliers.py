"""The Outliers page lists entries that are slow on a reference, far from their peers, or caught by a check."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import pandas as pd
import streamlit as st

from dashboard.charts import outliers as charts
from dashboard.charts.explore import entries_by_vendor
from dashboard.ui import markup, sidebar
from dashboard.ui.columns import Row, sentence_case
from dashboard.ui.downloads import download, download_csv
from dashboard.ui.figures import chart
from dashboard.ui.frame import Page
from dashboard.ui.inputs import uploads
from dashboard.ui.markup import Cell, Fold
from dashboard.ui.sheets import Sheet
from dashboard.ui.tabs import view_with_more
from dashboard.ui.text import caption, finding, first_sentence, glossary, method, reference_fold
from dashboard.views import no_entries, outlier_details
from etl import scoring
from etl.errors import UnknownNameError
from etl.records import DEFAULT
from etl.wording import excerpt, speed_change
from tunescope.core import catalog
from tunescope.core.answers import filled
from tunescope.core.filters import Filters
from tunescope.tables import against_defaults, checks, explore, outliers, slow
from tunescope.timings.reference import References

_BY_TIME = {"worse": against_defaults.against_default, "slow": against_defaults.against_best}
_TIME_COLUMNS = {
    "worse": {"doublings": "Against default"},
    "slow": {"doublings": "Against the best", "devices": "Devices"},
}
LISTS = {"worse": "Slower than the default", "slow": "Slower than the best", "ranked": "Unusual values"}
CHECKS = {
    "wrong-results": "Wrong results",
    "gemmk-bug": "Wrong before 1.6.3",
    "constraints": "Broken rules",
    "thresholds": "Thresholds",
    "names": "Similar names",
}
MORE_VIEWS = CHECKS | {"odd": "Is unusual slow?"}
SHOW = {"all": "Devices and defaults", "devices": "Devices only", "defaults": "Defaults only"}
METHOD = f"""
Times come from a **reference**, one device on which every shipped configuration was timed. An entry's **default** is
the one that CLBlast would use without it, and the **best** is the fastest shipped configuration. Both lists go by
the time lost on recent devices, in single precision and in matrix multiplication, but the first has devices before
defaults. The **proposal** is the fastest configuration on the reference that fits the devices' known limits and
triggers no known wrong-result bug. A slow entry without a proposal is counted, but is not listed or drawn.

An entry's **peers** are the other devices under the same default that use the same GEMM kernel (GEMMK). With fewer
than {scoring.LEAST_PEERS} peers, the group widens from architecture to vendor to all devices.

Each size, including the work-group size, is measured in doublings from the default. If the default uses the other GEMM
kernel, the peers' median replaces it. A size's **score** is how far it lies beyond the middle half of the peers, plus
how far it lies beyond the middle 95% of all devices in the table. An entry has the score of its most unusual size.
Switches have only two values and are not scored. The chart shows each entry at its most unusual size.

A **default** is compared with the devices that it covers. If most of them use the other GEMM kernel, it scores
{scoring.VARIANT_SCORE:g} times the share that do.
"""


def show(page: Page) -> None:
    filters = sidebar.filters(page, also_cleared=["show"])
    with st.sidebar:
        kind = page.link.one("show", "Show", list(SHOW), "all", resets=["entry"], format_func=SHOW.get)
    references = sidebar.references(page)
    filters = replace(filters, search=_ask_for_card(page))
    everything = catalog.entries(page.warehouse, page.version)
    is_timed = slow.has_reference(filters.apply(everything), references)
    is_about_scores = page.link.query.keys() & {"entry", "against", "sensitivity"}
    first = "worse" if is_timed and not is_about_scores else "ranked"
    view = view_with_more(page.link, LISTS, "Other checks", MORE_VIEWS, first, ["entry", "rows", "sort"])
    if kind != "all":
        filters = filters.narrowed("device", [DEFAULT]) if kind == "defaults" else replace(filters, defaults=False)

    notes: Sequence[str] = ()
    if filters.apply(everything).empty:
        no_entries.show(page, filters, everything)
    elif view in _BY_TIME and is_timed:
        notes = _slow(page, view, filters, references)
    elif view in (*_BY_TIME, "ranked"):
        if view in _BY_TIME:
            caption("None of these entries was timed, so these are the unusual ones.")
        notes = _unusual(page, filters, references)
    elif view == "odd":
        notes = _odd_against_slow(page, filters, references)
    else:
        _check(page, view, filters, references)
    method(METHOD, notes)


def _suggest_other_lists(page: Page, filters: Filters, references: References) -> None:
    """Draws links to the other lists that have entries for these filters, for when this list is empty."""
    links = []
    if found := len(slow.answer(page.warehouse, page.version, filters, references).rows):
        links.append((f"{LISTS['slow']}: {found:,}", page.link.here(view=["slow"])))
    for name in ("wrong-results", "constraints"):
        if found := len(filters.apply(checks.checks(page.warehouse, page.version)[name])):
            links.append((f"{checks.CHECKS[name].title}: {found:,}", page.link.here(view=[name])))
    for against in outliers.BASELINES:
        if found := len(filters.apply(outliers.ranking(page.warehouse, page.version, against, "high").rows)):
            there = page.link.here(view=["ranked"], against=[against], sensitivity=["high"])
            links.append((f"Unusual against the {against} default, at high sensitivity: {found:,}", there))
    for other in [] if references.asked else references.known[:1]:
        if found := len(slow.answer(page.warehouse, page.version, filters, references.named(other.name)).rows):
            there = page.link.here(view=["slow"], reference=[other.name])
            links.append((f"Slow {other.where}, which may say nothing about another vendor: {found:,}", there))
    st.markdown("These lists have entries for the same filters:" if links else "Loosen a filter to see others.")
    for link in links:
        markup.sentence(link)


def _ask_for_card(page: Page) -> str:
    return page.link.text(
        "search",
        "Only one card",
        resets=["entry", "rows"],
        placeholder="All cards. Type a name, such as RTX 4070.",
        icon=":material/search:",
        width=520,
    )


def _next_step() -> None:
    markup.sentence("Next: click an orange dot. The panel then shows why it stands out.")


def _chosen_key(page: Page, rows: pd.DataFrame) -> tuple[str, int]:
    """Returns the chosen entry's `entry_setting`, and the index of its row."""
    keys = charts.entry_settings(rows)

    def find(text: str) -> str:
        if text not in keys:
            raise UnknownNameError(f"This list lacks the entry {excerpt(text.replace('|', ' '), 120)}")
        return text

    chosen, *_ = [*page.link.read("entry", find), keys[0]]
    page.link.pin("entry", chosen)
    return chosen, int(rows.index[keys.index(chosen)])


def _time_cell(row: Row) -> Cell:
    """Words an outlier's time. It has no colour, which would mark nothing where every row is slow."""
    return Cell(speed_change(2 ** row["doublings"]), "number reference")


def _list(page: Page, view: str, rows: pd.DataFrame, chosen: str, labels: dict[str, str]) -> None:
    Sheet(
        page.link,
        ["entry", "table", *labels],
        labels=labels,
        leads={"entry": lambda row: page.link.here(view=[view], entry=[charts.entry_setting(row)])},
        is_chosen=lambda row: charts.entry_setting(row) == chosen,
        cells={"doublings": _time_cell},
        most_pixels=400,
    ).draw(rows)


def _slow(page: Page, view: str, filters: Filters, references: References) -> Sequence[str]:
    timed = _BY_TIME[view](page.warehouse, page.version, filters, references)
    caveats = references.caveats(timed.everything)
    where = references.where(timed.everything)
    timing = reference_fold(where, caveats)
    finding(timed.sentence, timing._replace(title=f"Tested {where}. Their own cards may differ."))
    if timed.outliers.empty:
        _suggest_other_lists(page, filters, references)
        return timed.notes
    rows = against_defaults.placed(timed.outliers, timed.everything)
    chosen, index = _chosen_key(page, rows)
    _next_step()
    left, right = markup.with_details([3, 2], gap="medium")
    with left:
        chart(charts.against_defaults(timed.everything, rows, chosen, view, sentence_case(timed.rule)), is_wide=False)
        _list(page, view, rows, chosen, _TIME_COLUMNS[view])
        with st.container(horizontal=True):
            download_csv(timed.outliers, view)
            patch = partial(slow.patch, page.warehouse, page.version, timed.outliers, references)
            download("Download all as a patch", patch, f"tunescope-{view}.patch")
    with right:
        outlier_details.slow_entry(page, timed.outliers.loc[[index]], references)
    return [note for note in timed.notes if note not in caveats]


def _unusual(page: Page, filters: Filters, references: References) -> Sequence[str]:
    with st.sidebar:
        against = page.link.one(
            "against", "Against the default of", outliers.BASELINES, "architecture", resets=["entry"]
        )
        useful = outliers.first_useful_sensitivity(page.warehouse, page.version, against, filters)
        sensitivity = page.link.one(
            "sensitivity", "Sensitivity", list(outliers.SENSITIVITIES), useful, resets=["entry"]
        )
    answer = outliers.answer(
        page.warehouse, page.version, against, sensitivity, filters, uploads.evidence(page), references
    )
    sentence, caveat = first_sentence(answer.verdict)
    score = (
        "An entry's score is how many doublings one of its sizes lies beyond similar devices, plus how many beyond "
        f"nearly all devices. 0 is typical. At {sensitivity} sensitivity, this list starts at "
        f"{outliers.SENSITIVITIES[sensitivity]:g}. Only a measurement can tell whether such an entry is slow."
    )
    finding(sentence, Fold(caveat, [score]))
    if answer.rows.empty:
        _suggest_other_lists(page, filters, references)
        return ()
    scored = against_defaults.by_size(page.warehouse, page.version, filters, against)
    rows = explore.most_used_precision_first(against_defaults.placed(answer.rows, scored))
    chosen, index = _chosen_key(page, rows)
    _next_step()
    left, right = markup.with_details([3, 2], gap="medium")
    with left:
        chart(charts.against_defaults(scored, rows, chosen, "ranked", "Unusual"), is_wide=False)
        times = dict.fromkeys(filled(rows, "reference_slowdown"), sentence_case(references.where(rows)))
        _list(page, "ranked", rows, chosen, {"score": "Score"} | times)
        download_csv(answer.rows, "outliers")
    outlier = outliers.ranking(page.warehouse, page.version, against, sensitivity).outliers[index]
    with right:
        outlier_details.unusual_entry(page, outlier, rows.loc[index, "measured"], against, references)
    glossary(outlier.table.kernel, outlier.table.names)
    return answer.notes


def _odd_against_slow(page: Page, filters: Filters, references: References) -> Sequence[str]:
    oddness = slow.oddness(page.warehouse, page.version, filters, references)
    rows, (sentence, correlation) = oddness.rows, first_sentence(oddness.sentence)
    finding(sentence, reference_fold(references.where(rows), references.caveats(rows)))
    if rows.empty:
        _suggest_other_lists(page, filters, references)
        return ()
    figure = charts.odd_against_slow(rows, outliers.SENSITIVITIES["normal"], slow.SLOW, references.where(rows))
    chart(figure, is_wide=False)
    labels = {"reference_slowdown": f"Against the best {references.where(rows)}"}
    slowest = rows.sort_values("reference_slowdown", ascending=False)
    Sheet(page.link, ["entry", "table", "score", *labels], labels=labels).draw(slowest)
    download_csv(rows, "odd-against-slow")
    return [correlation, "The score is against the architecture's default, at normal sensitivity."]


def _check(page: Page, name: str, filters: Filters, references: References) -> None:
    answer = checks.answer(page.warehouse, page.version, name, filters, references)
    finding(checks.finding(name, answer.rows))
    caption(*answer.notes)
    if answer.rows.empty:
        _suggest_other_lists(page, filters, references)
        return
    chart(entries_by_vendor(explore.count_by_vendor(answer.rows, "vendor"), "vendor"), is_wide=False)
    subject = ["device", "vendor", "architecture"] if name == "names" else ["entry", "table"]
    Sheet(page.link, [*subject, "reason"]).draw(answer.rows)
    download_csv(answer.rows, name)
