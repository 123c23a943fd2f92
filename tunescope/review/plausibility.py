"""Finds entries that meet the tuner's constraints but are unlikely to be a tuner's result."""

import pandas as pd

from etl.clblast.kernels import THRESHOLD, THRESHOLD_KERNEL, THRESHOLD_SWEEP
from etl.readers.device_reports import Limits, Report
from etl.records import format_parameters, parse_parameters
from etl.storage.warehouse import Warehouse, remembered
from tunescope.core import catalog
from tunescope.devices.lookup import beyond_limits
from tunescope.identify import capabilities


@remembered(1)
def _known_values(warehouse: Warehouse) -> dict[tuple[str, str], set[int]]:
    """Returns the values that occur in any release, for each kernel and parameter."""
    rows = warehouse.query(
        "SELECT DISTINCT kernel, parameters FROM entries JOIN versions USING (version) WHERE kind = 'release'"
    )
    known = {(THRESHOLD_KERNEL, THRESHOLD): {0, *THRESHOLD_SWEEP}}
    for kernel, text in zip(rows["kernel"].tolist(), rows["parameters"].tolist(), strict=True):
        for name, value in parse_parameters(text).items():
            known.setdefault((kernel, name), set()).add(value)
    return known


def _with_reasons(rows: pd.DataFrame, reasons: list[str]) -> pd.DataFrame:
    return rows.assign(reason=reasons).loc[[bool(reason) for reason in reasons]]


def too_large(warehouse: Warehouse, rows: pd.DataFrame) -> pd.DataFrame:
    """Returns the entries that exceed TVM's limits for their NVIDIA GPU. No other vendor's limits are known."""
    tags = capabilities.tags(warehouse)
    tightest = Limits(threads=int(tags["max_threads"].min()), local_bytes=int(tags["shared_bytes"].min()))
    reasons = []
    for entry in catalog.entries_of(rows):
        parameters, reason = parse_parameters(entry.parameters), ""
        # Looking up one GPU's limits is slow, so it is done only for entries that exceed the smallest limits.
        if entry.vendor == capabilities.VENDOR and beyond_limits(entry.kernel, entry.precision, parameters, tightest):
            report, _ = capabilities.with_known_limits(warehouse, Report(entry.owner))
            reason = beyond_limits(entry.kernel, entry.precision, parameters, report.limits)
        reasons.append(reason)
    return _with_reasons(rows, reasons)


def unseen_values(warehouse: Warehouse, rows: pd.DataFrame) -> pd.DataFrame:
    """Returns the entries with a value that no release has for that parameter. New parameters are ignored."""
    known, reasons = _known_values(warehouse), []
    for entry in catalog.entries_of(rows):
        unseen = {
            name: value
            for name, value in parse_parameters(entry.parameters).items()
            if (entry.kernel, name) in known and value not in known[entry.kernel, name]
        }
        reasons.append(format_parameters(unseen))
    return _with_reasons(rows, reasons)
