"""Finds the entries that differ between two sets of tables, and the devices that inherit each changed default."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from etl.clblast.kernels import kernel_key
from etl.clblast.table import Table
from etl.records import DEFAULT, DEVICE_COLUMNS, KEY_COLUMNS, Device, TableKey, parse_parameters
from etl.storage.warehouse import Warehouse, remembered
from etl.wording import count, series
from tunescope.core import catalog, risks
from tunescope.core.answers import Answer, filled, sentences
from tunescope.core.filters import Filters
from tunescope.core.inheritance import Heirs, listed_heirs, unlisted_kind
from tunescope.history import exposure, speed
from tunescope.history.exposure import Exposure, Risks
from tunescope.timings.reference import References

COLUMNS = ["change", *KEY_COLUMNS, "before", "after", "difference", "inherited_by"]
Tables = Mapping[TableKey, Table]
# The singular and the plural. Changed entries come last, because the verdict goes on to say how fast they are.
_VERBS = {
    "added": ("is added", "are added"),
    "removed": ("is removed", "are removed"),
    "changed": ("changes", "change"),
}


@dataclass(frozen=True, kw_only=True)
class Changes(Answer):
    """Rows of parameters before and after, with their speed on a reference and their risk of wrong results."""

    # Whose times these are, as in "on an H100", and how well they apply to the rows' devices.
    where: str
    caveats: Sequence[str]
    risks: Risks = exposure.NO_RISKS

    @property
    def other_notes(self) -> list[str]:
        """The notes that are about neither the reference nor the risks."""
        return [note for note in self.notes if note not in (*self.caveats, *self.risks.sentences)]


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
    counts = Counter(zip(changes["change"].tolist(), (changes["device"] == DEFAULT).tolist(), strict=True))
    parts = []
    for change in ("added", "changed", "removed"):
        defaults = counts[change, True]
        if total := defaults + counts[change, False]:
            parts.append(f"{total:,} {change} ({defaults:,} of them {'a default' if defaults == 1 else 'defaults'})")
    return f"Entries: {', '.join(parts)}." if parts else "No entry differs."


def opening(old: str, new: str, filters: Filters) -> str:
    """Returns the start of a verdict, "From <old> to <new>", followed by "with these filters" if any are set."""
    return f"From {old} to {new}, with these filters" if filters.chosen else f"From {old} to {new}"


def _finding(rows: pd.DataFrame, where: str) -> str:
    """Says how many entries differ and how fast the changed ones are, as the rest of a sentence after `opening`."""
    parts: list[str] = []
    for change, verbs in _VERBS.items():
        if number := int((rows["change"] == change).sum()):
            subject = f"{number:,}" if parts else count(number, "entry", "entries")
            parts.append(f"{subject} {verbs[number > 1]}")
    changed = rows[rows["change"] == "changed"]
    if changed.empty:
        return series(parts) if parts else "no entry differs"
    return f"{series(parts)}: {speed.in_words(changed, where)}"


def _about_speed(answer: Changes) -> str:
    """Says which way the timed changes go, or returns "" if none is faster or slower."""
    outcomes = Counter(speed.outcomes(answer.rows[answer.rows["change"] == "changed"]))
    if outcomes[speed.FASTER] and outcomes[speed.SLOWER]:
        return f"speed is mixed {answer.where}"
    for name in (speed.FASTER, speed.SLOWER):
        if outcomes[name]:
            return f"of the changes timed {answer.where}, {count(outcomes[name], 'is', 'are')} {name}"
    return ""


def headline(answer: Changes, old: str, new: str, filters: Filters) -> str:
    """Sums up the result of `answer` for someone who decides whether to upgrade: first its safety, then its speed."""
    if not answer.risks.newly_at_risk:
        return f"{opening(old, new, filters)}, {_about_speed(answer) or _finding(answer.rows, answer.where)}."
    effect = _about_speed(answer) or "no change is known to be faster or slower"
    among = "with these filters, some devices" if filters.chosen else "some devices"
    return f"Check before going from {old} to {new}: {among} newly risk wrong results, and {effect}."


@remembered(4)
def labels_of_both(warehouse: Warehouse, old: str, new: str) -> dict[Device, str]:
    """Returns the label of every device and default in either version."""
    owners = {*catalog.device_labels(warehouse, old), *catalog.device_labels(warehouse, new)}
    return catalog.labels_of(pd.DataFrame(list(owners), columns=DEVICE_COLUMNS))


@remembered(4)
def _exposures(warehouse: Warehouse, old: str, new: str) -> pd.DataFrame:
    """Returns the `exposure` of every device and default, in rows that filters apply to."""
    found = exposure.exposures(warehouse, old, new, tuple(labels_of_both(warehouse, old, new)))
    rows = [(each.kernel, each.precision, *each.device, each) for each in found]
    return pd.DataFrame(rows, columns=[*KEY_COLUMNS, "exposure"])


def risks_between(warehouse: Warehouse, old: str, new: str, filters: Filters) -> Risks:
    """Says for which devices and defaults a risk of wrong results is new, stays or goes."""
    labels, by_name = labels_of_both(warehouse, old, new), dict[str, list[Exposure]]()
    for each in filters.apply(_exposures(warehouse, old, new))["exposure"].tolist():
        untuned = catalog.untuned_precisions(warehouse, new, each.device.vendor)
        if "precision" in filters.chosen or each.precision not in untuned:
            by_name.setdefault(labels[each.device], []).append(each)
    return exposure.risks(by_name, old, new, "device or default", "devices or defaults")


@remembered(4)
def _risk_column(warehouse: Warehouse, old: str, new: str) -> pd.Series:
    rows = diff(warehouse, old, new)
    return exposure.risk_column(rows, _exposures(warehouse, old, new)["exposure"], catalog.owners(rows))


def _with_speed_and_risk(references: References, warehouse: Warehouse, old: str, new: str) -> pd.DataFrame:
    return speed.with_speed(diff(warehouse, old, new), references).assign(risk=_risk_column(warehouse, old, new))


def answer(warehouse: Warehouse, old: str, new: str, filters: Filters, references: References) -> Changes:
    """Returns the entries that differ between two versions and match the filters.

    Where a reference run timed both the old and the new parameters, the row also gives the speedup. `risk` says whether
    a risk of wrong results is new for the entry's devices.
    """
    rows = filters.apply(references.cached(_with_speed_and_risk, warehouse, old, new))
    where, caveats = references.where(rows), speed.caveats(rows, references)
    moved = rows[(rows["device"] == DEFAULT) & (rows["change"] == "changed")]
    found = risks_between(warehouse, old, new, filters)
    has_gemm_fix = catalog.has_gemm_fix(warehouse, new)
    return Changes(
        rows,
        warnings=risks.summary(rows, has_gemm_fix, f"of some entries that {new} adds or changes", "after"),
        verdict=f"{opening(old, new, filters)}, {_finding(rows, where)}.",
        notes=sentences(
            tally(rows) if len(rows) else "", speed.tally(moved, where, "moved default"), *caveats, *found.sentences
        ),
        brief=["change", *KEY_COLUMNS, "difference", *filled(rows, "on_reference", "risk")],
        where=where,
        caveats=caveats,
        risks=found,
    )


def parameter_changes(old: Tables, new: Tables) -> pd.DataFrame:
    """Returns a row for each parameter that a kernel gained or lost."""
    was, now = ({(table.kernel, name) for table in tables.values() for name in table.names} for tables in (old, new))
    rows = [("added" if pair in now else "removed", *pair) for pair in sorted(was ^ now)]
    return pd.DataFrame(rows, columns=["change", "kernel", "parameter"])
