"""Tells whether a risk of wrong results is new in a version, was there before it, or is gone."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import pandas as pd

from etl.clblast import wrong_results
from etl.clblast.kernels import kernel_phrase
from etl.clblast.names import precision_words
from etl.records import Device, TableKey, parse_parameters
from etl.storage.warehouse import Warehouse, remembered
from etl.wording import count, listing, series
from tunescope.core import catalog

NEW, NOT_NEW, PARTLY_GONE, GONE = "new", "not new", "partly gone", "gone"
# For a patch that does not show what its devices used before.
PERHAPS_NEW = "perhaps new"
# Each status in words that stand alone, the worst first.
LABELS = {
    NEW: "New risk of wrong results",
    PERHAPS_NEW: "Risk of wrong results, perhaps new",
    NOT_NEW: "Risk of wrong results, not new",
    PARTLY_GONE: "Risk of wrong results, partly gone",
    GONE: "Risk of wrong results is gone",
}
_MOST_NAMES = 6


class Exposure(NamedTuple):
    """The calls that can give wrong results on one device through one table, before and after an upgrade."""

    device: Device
    kernel: str
    precision: int
    before: frozenset[str]
    after: frozenset[str]


class Risks(NamedTuple):
    """How an upgrade changes the risk of wrong results on some devices."""

    # Maps the name of each device that has or had a risk to its `status`.
    by_name: Mapping[str, str]
    # A few words about the worst status, and the sentences behind them. Both are empty if no device has or had a risk.
    title: str
    sentences: Sequence[str]
    # The routines that are newly at risk, the most often affected first.
    new_calls: Sequence[str] = ()
    # The devices and defaults whose status is `NEW`.
    newly_at_risk: Sequence[Device] = ()

    @property
    def remain(self) -> bool:
        """Whether any device is still at risk after the upgrade."""
        return any(status != GONE for status in self.by_name.values())


NO_RISKS = Risks({}, "", ())


@lru_cache(maxsize=8192)
def calls_at_risk(kernel: str, parameters: str, has_gemm_fix: bool) -> frozenset[str]:
    return frozenset(wrong_results.affected_calls(kernel, parse_parameters(parameters), has_gemm_fix))


def status(before: frozenset[str], after: frozenset[str]) -> str:
    """Compares the calls at risk before and after a change. Returns "" if there are none."""
    if after - before:
        return NEW
    if after == before:
        return NOT_NEW if after else ""
    return PARTLY_GONE if after else GONE


def overall(statuses: Iterable[str]) -> str:
    """Sums up the statuses of one device's tables."""
    found = set(statuses)
    if NEW in found:
        return NEW
    return found.pop() if len(found) == 1 else PARTLY_GONE


@remembered(8)
def _risky_tables(warehouse: Warehouse, version: str) -> set[TableKey]:
    has_gemm_fix = catalog.has_gemm_fix(warehouse, version)
    return {
        key
        for key, table in catalog.tables(warehouse, version).items()
        if any(calls_at_risk(table.kernel, text, has_gemm_fix) for text in set(table.entries.values()))
    }


@remembered(64)
def exposures(warehouse: Warehouse, old: str, new: str, devices: tuple[Device, ...]) -> list[Exposure]:
    """Returns an `Exposure` for each device and table with a risk in either version.

    That includes tables whose parameters stay the same, since a release can also fix the library's code.
    """
    sides = [(catalog.tables(warehouse, version), catalog.has_gemm_fix(warehouse, version)) for version in (old, new)]
    found = []
    for kernel, precision in sorted(_risky_tables(warehouse, old) | _risky_tables(warehouse, new)):
        for device in devices:
            before, after = (
                calls_at_risk(kernel, catalog.level_and_parameters(tables, (kernel, precision), device)[1], has_fix)
                for tables, has_fix in sides
            )
            if before or after:
                found.append(Exposure(device, kernel, precision, before, after))
    return found


def risk_column(rows: pd.DataFrame, found: Iterable[Exposure], devices: Sequence[Device]) -> pd.Series:
    """Returns the `status` of each row's table on its device, which `devices` gives."""
    statuses = {(each.device, (each.kernel, each.precision)): status(each.before, each.after) for each in found}
    keys = zip(devices, catalog.table_keys(rows), strict=True)
    return pd.Series([statuses.get(key, "") for key in keys], rows.index, str)


def _sentences(by_name: Mapping[str, Sequence[Exposure]], old: str, new: str) -> list[str]:
    """Returns a sentence for each group of devices on which the same calls become, stay or cease to be at risk."""
    openings = {NEW: f"New in {new}", NOT_NEW: f"Already in {old}", GONE: f"Gone in {new}"}
    groups: dict[str, dict[tuple[str, frozenset[str]], dict[str, set[int]]]] = {kind: {} for kind in openings}
    for name, own in by_name.items():
        for _, kernel, precision, before, after in own:
            for kind, calls in ((NEW, after - before), (NOT_NEW, after & before), (GONE, before - after)):
                if calls:
                    groups[kind].setdefault((kernel, calls), {}).setdefault(name, set()).add(precision)
    lines = []
    for kind, opening in openings.items():
        for (kernel, calls), precisions in groups[kind].items():
            names = [
                f"{name} in {series([precision_words(precision) for precision in sorted(own)])} precision"
                for name, own in precisions.items()
            ]
            lines.append(
                f"{opening}: a risk of wrong results from {series(sorted(calls))}, through {kernel_phrase(kernel)}, "
                f"on {listing(names, _MOST_NAMES, '; ')}."
            )
    return lines


def title(statuses: Sequence[str], noun: str = "", plural: str | None = None) -> str:
    """Names the worst of the statuses in a few words. With a noun, it also counts what has that status."""
    if not statuses:
        return ""
    worst = min(statuses, key=list(LABELS).index)
    return LABELS[worst] + (f" ({count(statuses.count(worst), noun, plural)})" if noun else "")


def risks(
    by_name: Mapping[str, Sequence[Exposure]], old: str, new: str, noun: str = "", plural: str | None = None
) -> Risks:
    """Sums up the exposures of some devices, which are given by name. `noun` is what the title calls a device."""
    statuses = {name: overall(status(each.before, each.after) for each in own) for name, own in by_name.items() if own}
    new_calls = Counter(call for own in by_name.values() for each in own for call in sorted(each.after - each.before))
    heading = title(list(statuses.values()), noun, plural)
    return Risks(
        statuses,
        heading,
        _sentences(by_name, old, new),
        new_calls=[call for call, _ in new_calls.most_common()],
        newly_at_risk=[by_name[name][0].device for name, found in statuses.items() if found == NEW],
    )
