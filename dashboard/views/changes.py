"""The Changes page shows what a release or a commit changed, and which devices are affected."""

from functools import partial

import pandas as pd
import streamlit as st

from dashboard.charts import changes as charts
from dashboard.ui import sidebar
from dashboard.ui.downloads import download_csv
from dashboard.ui.figures import chart, grid
from dashboard.ui.frame import Page, choose_version
from dashboard.ui.sheets import Parameters, Sheet
from dashboard.ui.text import caption, finding, lead, method, plain
from dashboard.views import upgrades
from etl.clblast.kernels import describe_parameter
from etl.readers.device_reports import Report
from tunescope.core import catalog
from tunescope.core.answers import filled
from tunescope.history import changes, timeline, upgrade
from tunescope.identify.matching import Identity, device_or_default

VIEWS = {
    "versions": "Two versions",
    "cards": "Our cards",
    "upgrade": "If I upgrade",
    "timeline": "One device over time",
    "growth": "Growth",
}
_PARTS = {
    "defaults": "Defaults moved",
    "retuned": "Retuned",
    "devices": "Devices added or removed",
    "affected": "Who is affected",
    "parameters": "Parameters",
    "all": "All",
}
METHOD = """
Entries are matched by kernel, precision, vendor, type, architecture and exact name. A renamed device counts as one
removed and one added.

**Who is affected**, **Our cards** and **If I upgrade** run CLBlast's lookup in both versions and compare the
parameters that come out, so they include what a device inherits, and work for devices that no table lists.

The tables hold no timings. Whether a change is faster or slower is known only on a **reference**, one device on which
every configuration of one version was timed. The devices that use the entry may behave differently.

Three releases are included. `tunescope add upstream` loads every release and table-changing commit since 1.1.0.
"""


def show(page: Page) -> None:
    # These URL parameters are filters in one view and identify a device in another, so switching views clears them.
    view = page.link.view(VIEWS, resets=["vendor", "type", "architecture", "device", "assumed", "show", "rows"])
    if view == "growth":
        _growth(page)
    elif view == "timeline":
        _timeline(page)
    else:
        with st.sidebar:
            previous = timeline.previous_release(page.warehouse, page.version)
            old = choose_version(page.link, page.warehouse, "from", "Compared with", previous)
        {"versions": _versions, "cards": upgrades.our_cards, "upgrade": upgrades.one_device}[view](page, old)
    method(METHOD)


def _versions(page: Page, old: str) -> None:
    everything = changes.diff(page.warehouse, old, page.version)
    filters = sidebar.filters(page, rows=everything, known=catalog.keys_of_both(page.warehouse, old, page.version))
    answer = changes.answer(page.warehouse, old, page.version, filters, sidebar.references(page))
    rows = answer.rows
    if everything.empty:
        finding(f"{old} and {page.version} have the same entries.")
        return
    if rows.empty:
        st.info(plain(filters.to_loosen(everything)))
        return
    lead(answer)
    caption(*answer.notes)

    parts = upgrade.breakdown(page.warehouse, old, page.version, filters, rows)
    first = next(name for name, part in parts.items() if len(part))
    labels = {name: f"{_PARTS[name]} ({len(part):,})" for name, part in parts.items()}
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
    _part(page, part, parts[part])
    if part == "all":
        chart(charts.change_counts(rows, "architecture" if filters.only("vendor") else "vendor"))


def _part(page: Page, part: str, rows: pd.DataFrame) -> None:
    if rows.empty:
        st.info("None between these versions, with these filters.")
        return
    if part in ("devices", "affected"):
        Sheet(page.link, list(rows.columns), leads={"device": partial(upgrades.to_upgrade, page)}).draw(rows)
        caption(
            "The numbers count the tables in which the device's parameters change. Precisions in which its vendor "
            "has no entry are not counted."
        )
    elif part == "parameters":
        rows = rows.assign(meaning=list(map(describe_parameter, rows["kernel"], rows["parameter"])))
        Sheet(page.link, list(rows.columns)).draw(rows)
    elif part == "all":
        grid(catalog.with_labels(rows), ["change", "kernel", "precision", "entry", "difference", "after"])
    else:
        parameters = Parameters("after", "before", is_change=True, notes=["on_reference", "inherited_by"])
        Sheet(page.link, ["precision", "entry"], parameters, {"inherited_by": "Inherited by"}).draw(rows)
        caption("A marked value is new, and the old one is below it.")
    download_csv(rows, part if part in ("devices", "affected", "parameters") else "changes")


def _timeline(page: Page) -> None:
    labels = timeline.everyone(page.warehouse)
    owners = {label: owner for owner, label in labels.items()}
    example = next(
        (label for owner, label in labels.items() if owner.level == "vendor" and owner.vendor == "NVIDIA"), None
    )
    name = page.link.one(
        "of",
        "Device or default",
        list(dict.fromkeys([*owners, *page.link.query.get("of", [])])),
        example or next(iter(owners)),
        find=lambda text: text,
        accept_new_options=True,
        filter_mode="contains",
    )
    filters = sidebar.filters(page, sidebar.TABLE_FACETS)
    identity = (
        Identity(Report(owners[name])) if name in owners else device_or_default(page.warehouse, page.version, name)
    )
    answer = timeline.answer(page.warehouse, page.version, identity, filters)
    lead(answer)
    if answer.rows.empty:
        st.info(plain(" ".join(answer.notes)))
        return
    rows = answer.rows
    caption(
        "" if "of" in page.link.query else "This is an example: pick or type any device above.",
        "A marked value is new, and the old one is below it.",
        *answer.notes,
    )
    parameters = Parameters("after", "before", is_change=True, notes=filled(rows, "subject"))
    Sheet(page.link, ["precision", "release", *filled(rows, "date"), "change"], parameters).draw(
        catalog.in_order(rows, ["kernel", "precision"])
    )
    download_csv(rows.iloc[::-1], "timeline")


def _growth(page: Page) -> None:
    rows = timeline.growth(page.warehouse)
    finding(timeline.growth_finding(rows))
    chart(charts.growth(rows), is_wide=False)
    Sheet(page.link, list(rows.dropna(axis=1, how="all").columns)).draw(rows.iloc[::-1])
    download_csv(rows.iloc[::-1], "growth")
