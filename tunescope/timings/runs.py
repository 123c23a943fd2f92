"""What a run measured: its winners against what ships, which parameters matter, and how much is noise."""

from collections.abc import Iterable, Sequence
from math import ceil

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from etl.clblast.distance import Floats
from etl.clblast.lookup import answering, as_searched
from etl.records import DEVICE_COLUMNS, Device, format_parameters
from etl.warehouse import Warehouse
from etl.wording import count
from tunescope import catalog
from tunescope.timings.measurements import Measurement, Part, Tuning

NEAR_BEST = 1.05
COLUMNS = [
    *("run", *DEVICE_COLUMNS, "kernel", "precision", "best_parameters", "best_ms", "shipped_ms", "speedup"),
    *("shipped_level", "shipped_parameters", "configurations", "within_5_percent", "failed", "arguments"),
    *("best_score", "shipped_score"),
]


def labelled(tunings: Iterable[Tuning]) -> dict[str, Tuning]:
    """Each under its run's name and the shortest spelling of its device that is still free."""
    found: dict[str, Tuning] = {}
    for one in tunings:
        names = [f"{one.run.name}: {spelling}" for spelling in catalog.spellings(one.device)]
        found[min(names, key=lambda name: name in found)] = one
    return found


def shipped(warehouse: Warehouse, version: str, one: Measurement) -> tuple[Device | None, dict[str, int]]:
    """The entry that the library gives the measured device; none where a file leaves the device unclear."""
    table = catalog.tables(warehouse, version).get((one.kernel, one.precision))
    owner = answering(as_searched(one.device), table.entries) if table and all(one.device) else None
    return owner, table.parameters(owner) if table and owner else {}


def near_best(part: Part) -> int:
    return int(np.searchsorted(part.times, part.times[0] * NEAR_BEST * (1 + 1e-9), side="right"))


def summary(warehouse: Warehouse, version: str, measurements: Iterable[Measurement]) -> pd.DataFrame:
    rows = []
    for one in measurements:
        owner, parameters = shipped(warehouse, version, one)
        best, theirs = one.best_time, one.time_of(parameters)
        times = (best, theirs, round(theirs / best, 6) if best and theirs else None) if one.is_timed else (None,) * 3
        rows.append(
            (
                *(one.run, *one.device, one.kernel, one.precision, format_parameters(one.best), *times),
                *(owner.level if owner else "", format_parameters(parameters)),
                sum(len(part.times) for part in one.parts),
                sum(map(near_best, one.parts)) if one.is_timed else None,
                sum(int((~(stage.times_ms > 0)).sum()) for stage in one.stages),
                *(one.arguments, *((None, None) if one.is_timed else (best, theirs))),
            )
        )
    numbers = dict.fromkeys(["best_ms", "shipped_ms", "speedup", "best_score", "shipped_score"], float)
    return pd.DataFrame(rows, columns=COLUMNS).astype(numbers | {"within_5_percent": "Int64"})


def finding(version: str, rows: pd.DataFrame) -> str:
    """One device's rows of `summary`, in a sentence."""
    if (rows[DEVICE_COLUMNS] == "").any(axis=None):
        return "This device's architecture is not known, so neither is what ships for it."
    known = rows.dropna(subset="speedup")
    if known.empty:
        return f"This run did not time what {version} ships for the device, so no speedup is known."
    most = known.loc[known["speedup"].idxmax()]
    if most["speedup"] == 1:
        return f"What {version} ships is the fastest measured in all {count(len(known), 'table')} that timed it."
    return (
        f"Tuning beats what {version} ships by up to {most['speedup']:.2f} times: {most['kernel']} "
        f"{most['precision']} takes {most['best_ms']:.4g} ms instead of {most['shipped_ms']:.4g} ms."
    )


def fastest(part: Part, percent: float) -> pd.DataFrame:
    """The fastest share of the configurations: time_ms, slowdown, and a column per parameter."""
    rows = max(1, ceil(len(part.times) * percent / 100))
    times = pd.DataFrame({"time_ms": part.times[:rows], "slowdown": (part.times[:rows] / part.times[0]).round(6)})
    return pd.concat(
        [times, part.frame(rows).rename(columns=lambda name: f"{name}_" if name in times else name)], axis=1
    )


def importance(configurations: pd.DataFrame) -> pd.DataFrame:
    """Per parameter that varies: the share of the variance in log time that it explains alone, and its best value."""
    times = np.log(configurations["time_ms"].to_numpy())
    times, rows = times - times.mean(), []
    total = float(times @ times)
    for name in configurations.columns[2:]:
        codes, values = pd.factorize(configurations[name])
        if len(values) > 1 and total > 1e-12:
            counts = np.bincount(codes)
            means = np.bincount(codes, times) / counts
            rows.append((name, round(float(counts @ means**2) / total, 4), int(values[means.argmin()])))
    found = pd.DataFrame(rows, columns=["parameter", "explained", "best_value"])
    return found.sort_values("explained", ascending=False, ignore_index=True)


def counterpart(one: Measurement, others: Iterable[Measurement]) -> Measurement | None:
    """The same table and arguments in another run."""
    wanted = one.kernel, one.precision, one.arguments
    return next((other for other in others if (other.kernel, other.precision, other.arguments) == wanted), None)


def paired_times(one: Measurement, other: Measurement) -> Floats:
    """A row per configuration that both measured, with its two times."""
    pairs = [np.empty((0, 2))]
    for ours in one.parts:
        for theirs in (part for part in other.parts if part.names == ours.names):
            places = pc.index_in(ours.configurations, value_set=theirs.configurations).fill_null(-1).to_numpy()
            pairs.append(np.column_stack([ours.times[places >= 0], theirs.times[places[places >= 0]]]))
    return np.concatenate(pairs)


def noise(ours: Sequence[Measurement], theirs: Sequence[Measurement]) -> pd.DataFrame:
    """Per table that two runs both timed: whether the winner held, and how far equal configurations moved."""
    rows = []
    for one in ours:
        other = counterpart(one, theirs)
        if other and one.is_timed and other.best_time and len(pairs := paired_times(one, other)):
            again = other.time_of(one.best)
            moved = float(np.median(pairs.max(axis=1) / pairs.min(axis=1))) - 1
            held = round(again / other.best_time, 6) if again else None
            bests = one.best_time, other.best_time, one.best == other.best
            rows.append((one.kernel, one.precision, *bests, held, round(100 * moved, 1)))
    columns = ["kernel", "precision", "best_ms", "other_best_ms", "same_winner", "winner_slowdown_in_other"]
    return pd.DataFrame(rows, columns=[*columns, "median_change_percent"])
