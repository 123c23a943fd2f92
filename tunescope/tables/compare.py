"""Where devices differ, how far, and whether that is unusual."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from etl.clblast.distance import Floats, distance
from etl.clblast.kernels import VARIANT
from etl.clblast.lookup import answering, defaults_above
from etl.errors import TunescopeError
from etl.records import DEFAULT, DEVICE_COLUMNS, Device
from etl.warehouse import Warehouse, remembered
from etl.wording import count
from tunescope import catalog
from tunescope.filters import Filters
from tunescope.timings.measurements import Evidence, timing

MOST_DEVICES = 8
# Devices that share fewer tables than this say little about each other.
LEAST_SHARED = 10
_FIXED_COLUMNS = ["kernel", "precision", "parameter", "differs"]


@dataclass(frozen=True)
class Comparison:
    devices: dict[Device, str]
    # A row per table that two or more have: kernel, precision, differing, parameters, steps, other_kernel.
    tables: pd.DataFrame
    # A row per parameter: kernel, precision, parameter, differs, a column per device.
    parameters: pd.DataFrame
    # The same rows, with a column per default that these devices would fall back on.
    defaults: pd.DataFrame
    # A row per entry that a device lacks and another has.
    missing: pd.DataFrame

    @property
    def differing(self) -> int:
        return int((self.tables["differing"] > 0).sum())


def _column(name: str) -> str:
    return f"{name} (device)" if name in (*_FIXED_COLUMNS, "meaning", "fact", "version", "device") else name


def compare(warehouse: Warehouse, version: str, devices: Sequence[Device], filters: Filters) -> Comparison:
    if len(set(devices)) < len(devices):
        raise TunescopeError("The same device is named twice.")
    if not 2 <= len(devices) <= MOST_DEVICES:
        raise TunescopeError(f"Choose 2 to {MOST_DEVICES} devices, not {len(devices)}.")
    labels = catalog.device_labels(warehouse, version)
    chosen = {device: _column(labels[device]) for device in devices}
    nearest_defaults = [above[0] for device in devices if (above := defaults_above(device))]
    fallbacks = [default for default in dict.fromkeys(nearest_defaults) if default not in chosen]
    summary, lines, default_lines, missing = [], [], [], []
    for key, table in catalog.tables(warehouse, version).items():
        present = [device for device in devices if device in table.entries]
        if not present or not filters.allows(*key):
            continue
        values = table.values[[table.row_of[device] for device in present]]
        differs = (values != values[0]).any(axis=0)
        if len(present) > 1:
            widest = float(distance(table.names, values[:, None], values[None]).max())
            other_kernel = VARIANT in table.names and bool(differs[table.names.index(VARIANT)])
            summary.append((*key, int(differs.sum()), len(table.names), widest, other_kernel))
        for device in devices:
            if device not in present:
                instead = answering(device, table.entries)
                having = "; ".join(chosen[other] for other in present)
                missing.append((*key, chosen[device], having, labels[instead] if instead else ""))
        own = [table.parameters(device) if device in present else {} for device in devices]
        inherited = [table.parameters(found) if (found := answering(one, table.entries)) else {} for one in fallbacks]
        for name, is_different in zip(table.names, differs.tolist(), strict=True):
            lines.append((*key, name, is_different, *(entry.get(name) for entry in own)))
            default_lines.append([entry.get(name) for entry in inherited])
    parameters = pd.DataFrame(lines, columns=[*_FIXED_COLUMNS, *chosen.values()])
    return Comparison(
        chosen,
        pd.DataFrame(summary, columns=["kernel", "precision", "differing", "parameters", "steps", "other_kernel"]),
        parameters.astype({"differs": bool} | dict.fromkeys(chosen.values(), "Int64")),
        pd.DataFrame(default_lines, columns=[labels.get(one, catalog.label(one)) for one in fallbacks], dtype="Int64"),
        pd.DataFrame(missing, columns=["kernel", "precision", "missing_for", "listed_for", "gets_instead"]),
    )


def finding(result: Comparison) -> str:
    if result.tables.empty:
        return "No table lists two of these devices."
    shared = count(len(result.tables), "shared entry", "shared entries")
    if not result.differing:
        return f"These devices agree in all of their {shared}."
    most = result.tables.loc[result.tables["differing"].idxmax()]
    return (
        f"They differ in {result.differing} of {shared}, most of all in {most['kernel']} {most['precision']}: "
        f"{most['differing']} of {count(most['parameters'], 'parameter')}."
    )


@remembered(4)
def _entry_codes(warehouse: Warehouse, version: str) -> tuple[list[Device], Floats]:
    """A row per device and a column per table. Equal entries have equal codes, and a missing one is NaN."""
    devices = catalog.listed_devices(warehouse, version)
    rows = catalog.entries(warehouse, version)
    rows = rows[~rows["is_default"]]
    row_of = {device: row for row, device in enumerate(devices)}
    column = rows.groupby(["kernel", "precision"], sort=False).ngroup().to_numpy()
    codes = np.full((len(devices), column.max(initial=-1) + 1), np.nan)
    codes[[row_of[owner] for owner in catalog.owners(rows)], column] = pd.factorize(rows["parameters"])[0]
    return devices, codes


@remembered(32)
def _pair_shares(warehouse: Warehouse, version: str, vendors: tuple[str, str] | None) -> Floats:
    """The share of differing entries for every pair within one architecture, or across those of two vendors."""
    devices, codes = _entry_codes(warehouse, version)
    vendor = np.array([device.vendor for device in devices])
    group = pd.factorize(np.array([repr(device[:3]) for device in devices]))[0]
    shares = [np.empty(0)]
    for row, device in enumerate(devices):
        same_architecture = (group == group[row]) & (device.architecture != DEFAULT)
        if vendors is None:
            partners = same_architecture
        else:
            partners = (
                ~same_architecture & (vendor == vendors[device.vendor == vendors[0]]) & (device.vendor in vendors)
            )
        gaps = codes[row + 1 :][partners[row + 1 :]] - codes[row]
        shared = (~np.isnan(gaps)).sum(axis=1)
        enough = shared >= LEAST_SHARED
        shares.append((np.abs(gaps[enough]) > 0).sum(axis=1) / shared[enough])
    return np.concatenate(shares)


@dataclass(frozen=True)
class Context:
    """One pair's gap among the gaps of pairs like it, over all kernels and precisions."""

    differing: int
    shared: int
    population: str
    shares: Floats

    @property
    def share(self) -> float:
        return self.differing / self.shared

    @property
    def verdict(self) -> str:
        low, high = np.quantile(self.shares, [0.05, 0.95])
        return "on the low side" if self.share < low else "on the high side" if self.share > high else "ordinary"

    @property
    def sentence(self) -> str:
        low, middle, high = np.quantile(self.shares, [0.05, 0.5, 0.95])
        return (
            f"Over all tables, {self.differing} of {self.shared} ({self.share:.0%}) is {self.verdict} for "
            f"{self.population}: the median of {len(self.shares):,} such pairs is {middle:.0%}, "
            f"and nine in ten lie between {low:.0%} and {high:.0%}."
        )


def context(warehouse: Warehouse, version: str, one: Device, other: Device) -> Context | None:
    """None for a default, or where there is too little to compare with."""
    if DEFAULT in (one.device, other.device):
        return None
    devices, codes = _entry_codes(warehouse, version)
    gaps = codes[devices.index(one)] - codes[devices.index(other)]
    gaps = gaps[~np.isnan(gaps)]
    first, second = sorted((one.vendor, other.vendor))
    if one[:3] == other[:3] and one.architecture != DEFAULT:
        population, shares = "two devices of one architecture", _pair_shares(warehouse, version, None)
    else:
        shares = _pair_shares(warehouse, version, (first, second))
        population = f"two {first} devices with no architecture in common"
        if first != second:
            population = f"a device from {first} and one from {second}"
    if len(gaps) < LEAST_SHARED or len(shares) < LEAST_SHARED:
        return None
    return Context(int((gaps != 0).sum()), len(gaps), population, shares)


@remembered(64)
def neighbours(warehouse: Warehouse, version: str, device: Device) -> pd.DataFrame:
    """The other devices, nearest first, by mean steps per parameter over the tables that both have."""
    everyone = list(catalog.device_labels(warehouse, version))
    row_of = {owner: row for row, owner in enumerate(everyone)}
    total, shared, identical = np.zeros((3, len(everyone)))
    own = [table for table in catalog.tables(warehouse, version).values() if device in table.entries]
    for table in own:
        rows = [row_of[owner] for owner in table.entries]
        apart = distance(table.names, table.values, table.values[table.row_of[device]])
        total[rows] += apart
        shared[rows] += 1
        identical[rows] += apart == 0
    found = pd.DataFrame(everyone, columns=DEVICE_COLUMNS).assign(
        steps=(total / np.maximum(shared, 1)).round(2), identical=identical.astype(int), shared=shared.astype(int)
    )
    keep = (found["device"] != DEFAULT) & (shared >= min(LEAST_SHARED, len(own))) & (found.index != row_of[device])
    return found[keep].sort_values(["steps", "identical"], ascending=[True, False], ignore_index=True)


def measured(warehouse: Warehouse, version: str, result: Comparison, evidence: Evidence) -> pd.DataFrame:
    """The compared entries' times, on each of the devices that has timings."""
    tables, rows = catalog.tables(warehouse, version), []
    shown = set(zip(result.parameters["kernel"].tolist(), result.parameters["precision"].tolist(), strict=True))
    for measurements in dict.fromkeys(tuple(ones) for one in result.devices for ones in evidence.of(one).values()):
        key = measurements[0].kernel, measurements[0].precision
        for owner, label in result.devices.items():
            if (
                key in shown
                and owner in tables[key].entries
                and (found := timing(measurements, tables[key].parameters(owner)))
            ):
                rows.append((*key, label, measurements[0].device.device, found.ms, round(found.slowdown, 6), found.run))
    return pd.DataFrame(rows, columns=["kernel", "precision", "entry_of", "measured_on", "time_ms", "slowdown", "run"])
