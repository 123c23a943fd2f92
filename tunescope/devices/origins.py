"""Groups the rows of a lookup by where their parameters come from: the device's own entry, or which default."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from etl.clblast.table import Table
from etl.records import Device, TableKey
from tunescope.core import catalog
from tunescope.devices import lookup

# Origins besides the levels of the lookup. `MISSED` is a default that stands in for an entry under another spelling.
OWN, MISSED, NAMESAKE, BUILT_IN = "device", "missed", "namesake", "built-in"
# In order, from the best fit to the worst.
_LABELS = {
    OWN: "Tuned on this device",
    lookup.LIBRARY_LEVEL: "Reported by the library",
    MISSED: "A default, as the spelling differs",
    NAMESAKE: "Tuned on another product",
    "architecture": "Default for {architecture}",
    "vendor": "Default for any {vendor} {device_type}",
    "global": "Default for any device",
    BUILT_IN: "Fixed, safe parameters",
    "none": "No parameters",
}
ORIGINS = tuple(_LABELS)


class Share(NamedTuple):
    """The tables in which a device's parameters have one origin."""

    origin: str
    label: str
    tables: list[TableKey]


def column(
    rows: pd.DataFrame, tables: Mapping[TableKey, Table], spellings: Sequence[Device], is_apple_cpu: bool
) -> pd.Series:
    """Returns the origin of each row of a lookup. `spellings` are the device's names that CLBlast does not match."""
    origins = []
    for key, level, is_tuned in zip(catalog.table_keys(rows), rows["level"], lookup.is_tuned(rows), strict=True):
        if is_tuned:
            origins.append(OWN)
        elif level == lookup.LIBRARY_LEVEL:
            origins.append(BUILT_IN if is_apple_cpu else level)
        elif any(spelling in tables[key].entries for spelling in spellings):
            origins.append(MISSED)
        else:
            origins.append(NAMESAKE if level == OWN else level)
    return pd.Series(origins, rows.index)


def shares(rows: pd.DataFrame, device: Device) -> list[Share]:
    """Groups rows by their column `origin`, the best fit first. The device's own share is included even if empty."""
    by_origin: dict[str, list[TableKey]] = {origin: [] for origin in ORIGINS}
    for origin, table in zip(rows["origin"], catalog.table_keys(rows), strict=True):
        by_origin[origin].append(table)
    return [
        Share(origin, _LABELS[origin].format(**device._asdict()), tables)
        for origin, tables in by_origin.items()
        if tables or origin == OWN
    ]
