"""Finds the entries that differ between two sets of tables, and the devices that inherit each changed default."""

from collections.abc import Iterable, Mapping

import pandas as pd

from etl.clblast.kernels import kernel_key
from etl.clblast.table import Table
from etl.records import DEFAULT, KEY_COLUMNS, Device, TableKey, parse_parameters
from etl.storage.warehouse import Warehouse, remembered
from tunescope.core import catalog, risks
from tunescope.core.answers import Answer, filled, sentences
from tunescope.core.filters import Filters
from tunescope.core.inheritance import Heirs, listed_heirs, unlisted_kind
from tunescope.tables import cost
from tunescope.timings.reference import References

COLUMNS = ["change", *KEY_COLUMNS, "before", "after", "difference", "inherited_by"]
Tables = Mapping[TableKey, Table]


def difference(before: str, after: str) -> str:
    """Describes the parameters that differ, as in `WGS2 256→128`. A dash marks the side that lacks a parameter."""
    if not before or not after:
        return ""
    old, new = parse_parameters(before), parse_parameters(after)
    moved = [name for name in sorted(old | new) if old.get(name) != new.get(name)]
    return ", ".join(f"{name} {old.get(name, '–')}→{new.get(name, '–')}" for name in moved)


def kind_of(before: str, after: str) -> str:
    """Returns whether an entry was "added", "changed" or "removed", given its parameters before and after.

    An empty `before` or `after` means that the entry does not exist at that point.
    """
    return "changed" if before and after else "added" if after else "removed"


def _entries(tables: Tables, key: TableKey) -> dict[Device, str]:
    return tables[key].entries if key in tables else {}


def _table_order(key: TableKey) -> tuple[object, int]:
    kernel, precision = key
    return kernel_key(kernel), precision


def keys_of(old: Tables, new: Tables) -> list[TableKey]:
    """Returns the (kernel, precision) of every table in either set, in display order."""
    return sorted({*old, *new}, key=_table_order)


def between(old: Tables, new: Tables, devices: Iterable[Device]) -> pd.DataFrame:
    """Returns a row per entry that was added, removed or changed.

    A default's row says which of `devices` inherit it.
    """
    rows, listed = [], list(devices)
    for key in keys_of(old, new):
        was, now = _entries(old, key), _entries(new, key)
        if was == now:
            continue
        old_heirs, new_heirs = listed_heirs(was, listed), listed_heirs(now, listed)
        for owner in sorted({*now, *was}):
            before, after = was.get(owner, ""), now.get(owner, "")
            if before == after:
                continue
            inherited_by = ""
            if owner.is_default:
                heirs = (new_heirs if after else old_heirs).get(owner, [])
                inherited_by = Heirs(unlisted_kind(owner), heirs).in_words()
            rows.append((kind_of(before, after), *key, *owner, before, after, difference(before, after), inherited_by))
    return pd.DataFrame(rows, columns=COLUMNS)


@remembered(4)
def diff(warehouse: Warehouse, old: str, new: str) -> pd.DataFrame:
    """Returns a row per entry that differs between two versions."""
    return between(
        catalog.tables(warehouse, old), catalog.tables(warehouse, new), catalog.listed_devices(warehouse, new)
    )


def tally(changes: pd.DataFrame) -> str:
    """Returns a sentence that counts the added, changed and removed entries."""
    parts = []
    for change in ("added", "changed", "removed"):
        rows = changes[changes["change"] == change]
        if len(rows):
            defaults = int((rows["device"] == DEFAULT).sum())
            parts.append(
                f"{len(rows):,} {change} ({defaults:,} of them {'a default' if defaults == 1 else 'defaults'})"
            )
    return f"Entries: {', '.join(parts)}." if parts else "No entry differs."


def answer(warehouse: Warehouse, old: str, new: str, filters: Filters, references: References) -> Answer:
    """Returns the entries that differ between two versions and match the filters.

    Where a reference run timed both the old and the new parameters, the row also gives the speedup.
    """
    rows = cost.with_change(filters.apply(diff(warehouse, old, new)), references)
    moved = cost.tally_of_changes(rows[rows["device"] == DEFAULT], references, "moved default")
    has_gemm_fix = catalog.has_gemm_fix(warehouse, new)
    return Answer(
        rows,
        warnings=risks.summary(rows, has_gemm_fix, f"of some entries that {new} adds or changes", "after"),
        verdict=" ".join(sentences(f"From {old} to {new}.", tally(rows), moved)),
        notes=references.caveats(rows),
        brief=["change", *KEY_COLUMNS, "difference", *filled(rows, "on_reference")],
    )


def parameter_changes(old: Tables, new: Tables) -> pd.DataFrame:
    """Returns a row for each parameter that a kernel gained or lost."""
    was, now = ({(table.kernel, name) for table in tables.values() for name in table.names} for tables in (old, new))
    rows = [("added" if pair in now else "removed", *pair) for pair in sorted(was ^ now)]
    return pd.DataFrame(rows, columns=["change", "kernel", "parameter"])
