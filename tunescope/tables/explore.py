"""What a set of entries holds: counts, a column per parameter, and how the values spread."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from etl.clblast.kernels import VARIANT
from etl.clblast.lookup import answering, defaults_above
from etl.records import DEFAULT, DEVICE_COLUMNS, GLOBAL_DEFAULT, GROUP_COLUMNS, Device, TableKey, parse_parameters
from etl.storage.warehouse import Warehouse
from tunescope.core import catalog
from tunescope.core.answers import Answer, filled
from tunescope.core.filters import Filters
from tunescope.timings import spread
from tunescope.timings.reference import Reference, References


@dataclass(frozen=True)
class Summary:
    entries: int
    defaults: int
    devices: int
    vendors: int
    architectures: int
    kernels: int


def summarise(rows: pd.DataFrame) -> Summary:
    devices = rows.loc[~rows["is_default"], DEVICE_COLUMNS].drop_duplicates()
    return Summary(
        entries=len(rows),
        defaults=int(rows["is_default"].sum()),
        devices=len(devices),
        vendors=len(set(rows["vendor"].unique()) - {DEFAULT}),
        architectures=len(set(rows["architecture"].unique()) - {DEFAULT}),
        kernels=rows["kernel"].nunique(),
    )


def count_by_vendor(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    """Entries per value of `column` (the index) and vendor (the columns)."""
    counts = rows.groupby([rows[column].rename("value"), "vendor"]).size().unstack(fill_value=0)
    return counts.loc[catalog.ordered(column, counts.index), catalog.ordered("vendor", counts.columns)]


def parameter_columns(rows: pd.DataFrame) -> pd.DataFrame:
    """A column per parameter, with the index of `rows`."""
    codes, texts = pd.factorize(rows["parameters"])
    distinct = pd.DataFrame([parse_parameters(text) for text in texts.tolist()])
    # Only tables of one kernel that disagree on their parameters leave gaps.
    distinct = distinct.astype("Int64") if distinct.isna().to_numpy().any() else distinct
    return distinct.take(codes).set_axis(rows.index)


def with_parameter_columns(rows: pd.DataFrame) -> pd.DataFrame:
    values = parameter_columns(rows)
    return pd.concat([rows, values.rename(columns=lambda name: f"{name}_" if name in rows else name)], axis=1)


def covering_default(rows: pd.DataFrame) -> Device:
    """The narrowest default whose group holds all of the rows."""
    vendor, device_type, architecture = (rows[column].unique() for column in GROUP_COLUMNS)
    if len(vendor) > 1 or len(device_type) > 1:
        return GLOBAL_DEFAULT
    return Device(vendor[0], device_type[0], architecture[0] if len(architecture) == 1 else DEFAULT, DEFAULT)


def default_values(warehouse: Warehouse, version: str, rows: pd.DataFrame) -> dict[tuple[Device, int], dict[str, int]]:
    """For rows of one kernel: the covering default of each of their precisions, and its parameters."""
    tables, group = catalog.tables(warehouse, version), covering_default(rows)
    defaults = {}
    for precision in sorted(rows["precision"].unique().tolist()):
        table = tables[rows["kernel"].iloc[0], precision]
        if owner := answering(group, table.entries):
            defaults[owner, precision] = table.parameters(owner)
    return defaults


def with_fallback(warehouse: Warehouse, version: str, rows: pd.DataFrame) -> pd.DataFrame:
    """With a column `fallback`: the parameters that each entry's devices would get without it."""
    tables, fallbacks = catalog.tables(warehouse, version), []
    for key, owner in zip(catalog.table_keys(rows), catalog.owners(rows), strict=True):
        entries = tables[key].entries
        fallbacks.append(next((entries[above] for above in defaults_above(owner) if above in entries), ""))
    return rows.assign(fallback=fallbacks)


def devices_by_group(rows: pd.DataFrame) -> tuple[str, pd.DataFrame]:
    """`count_by_vendor` of the devices, by vendor, or by architecture where there is one vendor; and which it is."""
    devices = rows.loc[rows["device"] != DEFAULT, DEVICE_COLUMNS].drop_duplicates()
    column = "vendor" if devices["vendor"].nunique() > 1 else "architecture"
    return column, count_by_vendor(devices, column)


def value_counts(rows: pd.DataFrame) -> dict[str, dict[tuple[int, str], int]]:
    """Per parameter: how many entries have each value, by vendor."""
    codes, vendors = pd.factorize(rows["vendor"])
    counts = {}
    for name, column in parameter_columns(rows).items():
        known = column.notna().to_numpy()
        keys, sizes = np.unique(column[known].to_numpy(np.int64) * len(vendors) + codes[known], return_counts=True)
        counts[str(name)] = {
            (key // len(vendors), vendors[key % len(vendors)]): size
            for key, size in zip(keys.tolist(), sizes.tolist(), strict=True)
        }
    return counts


def parameter_space(rows: pd.DataFrame, by: str) -> pd.DataFrame:
    """Per group and parameter: the least, median and greatest value. The two Xgemm kernels stay apart."""
    values = parameter_columns(rows).astype(float)
    group = rows["vendor"]
    if by == "architecture":
        group = group + " " + rows["architecture"].where(rows["architecture"] != DEFAULT, rows["device_type"])
    if VARIANT in values:
        group = group + values[VARIANT].map(lambda variant: f" · {VARIANT}={variant:g}" if variant else "")
    grouped = values.groupby(group.rename("group"))
    parts = {"least": grouped.min(), "median": grouped.quantile(0.5, interpolation="lower"), "greatest": grouped.max()}
    space = pd.concat({**parts, "entries": grouped.count()}, axis=1)
    return space.loc[catalog.ordered("group", space.index)]


def answer(warehouse: Warehouse, version: str, filters: Filters, references: References) -> Answer:
    everything = references.entries(warehouse, version)
    rows = filters.apply(everything)[[*catalog.ROW_COLUMNS, "reference_slowdown", "reference"]]
    return Answer(
        rows,
        notes=[filters.to_loosen(everything)] if rows.empty else references.caveats(rows),
        brief=[*catalog.ROW_COLUMNS, *filled(rows, "reference_slowdown")],
    )


def what_moves_time(reference: Reference, table: TableKey) -> pd.DataFrame:
    """Per parameter: the share of the variance in time on the reference that it explains, and its best value."""
    [part] = reference.measurements[table].parts
    return spread.importance(spread.fastest(part, 100))
