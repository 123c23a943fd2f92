"""The tables over time: their growth, and the story of one device or default."""

import pandas as pd

from etl.records import Device
from etl.warehouse import Warehouse, remembered
from tunescope import catalog
from tunescope.history.changes import difference, kind_of

# What was added by hand may be partial, and has no place in time.
_IN_TIME = "kind != 'added'"


@remembered(1)
def growth(warehouse: Warehouse) -> pd.DataFrame:
    """A row per version and vendor."""
    return warehouse.query(
        f"""SELECT version, kind, date::VARCHAR AS date, vendor, count(*) AS devices,
            sum(devices.entries)::INTEGER AS entries
        FROM devices JOIN versions USING (version) WHERE {_IN_TIME}
        GROUP BY position, version, kind, date, vendor ORDER BY position, vendor"""
    )


@remembered(1)
def everyone(warehouse: Warehouse) -> dict[Device, str]:
    """Every device and default of any version, with its label."""
    return catalog.labels_of(
        warehouse.query(
            "SELECT DISTINCT vendor, device_type, architecture, device "
            f"FROM entries JOIN versions USING (version) WHERE {_IN_TIME}"
        )
    )


@remembered(16)
def _entries_of(warehouse: Warehouse, owner: Device) -> pd.DataFrame:
    return warehouse.query(
        "SELECT version, kernel, precision, parameters FROM entries "
        "WHERE vendor = ? AND device_type = ? AND architecture = ? AND device = ?",
        *owner,
    )


@remembered(16)
def timeline(warehouse: Warehouse, owner: Device) -> pd.DataFrame:
    """A row per version and table in which the entry of a device or a default changed."""
    by_version: dict[str, dict[tuple[str, int], str]] = {}
    for row in catalog.in_order(_entries_of(warehouse, owner), ["kernel", "precision"]).itertuples():
        by_version.setdefault(row.version, {})[row.kernel, row.precision] = row.parameters
    rows, was = [], dict[tuple[str, int], str]()
    for version in catalog.versions(warehouse).query(_IN_TIME).itertuples():
        now = by_version.get(version.version, {})
        for key in {**now, **was}:
            before, after = was.get(key, ""), now.get(key, "")
            if before != after:
                where = version.version, version.date, version.subject
                rows.append((*where, kind_of(before, after), *key, before, after, difference(before, after)))
        was = now
    columns = ["version", "date", "subject", "change", "kernel", "precision", "before", "after", "difference"]
    return pd.DataFrame(rows, columns=columns)


def first_release(warehouse: Warehouse, owner: Device) -> str:
    """In words, the first loaded release that has a device or a default."""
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
    """The release to compare a version with: the one before it, or the next if it is the oldest."""
    known = catalog.versions(warehouse)
    place, releases = known["version"].tolist().index(version), known[known["kind"] == "release"]
    earlier = releases.loc[releases.index < place, "version"]
    return str(earlier.iloc[-1] if len(earlier) else releases.loc[releases.index > place, "version"].iloc[0])
