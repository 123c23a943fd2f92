"""Sorts changed entries into kinds, such as new defaults and retuned entries."""

from typing import NamedTuple

import pandas as pd

from etl.records import DEFAULT


class Kind(NamedTuple):
    # The name in links and file names.
    name: str
    title: str
    noun: str
    plural: str
    is_default: bool
    # The values of the column `change` that belong to this kind.
    changes: tuple[str, ...]

    def of(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Returns the rows that are of this kind."""
        # Lists are much faster than pandas on a patch's few rows, and a page calls this many times on each click.
        pairs = zip(rows["device"].tolist(), rows["change"].tolist(), strict=True)
        return rows.loc[[(device == DEFAULT) == self.is_default and change in self.changes for device, change in pairs]]


MOVED_DEFAULTS = Kind("defaults", "Defaults that move", "moved default", "moved defaults", True, ("changed", "removed"))
NEW_DEFAULTS = Kind("new-defaults", "New defaults", "new default", "new defaults", True, ("added",))
NEW_ENTRIES = Kind("entries", "New device entries", "new device entry", "new device entries", False, ("added",))
RETUNED = Kind("retuned", "Retuned entries", "retuned entry", "retuned entries", False, ("changed",))
REMOVED = Kind("removed", "Removed entries", "removed entry", "removed entries", False, ("removed",))
KINDS = (MOVED_DEFAULTS, NEW_DEFAULTS, NEW_ENTRIES, RETUNED, REMOVED)


def kind_of(device: str, change: str) -> Kind:
    """Returns the kind of a row, from its columns `device` and `change`."""
    return next(kind for kind in KINDS if kind.is_default == (device == DEFAULT) and change in kind.changes)
