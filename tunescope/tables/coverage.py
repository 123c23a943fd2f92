"""Where the tables have holes: by device, by architecture and by TVM's GPUs; and what to tune next."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from etl.clblast.families import family
from etl.clblast.names import PRECISION_EXTENSIONS, natural_key, product_key
from etl.clblast.tuners import tuner_command
from etl.records import DEFAULT, DEVICE_COLUMNS, Device, TableKey
from etl.warehouse import Warehouse, remembered
from etl.wording import listing
from tunescope import catalog
from tunescope.devices import hardware

GROUPINGS = ("architecture", "device")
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
    groups = {one._replace(device=DEFAULT) for one in catalog.listed_devices(warehouse, version)}
    groups |= {
        Device(hardware.VENDOR, "GPU", one, DEFAULT) for one in hardware.tags(warehouse)["architecture"].unique()
    }
    return sorted(groups, key=lambda group: tuple(map(natural_key, group)))


@remembered(4)
def coverage(warehouse: Warehouse, version: str, by: str) -> pd.DataFrame:
    """A row per device or architecture and table, with the level that answers."""
    owners = _architectures(warehouse, version) if by == "architecture" else catalog.listed_devices(warehouse, version)
    tables = catalog.tables(warehouse, version)
    rows = [(*owner, *key, catalog.level_and_parameters(tables, key, owner)[0]) for owner in owners for key in tables]
    return pd.DataFrame(rows, columns=[*DEVICE_COLUMNS, "kernel", "precision", "level"])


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
    listed, rows = hardware.by_tag_key(catalog.listed_devices(warehouse, version)), []
    tags = hardware.tags(warehouse)
    for tag, architecture in zip(tags["tag"].tolist(), tags["architecture"].tolist(), strict=True):
        device, namesakes = hardware.device_of_tag(tag, architecture, listed), listed.get(product_key(tag), [])
        others = [
            f"CLBlast has '{one.device}' as {one.architecture}" for one in namesakes if one.architecture != architecture
        ]
        level, _ = catalog.level_and_parameters(catalog.tables(warehouse, version), (kernel, precision), device)
        rows.append((device.device if device in namesakes else "", level, "; ".join(others)))
    found = pd.concat([tags, pd.DataFrame(rows, columns=["device", "level", "disagreement"])], axis=1)
    return catalog.in_order(found[TARGET_COLUMNS], ["architecture", "tag"])


@remembered(4)
def _gpus(warehouse: Warehouse, version: str) -> dict[Device, list[str]]:
    """The names of the GPUs that either source knows in each architecture."""
    listed = catalog.listed_devices(warehouse, version)
    known = hardware.by_tag_key(listed)
    tagged = [hardware.device_of_tag(row.tag, row.architecture, known) for row in hardware.tags(warehouse).itertuples()]
    found: dict[Device, list[str]] = {}
    for device in dict.fromkeys([*listed, *tagged]):
        found.setdefault(device._replace(device=DEFAULT), []).append(device.device)
    return found


def tune_next(warehouse: Warehouse, version: str, keys: Sequence[TableKey]) -> pd.DataFrame:
    """The architectures that lack defaults of their own in the given tables, ranked by `RULE`."""
    tables, rows = catalog.tables(warehouse, version), []
    tunable = [key for key in keys if any(owner.device != DEFAULT for owner in tables[key].entries)]
    for group, gpus in _gpus(warehouse, version).items():
        if group.architecture == DEFAULT:
            continue
        own = {precision for (_, precision), table in tables.items() if group in table.entries}
        vendors = {key[1] for key, table in tables.items() if group._replace(architecture=DEFAULT) in table.entries}
        lacks = PRECISION_EXTENSIONS.keys() - (own or vendors)
        if missing := [key for key in tunable if key[1] not in lacks and group not in tables[key].entries]:
            kernels = listing(
                [f"{kernel} ({number})" for kernel, number in Counter(key[0] for key in missing).items()], 4
            )
            commands = "\n".join(filter(None, dict.fromkeys(tuner_command(*key) for key in missing)))
            counts = len(gpus), len(missing), len(gpus) * len(missing)
            rows.append((*group[:3], family(group.architecture), not own, *counts, kernels, listing(gpus, 2), commands))
    columns = ["family", "is_untuned", "gpus", "missing_tables", "lookups", "kernels", "examples", "commands"]
    found = pd.DataFrame(rows, columns=[*DEVICE_COLUMNS[:3], *columns]).astype({"is_untuned": bool})
    untuned = catalog.in_order(found[found["is_untuned"]], ["architecture"]).iloc[::-1]
    ranked = pd.concat([untuned, found[~found["is_untuned"]].sort_values("lookups", ascending=False, kind="stable")])
    ranked.insert(0, "rank", range(1, len(ranked) + 1))
    return ranked.reset_index(drop=True)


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
    found = warehouse.query(
        """SELECT vendor, device_type, architecture, device,
            count(*) FILTER (precision = 16) AS half_entries, count(*) FILTER (precision != 16) AS other_entries
        FROM entries JOIN nvptx_features USING (architecture)
        WHERE version = ? AND vendor = ? AND NOT is_default AND is_base_target AND has_fp16
        GROUP BY ALL""",
        version,
        hardware.VENDOR,
    )
    return HalfPrecision(catalog.in_order(found, DEVICE_COLUMNS))
