"""Findings that need no statistics."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import permutations
from typing import NamedTuple

import pandas as pd

from etl.clblast.constraints import broken_constraints, exposed_to_gemmk_bug
from etl.clblast.kernels import THRESHOLD, THRESHOLD_SWEEP
from etl.clblast.names import by_product_key, same_product
from etl.clblast.wrong_results import NEWEST_CHECKED
from etl.records import DEVICE_COLUMNS, Device, parse_parameters
from etl.storage.warehouse import Warehouse, remembered
from tunescope.core import catalog, risks
from tunescope.core.answers import Answer
from tunescope.core.filters import Filters
from tunescope.timings.reference import References


class Check(NamedTuple):
    title: str
    # What a finding does and does not show.
    meaning: str


CHECKS = {
    "wrong-results": Check(
        "May give wrong results",
        "With these parameters, the routines named can return wrong values while CLBlast reports success.",
    ),
    "constraints": Check(
        "Broken constraints",
        "Today's tuner would not try these values together. That does not show that they fail.",
    ),
    "thresholds": Check(
        "Thresholds at the sweep's end",
        f"The tuner tries sizes from {THRESHOLD_SWEEP[0]} to {THRESHOLD_SWEEP[-1]}. "
        "At either end, the size where the two GEMM kernels really cross may lie beyond.",
    ),
    "names": Check(
        "Near-identical names",
        "CLBlast matches names exactly, so each spelling has its own entries, and the driver decides which are used.",
    ),
    "gemmk-bug": Check(
        "Wrong GEMM before 1.6.3",
        "With GEMMK=1 and MWG unequal to NWG, GEMM can give wrong results in a library older than 1.6.3. "
        f"The batched GEMM routines still can, up to at least {NEWEST_CHECKED}.",
    ),
}


@lru_cache(maxsize=32768)
def _findings(kernel: str, text: str) -> tuple[tuple[str, str], ...]:
    parameters, findings = parse_parameters(text), []
    if broken := broken_constraints(kernel, parameters):
        findings.append(("constraints", "; ".join(broken)))
    if (threshold := parameters.get(THRESHOLD)) in (THRESHOLD_SWEEP[0], THRESHOLD_SWEEP[-1]):
        side = "at most" if threshold == THRESHOLD_SWEEP[0] else "at least"
        findings.append(("thresholds", f"{threshold} is the end of the sweep, and means {side} {threshold}"))
    if exposed_to_gemmk_bug(kernel, parameters):
        findings.append(("gemmk-bug", f"GEMMK=1 with MWG={parameters.get('MWG')} and NWG={parameters.get('NWG')}"))
    return tuple(findings)


def check_entries(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows that a check applies to in any version, with the columns `check` and `reason`."""
    pairs = zip(rows["kernel"].tolist(), rows["parameters"].tolist(), strict=True)
    findings = [(place, *finding) for place, pair in enumerate(pairs) for finding in _findings(*pair)]
    places, checks, reasons = zip(*findings, strict=True) if findings else ((), (), ())
    return rows.iloc[list(places)].assign(check=list(checks), reason=list(reasons))


def similar_names(devices: Iterable[Device]) -> Iterator[tuple[Device, Device]]:
    """Pairs of devices that are one product under two spellings, in both orders."""
    for group in by_product_key(devices).values():
        yield from (pair for pair in permutations(group, 2) if same_product(*pair))


@remembered(8)
def checks(warehouse: Warehouse, version: str) -> dict[str, pd.DataFrame]:
    entries = catalog.entries(warehouse, version)[catalog.ROW_COLUMNS]
    findings = check_entries(entries)
    by_check = {check: findings[findings["check"] == check].drop(columns="check") for check in CHECKS}
    warnings = risks.warning_column(entries, catalog.has_gemm_fix(warehouse, version))
    by_check["wrong-results"] = entries.assign(reason=warnings)[warnings != ""]
    pairs = [
        (version, *device, f"also listed as '{other.device}' in architecture {other.architecture}")
        for device, other in similar_names(catalog.listed_devices(warehouse, version))
    ]
    by_check["names"] = pd.DataFrame(pairs, columns=["version", *DEVICE_COLUMNS, "reason"])
    return by_check


def answer(warehouse: Warehouse, version: str, check: str, filters: Filters, references: References) -> Answer:
    rows = filters.apply(checks(warehouse, version)[check])
    with_times = references.with_slowdown(rows) if "parameters" in rows else rows
    return Answer(with_times, notes=[CHECKS[check].meaning], brief=list(rows.columns))
