"""Where suggestions come from: timings of the device, timings of others, and the entries of similar devices."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from etl.clblast.distance import steps
from etl.clblast.table import Table
from etl.hardware.similarity import device_weights
from etl.records import Device
from etl.wording import listing
from tunescope.timings.merged import NOISE, Measurement

MEASURED, MEASURED_ELSEWHERE, INFERRED, OWN_ENTRY = "measured", "measured elsewhere", "inferred", "own entry"

_RESOLUTION_MS = 0.001
_FASTEST_PER_PEER, _FASTEST_OF_OWN = 200, 10_000


@dataclass(frozen=True)
class Candidate:
    parameters: dict[str, int]
    basis: str
    evidence: str
    # What the time in its basis was measured at.
    problem: str = ""
    # The measured library already gives it, though the version that is asked about does not.
    is_in_effect: bool = False


def similarity(device: Device, others: Sequence[Device]) -> dict[Device, float]:
    """A suggestion is not timed first, so it trusts another architecture less than a search does."""
    return device_weights(device, others, extra_years=1)


def borrowed(table: Table, device: Device) -> Iterator[Candidate]:
    """Similar devices' entries, by their support: each device gives a candidate its weight / (1 + steps away)."""
    weights = similarity(device, [owner for owner in table.entries if not owner.is_default])
    if not weights:
        return
    voters = list(weights)
    values, chose = np.unique(table.values[[table.row_of[voter] for voter in voters]], axis=0, return_inverse=True)
    apart = steps(table.names, values[:, None], values[None]).sum(axis=-1)
    support = (1 / (1 + apart)) @ np.bincount(chose.ravel(), list(weights.values()))
    kin = device.vendor if voters[0].same_vendor_and_type(device) else "other vendors'"
    for place in np.argsort(-support.round(9), kind="stable"):
        winners = sorted((voters[row] for row in np.flatnonzero(chose == place)), key=lambda voter: -weights[voter])
        names = listing([winner.device for winner in winners], 1)
        share = support[place] / support.max()
        basis = f"Won on {names}; relative support {share:.2f} among {len(voters)} {kin} devices"
        yield Candidate(dict(zip(table.names, values[place].tolist(), strict=True)), basis, INFERRED)


def other_sizes(one: Measurement, measurements: Iterable[Measurement]) -> list[Measurement]:
    """Those in which a measurement's reference timed the other sizes at which the kernel runs."""
    if not one.is_reference:
        return []
    same_run = (other for other in measurements if other.run == one.run and other.arguments != one.arguments)
    return [other for other in same_run if other.parts and not other.is_never_run]


def _worst_slowdowns(sizes: Sequence[Measurement]) -> "pd.Series[float]":
    """Each configuration's highest time over the best at these sizes, the lowest first."""
    parts = [measurement.parts[0] for measurement in sizes]
    first, *others = (pd.Series(part.times / part.times[0], part.configurations.to_pandas()) for part in parts)
    return pd.concat([first, *others], axis=1, join="inner").max(axis=1).sort_values(kind="stable") if others else first


def _fastest_first(sizes: Sequence[Measurement]) -> Iterator[tuple[int, str]]:
    """Places in the first size's last part, each with a remark. Within noise of the best, the other sizes decide."""
    part = sizes[0].parts[-1]
    if len(sizes) == 1:
        yield from ((place, "") for place in range(min(len(part.times), _FASTEST_OF_OWN)))
        return
    worst = _worst_slowdowns(sizes).reindex(part.configurations.to_pandas(), fill_value=np.inf).to_numpy()
    for place in np.argsort(np.where(part.times <= NOISE * part.times[0], worst, np.inf), kind="stable").tolist():
        yield place, f"; up to {worst[place]:.2f}× the best at the sizes timed" if np.isfinite(worst[place]) else ""


def _confirmed(measurement: Measurement, current: Mapping[str, int], source: str) -> Candidate:
    best_ms, current_ms = measurement.time_of(measurement.confirmed) or 0, measurement.time_of(current)
    if current_ms and current_ms <= best_ms:
        return Candidate(dict(current), f"{source}: no gain was confirmed", MEASURED, str(measurement.problem))
    library = f"what CLBlast {measurement.conditions.library_version} gives"
    has_winner = bool(measurement.conditions.winner)
    outcome = f"confirmed against {library}" if has_winner else f"with {library}"
    basis, is_in_effect = f"{source}: {best_ms:.4g} ms a call, {outcome}", not (has_winner or current_ms)
    return Candidate(measurement.confirmed, basis, MEASURED, str(measurement.problem), is_in_effect)


def measured_here(
    one: Measurement, current: Mapping[str, int], also_at: Sequence[Measurement] = ()
) -> Iterator[Candidate]:
    """The device's own fastest configurations, down to what it already gets. `also_at` are its `other_sizes`."""
    current_time, problem = one.time_of(current), str(one.problem)
    source = f"Measured on this device ({one.run})"
    if one.confirmed:
        yield _confirmed(one, current, source)
        if not (one.is_reference and one.conditions.winner):
            return
    *others, last = one.parts
    others_time = sum(float(part.times[0]) for part in others)
    if current_time and round(others_time + float(last.times[0]), 9) >= current_time:
        yield Candidate(dict(current), f"{source}: nothing was faster", MEASURED, problem)
        return
    for place, remark in _fastest_first([one, *also_at]):
        time = round(others_time + float(last.times[place]), 9)
        if current_time and time >= current_time:
            continue
        result = f"{time:.4g} ms"
        if not one.is_timed:
            result = f"a score of {time:.4g}, which is no time; lower is better"
        elif current_time and round(current_time - time, 9) <= _RESOLUTION_MS:
            result += ", a gain within the timer's resolution"
        parameters = {**current, **one.best, **last.parameters(place)}
        yield Candidate(parameters, f"{source}: {result}{remark}", MEASURED, problem)


def measured_elsewhere(peers: Sequence[Measurement], also_at: Sequence[Measurement] = ()) -> Iterator[Candidate]:
    """What was fast on other devices, by its mean log slowdown there. With `also_at`, a peer's worst size counts.

    One more observation of the median slowdown is mixed in, so that a result on several devices beats luck on one.
    """
    by_peer = [[peer, *(other for other in also_at if other.device == peer.device)] for peer in peers]
    slowdowns = [_worst_slowdowns(sizes).apply(np.log) for sizes in by_peer]
    fastest = pd.Index(np.concatenate([of_peer.index[:_FASTEST_PER_PEER] for of_peer in slowdowns])).unique()
    observed = np.array([of_peer.reindex(fastest).to_numpy() for of_peer in slowdowns])
    counts, total = (~np.isnan(observed)).sum(axis=0), np.nansum(observed, axis=0)
    typical = float(np.mean([of_peer.median() for of_peer in slowdowns]))
    for place in np.argsort((total + typical) / (counts + 1), kind="stable"):
        timed_by = [sizes for sizes, seen in zip(by_peer, observed[:, place], strict=True) if not np.isnan(seen)]
        names = listing([sizes[0].device.device for sizes in timed_by], 2)
        at = "at up to" if any(len(sizes) > 1 for sizes in timed_by) else "at"
        basis = f"Measured {at} {np.exp(total[place] / counts[place]):.2f}× the best on {names}"
        problems = "; ".join(dict.fromkeys(str(one.problem) for sizes in timed_by for one in sizes))
        values = map(int, fastest[place].split(","))
        parameters = dict(zip(peers[0].parts[0].names, values, strict=True))
        yield Candidate(parameters, basis, MEASURED_ELSEWHERE, problems)
