"""Works out how upgrading CLBlast changes a device's parameters, by running the lookup in both versions.

That includes changes to the defaults that the device inherits, so it also works for devices that are not listed.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from etl.clblast.lookup import APPLE_CPU_PARAMETERS, as_searched
from etl.clblast.names import precision_words
from etl.clblast.tuners import implied_parameters
from etl.readers.device_reports import Limits, Report
from etl.records import DEFAULT, DEVICE_COLUMNS, Device, TableKey, parse_parameters
from etl.storage.warehouse import Warehouse, remembered
from etl.wording import count, series
from tunescope.core import catalog, risks
from tunescope.core.answers import filled, sentences, stacked
from tunescope.core.filters import Filters
from tunescope.devices.lookup import warnings_for
from tunescope.history import exposure, speed
from tunescope.history.changes import (
    Changes,
    Tables,
    difference,
    keys_of,
    labels_of_both,
    opening,
    parameter_changes,
    risks_between,
)
from tunescope.history.exposure import Exposure
from tunescope.identify import cautions, known
from tunescope.identify.matching import Identity
from tunescope.timings.reference import References

GAINED, RETUNED, LOST = "new own entry", "own entry retuned", "own entry removed"
MOVED, OTHER_DEFAULT = "default moved", "another default"
NEW_TABLE, NO_ENTRY = "new table", "no entry any more"
# Each key is a pair: whether the device has its own entry before the upgrade, and whether it has one after.
_OWN_ENTRY_CAUSES = {(False, True): GAINED, (True, True): RETUNED, (True, False): LOST}
OUTCOME_COLUMNS = {outcome.replace(" ", "_"): outcome for outcome in (*speed.TIMED, speed.NOT_TIMED)}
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
def _changes_of_listed(warehouse: Warehouse, old: str, new: str) -> pd.DataFrame:
    """Returns a row per listed device and changed table, without the precisions that `counted` leaves out."""
    was, now = catalog.tables(warehouse, old), catalog.tables(warehouse, new)
    keys, rows = keys_of(was, now), []
    for device in {*catalog.listed_devices(warehouse, old), *catalog.listed_devices(warehouse, new)}:
        untuned = catalog.untuned_precisions(warehouse, new, device.vendor)
        rows += [(*device, *each) for each in _changes(was, now, keys, device) if each.precision not in untuned]
    return pd.DataFrame(rows, columns=[*DEVICE_COLUMNS, *_Change._fields])


@remembered(4)
def affected_devices(
    warehouse: Warehouse, old: str, new: str, keys: tuple[TableKey, ...] | None = None
) -> pd.DataFrame:
    """Returns a row per listed device that was added or removed, or whose parameters change.

    Each row counts the changed tables, without the precisions that `counted` leaves out. If `keys` is given, only those
    tables are considered, and only devices with a change in them are returned.
    """
    before, after = (set(catalog.listed_devices(warehouse, version)) for version in (old, new))
    changed, wanted = _changes_of_listed(warehouse, old, new), set(keys or ())
    tables = Counter(
        (device, cause in _OWN_ENTRY_CAUSES.values())
        for device, key, cause in zip(
            catalog.owners(changed), catalog.table_keys(changed), changed["cause"].tolist(), strict=True
        )
        if keys is None or key in wanted
    )
    rows = []
    for device in before | after:
        own, inherited = tables[device, True], tables[device, False]
        change = "changed" if device in before and device in after else "added" if device in after else "removed"
        if own or inherited or (change != "changed" and keys is None):
            rows.append((change, *device, own, inherited))
    devices = pd.DataFrame(rows, columns=["change", *DEVICE_COLUMNS, "through_own_entries", "through_defaults"])
    return catalog.in_order(devices, ["change", *DEVICE_COLUMNS])


def who_is_affected(warehouse: Warehouse, old: str, new: str, filters: Filters) -> pd.DataFrame:
    """Returns the rows of `affected_devices` for the devices and tables that match the filters."""
    every_key = keys_of(catalog.tables(warehouse, old), catalog.tables(warehouse, new))
    keys = tuple(key for key in every_key if filters.allows(*key))
    return filters.apply(affected_devices(warehouse, old, new, None if len(keys) == len(every_key) else keys))


def with_outcomes(
    warehouse: Warehouse, old: str, new: str, devices: pd.DataFrame, filters: Filters, references: References
) -> pd.DataFrame:
    """Adds to rows of `who_is_affected` how many tables get faster or slower, and whether a risk is new."""
    changed = speed.with_speed(filters.apply(_changes_of_listed(warehouse, old, new)), references)
    tables = Counter(zip(catalog.owners(changed), speed.outcomes(changed), strict=True))
    labels, statuses = labels_of_both(warehouse, old, new), risks_between(warehouse, old, new, filters).by_name
    owners = catalog.owners(devices)
    counts = {column: [tables[owner, outcome] for owner in owners] for column, outcome in OUTCOME_COLUMNS.items()}
    return devices.assign(**counts, risk=[statuses.get(labels[owner], "") for owner in owners])


@remembered(4)
def _parameter_changes(warehouse: Warehouse, old: str, new: str) -> pd.DataFrame:
    return parameter_changes(catalog.tables(warehouse, old), catalog.tables(warehouse, new))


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
        "parameters": filters.apply(_parameter_changes(warehouse, old, new)),
        "all": rows,
    }


def uncounted(warehouse: Warehouse, version: str, rows: pd.DataFrame) -> str:
    """Returns a note on the rows that are not counted because the driver probably lacks their precision, or ""."""
    by_vendor = rows.groupby("vendor")
    reasons = sentences(
        *(cautions.doubtful_precisions(warehouse, version, str(vendor), own) for vendor, own in by_vendor)
    )
    return " ".join([*reasons, "Those rows come last, and are not counted."]) if reasons else ""


def _apart_from(rows: pd.DataFrame) -> str:
    precisions = sorted(rows.loc[~rows["is_tuned_precision"], "precision"].unique().tolist())
    return f", apart from {series([precision_words(each) for each in precisions])} precision" if precisions else ""


def _speeds(rows: pd.DataFrame, where: str) -> str:
    return f": {speed.in_words(rows, where)}" if where else ""


def finding(rows: pd.DataFrame, where: str = "") -> str:
    """Describes one device's changes, as the rest of a sentence that starts with the device's name.

    If the rows have a reference's times, `where` names it, and the sentence says how many changes are faster.
    """
    if (changed := counted(rows)).empty:
        return f"gets the same parameters{_apart_from(rows)}"
    return f"gets {count(len(changed), 'change')} of parameters{_speeds(changed, where)}"


def finding_for_cards(rows: pd.DataFrame, cards: Sequence[str], where: str = "") -> str:
    """Works like `finding` for several cards, as the rest of a sentence that starts with `opening`."""
    if (changed := counted(rows)).empty:
        return f"nothing changes on {'this card' if len(cards) == 1 else 'these cards'}{_apart_from(rows)}"
    number = changed["card"].nunique()
    subject = f"{number} of {count(len(cards), 'card')} {'gets' if number == 1 else 'get'}"
    return f"{subject} {count(len(changed), 'change')}{_speeds(changed, where)}"


def _causes(rows: pd.DataFrame) -> str:
    causes = [f"{number} {_REASONS[cause]}" for cause, number in Counter(counted(rows)["cause"]).most_common()]
    return f"Why the parameters change: {series(causes)}." if causes else ""


def _exposures(warehouse: Warehouse, old: str, new: str, report: Report, filters: Filters) -> list[Exposure]:
    """Returns the risks of one device, in the tables that `warnings_for` would warn of."""
    if report.is_apple_cpu:
        return []
    device, left_out = as_searched(report.device), list(report.limits.lacks_precisions)
    if report.limits == Limits() and "precision" not in filters.chosen:
        left_out += catalog.untuned_precisions(warehouse, new, device.vendor)
    devices = (device, *cautions.possible_boards(warehouse, new, report.device))
    return [
        each
        for each in exposure.exposures(warehouse, old, new, devices)
        if each.precision not in left_out and filters.allows(each.kernel, each.precision)
    ]


def _rows(
    warehouse: Warehouse, old: str, new: str, identity: Identity, filters: Filters, references: References
) -> pd.DataFrame:
    rows = speed.with_speed(filters.apply(upgrade(warehouse, old, new, identity.report)), references)
    device = as_searched(identity.report.device)
    found = exposure.exposures(warehouse, old, new, (device,))
    return rows.assign(**identity.columns, risk=exposure.risk_column(rows, found, [device] * len(rows)))


def answer(
    warehouse: Warehouse, old: str, new: str, identity: Identity, filters: Filters, references: References
) -> Changes:
    """Returns what an upgrade changes for one device.

    The warnings and risks cover all of its parameters, including those that do not change.
    """
    rows, name = _rows(warehouse, old, new, identity, filters, references), identity.device.device
    where, caveats = references.where(rows), speed.caveats(rows, references)
    found = exposure.risks({name: _exposures(warehouse, old, new, identity.report, filters)}, old, new)
    verdict = f"{opening(old, new, filters)}, {name} {finding(rows, where)}."
    return Changes(
        rows,
        warnings=warnings_for(warehouse, new, [identity.report], filters),
        verdict=" ".join(sentences(verdict, cautions.assumptions(identity))),
        cautions=cautions.of_identity(warehouse, new, identity),
        notes=sentences(*found.sentences, _causes(rows), *caveats, uncounted(warehouse, new, rows)),
        brief=[
            *("kernel", "precision", "cause", "level_before", "level_after", "difference"),
            *filled(rows, "on_reference", "risk"),
        ],
        where=where,
        caveats=caveats,
        risks=found,
    )


def _remarks(warehouse: Warehouse, version: str, identity: Identity) -> str:
    """Returns the cautions about one card of several, or "" if CLBlast lists it just as it is spelled."""
    device = identity.device
    if known.is_listed(warehouse, version, device) and not cautions.near_miss(warehouse, version, device):
        return ""
    return " ".join(sentences(cautions.assumptions(identity), *cautions.of_identity(warehouse, version, identity)))


def answer_for_cards(
    warehouse: Warehouse, old: str, new: str, cards: Mapping[str, Identity], filters: Filters, references: References
) -> Changes:
    """Returns the rows of `answer` for several devices, with each one's name in the column `card`."""
    parts = [_rows(warehouse, old, new, card, filters, references).assign(card=name) for name, card in cards.items()]
    rows = counted_first(stacked(parts))
    where, caveats = references.where(rows), speed.caveats(rows, references)
    exposures = {name: _exposures(warehouse, old, new, card.report, filters) for name, card in cards.items()}
    found = exposure.risks(exposures, old, new, "card")
    return Changes(
        rows,
        warnings=warnings_for(warehouse, new, [card.report for card in cards.values()], filters),
        verdict=f"{opening(old, new, filters)}, {finding_for_cards(rows, list(cards), where)}.",
        cautions=[f"{name}: {text}" for name, card in cards.items() if (text := _remarks(warehouse, new, card))],
        notes=sentences(*found.sentences, *caveats, uncounted(warehouse, new, rows)),
        where=where,
        caveats=caveats,
        risks=found,
    )
