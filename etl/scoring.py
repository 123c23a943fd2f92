"""Computes the outlier score of every entry in one table. docs/outliers.md explains the method."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from etl.clblast.distance import Floats, log_scale
from etl.clblast.kernels import SWITCHES, VARIANT
from etl.clblast.lookup import defaults_above
from etl.clblast.resources import WORK_GROUP_SHAPES
from etl.clblast.table import Rows, Table
from etl.records import GLOBAL_DEFAULT, LEVELS, Device

LEAST_PEERS = 4
# The fraction of values ignored at each end of a range, so that outliers cannot hide one another.
PEER_TRIM, TABLE_TRIM = 0.25, 0.025
# The score of a default whose devices all use the other Xgemm variant (GEMMK). It is scaled by the fraction that do.
VARIANT_SCORE = 6.0
# The lowest score that counts as an outlier, for each sensitivity.
SENSITIVITIES = {"low": 4.0, "normal": 3.0, "high": 2.0}


@dataclass(frozen=True)
class Scores:
    """The scores of entries with the same peers. The arrays are in log2, with a row per entry and a column per size."""

    rows: Rows
    # The peer group, as its default and the rows of its devices. An entry is not compared with itself.
    group: Device
    members: Rows
    # Whether `reference` is the group's default. If not, it is the peers' median.
    from_default: bool
    reference: Floats
    low: Floats
    high: Floats
    excess: Floats

    @property
    def scores(self) -> Floats:
        """Returns each entry's score, which is the largest value in its row of `excess`."""
        return np.asarray(self.excess.max(axis=1).round(2))


def sizes(table: Table) -> tuple[list[str], Floats]:
    """Returns the names of the quantities that are scored, and their log2 values with one row per entry.

    They are all parameters except switches, plus the work-group size if it is the product of two different parameters.
    """
    columns = {name: table.values[:, place] for place, name in enumerate(table.names) if name not in SWITCHES}
    shape = WORK_GROUP_SHAPES.get(table.kernel, ())
    if len(set(shape)) > 1 and set(shape) <= columns.keys():
        columns["×".join(shape)] = np.asarray(prod(columns[name] for name in shape))
    return list(columns), log_scale(list(columns.values())).T.reshape(len(table.entries), len(columns))


def variants(table: Table) -> NDArray[np.int64]:
    """Returns each entry's GEMMK, or zeros if the table has no such parameter."""
    return table.values[:, table.names.index(VARIANT)] if VARIANT in table.names else np.zeros(len(table.entries), int)


def _range(values: Floats, ranked: Floats, trim: float, among: bool) -> tuple[Floats, Floats]:
    """Returns the low and high ends of the sorted peers in `ranked`, ignoring the fraction `trim` at each end.

    `among` says that `values` are peers too. Each value is then left out when its own range is computed.
    """
    peers = len(ranked) - 1 if among else len(ranked)
    cut = int(peers * trim)
    low, high = ranked[cut], ranked[-1 - cut]
    if among:  # taking out a value at or beyond an end moves that end inward by one place
        low, high = np.where(values <= low, ranked[cut + 1], low), np.where(values >= high, ranked[-2 - cut], high)
    return np.broadcast_to(low, values.shape), np.broadcast_to(high, values.shape)


def _beyond(values: Floats, low: Floats, high: Floats, reference: Floats) -> Floats:
    """Returns how far each value lies outside the range, after widening the range to include the reference."""
    outside = np.maximum(values - np.maximum(high, reference), np.minimum(low, reference) - values)
    return np.asarray(np.maximum(outside, 0))


def _assign_groups(table: Table, level: str, members: dict[Device, Rows]) -> dict[tuple[Device, bool], list[int]]:
    """Returns the rows to score, keyed by (peer group, whether the rows are devices).

    A device's peer group is the narrowest one, from `level` up, that has enough other devices.
    """
    allowed = LEVELS[LEVELS.index(level) :]
    large = {group for group, rows in members.items() if group.level in allowed and len(rows) > LEAST_PEERS}
    groups: dict[tuple[Device, bool], list[int]] = {}
    for row, owner in enumerate(table.entries):
        if owner.is_default:  # a default is compared only with the devices that it covers
            if len(members.get(owner, ())) >= LEAST_PEERS:
                groups[owner, False] = [row]
        elif group := next(filter(large.__contains__, defaults_above(owner)), None):
            groups.setdefault((group, True), []).append(row)
    return groups


def score_table(table: Table, level: str) -> Iterator[Scores]:
    """Yields scores for all entries that have enough peers. Only entries with the same GEMMK are peers."""
    _, values = sizes(table)
    variant = variants(table)
    for kind in np.unique(variant) if values.size else ():
        members = {default: rows[variant[rows] == kind] for default, rows in table.members.items()}
        everyone = np.sort(values[members.get(GLOBAL_DEFAULT, [])], axis=0)
        for (group, is_device), listed in _assign_groups(table, level, members).items():
            rows = np.array([row for row in listed if variant[row] == kind], dtype=np.intp)
            if not len(rows):
                continue
            entry_values, peers = values[rows], np.sort(values[members[group]], axis=0)
            from_default = is_device and group in table.row_of and variant[table.row_of[group]] == kind
            if from_default:
                reference = np.broadcast_to(values[table.row_of[group]], entry_values.shape)
            else:
                reference = np.minimum(*_range(entry_values, peers, 0.5, is_device))
            low, high = _range(entry_values, peers, PEER_TRIM, is_device)
            widest = _range(entry_values, everyone, TABLE_TRIM, is_device)
            excess = _beyond(entry_values, low, high, reference) + _beyond(entry_values, *widest, reference)
            yield Scores(rows, group, members[group], bool(from_default), reference, low, high, excess)


def minority_defaults(table: Table) -> Iterator[tuple[Device, Rows, int]]:
    """Yields each default entry whose GEMMK is used by fewer than half of the devices that it covers.

    Each item is (the default, the rows of its devices, the number of them that have its GEMMK).
    """
    variant = variants(table)
    for default, rows in table.members.items():
        if default in table.row_of and len(rows) >= LEAST_PEERS:
            agreeing = int((variant[rows] == variant[table.row_of[default]]).sum())
            if 2 * agreeing < len(rows):
                yield default, rows, agreeing


def variant_score(agreeing: int, devices: int) -> float:
    return round(VARIANT_SCORE * (1 - agreeing / devices), 2)


class Score(NamedTuple):
    score: float
    # The parameter that stands out most, or None if the score is 0.
    parameter: str | None
    # The level of the peer group: "architecture", "vendor" or "global".
    against: str
    peers: int


def entry_scores(table: Table, level: str) -> dict[Device, Score]:
    """Returns the score of every entry that has enough peers."""
    owners, (names, _) = list(table.entries), sizes(table)
    scored = {}
    for group in score_table(table, level):
        for row, score, column in zip(group.rows, group.scores.tolist(), group.excess.argmax(axis=1), strict=True):
            peers = int((group.members != row).sum())
            scored[owners[row]] = Score(score, names[column] if score else None, group.group.level, peers)
    for default, rows, agreeing in minority_defaults(table):
        score = variant_score(agreeing, len(rows))
        if default not in scored or score >= scored[default].score:
            scored[default] = Score(score, VARIANT, default.level, len(rows))
    return scored
