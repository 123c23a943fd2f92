"""What moving from one version to another changes for a device, listed or not, through the lookup."""

from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from etl.clblast.lookup import as_searched
from etl.clblast.tuners import implied_parameters
from etl.readers.device_reports import Report
from etl.records import DEVICE_COLUMNS, Device, TableKey, parse_parameters
from etl.warehouse import Warehouse, remembered
from etl.wording import count, listing
from tunescope import catalog
from tunescope.devices.lookup import doubtful_precisions
from tunescope.filters import Filters
from tunescope.history.changes import Tables, difference, keys_of

GAINED, RETUNED, LOST = "new own entry", "own entry retuned", "own entry removed"
MOVED, OTHER_DEFAULT = "default moved", "another default"
NEW_TABLE, NO_ENTRY = "new table", "no entry any more"
_OWN = {(False, True): GAINED, (True, True): RETUNED, (True, False): LOST}
_REASONS = {
    GAINED: "through a new entry of its own",
    RETUNED: "because its entry was retuned",
    LOST: "because its entry was removed",
    MOVED: "because a default moved",
    OTHER_DEFAULT: "because another default now applies",
    NEW_TABLE: "because nothing answered before",
    NO_ENTRY: "because nothing answers any more",
}


def _cause(old_level: str, new_level: str) -> str:
    if own := _OWN.get((old_level == "device", new_level == "device")):
        return own
    if "none" in (old_level, new_level):
        return NEW_TABLE if old_level == "none" else NO_ENTRY
    return MOVED if old_level == new_level else OTHER_DEFAULT


def _in_effect(kernel: str, text: str) -> dict[str, int]:
    """A parameter that an old table leaves unsaid does not change by being spelled out."""
    parameters = parse_parameters(text)
    return parameters | implied_parameters(kernel, parameters)


def _moves(was: Tables, now: Tables, keys: Sequence[TableKey], device: Device) -> Iterator[tuple[str | int, ...]]:
    for key in keys:
        (old_level, before), (new_level, after) = (
            catalog.level_and_parameters(was, key, device),
            catalog.level_and_parameters(now, key, device),
        )
        if before != after and _in_effect(key[0], before) != _in_effect(key[0], after):
            yield *key, old_level, new_level, before, after, _cause(old_level, new_level)


@remembered(64)
def upgrade(warehouse: Warehouse, old: str, new: str, report: Report) -> pd.DataFrame:
    """A row per table in which the device gets other parameters, in the precisions that it is not known to lack."""
    device, was, now = as_searched(report.device), catalog.tables(warehouse, old), catalog.tables(warehouse, new)
    keys = [key for key in keys_of(was, now) if key[1] not in report.limits.lacks_precisions]
    columns = ["kernel", "precision", "level_before", "level_after", "before", "after", "cause"]
    found = pd.DataFrame(_moves(was, now, keys, device), columns=columns)
    found.insert(6, "difference", list(map(difference, found["before"], found["after"])))
    found["is_tuned_precision"] = ~found["precision"].isin(catalog.untuned_precisions(warehouse, new, device.vendor))
    return _counted_first(found.assign(old_version=old, new_version=new, **device._asdict()))


def _counted_first(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.sort_values("is_tuned_precision", ascending=False, kind="stable", ignore_index=True)


def counted(rows: pd.DataFrame) -> pd.DataFrame:
    """Without the precisions that the device's driver probably lacks."""
    return rows[rows["is_tuned_precision"]]


def of_cards(warehouse: Warehouse, old: str, new: str, cards: Mapping[str, Device]) -> pd.DataFrame:
    """The rows of `upgrade` for each card, with its name as `card`."""
    parts = [upgrade(warehouse, old, new, Report(device)).assign(card=name) for name, device in cards.items()]
    return _counted_first(pd.concat([part for part in parts if len(part)] or parts))


@remembered(4)
def affected_devices(warehouse: Warehouse, old: str, new: str) -> pd.DataFrame:
    """A row per device that either version lists, and that came, went or gets other parameters."""
    before, after = (set(catalog.listed_devices(warehouse, version)) for version in (old, new))
    was, now = catalog.tables(warehouse, old), catalog.tables(warehouse, new)
    keys, rows = keys_of(was, now), []
    for device in before | after:
        own = [move[-1] in _OWN.values() for move in _moves(was, now, keys, device)]
        change = "changed" if device in before and device in after else "added" if device in after else "removed"
        if own or change != "changed":
            rows.append((change, *device, own.count(True), own.count(False)))
    found = pd.DataFrame(rows, columns=["change", *DEVICE_COLUMNS, "through_own_entries", "through_defaults"])
    return catalog.in_order(found, ["change", *DEVICE_COLUMNS])


def opening(old: str, new: str, filters: Filters) -> str:
    """What a finding is about, so that one under a filter claims no more."""
    return f"From {old} to {new}{', with these filters' * bool(filters.chosen)}"


def uncounted(warehouse: Warehouse, version: str, rows: pd.DataFrame) -> str:
    """In words, why `counted` leaves some rows out; empty if it leaves none."""
    doubts = [doubtful_precisions(warehouse, version, vendor, own) for vendor, own in rows.groupby("vendor")]
    return " ".join([*filter(None, doubts), "Those rows come last, and are not counted."]) if any(doubts) else ""


def _apart_from(rows: pd.DataFrame) -> str:
    precisions = sorted(rows.loc[~rows["is_tuned_precision"], "precision"].unique().tolist())
    return f", apart from precision {' and '.join(map(str, precisions))}" if precisions else ""


def finding(rows: pd.DataFrame) -> str:
    """One device's rows in words, to follow its name."""
    causes = counted(rows)["cause"].value_counts()
    if causes.empty:
        return f"gets the same parameters{_apart_from(rows)}"
    reasons = [f"{number} " * (len(causes) > 1) + _REASONS[cause] for cause, number in causes.items()]
    return (
        f"gets other parameters in {count(causes.sum(), 'table')}{':' if len(causes) > 1 else ','} {', '.join(reasons)}"
    )


def finding_for_cards(rows: pd.DataFrame, cards: Sequence[str]) -> str:
    tables = counted(rows)["card"].value_counts()
    if tables.empty:
        return f"nothing changes on these cards{_apart_from(rows)}"
    changed = listing([f"{card} in {count(number, 'table')}" for card, number in tables.items()], 4, "; ")
    sentence = f"the parameters change on {len(tables)} of {count(len(cards), 'card')}: {changed}"
    same = [card for card in cards if card not in tables]
    return (
        sentence
        + f". Nothing changes on {listing(same, 4, '; ')}{_apart_from(rows[rows['card'].isin(same)])}" * bool(same)
    )
