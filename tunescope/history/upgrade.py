"""What moving from one version to another changes for a device, listed or not, through the lookup."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from etl.clblast.lookup import as_searched
from etl.clblast.tuners import implied_parameters
from etl.readers.device_reports import Report
from etl.records import DEVICE_COLUMNS, Device, TableKey, parse_parameters
from etl.storage.warehouse import Warehouse, remembered
from etl.wording import count, listing, series
from tunescope.core import catalog, risks
from tunescope.core.answers import Answer, filled, sentences, stacked
from tunescope.core.filters import Filters
from tunescope.devices.lookup import warnings_for
from tunescope.history.changes import Tables, difference, keys_of
from tunescope.identify import cautions, known
from tunescope.identify.matching import Identity
from tunescope.tables import cost
from tunescope.timings.reference import References

GAINED, RETUNED, LOST = "new own entry", "own entry retuned", "own entry removed"
MOVED, OTHER_DEFAULT = "default moved", "another default"
NEW_TABLE, NO_ENTRY = "new table", "no entry any more"
_UNMEASURED = "No reference has timed these changes, so none is known to be faster or slower."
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


class _Move(NamedTuple):
    kernel: str
    precision: int
    level_before: str
    level_after: str
    before: str
    after: str
    cause: str


def _moves(was: Tables, now: Tables, keys: Iterable[TableKey], device: Device) -> Iterator[_Move]:
    for kernel, precision in keys:
        old_level, before = catalog.level_and_parameters(was, (kernel, precision), device)
        new_level, after = catalog.level_and_parameters(now, (kernel, precision), device)
        if before != after and _in_effect(kernel, before) != _in_effect(kernel, after):
            yield _Move(kernel, precision, old_level, new_level, before, after, _cause(old_level, new_level))


@remembered(64)
def upgrade(warehouse: Warehouse, old: str, new: str, report: Report) -> pd.DataFrame:
    """A row per table in which the device gets other parameters, in the precisions that it is not known to lack."""
    device, was, now = as_searched(report.device), catalog.tables(warehouse, old), catalog.tables(warehouse, new)
    keys = [
        (kernel, precision)
        for kernel, precision in keys_of(was, now)
        if precision not in report.limits.lacks_precisions
    ]
    rows = pd.DataFrame(_moves(was, now, [] if report.is_apple_cpu else keys, device), columns=list(_Move._fields))
    rows.insert(_Move._fields.index("cause"), "difference", list(map(difference, rows["before"], rows["after"])))
    rows["is_tuned_precision"] = ~rows["precision"].isin(catalog.untuned_precisions(warehouse, new, device.vendor))
    warnings = risks.warning_column(rows, catalog.has_gemm_fix(warehouse, new), "after")
    return counted_first(rows.assign(old_version=old, new_version=new, **Identity(report).columns, warning=warnings))


def counted_first(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.sort_values("is_tuned_precision", ascending=False, kind="stable", ignore_index=True)


def counted(rows: pd.DataFrame) -> pd.DataFrame:
    """Without the precisions that the device's driver probably lacks."""
    return rows[rows["is_tuned_precision"]]


@remembered(4)
def affected_devices(
    warehouse: Warehouse, old: str, new: str, keys: tuple[TableKey, ...] | None = None
) -> pd.DataFrame:
    """A row per device that either version lists, and that came, went or gets other parameters.

    It counts the tables that `counted` does: of all, or of those in `keys`.
    """
    before, after = (set(catalog.listed_devices(warehouse, version)) for version in (old, new))
    was, now = catalog.tables(warehouse, old), catalog.tables(warehouse, new)
    wanted, rows = keys_of(was, now) if keys is None else keys, []
    for device in before | after:
        untuned = catalog.untuned_precisions(warehouse, new, device.vendor)
        causes = [move.cause for move in _moves(was, now, wanted, device) if move.precision not in untuned]
        own = sum(cause in _OWN.values() for cause in causes)
        change = "changed" if device in before and device in after else "added" if device in after else "removed"
        if causes or (change != "changed" and keys is None):
            rows.append((change, *device, own, len(causes) - own))
    devices = pd.DataFrame(rows, columns=["change", *DEVICE_COLUMNS, "through_own_entries", "through_defaults"])
    return catalog.in_order(devices, ["change", *DEVICE_COLUMNS])


def who_is_affected(warehouse: Warehouse, old: str, new: str, filters: Filters) -> pd.DataFrame:
    """The rows of `affected_devices` for the devices and tables that the filters leave."""
    every_key = keys_of(catalog.tables(warehouse, old), catalog.tables(warehouse, new))
    keys = tuple(key for key in every_key if filters.allows(*key))
    return filters.apply(affected_devices(warehouse, old, new, None if len(keys) == len(every_key) else keys))


def opening(old: str, new: str, filters: Filters) -> str:
    """What a finding is about, so that one under a filter claims no more."""
    return f"From {old} to {new}, with these filters" if filters.chosen else f"From {old} to {new}"


def uncounted(warehouse: Warehouse, version: str, rows: pd.DataFrame) -> str:
    """In words, why `counted` leaves some rows out; empty if it leaves none."""
    by_vendor = rows.groupby("vendor")
    reasons = sentences(
        *(cautions.doubtful_precisions(warehouse, version, str(vendor), own) for vendor, own in by_vendor)
    )
    return " ".join([*reasons, "Those rows come last, and are not counted."]) if reasons else ""


def _apart_from(rows: pd.DataFrame) -> str:
    precisions = sorted(rows.loc[~rows["is_tuned_precision"], "precision"].unique().tolist())
    return f", apart from precision {series([str(precision) for precision in precisions])}" if precisions else ""


def finding(rows: pd.DataFrame) -> str:
    """One device's rows in words, to follow its name."""
    causes = Counter(counted(rows)["cause"]).most_common()
    if not causes:
        return f"gets the same parameters{_apart_from(rows)}"
    changed = f"gets other parameters in {count(len(counted(rows)), 'table')}"
    if len(causes) == 1:
        [(cause, _)] = causes
        return f"{changed}, {_REASONS[cause]}"
    return f"{changed}: {', '.join(f'{number} {_REASONS[cause]}' for cause, number in causes)}"


def finding_for_cards(rows: pd.DataFrame, cards: Sequence[str]) -> str:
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
    """The warnings are of all that the device gets in the new version, changed or not."""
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
    """The rows of `answer` for each card, with its name as `card`."""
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
