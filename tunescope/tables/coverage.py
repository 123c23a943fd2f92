"""Where the tables have holes: by device, by architecture and by TVM's GPUs; and what to tune next."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import get_args

import pandas as pd

from etl.clblast.names import PRECISION_EXTENSIONS, natural_key, product_key
from etl.clblast.table import Table
from etl.clblast.tuners import tuner_command
from etl.hardware.families import family, generation
from etl.records import DEFAULT, DEVICE_COLUMNS, GROUP_COLUMNS, Device, TableKey
from etl.storage.warehouse import Warehouse, remembered
from etl.wording import count, listing
from tunescope.core import catalog, resolve
from tunescope.core.answers import Answer, filled
from tunescope.core.choices import Grouping
from tunescope.core.filters import Filters, from_text
from tunescope.identify import capabilities

GROUPINGS: tuple[str, ...] = get_args(Grouping)
RULE = (
    "Architectures with no entry at all come first, the newest first. The others follow by how many lookups one "
    "tuning run would improve: missing tables times known GPUs. Tables that no one has tuned, and half or double "
    "precision where the driver seems to lack it, do not count."
)
TARGET_COLUMNS = [
    *("tag", "architecture", "device", "level", "has_fp16", "has_bf16", "min_ptx", "family", "target"),
    *("target_min_ptx", "has_f64_atomics", "has_image_handles", "max_threads", "shared_bytes", "registers"),
    *("disagreement", "source"),
]


def _architectures(warehouse: Warehouse, version: str) -> list[Device]:
    """An unlisted device of each group that CLBlast or TVM knows."""
    groups = {device.group for device in catalog.listed_devices(warehouse, version)}
    groups |= {
        Device(capabilities.VENDOR, "GPU", name, DEFAULT) for name in capabilities.tags(warehouse)["architecture"]
    }
    return sorted(groups, key=lambda group: tuple(map(natural_key, group)))


@remembered(4)
def coverage(warehouse: Warehouse, version: str, by: str) -> pd.DataFrame:
    """A row per device or architecture and table, with the level that answers."""
    owners = _architectures(warehouse, version) if by == "architecture" else catalog.listed_devices(warehouse, version)
    tables = catalog.tables(warehouse, version)
    rows = [(*owner, *key, catalog.level_and_parameters(tables, key, owner)[0]) for owner in owners for key in tables]
    return pd.DataFrame(rows, columns=[*DEVICE_COLUMNS, "kernel", "precision", "level"])


def by_generation(rows: pd.DataFrame) -> pd.DataFrame:
    """Each vendor's architectures from old to new, and those of unknown age last. AMD's names do not sort so."""
    years = rows["architecture"].map({name: generation(name) for name in rows["architecture"].unique()})
    keys = pd.DataFrame({"vendor": rows.groupby(["vendor", "device_type"], sort=False).ngroup(), "year": years})
    return rows.loc[keys.sort_values(["vendor", "year"], kind="stable").index]


def level_counts(rows: pd.DataFrame) -> pd.DataFrame:
    """Per device or architecture of `coverage`: how many tables each level answers."""
    counts = (
        rows.groupby([*DEVICE_COLUMNS, rows["level"] + "_level"], sort=False).size().unstack(fill_value=0, sort=False)
    )
    order = [
        name for level in ("device", "architecture", "vendor", "global", "none") if (name := f"{level}_level") in counts
    ]
    return counts[order].rename_axis(columns=None).reset_index()


@remembered(16)
def targets(warehouse: Warehouse, version: str, kernel: str, precision: int) -> pd.DataFrame:
    """A row per TVM tag: the CLBlast device of that name, and the level that it gets in one table."""
    listed, rows = capabilities.by_tag_key(catalog.listed_devices(warehouse, version)), []
    tags = capabilities.tags(warehouse)
    for tag, architecture in zip(tags["tag"].tolist(), tags["architecture"].tolist(), strict=True):
        device, namesakes = capabilities.device_of_tag(tag, architecture, listed), listed.get(product_key(tag), [])
        others = [
            f"CLBlast has '{other.device}' as {other.architecture}"
            for other in namesakes
            if other.architecture != architecture
        ]
        level, _ = catalog.level_and_parameters(catalog.tables(warehouse, version), (kernel, precision), device)
        rows.append((device.device if device in namesakes else "", level, "; ".join(others)))
    joined = pd.concat([tags, pd.DataFrame(rows, columns=["device", "level", "disagreement"])], axis=1)
    return catalog.in_order(joined[TARGET_COLUMNS], ["architecture", "tag"])


def named_targets(rows: pd.DataFrame, architectures: Sequence[str], names: Sequence[str]) -> Answer:
    """The rows of `targets` in some architectures, or of some tags or devices; all where none is named."""
    rows = from_text(rows, {"architecture": architectures}).apply(rows)
    if names:
        spellings = {
            tag: [tag, tag.removeprefix("nvidia/"), device]
            for tag, device in zip(rows["tag"], rows["device"], strict=True)
        }
        rows = rows[rows["tag"].isin([resolve.pick("device", name, spellings, partly=True) for name in names])]
    brief = ["tag", "architecture", "device", "level", "has_fp16", "has_bf16", "min_ptx", "family"]
    return Answer(rows, brief=[*brief, *filled(rows, "disagreement")])


@remembered(4)
def _gpus(warehouse: Warehouse, version: str) -> list[Device]:
    """The devices that CLBlast or TVM knows."""
    listed = catalog.listed_devices(warehouse, version)
    return list(dict.fromkeys([*listed, *capabilities.devices_of_tags(warehouse, listed).values()]))


def _gaps(tables: Mapping[TableKey, Table], keys: Sequence[TableKey], group: Device) -> list[TableKey]:
    """The tables without a default for the group, in the precisions that its driver seems to have."""
    vendor_default = group._replace(architecture=DEFAULT)
    own = {table.precision for table in tables.values() if group in table.entries}
    vendors = {table.precision for table in tables.values() if vendor_default in table.entries}
    lacking = PRECISION_EXTENSIONS.keys() - (own or vendors)
    return [key for key in keys if tables[key].precision not in lacking and group not in tables[key].entries]


def tune_next(
    warehouse: Warehouse, version: str, keys: Sequence[TableKey], devices: Iterable[Device] | None = None
) -> pd.DataFrame:
    """The architectures that lack defaults of their own in the given tables, ranked by `RULE`.

    The GPUs that count are `devices`, or else all that are known.
    """
    tables, rows = catalog.tables(warehouse, version), []
    tunable = [key for key in keys if any(not owner.is_default for owner in tables[key].entries)]
    names_by_group: dict[Device, list[str]] = {}
    for device in _gpus(warehouse, version) if devices is None else devices:
        names_by_group.setdefault(device.group, []).append(device.device)
    for group, gpus in names_by_group.items():
        if group.architecture == DEFAULT or not (missing := _gaps(tables, tunable, group)):
            continue
        per_kernel = Counter(kernel for kernel, _ in missing)
        rows.append(
            {
                **group._asdict(),
                "family": family(group.architecture),
                "is_untuned": not any(group in table.entries for table in tables.values()),
                "gpus": len(gpus),
                "missing_tables": len(missing),
                "lookups": len(gpus) * len(missing),
                "kernels": listing([f"{kernel} ({number})" for kernel, number in per_kernel.items()], 4),
                "examples": listing(gpus, 2),
                "commands": "\n".join(filter(None, dict.fromkeys(tuner_command(*key) for key in missing))),
            }
        )
    columns = ["family", "is_untuned", "gpus", "missing_tables", "lookups", "kernels", "examples", "commands"]
    gaps = pd.DataFrame(rows, columns=[*GROUP_COLUMNS, *columns]).astype({"is_untuned": bool})
    untuned = catalog.in_order(gaps[gaps["is_untuned"]], ["architecture"]).iloc[::-1]
    ranked = pd.concat([untuned, gaps[~gaps["is_untuned"]].sort_values("lookups", ascending=False, kind="stable")])
    ranked.insert(0, "rank", range(1, len(ranked) + 1))
    return ranked.reset_index(drop=True)


def what_next(warehouse: Warehouse, version: str, filters: Filters) -> Answer:
    """What to tune next, among the devices and tables that the filters leave."""
    keys = [key for key in catalog.tables(warehouse, version) if filters.allows(*key)]
    devices = catalog.owners(filters.apply(pd.DataFrame(_gpus(warehouse, version), columns=DEVICE_COLUMNS)))
    rows = tune_next(warehouse, version, keys, devices)
    untuned = rows[rows["is_untuned"]]
    verdict = (
        f"{count(len(untuned), 'architecture')} with {count(int(untuned['gpus'].sum()), 'known GPU')} "
        f"{'has' if len(untuned) == 1 else 'have'} no entry at all; {len(rows) - len(untuned)} more have gaps."
    )
    return Answer(
        rows,
        verdict=verdict if len(rows) else "No architecture lacks a default here. Loosen a filter to see others.",
        notes=[RULE],
        brief=["rank", "vendor", "architecture", "family", "gpus", "missing_tables", "kernels"],
    )


@dataclass(frozen=True)
class HalfPrecision:
    # A row per listed NVIDIA device whose architecture has half-precision arithmetic.
    devices: pd.DataFrame

    @property
    def sentence(self) -> str:
        tuned = int((self.devices["half_entries"] > 0).sum())
        return (
            f"{len(self.devices)} of CLBlast's NVIDIA devices have half-precision arithmetic, "
            f"and {tuned or 'none'} of them {'has' if tuned < 2 else 'have'} a half-precision entry."
        )


def half_precision(warehouse: Warehouse, version: str) -> HalfPrecision:
    devices = warehouse.query(
        """SELECT vendor, device_type, architecture, device,
            count(*) FILTER (precision = 16) AS half_entries, count(*) FILTER (precision != 16) AS other_entries
        FROM entries JOIN nvptx_features USING (architecture)
        WHERE version = ? AND vendor = ? AND NOT is_default AND is_base_target AND has_fp16
        GROUP BY ALL""",
        version,
        capabilities.VENDOR,
    )
    return HalfPrecision(catalog.in_order(devices, DEVICE_COLUMNS))


def own_share(rows: pd.DataFrame, by: str) -> str:
    """In words, how often the rows of `coverage` find an entry that is their own."""
    is_own = rows["level"] == by
    if by != "device":  # devices without an architecture have their vendor's default as their own
        is_own |= (rows["architecture"] == DEFAULT) & (rows["level"] == "vendor")
    owners = count(len(rows[DEVICE_COLUMNS].drop_duplicates()), by)
    what = "its own entry" if by == "device" else "its own default"
    rest = "" if is_own.all() else " In the others it gets a wider default."
    return f"Of {owners}, the average one has {what} in {is_own.mean():.0%} of the tables.{rest}"


def levels_of_targets(rows: pd.DataFrame, kernel: str, precision: int) -> str:
    """In words, what the rows of `targets` get."""
    parts = [
        f"{number} get {'their own entry' if level == 'device' else f'the {level} default'}"
        for level, number in rows["level"].value_counts().items()
        if level != "none"
    ]
    outcome = ", ".join(parts) or "none has an entry"
    return f"Of the {count(len(rows), 'GPU')} that TVM knows here, for {kernel} {precision}: {outcome}."


def answer(
    warehouse: Warehouse, version: str, typed: Mapping[str, Sequence[str]], by: Grouping | None, wants_next: bool
) -> Answer:
    """The coverage of what the typed filters select, or what to tune next. A device filter groups by device."""
    rows = coverage(warehouse, version, by or ("device" if typed["device"] else "architecture"))
    wanted = from_text(rows, typed)
    return what_next(warehouse, version, wanted) if wants_next else Answer(wanted.apply(rows))
