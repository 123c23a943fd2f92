"""Finds the devices and architectures that lack tuned entries, and ranks what to tune next."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import get_args

import pandas as pd

from etl.clblast.kernels import MAIN_TABLE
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
    "Architectures with no entry at all come first, the newest first. The others are ranked by missing tables times "
    "known GPUs, which is how many lookups one tuning run would improve. Tables that no one has tuned do not count, "
    "and neither does half or double precision where the driver seems to lack it."
)
TARGET_COLUMNS = [
    *("tag", "architecture", "device", "level", "has_fp16", "has_bf16", "min_ptx", "family", "target"),
    *("target_min_ptx", "has_f64_atomics", "has_image_handles", "max_threads", "shared_bytes", "registers"),
    *("disagreement", "source"),
]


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
            }
        )
    columns = ["family", "is_untuned", "gpus", "missing_tables", "lookups", "kernels", "examples", "commands"]
    gaps = pd.DataFrame(rows, columns=[*GROUP_COLUMNS, *columns]).astype({"is_untuned": bool})
    untuned = catalog.in_order(gaps[gaps["is_untuned"]], ["architecture"]).iloc[::-1]
    ranked = pd.concat([untuned, gaps[~gaps["is_untuned"]].sort_values("lookups", ascending=False, kind="stable")])
    ranked.insert(0, "rank", range(1, len(ranked) + 1))
    return ranked.reset_index(drop=True)


def what_next(warehouse: Warehouse, version: str, filters: Filters) -> Answer:
    """Returns the architectures to tune next, among the devices and tables that match the filters."""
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
    """Counts the half-precision entries of the NVIDIA devices whose hardware supports half precision."""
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
    """Returns a sentence that says how often the devices or architectures in `coverage` have their own entry."""
    is_own = rows["level"] == by
    if by != "device":  # for devices without an architecture, the vendor's default is the closest there is
        is_own |= (rows["architecture"] == DEFAULT) & (rows["level"] == "vendor")
    owners = count(len(rows[DEVICE_COLUMNS].drop_duplicates()), by)
    what = "its own entry" if by == "device" else "its own default"
    rest = "" if is_own.all() else " In the others it uses a more general default."
    return f"Of {owners}, the average one has {what} in {is_own.mean():.0%} of the tables.{rest}"


def levels_of_targets(rows: pd.DataFrame, kernel: str, precision: int) -> str:
    """Returns a sentence that counts the rows of `targets` at each lookup level."""
    parts = [
        f"{number} get {'their own entry' if level == 'device' else f'the {level} default'}"
        for level, number in rows["level"].value_counts().items()
        if level != "none"
    ]
    outcome = ", ".join(parts) or "none has an entry"
    return f"Of the {count(len(rows), 'GPU')} that TVM knows here, for {kernel} {precision}: {outcome}."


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
