"""The Changes page shows what a release or a commit changed, and which devices are affected."""

from collections.abc import Callable, Sequence
from functools import partial

import pandas as pd
import streamlit as st

from dashboard.charts import changes as charts
from dashboard.ui import markup, sidebar
from dashboard.ui.columns import Row
from dashboard.ui.downloads import download_csv
from dashboard.ui.figures import chart
from dashboard.ui.frame import Page, choose_version
from dashboard.ui.markup import Cell, Fold
from dashboard.ui.sheets import Sheet
from dashboard.ui.text import caption, finding, method
from dashboard.views import changed_rows, upgrades
from etl.clblast.kernels import describe_parameter
from etl.readers.device_reports import Report
from tunescope.core import catalog
from tunescope.core.answers import filled
from tunescope.core.filters import Filters
from tunescope.history import changes, timeline, upgrade
from tunescope.identify.matching import Identity, device_or_default
from tunescope.timings.reference import References

VIEWS = {
    "versions": "Two versions",
    "cards": "Our cards",
    "upgrade": "If I upgrade",
    "timeline": "One device over time",
    "growth": "Growth",
}
# These URL parameters are filters in one view and identify a device in another, so switching views clears them.
_OF_ONE_VIEW = ["vendor", "type", "architecture", "device", "assumed", "show", "rows"]
_PARTS = {
    "defaults": "Changed defaults",
    "retuned": "Changed device entries",
    "devices": "Devices added or removed",
    "affected": "Changes by device",
    "parameters": "Parameter names",
    "all": "All entries",
}
METHOD = """
Entries are matched by kernel, precision, vendor, type, architecture and exact name. A renamed device counts as one
removed and one added.

**Changes by device**, **Our cards** and **If I upgrade** run CLBlast's lookup in both versions and compare the
parameters that come out, so they include what a device inherits, and work for devices that no table lists.

The tables hold no timings. Whether a change is faster or slower is known only on a **reference**, one device on which
every configuration of one version was timed. The devices that use the entry may behave differently. A
change of less than 10% is **within noise**.

A risk of wrong results is **new** if a routine can fail in a table where it could not before. It can be **gone**
because the parameters changed, or because the release fixed CLBlast's code.

Three releases are included. `tunescope add upstream` loads every release and table-changing commit since 1.1.0.
"""


def show(page: Page) -> None:
    view = page.link.view(VIEWS, resets=_OF_ONE_VIEW)
    if view == "growth":
        notes = _growth(page)
    elif view == "timeline":
        notes = _timeline(page)
    else:
        with st.sidebar:
            previous = timeline.previous_release(page.warehouse, page.version)
            old = choose_version(page.link, page.warehouse, "from", "Compared with", previous)
        notes = {"versions": _versions, "cards": upgrades.our_cards, "upgrade": upgrades.one_device}[view](page, old)
    method(METHOD, notes)


def _versions(page: Page, old: str) -> Sequence[str]:
    everything = changes.diff(page.warehouse, old, page.version)
    filters = sidebar.filters(page, rows=everything, known=catalog.keys_of_both(page.warehouse, old, page.version))
    references = sidebar.references(page)
    answer = changes.answer(page.warehouse, old, page.version, filters, references)
    if everything.empty:
        finding(f"{old} and {page.version} have the same entries.", changed_rows.risk_fold(answer))
        upgrades.offer_more(page, old, Filters())
        return []
    if answer.rows.empty:
        sidebar.nothing_matches(page, filters.to_loosen(everything))
        return []
    changed = answer.rows[answer.rows["change"] == "changed"]
    changed_rows.lead(page, answer, changed, references, headline=changes.headline(answer, old, page.version, filters))
    to_own_card = page.link.here(view=["upgrade"], **dict.fromkeys(_OF_ONE_VIEW))
    causes = [
        f"With certain parameters, known bugs make calls such as {call} return wrong values. "
        for call in answer.risks.new_calls[:1]
    ]
    markup.sentence(*causes, "Next: ", ("check whether your device is affected", to_own_card), ".")

    parts = upgrade.breakdown(page.warehouse, old, page.version, filters, answer.rows)
    if parts["parameters"].empty and page.link.query.get("show") != ["parameters"]:  # few versions add a parameter
        parts = {name: part for name, part in parts.items() if name != "parameters"}
    first = next(name for name, part in parts.items() if len(part))
    labels = {name: f"{_PARTS[name]} ({len(part):,})" for name, part in parts.items()}
    picture = st.container()
    part = page.link.one(
        "show",
        "Show",
        list(parts),
        first,
        buttons=True,
        resets=["rows"],
        format_func=labels.get,
        label_visibility="collapsed",
    )
    with picture:
        group = "architecture" if filters.only("vendor") else "vendor"
        if part == "all" or changed.empty:
            chart(charts.change_counts(answer.rows, group), is_wide=False)
        else:
            chart(charts.by_group(changed, group, answer.where, answer.risks.newly_at_risk), is_wide=False)

    rows = parts[part]
    if rows.empty:
        markup.sentence("There are none here. ", ("Show all changes", page.link.here(show=["all"])))
    elif part in ("devices", "affected"):
        _devices(page, old, part, rows, filters, references)
    elif part == "parameters":
        rows = rows.assign(meaning=list(map(describe_parameter, rows["kernel"], rows["parameter"])))
        Sheet(page.link, ["kernel", "parameter", "change", "meaning"]).draw(rows)
        download_csv(rows, part)
    else:
        columns = ["entry", "table", "change"] if part == "all" else ["entry", "table"]
        details = ["inherited_by"] if part == "defaults" else []
        changed_rows.table(page, changed_rows.notable_first(rows), answer.where, columns, details, filters)
        download_csv(rows, "changes")
    return [answer.verdict, *answer.other_notes]


def _devices(page: Page, old: str, part: str, rows: pd.DataFrame, filters: Filters, references: References) -> None:
    rows = upgrade.with_outcomes(page.warehouse, old, page.version, rows, filters, references)
    columns = ["device", "architecture", *(["change"] if part == "devices" else []), *upgrade.OUTCOME_COLUMNS]
    Sheet(
        page.link,
        [*columns, *filled(rows, "risk"), "through_own_entries", "through_defaults"],
        labels={"risk": changed_rows.RISK_LABEL, "through_own_entries": "Own entries", "through_defaults": "Defaults"},
        leads={"device": partial(upgrades.to_upgrade, page)},
        cells={"risk": changed_rows.risk_cell} | {name: partial(_count_cell, name) for name in upgrade.OUTCOME_COLUMNS},
    ).draw(rows.sort_values(["slower", "faster"], ascending=False, kind="stable"))
    caption(
        "The numbers count the tables in which the device's parameters change: first by their time on the reference, "
        "then by cause. Precisions in which its vendor has no entry are not counted."
    )
    download_csv(rows, part)


def _count_cell(column: str, row: Row) -> Cell:
    look = changed_rows.LOOKS[upgrade.OUTCOME_COLUMNS[column]]
    return Cell(str(row[column]), f"number {look}") if row[column] else Cell()


def _newest_first(
    rows: pd.DataFrame, within: Callable[[pd.DataFrame], pd.DataFrame] = lambda rows: rows
) -> pd.DataFrame:
    """Reverses the order of the versions. `within` orders the rows of each."""
    return pd.concat([within(own) for _, own in rows.groupby("version", sort=False)][::-1])


def _timeline(page: Page) -> Sequence[str]:
    labels = timeline.everyone(page.warehouse)
    owners = {label: owner for owner, label in labels.items()}
    example = next(
        (label for owner, label in labels.items() if owner.level == "vendor" and owner.vendor == "NVIDIA"), None
    )
    name = page.link.one(
        "of",
        "Device or default: pick or type any",
        list(dict.fromkeys([*owners, *page.link.query.get("of", [])])),
        example or next(iter(owners)),
        find=lambda text: text,
        accept_new_options=True,
        filter_mode="contains",
    )
    filters, references = sidebar.filters(page, sidebar.TABLE_FACETS), sidebar.references(page)
    identity = (
        Identity(Report(owners[name])) if name in owners else device_or_default(page.warehouse, page.version, name)
    )
    answer = timeline.answer(page.warehouse, page.version, identity, filters, references)
    if answer.rows.empty:
        sidebar.nothing_matches(page, answer.notes[0])
        return []
    rows = answer.rows
    few = Fold("Only some releases are loaded", [note for note in answer.notes if note == timeline.FEW_RELEASES])
    changed_rows.lead(page, answer, rows[rows["change"] == "changed"], references, few)
    chart(charts.by_release(rows, answer.where), is_wide=False)
    newest_first = _newest_first(rows, changed_rows.notable_first)
    columns = ["table", "release", *filled(rows, "date"), "change"]
    changed_rows.table(page, newest_first, answer.where, columns, filled(rows, "subject"), filters)
    download_csv(rows.iloc[::-1], "timeline")
    return [note for note in answer.other_notes if note != timeline.FEW_RELEASES]


def _growth(page: Page) -> Sequence[str]:
    rows = timeline.growth(page.warehouse)
    finding(timeline.growth_finding(rows))
    chart(charts.growth(rows), is_wide=False)
    Sheet(page.link, list(rows.dropna(axis=1, how="all").columns)).draw(_newest_first(rows))
    download_csv(rows.iloc[::-1], "growth")
    return []
