"""Measures how similar devices' entries are: whether a pair differs more than usual, and which devices are nearest."""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher

import numpy as np
import pandas as pd

from etl.clblast.distance import Floats, distance
from etl.clblast.names import product_key
from etl.hardware.similarity import device_weights
from etl.records import DEFAULT, DEVICE_COLUMNS, Device
from etl.storage.warehouse import Warehouse, remembered
from tunescope.core import catalog

# Two devices are compared only if both have entries in at least this many tables.
LEAST_SHARED = 10


@remembered(4)
def _entry_codes(warehouse: Warehouse, version: str) -> tuple[list[Device], Floats]:
    """Returns the listed devices, and a matrix with a row per device and a column per table.

    Entries with equal parameters have equal numbers in it, and a missing entry is NaN.
    """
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
    """Returns, for each pair of devices, the share of their common tables in which their entries differ.

    With `vendors` None, both devices of a pair have the same architecture. Otherwise there is one device from each of
    the two vendors, and they have no architecture in common.
    """
    devices, codes = _entry_codes(warehouse, version)
    vendor = np.array([device.vendor for device in devices])
    group = pd.factorize(np.array([repr(device.group) for device in devices]))[0]
    shares = [np.empty(0)]
    for row, device in enumerate(devices):
        same_architecture = (group == group[row]) & (device.architecture != DEFAULT)
        if vendors is None:
            partners = same_architecture
        elif device.vendor in vendors:
            first, second = vendors
            partners = ~same_architecture & (vendor == (second if device.vendor == first else first))
        else:
            continue
        gaps = codes[row + 1 :][partners[row + 1 :]] - codes[row]
        shared = (~np.isnan(gaps)).sum(axis=1)
        enough = shared >= LEAST_SHARED
        shares.append((np.abs(gaps[enough]) > 0).sum(axis=1) / shared[enough])
    return np.concatenate(shares)


@dataclass(frozen=True)
class Context:
    """How much two devices differ over all tables, compared with other pairs of the same kind."""

    # Both devices have an entry in `shared` tables, and those entries differ in `differing` of them.
    differing: int
    shared: int
    # Describes the other pairs, such as "two devices of one architecture".
    population: str
    # The `share` of each of those pairs.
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
    """Returns how many of two devices' shared tables differ, together with the same figure for similar pairs.

    Returns None if either is a default or is not listed, or if there are too few shared tables or similar pairs.
    """
    devices, codes = _entry_codes(warehouse, version)
    if one not in devices or other not in devices:
        return None
    gaps = codes[devices.index(one)] - codes[devices.index(other)]
    gaps = gaps[~np.isnan(gaps)]
    first, second = sorted((one.vendor, other.vendor))
    if one.group == other.group and one.architecture != DEFAULT:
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
    """Returns the other devices, the most similar first.

    The distance is the mean number of steps per parameter, over the tables in which both devices have an entry. A step
    is one doubling of a size or one flip of a switch.
    """
    everyone = list(catalog.device_labels(warehouse, version))
    row_of = {owner: row for row, owner in enumerate(everyone)}
    total, shared, identical = np.zeros((3, len(everyone)))
    its_tables = [table for table in catalog.tables(warehouse, version).values() if device in table.entries]
    for table in its_tables:
        rows = [row_of[owner] for owner in table.entries]
        apart = distance(table.names, table.values, table.values[table.row_of[device]])
        total[rows] += apart
        shared[rows] += 1
        identical[rows] += apart == 0
    others = pd.DataFrame(everyone, columns=DEVICE_COLUMNS).assign(
        steps=(total / np.maximum(shared, 1)).round(2), identical=identical.astype(int), shared=shared.astype(int)
    )
    keep = (
        (others["device"] != DEFAULT)
        & (shared >= min(LEAST_SHARED, len(its_tables) or 1))
        & (others.index != row_of.get(device))
    )
    return others[keep].sort_values(["steps", "identical"], ascending=[True, False], ignore_index=True)


def _model_number(device: Device) -> float:
    return max(map(float, re.findall(r"[0-9]+", device.device)), default=0)


def similar_card(warehouse: Warehouse, version: str, device: Device) -> Device | None:
    """Returns another listed device of this vendor and type: of the closest architecture, and then the closest name.

    Unlike `neighbours`, this also works for a device that has no entries.
    """
    listed = catalog.listed_devices(warehouse, version)
    weights = device_weights(device, [each for each in listed if each != device and each.same_vendor_and_type(device)])

    def closeness(other: Device) -> tuple[float, float, float]:
        names = SequenceMatcher(a=product_key(device.device), b=product_key(other.device))
        return weights[other], names.ratio(), -abs(_model_number(device) - _model_number(other))

    return max(weights, key=closeness, default=None)
