"""Finds the devices and architectures that lack tuned entries, and ranks what to tune next."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, get_args

import pandas as pd

from etl.clblast.kernels import MAIN_TABLE, table_phrase
from etl.clblast.names import PRECISION_EXTENSIONS, PRECISIONS, natural_key, product_key
from etl.clblast.table import Table
from etl.clblast.tuners import tuner_command
from etl.hardware.families import architecture_label, family, generation
from etl.records import DEFAULT, DEVICE_COLUMNS, GROUP_COLUMNS, Device, TableKey
from etl.storage.warehouse import Warehouse, remembered
from etl.wording import count, listing, series
from tunescope.core import catalog, resolve
from tunescope.core.answers import Answer, filled
from tunescope.core.choices import Grouping
from tunescope.core.filters import Filters, from_text
from tunescope.identify import capabilities, known

GROUPINGS: tuple[str, ...] = get_args(Grouping)
RULE = (
    "Architectures with no entry at all come first, the newest first. The others are ranked by missing tables times "
    "known GPUs, which is how many lookups one tuning run would improve. Tables that no one has tuned do not count, "
    "and neither does half or double precision where the driver seems to lack it. Jetsons come last."
)
JETSONS = "NVIDIA ships no OpenCL driver for its Jetson boards, so CLBlast's OpenCL tuners cannot run on them."
_JETSON = re.compile(r"\b(jetson|tegra)\b", re.IGNORECASE)
# What a device gets at each lookup level.
LEVEL_WORDS = {
    "device": "its own entry",
    "architecture": "its architecture's default",
    "vendor": "its vendor's default",
    "global": "the global default",
    "none": "no entry",
}
TARGET_COLUMNS = [
    *("tag", "architecture", "device", "level", "has_fp16", "has_bf16", "min_ptx", "family", "target"),
    *("target_min_ptx", "has_f64_atomics", "has_image_handles", "max_threads", "shared_bytes", "registers"),
    *("disagreement", "source"),
]


def owner_label(owner: Device) -> str:
    """Names a device, or an architecture with its vendor, as in "NVIDIA SM9.0 (Hopper)"."""
    if owner.device != DEFAULT:
        return known.choice_label(owner).replace("OpenCL C ", "")
    if owner.architecture == DEFAULT:
        return f"{owner.vendor} {owner.device_type}, other"
    # Qualcomm's driver starts an architecture's name with its version of OpenCL.
    name = re.sub(r"^OpenCL C (\S+) (.+)", r"\2, OpenCL \1", architecture_label(owner.architecture))
    return f"{owner.vendor} {name}"


def _architectures(warehouse: Warehouse, version: str) -> list[Device]:
    """Returns every architecture that CLBlast or TVM knows, each as the `Device` that names its default."""
    groups = {device.group for device in catalog.listed_devices(warehouse, version)}
    groups |= {
        Device(capabilities.VENDOR, "GPU", name, DEFAULT) for name in capabilities.tags(warehouse)["architecture"]
    }
    return sorted(groups, key=lambda group: tuple(map(natural_key, group)))


@remembered(4)
def coverage(warehouse: Warehouse, version: str, by: str) -> pd.DataFrame:
    """Returns a row for each table and each device or architecture, which says where its parameters come from.

    The column `level` names the kind of entry that CLBlast's lookup finds, such as device, architecture or vendor.
    """
    owners = _architectures(warehouse, version) if by == "architecture" else catalog.listed_devices(warehouse, version)
    tables = catalog.tables(warehouse, version)
    rows = [(*owner, *key, catalog.level_and_parameters(tables, key, owner)[0]) for owner in owners for key in tables]
    return pd.DataFrame(rows, columns=[*DEVICE_COLUMNS, "kernel", "precision", "level"])


def by_generation(rows: pd.DataFrame) -> pd.DataFrame:
    """Sorts each vendor's architectures from old to new, with those of unknown age last.

    Sorting by name would put AMD's in the wrong order.
    """
    years = rows["architecture"].map({name: generation(name) for name in rows["architecture"].unique()})
    keys = pd.DataFrame({"vendor": rows.groupby(["vendor", "device_type"], sort=False).ngroup(), "year": years})
    return rows.loc[keys.sort_values(["vendor", "year"], kind="stable").index]


def level_counts(rows: pd.DataFrame) -> pd.DataFrame:
    """Counts, for each device or architecture in the rows of `coverage`, the tables at each level."""
    counts = (
        rows.groupby([*DEVICE_COLUMNS, rows["level"] + "_level"], sort=False).size().unstack(fill_value=0, sort=False)
    )
    order = [
        name for level in ("device", "architecture", "vendor", "global", "none") if (name := f"{level}_level") in counts
    ]
    return counts[order].rename_axis(columns=None).reset_index()


@remembered(16)
def targets(warehouse: Warehouse, version: str, kernel: str, precision: int) -> pd.DataFrame:
    """Returns a row per TVM tag, with the CLBlast device of that name and its lookup level in one table.

    A tag is TVM's name for a GPU model, such as nvidia/rtx-a6000.
    """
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
    """Narrows the rows of `targets` to some architectures and to some tags or devices. An empty list keeps all."""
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
    """Returns the devices that CLBlast lists or that TVM has a tag for."""
    listed = catalog.listed_devices(warehouse, version)
    return list(dict.fromkeys([*listed, *capabilities.devices_of_tags(warehouse, listed).values()]))


@remembered(4)
def _jetson_architectures(warehouse: Warehouse, version: str) -> set[Device]:
    """Returns the architectures whose known GPUs are all Jetsons, which have no OpenCL driver."""
    gpus = _gpus(warehouse, version)
    return {gpu.group for gpu in gpus} - {gpu.group for gpu in gpus if not _JETSON.search(gpu.device)}


def _gaps(tables: Mapping[TableKey, Table], keys: Sequence[TableKey], group: Device) -> list[TableKey]:
    """Returns those of `keys` whose table has no default for the architecture `group`.

    Half or double precision is left out if no table in that precision has a default for the architecture, since its
    driver then probably lacks the precision. For an architecture with no default at all, the vendor's defaults decide
    this.
    """
    vendor_default = group._replace(architecture=DEFAULT)
    of_architecture = {table.precision for table in tables.values() if group in table.entries}
    of_vendor = {table.precision for table in tables.values() if vendor_default in table.entries}
    lacking = PRECISION_EXTENSIONS.keys() - (of_architecture or of_vendor)
    return [key for key in keys if tables[key].precision not in lacking and group not in tables[key].entries]


def tune_next(
    warehouse: Warehouse, version: str, keys: Sequence[TableKey], devices: Iterable[Device] | None = None
) -> pd.DataFrame:
    """Returns the architectures that lack a default in some of the given tables, ranked as `RULE` describes.

    Only the GPUs in `devices` are counted. If that is None, all known GPUs are.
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
                "has_opencl": group not in _jetson_architectures(warehouse, version),
            }
        )
    columns = ["family", "is_untuned", "gpus", "missing_tables", "lookups", "kernels", "examples", "commands"]
    gaps = pd.DataFrame(rows, columns=[*GROUP_COLUMNS, *columns, "has_opencl"])
    gaps = gaps.astype({"is_untuned": bool, "has_opencl": bool})
    untuned = catalog.in_order(gaps[gaps["is_untuned"]], ["architecture"]).iloc[::-1]
    ranked = pd.concat([untuned, gaps[~gaps["is_untuned"]].sort_values("lookups", ascending=False, kind="stable")])
    ranked = ranked.sort_values("has_opencl", ascending=False, kind="stable")
    ranked.insert(0, "rank", range(1, len(ranked) + 1))
    return ranked.reset_index(drop=True)


def group_labels(rows: pd.DataFrame) -> list[str]:
    """Names the architecture of each row, with its vendor."""
    return [owner_label(group) for group in catalog.owners(rows.assign(device=DEFAULT))]


def _next_verdict(rows: pd.DataFrame) -> str:
    tunable = rows[rows["has_opencl"]]
    if tunable.empty:
        return "Only Jetsons lack a default here, and they have no OpenCL driver to tune with."
    name, untuned = group_labels(tunable)[0], int(tunable["is_untuned"].sum())
    if not untuned:
        missing = count(tunable["missing_tables"].iloc[0], "default")
        return f"Tune {name} next: it lacks {missing}, for {count(tunable['gpus'].iloc[0], 'known GPU')}."
    if untuned == 1:
        return f"Tune {name} next: CLBlast has no entry for it at all."
    return f"Tune {name} next: it is the newest of {untuned} architectures that run OpenCL and have no entry at all."


def what_next(warehouse: Warehouse, version: str, filters: Filters) -> Answer:
    """Returns the architectures to tune next, among the devices and tables that match the filters."""
    keys = [key for key in catalog.tables(warehouse, version) if filters.allows(*key)]
    devices = catalog.owners(filters.apply(pd.DataFrame(_gpus(warehouse, version), columns=DEVICE_COLUMNS)))
    rows = tune_next(warehouse, version, keys, devices)
    return Answer(
        rows,
        verdict=_next_verdict(rows)
        if len(rows)
        else "No architecture lacks a default here. Loosen a filter to see others.",
        notes=[RULE, *([] if rows["has_opencl"].all() else [JETSONS])],
        brief=["rank", "vendor", "architecture", "family", "gpus", "missing_tables", "kernels"],
    )


@dataclass(frozen=True)
class HalfPrecision:
    # A row per listed NVIDIA device whose architecture has half-precision arithmetic.
    devices: pd.DataFrame
    # For each precision, how many of those devices have an entry in it.
    tuned_devices: Mapping[int, int] = field(default_factory=dict)

    @property
    def sentence(self) -> str:
        tuned = int((self.devices["half_entries"] > 0).sum())
        return (
            f"{len(self.devices)} of CLBlast's NVIDIA devices have half-precision arithmetic, "
            f"and {tuned or 'none'} of them {'has' if tuned < 2 else 'have'} a half-precision entry."
        )


def half_precision(warehouse: Warehouse, version: str) -> HalfPrecision:
    """Counts the half-precision entries of the NVIDIA devices whose hardware supports half precision."""
    entries = warehouse.query(
        """SELECT vendor, device_type, architecture, device, precision
        FROM entries JOIN nvptx_features USING (architecture)
        WHERE version = ? AND vendor = ? AND NOT is_default AND is_base_target AND has_fp16""",
        version,
        capabilities.VENDOR,
    )
    is_half = entries["precision"] == 16
    counts = entries[DEVICE_COLUMNS].assign(half_entries=is_half, other_entries=~is_half)
    devices = counts.groupby(DEVICE_COLUMNS, as_index=False).sum()
    tuned = Counter(entries.drop_duplicates()["precision"].tolist())
    return HalfPrecision(catalog.in_order(devices, DEVICE_COLUMNS), {each: tuned[each] for each in PRECISIONS})


class TunedShares(NamedTuple):
    """How much of the tables is tuned, for some devices or architectures."""

    verdict: str
    # A row for each device or architecture, with its `name`, its `tuned_percent` and its tables at each level. The
    # least tuned come first and, among those, the newest. Jetsons come last.
    owners: pd.DataFrame
    # A row for each vendor, with the number of its `owners` and their mean `tuned_percent`, the least tuned first.
    vendors: pd.DataFrame
    # How many tables are counted for each device or architecture.
    tables: int


def tuned_shares(warehouse: Warehouse, version: str, rows: pd.DataFrame, by: str) -> TunedShares:
    """Sums up some rows of `coverage`. A table is tuned for a device or an architecture if it has an entry for it."""
    owners = level_counts(rows)
    listed, jetsons = catalog.owners(owners), _jetson_architectures(warehouse, version)
    tables = len(rows) // len(owners)
    tuned = owners.get(f"{by}_level", pd.Series(0, owners.index))
    if by != "device":  # for devices without an architecture, the vendor's default is the closest there is
        tuned = tuned.mask(owners["architecture"] == DEFAULT, owners.get("vendor_level", 0))
    owners = owners.assign(
        name=[owner_label(owner) + (", Jetson" if owner in jetsons else "") for owner in listed],
        tuned_percent=100 * tuned / tables,
        is_jetson=[owner in jetsons for owner in listed],
        age=[-(generation(owner.architecture) or 0) for owner in listed],
    ).sort_values(["is_jetson", "tuned_percent", "age"], kind="stable")
    # Nobody can tune a Jetson, so they count only where nothing else is shown.
    counted = owners if owners["is_jetson"].all() else owners[~owners["is_jetson"]]
    vendors = counted.groupby("vendor", as_index=False).agg(
        owners=("name", "size"), tuned_percent=("tuned_percent", "mean")
    )
    return TunedShares(
        _share_verdict(counted, by, tables), owners, vendors.sort_values("tuned_percent", kind="stable"), tables
    )


def _share_verdict(owners: pd.DataFrame, by: str, tables: int) -> str:
    untuned, mean = int((owners["tuned_percent"] == 0).sum()), f"{owners['tuned_percent'].mean():.0f}%"
    if len(owners) == 1 and tables == 1:
        return f"{owners['name'].iloc[0]} is {'not ' if untuned else ''}tuned for this kernel and precision."
    if len(owners) == 1:
        return f"{owners['name'].iloc[0]} is tuned for {mean} of these kernels and precisions."
    everyone = count(len(owners), by)
    if tables == 1:
        return f"Of {everyone}, {untuned} {'is' if untuned == 1 else 'are'} not tuned for this kernel and precision."
    average = f"the average one is {mean} tuned"
    if not untuned:
        return f"Of {everyone}, {average}."
    example = f"{'is' if untuned == 1 else 'are'} not tuned at all, {'namely' if untuned == 1 else 'such as'}"
    return f"{untuned} of {everyone} {example} {owners['name'].iloc[0]}, and {average}."


def levels_of_targets(rows: pd.DataFrame, kernel: str, precision: int) -> str:
    """Returns a sentence that counts the rows of `targets` at each lookup level."""
    counts = Counter(rows["level"].tolist())
    parts = [
        f"{counts[level]} {f'gets {words}' if counts[level] == 1 else 'get ' + words.replace('its', 'their')}"
        for level, words in LEVEL_WORDS.items()
        if counts[level]
    ]
    gpus = count(len(rows), "NVIDIA GPU")
    return f"For {table_phrase(kernel, precision)}, of {gpus} that TVM knows, {series(parts or ['none is listed'])}."


def filtered_targets(warehouse: Warehouse, version: str, filters: Filters) -> Answer:
    """Returns the rows of `targets` that match the filters, for the first chosen kernel and precision."""
    main_kernel, main_precision = MAIN_TABLE
    kernel, *other_kernels = filters.chosen.get("kernel", [main_kernel])
    precision, *other_precisions = filters.chosen.get("precision", [main_precision])
    everything = targets(warehouse, version, kernel, precision)
    rows = filters.apply(everything.assign(vendor=capabilities.VENDOR, device_type="GPU"))[everything.columns]
    verdict = levels_of_targets(rows, kernel, precision)
    if other_kernels or other_precisions:
        verdict += " Only the first kernel and the first precision that you chose are shown."
    disagreements = [
        f"The sources disagree: TVM has {row.tag} as {row.architecture}, and {row.disagreement}."
        for row in rows[rows["disagreement"] != ""].itertuples()
    ]
    features = capabilities.features(warehouse)
    default = ", ".join(features.loc[features["is_default_target"], "target"])
    sources = ", ".join([*rows["source"].unique(), features["source"].iloc[0]])
    credit = f"The data is from {sources}, whose default target is {default}."
    return Answer(rows, verdict=verdict, cautions=disagreements, notes=[credit])


def answer(
    warehouse: Warehouse, version: str, typed: Mapping[str, Sequence[str]], by: Grouping | None, wants_next: bool
) -> Answer:
    """Returns the rows of `coverage` that match the filters or, with `wants_next`, the architectures to tune next.

    `by` chooses between devices and architectures. Without it, devices are shown only if the filters name one.
    """
    rows = coverage(warehouse, version, by or ("device" if typed["device"] else "architecture"))
    wanted = from_text(rows, typed)
    return what_next(warehouse, version, wanted) if wants_next else Answer(wanted.apply(rows))
