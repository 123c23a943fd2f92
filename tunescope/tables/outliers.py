"""Finds the entries whose parameters are far from their default and from similar devices, and says why.

An entry's peers are the other devices under the same default. docs/outliers.md explains the score.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import get_args

import numpy as np
import pandas as pd

from etl import scoring
from etl.clblast.kernels import THRESHOLD, THRESHOLD_SWEEP, VARIANT, kernel_key
from etl.clblast.table import Rows, Table
from etl.records import DEFAULT, KEY_COLUMNS, Device
from etl.storage.warehouse import Warehouse, remembered
from etl.wording import count
from tunescope.core import catalog
from tunescope.core.answers import Answer, filled
from tunescope.core.choices import Baseline
from tunescope.core.filters import Filters
from tunescope.core.inheritance import heirs
from tunescope.timings.evidence import Evidence, with_measured
from tunescope.timings.reference import References

BASELINES: tuple[str, ...] = get_args(Baseline)
SENSITIVITIES = scoring.SENSITIVITIES
_SHORTEST_LIST = 5
COLUMNS = [*KEY_COLUMNS, "parameters", "score", "reason", "parameter", "against", "peers", "inherited_by"]


@dataclass(frozen=True)
class Outlier:
    """An entry that stands out, with the parameter that stands out most and the peers that it was compared with."""

    table: Table
    owner: Device
    score: float
    reason: str
    parameter: str
    group: Device
    peer_rows: Rows
    # The sum of the scores of the entry's size parameters. It orders outliers whose highest scores are equal.
    spread: float = 0.0
    inherited_by: str = ""

    @property
    def peers(self) -> list[Device]:
        everyone = list(self.table.entries)
        return [everyone[row] for row in self.peer_rows]

    def wider_group_note(self, baseline: str) -> str:
        """Returns a note if the entry was compared with a wider group than the chosen baseline."""
        if self.owner.is_default or self.group.level == baseline:
            return ""
        return f"Its {baseline} has too few peers, so it is compared with a wider group."


def group_name(default: Device) -> str:
    """Returns an adjective for the devices that a default covers, such as "NVIDIA SM7.5"."""
    return "listed" if default.level == "global" else catalog.label(default).removesuffix(" default")


def _amount(name: str, logarithm: float) -> str:
    """Converts a base-2 logarithm back to the parameter's value, and returns it as text."""
    value = int(2**logarithm + 0.25)
    return f"{value} or more" if name == THRESHOLD and value == THRESHOLD_SWEEP[-1] else str(value)


def _reason(name: str, value: float, scores: scoring.Scores, at: tuple[int, int], peers: int, is_device: bool) -> str:
    low, high, reference = (_amount(name, bound[at]) for bound in (scores.low, scores.high, scores.reference))
    middle = low if low == high else f"{low} to {high}"
    opening = f"{name} is {_amount(name, value)}"
    if not is_device:
        return f"{opening}, but the middle half of the {peers} devices that it covers have {middle}."
    others = f"the middle half of {peers} other {group_name(scores.group)} devices have {middle}"
    if scores.from_default:
        return f"{opening}; the {catalog.label(scores.group)} has {reference}, and {others}."
    return f"{opening}; {others}. The table has no comparable {catalog.label(scores.group)}."


def _far_in_size(table: Table, baseline: str, least: float) -> Iterator[Outlier]:
    """Yields an `Outlier` for each entry that has a size parameter with an outlier score of `least` or more."""
    names, values = scoring.sizes(table)
    everyone = list(table.entries)
    for scores in scoring.score_table(table, baseline):
        for position in np.flatnonzero(scores.excess.max(axis=1).round(2) >= least).tolist():
            row, column = scores.rows[position], int(scores.excess[position].argmax())
            owner, name, peers = everyone[row], names[column], scores.members[scores.members != row]
            reason = _reason(name, values[row, column], scores, (position, column), len(peers), owner.device != DEFAULT)
            if also := [
                other for other, far in zip(names, scores.excess[position], strict=True) if far >= 2 and other != name
            ]:
                reason += f" Also far: {', '.join(also)}."
            score, spread = round(float(scores.excess[position, column]), 2), float(scores.excess[position].sum())
            yield Outlier(table, owner, score, reason, name, scores.group, peers, spread)


def _on_other_kernel(table: Table) -> Iterator[Outlier]:
    """Yields the defaults that choose another GEMM kernel (GEMMK) than most of the devices that they cover."""
    for default, rows, agreeing in scoring.minority_defaults(table):
        reason = (
            f"{VARIANT} is {table.parameters(default)[VARIANT]}, a GEMM kernel that is the best for "
            f"{f'only {agreeing}' if agreeing else 'none'} of the {len(rows)} devices that it covers."
        )
        score = scoring.variant_score(agreeing, len(rows))
        yield Outlier(table, default, score, reason, VARIANT, default, rows)


def find(tables: Iterable[Table], devices: Sequence[Device], baseline: str, least: float) -> list[Outlier]:
    """Returns the outliers that score at least `least`, the highest first. An entry appears at most once."""
    outliers = []
    for table in tables:
        candidates = [*_far_in_size(table, baseline, least), *_on_other_kernel(table)]
        highest = {candidate.owner: candidate for candidate in sorted(candidates, key=attrgetter("score"))}
        for outlier in highest.values():
            if outlier.score < least:
                continue
            if outlier.owner.device == DEFAULT:
                inheriting = heirs(outlier.owner, table.entries, devices)
                reason = f"{outlier.reason} Inherited by {inheriting.in_words(2)}."
                outlier = replace(outlier, inherited_by=inheriting.in_words(), reason=reason)
            outliers.append(outlier)
    return sorted(outliers, key=lambda outlier: (-outlier.score, kernel_key(outlier.table.kernel), -outlier.spread))


def as_frame(found: Sequence[Outlier]) -> pd.DataFrame:
    """Returns a row per outlier. The index is the outlier's position in `found`."""
    rows = [
        (
            *(*outlier.table.key, *outlier.owner, outlier.table.entries[outlier.owner], outlier.score, outlier.reason),
            *(outlier.parameter, outlier.group.level, len(outlier.peer_rows), outlier.inherited_by),
        )
        for outlier in found
    ]
    return pd.DataFrame(rows, columns=COLUMNS).astype({"score": float})


@dataclass(frozen=True)
class Ranking:
    """The outliers of a version, the highest score first, both as objects and as rows in the same order."""

    outliers: list[Outlier]
    rows: pd.DataFrame


@remembered(12)
def ranking(warehouse: Warehouse, version: str, baseline: str = "architecture", sensitivity: str = "normal") -> Ranking:
    tables, devices = catalog.tables(warehouse, version), catalog.listed_devices(warehouse, version)
    outliers = find(tables.values(), devices, baseline, SENSITIVITIES[sensitivity])
    rows = as_frame(outliers)
    rows.insert(0, "version", version)
    return Ranking(outliers, rows)


def first_useful_sensitivity(warehouse: Warehouse, version: str, baseline: str, filters: Filters) -> str:
    """Returns "normal", or "high" if that leaves too few outliers among the filtered entries to make a list."""
    return "normal" if len(filters.apply(ranking(warehouse, version, baseline).rows)) >= _SHORTEST_LIST else "high"


def _finding(rows: pd.DataFrame, among: pd.DataFrame) -> str:
    defaults, all_defaults = int((rows["device"] == DEFAULT).sum()), int(among["is_default"].sum())
    devices, all_devices = len(rows) - defaults, len(among) - all_defaults
    parts = [f"{devices:,} of {all_devices:,} device entries ({devices / all_devices:.1%})"] if all_devices else []
    parts += [f"{defaults:,} of {count(all_defaults, 'default')}"] if all_defaults else []
    return f"{' and '.join(parts) or 'No entries'} lie unusually far from their peers. Unusual does not mean slow."


def answer(
    warehouse: Warehouse,
    version: str,
    baseline: str,
    sensitivity: str,
    filters: Filters,
    evidence: Evidence,
    references: References,
) -> Answer:
    """Returns the outliers that match the filters. The rows' index is each outlier's position in `ranking`."""
    rows = filters.apply(ranking(warehouse, version, baseline, sensitivity).rows)
    rows = references.with_slowdown(with_measured(evidence, rows))
    return Answer(
        rows,
        verdict=_finding(rows, filters.apply(catalog.entries(warehouse, version))),
        notes=references.caveats(rows),
        brief=["score", *KEY_COLUMNS, "reason", *filled(rows, "measured", "reference_slowdown")],
    )
