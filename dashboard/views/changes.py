"""Changes: what a release or a commit changed, and who is affected."""

import pandas as pd
import streamlit as st

from dashboard.charts import changes as charts
from dashboard.ui import sidebar
from dashboard.ui.figures import chart
from dashboard.ui.frame import Page, choose_version
from dashboard.ui.tables import table
from dashboard.ui.text import caption, finding, lead, method, plain
from dashboard.views import upgrades
from etl.clblast.kernels import describe_parameter
from etl.readers.device_reports import Report
from etl.records import DEFAULT
from tunescope import catalog
from tunescope.answers import filled
from tunescope.devices.identify import Identity, device_or_default
from tunescope.history import changes, timeline, upgrade

VIEWS = {
    "versions": "Two versions",
    "cards": "Our cards",
    "upgrade": "If I upgrade",
    "timeline": "One device over time",
    "growth": "Growth",
}
METHOD = """
Entries are matched by kernel, precision, vendor, type, architecture and exact name. A renamed device is one removed
and one added.

**Who is affected**, **Our cards** and **If I upgrade** run CLBlast's lookup in both versions and compare the
parameters that come out, so they include what a device inherits, and work for devices that no table lists. The tables
hold no timings: a change is not known to be faster or slower.

Three releases ship. `tunescope add upstream` loads every release and table-changing commit since 1.1.0.
"""


def show(page: Page) -> None:
    # These names are filters in one view and a device's strings in another.
    view = page.link.view(VIEWS, resets=["vendor", "type", "architecture", "device", "assumed", "show"])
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
    answer = changes.answer(page.warehouse, old, page.version, filters)
    rows = answer.rows
    if everything.empty:
        finding(f"{old} and {page.version} have the same entries.")
        return
    if rows.empty:
        st.info(plain(filters.to_loosen(everything)))
        return
    lead(answer)
    chart(charts.change_counts(rows, "architecture" if filters.only("vendor") else "vendor"))

    devices = upgrade.who_is_affected(page.warehouse, old, page.version, filters)
    is_default, is_changed = rows["device"] == DEFAULT, rows["change"] == "changed"
    tables = (catalog.tables(page.warehouse, version) for version in (old, page.version))
    parts = {
        "defaults": ("Defaults moved", rows[is_default & is_changed]),
        "retuned": ("Retuned", rows[~is_default & is_changed]),
        "devices": ("Devices added or removed", devices[devices["change"] != "changed"]),
        "affected": ("Who is affected", devices[devices["change"] == "changed"]),
        "parameters": ("Parameters", filters.apply(changes.parameter_changes(*tables))),
        "all": ("All", rows),
    }
    first = next(name for name, (_, part) in parts.items() if len(part))
    labels = {name: f"{title} ({len(part):,})" for name, (title, part) in parts.items()}
    part = page.link.one(
        "show", "Show", list(parts), first, buttons=True, format_func=labels.get, label_visibility="collapsed"
    )
    _, shown = parts[part]
    _part(part, shown)


def _part(part: str, rows: pd.DataFrame) -> None:
    if rows.empty:
        st.info("None between these versions, with these filters.")
    elif part in ("devices", "affected"):
        caption(
            "The numbers count the tables in which the device gets other parameters, apart from the precisions in "
            "which its vendor has no entry at all."
        )
        table(rows, part, clicks={"device": upgrades.open_upgrade})
    elif part == "parameters":
        table(rows.assign(meaning=list(map(describe_parameter, rows["kernel"], rows["parameter"]))), part)
    else:
        last = {"defaults": ["difference", "inherited_by"], "retuned": ["difference"], "all": ["change", "after"]}[part]
        table(rows, "changes", show=["kernel", "precision", "entry", *last])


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
    rows, owner = answer.rows, identity.device if identity.device in labels else identity.device.group
    chart(charts.change_counts(rows.assign(device=owner.device), "version", rows["version"].unique().tolist()))
    shown = ["version", *filled(rows, "date"), "change", "kernel", "precision", "difference", *filled(rows, "subject")]
    table(rows.iloc[::-1], "timeline", show=shown)


def _growth(page: Page) -> None:
    rows = timeline.growth(page.warehouse)
    totals = rows.groupby("version", sort=False)["devices"].sum()
    finding(
        f"CLBlast went from {totals.iloc[0]} devices in {totals.index[0]} to {totals.iloc[-1]} in {totals.index[-1]}."
    )
    chart(charts.growth(rows))
    table(rows.iloc[::-1], "growth", show=rows.dropna(axis=1, how="all").columns)
