"""Findings that need no statistics."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

import pandas as pd

from etl.clblast.constraints import broken_constraints, exposed_to_gemmk_bug
from etl.clblast.kernels import THRESHOLD, THRESHOLD_SWEEP
from etl.clblast.names import product_key, same_product
from etl.records import DEVICE_COLUMNS, Device, parse_parameters
from etl.warehouse import Warehouse, remembered
from tunescope import catalog

# Each check's title, and what a finding does and does not show.
CHECKS = {
    "constraints": (
        "Broken constraints",
        "Today's tuner would not try these values together. That does not show that they fail.",
    ),
    "thresholds": (
        "Thresholds at the sweep's end",
        f"The tuner tries sizes from {THRESHOLD_SWEEP[0]} to {THRESHOLD_SWEEP[-1]}. "
        "At either end, the size where the two GEMM kernels really cross may lie beyond.",
    ),
    "names": (
        "Near-identical names",
        "CLBlast matches names exactly, so each spelling has its own entries, and the driver decides which are used.",
    ),
    "gemmk-bug": (
        "Exposed to the bug fixed in 1.6.3",
        "With GEMMK=1 and MWG unequal to NWG, a library older than 1.6.3 could give wrong results. "
        "From 1.6.3 on these entries are safe; do not copy them into an older library.",
    ),
}


@lru_cache(maxsize=32768)
def _findings(kernel: str, text: str) -> tuple[tuple[str, str], ...]:
    parameters, found = parse_parameters(text), []
    if broken := broken_constraints(kernel, parameters):
        found.append(("constraints", "; ".join(broken)))
    if (threshold := parameters.get(THRESHOLD)) in (THRESHOLD_SWEEP[0], THRESHOLD_SWEEP[-1]):
        side = "at most" if threshold == THRESHOLD_SWEEP[0] else "at least"
        found.append(("thresholds", f"{threshold} is the end of the sweep, and means {side} {threshold}"))
    if exposed_to_gemmk_bug(kernel, parameters):
        found.append(("gemmk-bug", f"GEMMK=1 with MWG={parameters.get('MWG')} and NWG={parameters.get('NWG')}"))
    return tuple(found)


def check_entries(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows that a check applies to, with the columns `check` and `reason`."""
    pairs = zip(rows["kernel"].tolist(), rows["parameters"].tolist(), strict=True)
    found = [(place, *finding) for place, pair in enumerate(pairs) for finding in _findings(*pair)]
    places, checks, reasons = zip(*found, strict=True) if found else ((), (), ())
    return rows.iloc[list(places)].assign(check=list(checks), reason=list(reasons))


def similar_names(devices: Iterable[Device]) -> Iterator[tuple[Device, Device]]:
    """Pairs of devices that are one product under two spellings, in both orders."""
    by_product: dict[str, list[Device]] = {}
    for device in devices:
        by_product.setdefault(product_key(device.device), []).append(device)
    for group in by_product.values():
        yield from ((one, other) for one in group for other in group if one != other and same_product(one, other))


@remembered(8)
def checks(warehouse: Warehouse, version: str) -> dict[str, pd.DataFrame]:
    found = check_entries(catalog.entries(warehouse, version)[catalog.ROW_COLUMNS])
    pairs = [
        (version, *one, f"also listed as '{other.device}' in architecture {other.architecture}")
        for one, other in similar_names(catalog.listed_devices(warehouse, version))
    ]
    by_check = {check: found[found["check"] == check].drop(columns="check") for check in CHECKS}
    return by_check | {"names": pd.DataFrame(pairs, columns=["version", *DEVICE_COLUMNS, "reason"])}
