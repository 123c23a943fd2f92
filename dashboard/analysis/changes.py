"""What differs between two sets of tables, and who is affected."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import pandas as pd

from dashboard.analysis import catalog
from dashboard.analysis.catalog import Table, TableKey
from dashboard.analysis.inheritance import heirs
from etl.clblast.kernels import kernel_key
from etl.clblast.lookup import answering, as_searched
from etl.readers.device_reports import Report
from etl.records import DEFAULT, DEVICE_COLUMNS, KEY_COLUMNS, Device, parse_parameters
from etl.warehouse import Warehouse, remembered

COLUMNS = ["change", *KEY_COLUMNS, "before", "after", "difference", "inherited_by"]
Tables = Mapping[TableKey, Table]


def difference(before: str, after: str) -> str:
    """The parameters that differ: `WGS2 256→128`. One that came or went has a dash on its other side."""
    if not before or not after:
        return ""
    old, new = parse_parameters(before), parse_parameters(after)
    moved = [name for name in sorted(old | new) if old.get(name) != new.get(name)]
    return ", ".join(f"{name} {old.get(name, '–')}→{new.get(name, '–')}" for name in moved)


def kind_of(before: str, after: str) -> str:
    return "changed" if before and after else "added" if after else "removed"


def _entries(tables: Tables, key: TableKey) -> dict[Device, str]:
    return tables[key].entries if key in tables else {}


def _keys(old: Tables, new: Tables) -> list[TableKey]:
    return sorted({*old, *new}, key=lambda key: (kernel_key(key[0]), key[1]))


def between(old: Tables, new: Tables, devices: Iterable[Device]) -> pd.DataFrame:
    """A row per entry that was added, removed or changed. A default's row says who inherits it among `devices`."""
    rows, listed = [], list(devices)
    for key in _keys(old, new):
        was, now = _entries(old, key), _entries(new, key)
        # Only a device without an entry can inherit, and most have one.
        lacking = {False: [one for one in listed if one not in was], True: [one for one in listed if one not in now]}
        for owner in sorted({*now, *was}):
            before, after = was.get(owner, ""), now.get(owner, "")
            if before != after:
                inherited_by = (
                    heirs(owner, now if after else was, lacking[bool(after)]).in_words()
                    if owner.device == DEFAULT
                    else ""
                )
                rows.append(
                    (kind_of(before, after), *key, *owner, before, after, difference(before, after), inherited_by)
                )
    return pd.DataFrame(rows, columns=COLUMNS)


@remembered(4)
def diff(warehouse: Warehouse, old: str, new: str) -> pd.DataFrame:
    return between(
        catalog.tables(warehouse, old), catalog.tables(warehouse, new), catalog.listed_devices(warehouse, new)
    )


def tally(changes: pd.DataFrame) -> str:
    """The counts of a diff in words."""
    parts = []
    for change in ("added", "changed", "removed"):
        rows = changes[changes["change"] == change]
        if len(rows):
            defaults = int((rows["device"] == DEFAULT).sum())
            parts.append(
                f"{len(rows):,} {change} ({defaults:,} of them {'a default' if defaults == 1 else 'defaults'})"
            )
    return f"Entries: {', '.join(parts)}." if parts else "No entry differs."


@remembered(4)
def device_changes(warehouse: Warehouse, old: str, new: str) -> pd.DataFrame:
    """A row per device that either version lists and whose answers change, through the lookup."""
    was, now = (set(catalog.listed_devices(warehouse, version)) for version in (old, new))
    pairs = [
        (_entries(catalog.tables(warehouse, old), key), _entries(catalog.tables(warehouse, new), key))
        for key in _keys(catalog.tables(warehouse, old), catalog.tables(warehouse, new))
    ]
    rows = []
    for device in was | now:
        own = inherited = 0
        for before, after in pairs:
            first, second = answering(device, before), answering(device, after)
            if (before[first] if first else "") != (after[second] if second else ""):
                own += device in (first, second)
                inherited += device not in (first, second)
        change = "changed" if device in was and device in now else "added" if device in now else "removed"
        if own or inherited or change != "changed":
            rows.append((change, *device, own, inherited))
    found = pd.DataFrame(rows, columns=["change", *DEVICE_COLUMNS, "through_own_entries", "through_defaults"])
    return catalog.in_order(found, ["change", *DEVICE_COLUMNS])


def parameter_changes(old: Tables, new: Tables) -> pd.DataFrame:
    """A row per kernel and parameter that came or went."""
    was, now = ({(table.kernel, name) for table in tables.values() for name in table.names} for tables in (old, new))
    rows = [("added" if pair in now else "removed", *pair) for pair in sorted(was ^ now)]
    return pd.DataFrame(rows, columns=["change", "kernel", "parameter"])


@dataclass(frozen=True)
class Upgrade:
    tables: int
    # A row per table in which the device gets other parameters.
    rows: pd.DataFrame


def upgrade(warehouse: Warehouse, old: str, new: str, report: Report) -> Upgrade:
    """What changes for one device, listed or not, in the precisions that it is not known to lack."""
    device, rows = as_searched(report.device), []
    was, now = catalog.tables(warehouse, old), catalog.tables(warehouse, new)
    keys = [key for key in _keys(was, now) if key[1] not in report.limits.lacks_precisions]
    for key in keys:
        before, after = _entries(was, key), _entries(now, key)
        first, second = answering(device, before), answering(device, after)
        texts = before[first] if first else "", after[second] if second else ""
        if texts[0] != texts[1]:
            levels = first.level if first else "none", second.level if second else "none"
            rows.append((*key, *levels, *texts, difference(*texts)))
    columns = ["kernel", "precision", "level_before", "level_after", "before", "after", "difference"]
    found = pd.DataFrame(rows, columns=columns).assign(old_version=old, new_version=new, **device._asdict())
    return Upgrade(len(keys), found)
