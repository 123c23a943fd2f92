"""Candidates that may be faster than what a device gets. docs/my-device.md explains the method."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
import pandas as pd

from etl.clblast.constraints import broken_constraints, exposed_to_gemmk_bug
from etl.clblast.distance import steps
from etl.clblast.kernels import THRESHOLD, THRESHOLD_SWEEP
from etl.clblast.lookup import answering, as_searched
from etl.clblast.names import base_architecture, natural_key, same_product
from etl.clblast.table import Table
from etl.clblast.tuners import implied_parameters
from etl.readers.device_reports import Report
from etl.records import DEFAULT, Device, format_parameters
from etl.warehouse import Warehouse
from etl.wording import listing
from tunescope import catalog
from tunescope.devices import identify
from tunescope.devices.lookup import beyond_limits
from tunescope.filters import Filters
from tunescope.timings.measurements import Evidence, Measurement, timing

COLUMNS = ["kernel", "precision", "rank", "parameters", "basis", "evidence", "is_current", "measured_ms", "speedup"]
MEASURED, MEASURED_ELSEWHERE, INFERRED = "measured", "measured elsewhere", "inferred"
OWN_ENTRY = "own entry"
CAUTION = "Only a measured candidate was timed on this device, and small gains may be noise. Time the others first."
NONE = "Nothing to suggest: for these kernels the device has entries of its own, or no candidate fits its limits."

_RESOLUTION_MS = 0.001
# Bounds on the work where much is loaded, and on how far one kind of candidate crowds out the others.
_MEASURED_PEERS, _FASTEST_PER_PEER, _PER_KIND = 8, 200, 5


@dataclass(frozen=True)
class Candidate:
    parameters: dict[str, int]
    basis: str
    evidence: str


def similarity(device: Device, others: Sequence[Device]) -> dict[Device, float]:
    """Weights for the devices of the same vendor and type, or failing those, of the same type, or for all.

    A device of the same architecture weighs 1, one of the next 1/2, then 1/3.
    """
    kin = [one for one in others if one[:2] == device[:2]]
    if not kin:
        return dict.fromkeys([one for one in others if one.device_type == device.device_type] or others, 1.0)
    own = base_architecture(device.architecture)
    if own == DEFAULT:
        return dict.fromkeys(kin, 1.0)
    order = sorted({own, *(base_architecture(one.architecture) for one in kin)}, key=natural_key)
    return {one: 1 / (1 + abs(order.index(base_architecture(one.architecture)) - order.index(own))) for one in kin}


def borrowed(table: Table, device: Device) -> Iterator[Candidate]:
    """Similar devices' entries, by their support: each device gives a candidate its weight / (1 + steps away)."""
    weights = similarity(device, [one for one in table.entries if one.device != DEFAULT])
    if not weights:
        return
    voters = list(weights)
    values, chose = np.unique(table.values[[table.row_of[one] for one in voters]], axis=0, return_inverse=True)
    apart = steps(table.names, values[:, None], values[None]).sum(axis=-1)
    support = (1 / (1 + apart)) @ np.bincount(chose.ravel(), list(weights.values()))
    for place in np.argsort(-support.round(9), kind="stable"):
        winners = sorted((voters[row] for row in np.flatnonzero(chose == place)), key=lambda one: -weights[one])
        kin = device.vendor if voters[0][:2] == device[:2] else "other vendors'"
        names = listing([one.device for one in winners], 1)
        basis = (
            f"Won on {names}; relative support {support[place] / support.max():.2f} among {len(voters)} {kin} devices"
        )
        yield Candidate(dict(zip(table.names, values[place].tolist(), strict=True)), basis, INFERRED)


def measured_here(one: Measurement, current: Mapping[str, int]) -> Iterator[Candidate]:
    """The device's own fastest configurations, down to what it already gets."""
    now = one.time_of(current)
    *others, last = one.parts
    for place in range(min(len(last.times), 10_000)):
        parameters = {**current, **one.best, **last.parameters(place)}
        time = sum(float(part.times[0]) for part in others) + float(last.times[place])
        if now and round(time, 9) >= now:
            if not place:
                yield Candidate(dict(current), f"Measured on this device ({one.run}): nothing was faster", MEASURED)
            return
        result = f"{time:.4g} ms" if one.is_timed else f"a score of {time:.4g}, which is no time; lower is better"
        if one.is_timed and now and round(now - time, 9) <= _RESOLUTION_MS:
            result += ", a gain within the timer's resolution"
        yield Candidate(parameters, f"Measured on this device ({one.run}): {result}", MEASURED)


def measured_elsewhere(peers: Sequence[Measurement]) -> Iterator[Candidate]:
    """What was fast on other devices, by its mean log slowdown there.

    One more observation of the median slowdown is mixed in, so that a result on several devices beats luck on one.
    """
    parts = [one.parts[0] for one in peers]
    slowdowns = [pd.Series(np.log(part.times / part.times[0]), part.configurations.to_pandas()) for part in parts]
    fastest = pd.Index(np.concatenate([found.index[:_FASTEST_PER_PEER] for found in slowdowns])).unique()
    observed = np.array([found.reindex(fastest).to_numpy() for found in slowdowns])
    counts, total = (~np.isnan(observed)).sum(axis=0), np.nansum(observed, axis=0)
    typical = float(np.mean([found.median() for found in slowdowns]))
    for place in np.argsort((total + typical) / (counts + 1), kind="stable"):
        names = [one.device.device for one, seen in zip(peers, observed[:, place], strict=True) if not np.isnan(seen)]
        basis = f"Measured at {np.exp(total[place] / counts[place]):.2f}× the best on {listing(names, 2)}"
        values = map(int, fastest[place].split(","))
        yield Candidate(dict(zip(parts[0].names, values, strict=True)), basis, MEASURED_ELSEWHERE)


class _Adviser:
    def __init__(self, warehouse: Warehouse, version: str, report: Report, evidence: Evidence) -> None:
        self.device, self.limits, self.evidence = as_searched(report.device), report.limits, evidence
        self.own = evidence.of(self.device)
        self.spellings = identify.other_spellings(warehouse, version, report.device)
        known = catalog.versions(warehouse)["version"].tolist()
        self.has_gemmk_bug = "1.6.3" in known[known.index(version) + 1 :]
        kin = [one for one in evidence.by_device if one[:2] == self.device[:2] and not same_product(one, self.device)]
        weights = similarity(self.device, kin)
        self.measured_kin = sorted(kin, key=lambda one: -weights[one])
        self.lacks = {
            *catalog.untuned_precisions(warehouse, version, self.device.vendor),
            *self.limits.lacks_precisions,
        }

    def _peers(self, table: Table) -> list[Measurement]:
        found = (
            next((one for one in tables.get((table.kernel, table.precision), ()) if self._whole(one, table)), None)
            for tables in (self.evidence.by_device[device] for device in self.measured_kin)
        )
        return list(islice(filter(None, found), _MEASURED_PEERS))

    @staticmethod
    def _whole(one: Measurement, table: Table) -> bool:
        return one.is_timed and [part.names for part in one.parts] == [table.names]

    def _usable(self, table: Table, found: Iterator[Candidate]) -> Iterator[Candidate]:
        implied = implied_parameters(table.kernel, dict.fromkeys(table.names, 0)).items()
        for candidate in found:
            values = {name: value for name, value in candidate.parameters.items() if (name, value) not in implied}
            if (
                sorted(values) == table.names
                and not broken_constraints(table.kernel, values)
                and not beyond_limits(table.kernel, table.precision, values, self.limits)
                and not (self.has_gemmk_bug and exposed_to_gemmk_bug(table.kernel, values))
            ):
                yield Candidate(values, candidate.basis, candidate.evidence)

    def candidates(self, table: Table, owner: Device | None) -> Iterator[Candidate]:
        """The best evidence first."""
        current = table.parameters(owner) if owner else {}
        own = [one for one in self.own.get((table.kernel, table.precision), ()) if one.parts]
        if own:
            # A run that also timed what ships can say what is faster.
            telling = min(own, key=lambda one: one.time_of(current) is None)
            if measured := list(islice(self._usable(table, measured_here(telling, current)), 100)):
                yield from measured
                return
        if (owner and owner.level == "device") or table.precision in self.lacks:
            return
        respelled = (
            Candidate(table.parameters(one), f"This card's own entry, listed as '{one.device}'", OWN_ENTRY)
            for one in self.spellings
            if one in table.entries
        )
        yield from self._usable(table, respelled)
        peers = self._peers(table)
        elsewhere = islice(self._usable(table, measured_elsewhere(peers)), _PER_KIND) if peers else iter(())
        similar = self._usable(table, borrowed(table, self.device))
        # One device of another architecture is weaker evidence than many devices' winners.
        if len(peers) > 1 or any(one.device.architecture == self.device.architecture for one in peers):
            yield from chain(elsewhere, similar)
        else:
            yield from chain(islice(similar, _PER_KIND), elsewhere, similar)


def suggest(
    warehouse: Warehouse, version: str, report: Report, evidence: Evidence, filters: Filters, top: int
) -> pd.DataFrame:
    """Up to `top` candidates for each table in which the device gets a default, or has timings of its own."""
    adviser, rows = _Adviser(warehouse, version, report, evidence), []
    for key, table in catalog.tables(warehouse, version).items():
        if not filters.allows(*key):
            continue
        owner, own = answering(adviser.device, table.entries), adviser.own.get(key, [])
        current = table.entries[owner] if owner else ""
        ranked: dict[str, Candidate] = {}
        for candidate in adviser.candidates(table, owner):
            ranked.setdefault(format_parameters(candidate.parameters), candidate)
            if len(ranked) == top:
                break
        now = timing(own, table.parameters(owner)) if owner else None
        for rank, (text, candidate) in enumerate(ranked.items(), 1):
            same_run = [one for one in own if not now or one.run == now.run]
            then = timing(same_run, candidate.parameters)
            basis = candidate.basis + (". It is what the device gets now" if text == current else "")
            if candidate.parameters.get(THRESHOLD) == THRESHOLD_SWEEP[-1]:
                basis += f". {THRESHOLD_SWEEP[-1]} is the end of the tuner's sweep, so the best may lie higher"
            speedup = round(now.ms / then.ms, 6) if now and then else None
            rows.append(
                (*key, rank, text, basis, candidate.evidence, text == current, then.ms if then else None, speedup)
            )
    return pd.DataFrame(rows, columns=COLUMNS).astype({"is_current": bool, "measured_ms": float, "speedup": float})
