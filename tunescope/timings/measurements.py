"""Timings, merged as CLBlast's merge script merges them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from etl.clblast.distance import Floats
from etl.clblast.kernels import kernel_key
from etl.clblast.lookup import as_searched
from etl.clblast.names import same_product
from etl.clblast.tuners import SCORED_KERNEL, implied_parameters, unusual_arguments
from etl.ingest.runs import Run, stages_of
from etl.readers.stage import Stage
from etl.records import Device, Parameters, parse_parameters
from etl.warehouse import Warehouse, remembered
from tunescope.catalog import owners
from tunescope.devices.identify import completed


@dataclass(frozen=True, eq=False)
class Part:
    """Configurations that compete: each once, with its least valid time, the fastest first."""

    names: list[str]
    configurations: pa.Array
    times: Floats

    def parameters(self, place: int) -> dict[str, int]:
        return dict(zip(self.names, map(int, self.configurations[place].as_py().split(",")), strict=True))

    def time_of(self, parameters: Parameters) -> float | None:
        place = pc.index(self.configurations, ",".join(str(parameters.get(name)) for name in self.names)).as_py()
        return float(self.times[place]) if place >= 0 else None

    def frame(self, rows: int) -> pd.DataFrame:
        """The fastest configurations, with a column per parameter."""
        values = pc.list_flatten(pc.split_pattern(self.configurations[:rows], ",")).cast(pa.int32()).to_numpy()
        return pd.DataFrame(values.reshape(-1, len(self.names)), columns=self.names)


def _part(stages: Sequence[Stage]) -> Part:
    times = np.concatenate([stage.times_ms for stage in stages])
    valid = np.flatnonzero(times > 0)
    order = valid[np.argsort(times[valid], kind="stable")]
    ranked = pa.concat_arrays([stage.configurations for stage in stages]).take(order).dictionary_encode()
    _, first = np.unique(ranked.indices.to_numpy(), return_index=True)
    return Part(stages[0].parameter_names, ranked.dictionary, times[order][first])


@dataclass(frozen=True, eq=False)
class Measurement:
    """All stages of one run for one device, kernel, precision and set of arguments."""

    run: str
    device: Device
    kernel: str
    precision: int
    arguments: str
    stages: list[Stage]

    @cached_property
    def parts(self) -> list[Part]:
        """Stages with the same parameters compete. Stages with none in common, as Xdot's, each supply a part."""
        groups: dict[tuple[str, ...], list[Stage]] = {}
        for stage in self.stages:
            groups.setdefault(tuple(stage.parameter_names), []).append(stage)
        return [part for _, stages in sorted(groups.items()) if len((part := _part(stages)).times)]

    @property
    def is_timed(self) -> bool:
        return self.kernel != SCORED_KERNEL

    @property
    def best(self) -> dict[str, int]:
        return {name: value for part in self.parts for name, value in part.parameters(0).items()}

    @property
    def best_time(self) -> float | None:
        return round(sum(float(part.times[0]) for part in self.parts), 9) if self.parts else None

    def time_of(self, parameters: Parameters) -> float | None:
        """None unless every part measured these parameters."""
        whole = {**parameters, **implied_parameters(self.kernel, parameters)}
        times = [part.time_of(whole) for part in self.parts]
        return round(sum(filter(None, times)), 9) if times and all(times) else None


def merge(warehouse: Warehouse, run: Run) -> list[Measurement]:
    found: list[Measurement] = []
    groups: dict[tuple[Device, str, int, str], list[Measurement]] = {}
    for stage in run.stages:
        key = completed(warehouse, Device(*stage[:4])), stage.kernel, stage.precision, stage.arguments
        names = set(stage.parameter_names)
        # Stages whose parameters only overlap are of different generations of a kernel, and stay apart.
        fitting = (
            one
            for one in groups.setdefault(key, [])
            if all(names == set(old.parameter_names) or names.isdisjoint(old.parameter_names) for old in one.stages)
        )
        if (measurement := next(fitting, None)) is None:
            measurement = Measurement(run.name, *key, [])
            groups[key].append(measurement)
            found.append(measurement)
        measurement.stages.append(stage)
    return sorted(found, key=lambda one: (one.device, kernel_key(one.kernel), one.precision))


class Tuning(NamedTuple):
    """One device's part of one run."""

    run: Run
    device: Device
    measurements: list[Measurement]


def tunings(warehouse: Warehouse, run: Run) -> list[Tuning]:
    return [Tuning(run, device, list(ones)) for device, ones in groupby(merge(warehouse, run), lambda one: one.device)]


@remembered(1)
def stored_runs(warehouse: Warehouse) -> dict[str, Run]:
    rows = warehouse.arrow("SELECT * FROM stages")
    runs: dict[str, Run] = {}
    for name, stage in zip(rows["run"].to_pylist(), stages_of(rows), strict=True):
        runs.setdefault(name, Run(name)).stages.append(stage)
    for row in warehouse.query("SELECT * FROM skipped_files").itertuples():
        runs[row.run].skipped.append((row.file, row.reason))
    return runs


class Evidence:
    """Measurements, by the device that they were made on."""

    def __init__(self, measurements: Iterable[Measurement]) -> None:
        self.measurements = list(measurements)
        self.by_device: dict[Device, dict[tuple[str, int], list[Measurement]]] = {}
        for one in self.measurements:
            self.by_device.setdefault(one.device, {}).setdefault((one.kernel, one.precision), []).append(one)

    def plus(self, more: Sequence[Measurement]) -> "Evidence":
        return Evidence([*more, *self.measurements]) if more else self

    def of(self, device: Device) -> dict[tuple[str, int], list[Measurement]]:
        """Per table, the measurements of this product under any spelling; those with default arguments first."""
        found: dict[tuple[str, int], list[Measurement]] = {}
        for measured, tables in self.by_device.items():
            if as_searched(measured) == device or same_product(measured, device):
                for key, measurements in tables.items():
                    found.setdefault(key, []).extend(measurements)
        return {
            key: sorted(ones, key=lambda one: bool(unusual_arguments(*key, one.arguments)))
            for key, ones in found.items()
        }


@remembered(1)
def stored_tunings(warehouse: Warehouse) -> list[Tuning]:
    return [tuning for run in stored_runs(warehouse).values() for tuning in tunings(warehouse, run)]


@remembered(1)
def stored_evidence(warehouse: Warehouse) -> Evidence:
    return Evidence(one for tuning in stored_tunings(warehouse) for one in tuning.measurements)


@dataclass(frozen=True)
class Timing:
    ms: float
    best_ms: float
    run: str

    @property
    def slowdown(self) -> float:
        return self.ms / self.best_ms

    def __str__(self) -> str:
        return f"{self.ms:.4g} ms, {self.slowdown:.2f}× the best ({self.run})"


def timing(measurements: Iterable[Measurement], parameters: Parameters) -> Timing | None:
    """What the first measurement that tried these parameters found."""
    for one in measurements:
        if one.is_timed and (ms := one.time_of(parameters)) and one.best_time:
            return Timing(ms, one.best_time, one.run)
    return None


def with_measured(evidence: Evidence, rows: pd.DataFrame) -> pd.DataFrame:
    """Rows of entries, with each one's time on its own device in words, where there is one."""
    devices = owners(rows)
    own = {device: evidence.of(device) for device in set(devices)}
    cells = zip(devices, rows["kernel"].tolist(), rows["precision"].tolist(), rows["parameters"].tolist(), strict=True)
    found = [
        str(timing(own[device].get((kernel, precision), ()), parse_parameters(text)) or "") if own[device] else ""
        for device, kernel, precision, text in cells
    ]
    return rows.assign(measured=found)
