"""Works out how upgrading CLBlast changes a device's parameters, by running the lookup in both versions.

That includes changes to the defaults that the device inherits, so it also works for devices that are not listed.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from etl.clblast.apple_cpu import APPLE_CPU_PARAMETERS
from etl.clblast.lookup import as_searched
from etl.clblast.tuners import implied_parameters
from etl.readers.device_reports import Report
from etl.records import DEFAULT, DEVICE_COLUMNS, Device, TableKey, parse_parameters
from etl.storage.warehouse import Warehouse, remembered
from etl.wording import count, listing, series
from tunescope.core import catalog, risks
from tunescope.core.answers import Answer, filled, sentences, stacked
from tunescope.core.filters import Filters
from tunescope.devices.lookup import warnings_for
from tunescope.history.changes import Tables, difference, keys_of, parameter_changes
from tunescope.identify import cautions, known
from tunescope.identify.matching import Identity
from tunescope.tables import cost
from tunescope.timings.reference import References

GAINED, RETUNED, LOST = "new own entry", "own entry retuned", "own entry removed"
MOVED, OTHER_DEFAULT = "default moved", "another default"
NEW_TABLE, NO_ENTRY = "new table", "no entry any more"
_UNMEASURED = "No reference has timed these changes, so none is known to be faster or slower."
# Each key is a pair: whether the device has its own entry before the upgrade, and whether it has one after.
_OWN_ENTRY_CAUSES = {(False, True): GAINED, (True, True): RETUNED, (True, False): LOST}
_REASONS = {
    GAINED: "through a new entry of its own",
    RETUNED: "because its entry was retuned",
    LOST: "because its entry was removed",
    MOVED: "because a default moved",
    OTHER_DEFAULT: "because another default now applies",
    NEW_TABLE: "because no entry applied before",
    NO_ENTRY: "because no entry applies any more",
}


def _cause(old_level: str, new_level: str) -> str:
    if own := _OWN_ENTRY_CAUSES.get((old_level == "device", new_level == "device")):
        return own
    if "none" in (old_level, new_level):
        return NEW_TABLE if old_level == "none" else NO_ENTRY
    return MOVED if old_level == new_level else OTHER_DEFAULT


def _in_effect(kernel: str, text: str) -> dict[str, int]:
    """Parses the parameters, and adds the values that older tables imply but do not list.

    A newer table that only starts to list such a value then does not count as a change.
    """
    parameters = parse_parameters(text)
    return parameters | implied_parameters(kernel, parameters)


class _Change(NamedTuple):
    kernel: str
    precision: int
    level_before: str
    level_after: str
    before: str
    after: str
    cause: str


def _changes(was: Tables, now: Tables, keys: Iterable[TableKey], device: Device) -> Iterator[_Change]:
    """Yields a change for each table in which the lookup finds different parameters for the device."""
    for kernel, precision in keys:
        old_level, before = catalog.level_and_parameters(was, (kernel, precision), device)
        new_level, after = catalog.level_and_parameters(now, (kernel, precision), device)
        if before != after and _in_effect(kernel, before) != _in_effect(kernel, after):
            yield _Change(kernel, precision, old_level, new_level, before, after, _cause(old_level, new_level))


@remembered(64)
def upgrade(warehouse: Warehouse, old: str, new: str, report: Report) -> pd.DataFrame:
    """Returns a row for each table in which the device's parameters differ between two versions.

    Precisions that the device's report shows to be unsupported are left out.
    """
    device, was, now = as_searched(report.device), catalog.tables(warehouse, old), catalog.tables(warehouse, new)
    keys = [
        (kernel, precision)
        for kernel, precision in keys_of(was, now)
        if precision not in report.limits.lacks_precisions
        and not (report.is_apple_cpu and kernel in APPLE_CPU_PARAMETERS)
    ]
    rows = pd.DataFrame(_changes(was, now, keys, device), columns=list(_Change._fields))
    rows.insert(_Change._fields.index("cause"), "difference", list(map(difference, rows["before"], rows["after"])))
    rows["is_tuned_precision"] = ~rows["precision"].isin(catalog.untuned_precisions(warehouse, new, device.vendor))
    warnings = risks.warning_column(rows, catalog.has_gemm_fix(warehouse, new), "after")
    return counted_first(rows.assign(old_version=old, new_version=new, **Identity(report).columns, warning=warnings))


def counted_first(rows: pd.DataFrame) -> pd.DataFrame:
    """Sorts the rows so that those in a precision that the device's driver probably lacks come last."""
    return rows.sort_values("is_tuned_precision", ascending=False, kind="stable", ignore_index=True)


def counted(rows: pd.DataFrame) -> pd.DataFrame:
    """Returns the rows that a verdict counts: all but those in a precision that the device's driver probably lacks."""
    return rows[rows["is_tuned_precision"]]


@remembered(4)
def affected_devices(
    warehouse: Warehouse, old: str, new: str, keys: tuple[TableKey, ...] | None = None
) -> pd.DataFrame:
    """Returns a row per listed device that was added or removed, or whose parameters change.

    Each row counts the changed tables, without the precisions that `counted` leaves out. If `keys` is given, only those
    tables are considered, and only devices with a change in them are returned.
    """
    before, after = (set(catalog.listed_devices(warehouse, version)) for version in (old, new))
    was, now = catalog.tables(warehouse, old), catalog.tables(warehouse, new)
    wanted, rows = keys_of(was, now) if keys is None else keys, []
    for device in before | after:
        untuned = catalog.untuned_precisions(warehouse, new, device.vendor)
        causes = [each.cause for each in _changes(was, now, wanted, device) if each.precision not in untuned]
        own = sum(cause in _OWN_ENTRY_CAUSES.values() for cause in causes)
        change = "changed" if device in before and device in after else "added" if device in after else "removed"
        if causes or (change != "changed" and keys is None):
            rows.append((change, *device, own, len(causes) - own))
    devices = pd.DataFrame(rows, columns=["change", *DEVICE_COLUMNS, "through_own_entries", "through_defaults"])
    return catalog.in_order(devices, ["change", *DEVICE_COLUMNS])


def who_is_affected(warehouse: Warehouse, old: str, new: str, filters: Filters) -> pd.DataFrame:
    """Returns the rows of `affected_devices` for the devices and tables that match the filters."""
    every_key = keys_of(catalog.tables(warehouse, old), catalog.tables(warehouse, new))
    keys = tuple(key for key in every_key if filters.allows(*key))
    return filters.apply(affected_devices(warehouse, old, new, None if len(keys) == len(every_key) else keys))


def breakdown(
    warehouse: Warehouse, old: str, new: str, filters: Filters, rows: pd.DataFrame
) -> dict[str, pd.DataFrame]:
    """Splits the differences between two versions into named groups of rows.

    "defaults" and "retuned" hold the changed defaults and the changed entries of devices. "devices" holds the added and
    removed devices, and "affected" those whose parameters change. "parameters" holds the parameters that a kernel
    gained or lost. "all" is `rows`, which come from `changes.answer` and also include added and removed entries.
    """
    devices = who_is_affected(warehouse, old, new, filters)
    is_default, is_changed = rows["device"] == DEFAULT, rows["change"] == "changed"
    return {
        "defaults": rows[is_default & is_changed],
        "retuned": rows[~is_default & is_changed],
        "devices": devices[devices["change"] != "changed"],
        "affected": devices[devices["change"] == "changed"],
        "parameters": filters.apply(parameter_changes(catalog.tables(warehouse, old), catalog.tables(warehouse, new))),
        "all": rows,
    }


def opening(old: str, new: str, filters: Filters) -> str:
    """Returns the start of a verdict, "From <old> to <new>", followed by "with these filters" if any are set."""
    return f"From {old} to {new}, with these filters" if filters.chosen else f"From {old} to {new}"


def uncounted(warehouse: Warehouse, version: str, rows: pd.DataFrame) -> str:
    """Returns a note on the rows that are not counted because the driver probably lacks their precision, or ""."""
    by_vendor = rows.groupby("vendor")
    reasons = sentences(
        *(cautions.doubtful_precisions(warehouse, version, str(vendor), own) for vendor, own in by_vendor)
    )
    return " ".join([*reasons, "Those rows come last, and are not counted."]) if reasons else ""


def _apart_from(rows: pd.DataFrame) -> str:
    precisions = sorted(rows.loc[~rows["is_tuned_precision"], "precision"].unique().tolist())
    return f", apart from precision {series([str(precision) for precision in precisions])}" if precisions else ""


def finding(rows: pd.DataFrame) -> str:
    """Describes one device's changes, as the rest of a sentence that starts with the device's name."""
    causes = Counter(counted(rows)["cause"]).most_common()
    if not causes:
        return f"gets the same parameters{_apart_from(rows)}"
    changed = f"gets other parameters in {count(len(counted(rows)), 'table')}"
    if len(causes) == 1:
        [(cause, _)] = causes
        return f"{changed}, {_REASONS[cause]}"
    return f"{changed}: {', '.join(f'{number} {_REASONS[cause]}' for cause, number in causes)}"


def finding_for_cards(rows: pd.DataFrame, cards: Sequence[str]) -> str:
    """Says which cards' parameters change, as the rest of a sentence that starts with `opening`."""
    tables = counted(rows)["card"].value_counts()
    if tables.empty:
        return f"nothing changes on these cards{_apart_from(rows)}"
    changed = listing([f"{card} in {count(number, 'table')}" for card, number in tables.items()], 4, "; ")
    sentence = f"the parameters change on {len(tables)} of {count(len(cards), 'card')}: {changed}"
    if same := [card for card in cards if card not in tables]:
        sentence += f". Nothing changes on {listing(same, 4, '; ')}{_apart_from(rows[rows['card'].isin(same)])}"
    return sentence


def _notes(warehouse: Warehouse, version: str, rows: pd.DataFrame, references: References) -> list[str]:
    if rows.empty:
        return []
    timed = rows["reference_speedup"].notna().any()
    effect = cost.tally_of_changes(counted(rows), references, "change") if timed else _UNMEASURED
    return sentences(effect, *references.caveats(rows), uncounted(warehouse, version, rows))


def answer(
    warehouse: Warehouse, old: str, new: str, identity: Identity, filters: Filters, references: References
) -> Answer:
    """Returns what an upgrade changes for one device.

    The warnings cover all of its parameters in the new version, including those that do not change.
    """
    rows = cost.with_change(filters.apply(upgrade(warehouse, old, new, identity.report)), references)
    rows = rows.assign(**identity.columns)
    verdict = f"{opening(old, new, filters)}, {identity.device.device} {finding(rows)}."
    return Answer(
        rows,
        warnings=warnings_for(warehouse, new, [identity.report], filters),
        verdict=" ".join(sentences(verdict, cautions.assumptions(identity))),
        cautions=cautions.of_identity(warehouse, new, identity),
        notes=_notes(warehouse, new, rows, references),
        brief=[
            "kernel",
            "precision",
            "cause",
            "level_before",
            "level_after",
            "difference",
            *filled(rows, "on_reference"),
        ],
    )


def answer_for_cards(
    warehouse: Warehouse, old: str, new: str, cards: Mapping[str, Identity], filters: Filters, references: References
) -> Answer:
    """Returns the rows of `answer` for several devices, with each one's name in the column `card`."""
    answers = {name: answer(warehouse, old, new, identity, filters, references) for name, identity in cards.items()}
    parts = [of_card.rows.assign(card=name) for name, of_card in answers.items()]
    rows = counted_first(stacked(parts))
    remarks = {
        name: sentences(cautions.assumptions(identity), *answers[name].cautions)
        for name, identity in cards.items()
        if not known.is_listed(warehouse, new, identity.device) or cautions.near_miss(warehouse, new, identity.device)
    }
    return Answer(
        rows,
        warnings=warnings_for(warehouse, new, [identity.report for identity in cards.values()], filters),
        verdict=f"{opening(old, new, filters)}, {finding_for_cards(rows, list(cards))}.",
        cautions=[f"{name}: {' '.join(texts)}" for name, texts in remarks.items() if texts],
        notes=_notes(warehouse, new, rows, references),
    )
