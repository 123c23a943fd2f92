"""Changes: what a release or a commit changed, and who is affected."""

import pandas as pd
import streamlit as st

from dashboard.charts import changes as charts
from dashboard.ui import sidebar
from dashboard.ui.figures import chart
from dashboard.ui.frame import Page, choose_version
from dashboard.ui.tables import table
from dashboard.ui.text import caption, finding, method, plain
from dashboard.views import upgrades
from etl.clblast.kernels import describe_parameter
from etl.records import DEFAULT
from tunescope import catalog, resolve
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
    view = page.link.view(VIEWS, resets=["vendor", "type", "architecture", "device", "show"])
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
    rows = filters.apply(everything)
    if everything.empty:
        finding(f"{old} and {page.version} have the same entries.")
        return
    if rows.empty:
        st.info(plain(filters.to_loosen(everything)))
        return
    finding(f"From {old} to {page.version}. {changes.tally(rows)}")
    chart(charts.change_counts(rows, "architecture" if filters.only("vendor") else "vendor"))

    devices = filters.apply(upgrade.affected_devices(page.warehouse, old, page.version))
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
    _part(part, parts[part][1])


def _part(part: str, rows: pd.DataFrame) -> None:
    if rows.empty:
        st.info("None between these versions, with these filters.")
    elif part in ("devices", "affected"):
        caption("The numbers count the tables, of any kernel and precision, in which the device gets other parameters.")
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
    label = page.link.one(
        "of",
        "Device or default",
        list(owners),
        example or next(iter(owners)),
        find=lambda text: labels[resolve.among(labels, text)],
        filter_mode="contains",
    )
    filters = sidebar.filters(page, sidebar.TABLE_FACETS)
    everything = timeline.timeline(page.warehouse, owners[label])
    rows = filters.apply(everything)
    finding(timeline.first_release(page.warehouse, owners[label]))
    if rows.empty:
        st.info(plain(filters.to_loosen(everything)))
        return
    chart(charts.change_counts(rows.assign(device=owners[label].device), "version", rows["version"].unique().tolist()))
    dated = ["date", "subject"] * bool(rows["date"].notna().any())
    shown = ["version", *dated[:1], "change", "kernel", "precision", "difference", *dated[1:]]
    table(rows.iloc[::-1], "timeline", show=shown)


def _growth(page: Page) -> None:
    rows = timeline.growth(page.warehouse)
    totals = rows.groupby("version", sort=False)["devices"].sum()
    finding(
        f"CLBlast went from {totals.iloc[0]} devices in {totals.index[0]} to {totals.iloc[-1]} in {totals.index[-1]}."
    )
    chart(charts.growth(rows))
    table(rows.iloc[::-1], "growth", show=rows.dropna(axis=1, how="all").columns)
