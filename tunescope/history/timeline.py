"""Follows the tables over all loaded versions: how they grew, and how one device's or default's parameters changed."""

from collections.abc import Sequence

import pandas as pd

from etl.clblast.lookup import as_searched, search_path
from etl.records import DEVICE_COLUMNS, Device, TableKey
from etl.storage.warehouse import Warehouse, remembered
from etl.wording import count
from tunescope.core import catalog
from tunescope.core.answers import sentences
from tunescope.core.filters import Filters
from tunescope.history import speed
from tunescope.history.changes import Changes, difference, kind_of
from tunescope.identify import cautions
from tunescope.identify.matching import Identity
from tunescope.timings.reference import References

# Selects releases and commits. A version that a user added may be incomplete, and has no position in the history.
_IN_HISTORY = "kind != 'added'"
# The days on which the shipped releases were tagged. With history loaded, every version has its commit's date.
_RELEASE_DATES = {"1.5.3": "2022-09-27", "1.6.3": "2024-06-13", "1.7.0": "2026-03-30"}
FEW_RELEASES = "A change may have shipped in a release that is not loaded, and several changes may look like one."


@remembered(1)
def growth(warehouse: Warehouse) -> pd.DataFrame:
    """Returns the number of devices and entries for each version and vendor."""
    return warehouse.query(
        f"""SELECT version, kind, date::VARCHAR AS date, vendor, count(*) AS devices,
            sum(devices.entries)::INTEGER AS entries
        FROM devices JOIN versions USING (version) WHERE {_IN_HISTORY}
        GROUP BY position, version, kind, date, vendor ORDER BY position, vendor"""
    )


def growth_finding(rows: pd.DataFrame) -> str:
    """Returns a sentence that compares the first and the last version in the rows of `growth`."""
    totals = rows.groupby("version", sort=False)["devices"].sum()
    return (
        f"CLBlast went from {totals.iloc[0]} devices in {totals.index[0]} to {totals.iloc[-1]} in {totals.index[-1]}."
    )


@remembered(1)
def everyone(warehouse: Warehouse) -> dict[Device, str]:
    """Returns the label of every device and default in any release or commit."""
    return catalog.labels_of(
        warehouse.query(
            "SELECT DISTINCT vendor, device_type, architecture, device "
            f"FROM entries JOIN versions USING (version) WHERE {_IN_HISTORY}"
        )
    )


@remembered(16)
def _entries_of(warehouse: Warehouse, owner: Device) -> pd.DataFrame:
    entries = warehouse.query(
        "SELECT version, kernel, precision, parameters FROM entries "
        "WHERE vendor = ? AND device_type = ? AND architecture = ? AND device = ?",
        *owner,
    )
    return catalog.in_order(entries, ["kernel", "precision"])


def _dated_versions(warehouse: Warehouse) -> pd.DataFrame:
    """Returns the releases and commits, with a date and with the first loaded `release` that includes each."""
    known = catalog.versions(warehouse).query(_IN_HISTORY)
    return known.assign(
        date=known["date"].astype(object).fillna(known["version"].map(_RELEASE_DATES)),
        release=known["version"].where(known["kind"] == "release").bfill().fillna("not released yet"),
    )


def _changes_along(warehouse: Warehouse, path: Sequence[Device]) -> pd.DataFrame:
    """Returns a row for each version and table in which a device's parameters differ from the previous version's.

    `path` lists the devices and defaults to search, in order. The first that has an entry supplies the parameters.
    """
    by_version: dict[str, dict[TableKey, str]] = {}
    for owner in path:
        entries = _entries_of(warehouse, owner)
        for version, key, parameters in zip(
            entries["version"], catalog.table_keys(entries), entries["parameters"], strict=True
        ):
            by_version.setdefault(version, {}).setdefault(key, parameters)
    rows, was = [], dict[TableKey, str]()
    for version in _dated_versions(warehouse).to_dict("records"):
        now = by_version.get(version["version"], {})
        for key in {**now, **was}:
            before, after = was.get(key, ""), now.get(key, "")
            if before != after:
                when = version["version"], version["date"], version["subject"]
                rows.append(
                    (*when, kind_of(before, after), *key, before, after, difference(before, after), version["release"])
                )
        was = now
    columns = ["version", "date", "subject", "change", "kernel", "precision", "before", "after", "difference"]
    return pd.DataFrame(rows, columns=[*columns, "release"])


@remembered(16)
def timeline(warehouse: Warehouse, owner: Device) -> pd.DataFrame:
    """Returns a row for each version and table in which the entry of a device or a default changed."""
    return _changes_along(warehouse, [owner])


def _finding(rows: pd.DataFrame, where: str) -> str:
    """Says on how many occasions the parameters changed, as the rest of a sentence that starts with them."""
    changed = rows[rows["change"] == "changed"]
    versions = changed["version"].unique().tolist()
    if not versions:
        return f"have not changed since {rows['version'].iloc[0]}" if len(rows) else "have no history"
    when = f"once (in {versions[0]})" if len(versions) == 1 else f"on {len(versions)} occasions"
    return f"changed {when}, with {count(len(changed), 'change')} in all: {speed.in_words(changed, where)}"


def answer(warehouse: Warehouse, version: str, identity: Identity, filters: Filters, references: References) -> Changes:
    """Returns the history of a device's entries, or of the defaults that it uses if no loaded version lists it."""
    owner = as_searched(identity.report.device)
    if is_listed := owner in everyone(warehouse):
        everything, remarks = timeline(warehouse, owner), []
    else:
        everything = _changes_along(warehouse, search_path(owner))
        remarks = sentences(cautions.assumptions(identity), *cautions.of_identity(warehouse, version, identity))
    rows = filters.apply(everything).assign(**dict(zip(DEVICE_COLUMNS, owner, strict=True)))
    rows = speed.with_speed(rows, references)
    where, caveats = references.where(rows), speed.caveats(rows, references)
    if is_listed:
        subject = f"{'These' if filters.chosen else 'The'} parameters of {catalog.label(owner)}"
    else:
        subject = f"No loaded version lists {owner.device}, and {'these' if filters.chosen else 'its'} defaults"
    has_history = (catalog.versions(warehouse)["kind"] == "commit").any()
    return Changes(
        rows,
        verdict=f"{subject} {_finding(rows, where)}.",
        cautions=remarks,
        notes=sentences(
            filters.to_loosen(everything) if rows.empty else "",
            first_release(warehouse, owner) if is_listed else "",
            "" if has_history else FEW_RELEASES,
            *caveats,
        ),
        where=where,
        caveats=caveats,
    )


def first_release(warehouse: Warehouse, owner: Device) -> str:
    """Returns a sentence that names the first loaded release that lists a device or a default."""
    releases = catalog.versions(warehouse).query("kind == 'release'")["version"].tolist()
    having = set(_entries_of(warehouse, owner)["version"])
    first = next((release for release in releases if release in having), None)
    if first is None:
        return f"No loaded release has {catalog.label(owner)} yet."
    if first == releases[0]:
        return f"{catalog.label(owner)} is already in {first}, the oldest loaded release."
    before = releases[releases.index(first) - 1]
    return f"{catalog.label(owner)} is first in {first}; the loaded release before it, {before}, lacks it."


def previous_release(warehouse: Warehouse, version: str) -> str:
    """Returns the release to compare a version with: the one before it, or the next one if there is none."""
    known = catalog.versions(warehouse)
    place, releases = known["version"].tolist().index(version), known[known["kind"] == "release"]
    earlier = releases.loc[releases.index < place, "version"]
    return str(earlier.iloc[-1] if len(earlier) else releases.loc[releases.index > place, "version"].iloc[0])


def other_release(warehouse: Warehouse, old: str, new: str) -> str | None:
    """Returns the newest release before both versions, which makes a wider comparison, or None if there is none."""
    known = catalog.versions(warehouse)
    place = min(map(known["version"].tolist().index, (old, new)))
    earlier = known.iloc[:place].query("kind == 'release'")["version"]
    return str(earlier.iloc[-1]) if len(earlier) else None
