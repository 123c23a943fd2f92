"""What a device really gets, for each kernel and precision."""

from collections.abc import Sequence
from math import prod

import pandas as pd

from etl.clblast.kernels import THRESHOLD
from etl.clblast.lookup import answering, as_searched, search_path
from etl.clblast.resources import local_memory_bytes, work_group_shape
from etl.clblast.routines import gemm_kernel
from etl.clblast.table import Table
from etl.readers.device_reports import Limits, Report
from etl.records import DEFAULT, Device, Parameters, parse_parameters
from etl.warehouse import Warehouse
from etl.wording import count, listing
from tunescope import catalog
from tunescope.devices import identify
from tunescope.timings.measurements import Evidence, Measurement, timing

APPLE_CPU = (
    "Apple's OpenCL driver for CPUs bypasses these tables: on macOS, CLBlast gives a CPU a fixed set of "
    "safe, untuned parameters."
)
COLUMNS = [
    *("kernel", "precision", "level", "parameters", "answered_by", "missed", "devices_behind"),
    *("threads", "local_bytes", "beyond_limits", "measured_ms", "best_ms", "measured"),
]


def beyond_limits(kernel: str, precision: int, parameters: Parameters, limits: Limits) -> str:
    """The known limits that a parameter set exceeds, in words."""
    shape, memory = work_group_shape(kernel, parameters), local_memory_bytes(kernel, precision, parameters)
    found = []
    if shape and limits.threads and prod(shape) > limits.threads:
        found.append(f"{prod(shape):,} threads, above {limits.threads:,} (error -54)")
    for axis, (size, most) in enumerate(zip(shape or (), limits.shape, strict=False)):
        if size > most and not found:
            found.append(f"{size:,} threads in dimension {axis}, above {most:,} (error -55)")
    if memory and limits.local_bytes and memory > limits.local_bytes:
        found.append(f"{memory:,} bytes of local memory, above {limits.local_bytes:,}")
    return "; ".join(found)


def _step(step: Device) -> str:
    if step.device == DEFAULT:
        return catalog.label(step)
    return "its name" + (" with no architecture" if step.architecture == DEFAULT else f" in {step.architecture}")


def _row(table: Table, device: Device, limits: Limits, measurements: Sequence[Measurement]) -> tuple[object, ...]:
    path, owner = search_path(device), answering(device, table.entries)
    if owner is None:
        return table.kernel, table.precision, "none", "", "", "; ".join(map(_step, path))
    parameters = table.parameters(owner)
    shape = work_group_shape(table.kernel, parameters)
    measured = timing(measurements, parameters)
    return (
        *(table.kernel, table.precision, owner.level, table.entries[owner], catalog.label(owner)),
        "; ".join(map(_step, path[: path.index(owner)])),
        len(table.members.get(owner, ())) if owner.device == DEFAULT else None,
        *(prod(shape) if shape else None, local_memory_bytes(table.kernel, table.precision, parameters)),
        beyond_limits(table.kernel, table.precision, parameters, limits),
        *((measured.ms, measured.best_ms, str(measured)) if measured else (None, None, "")),
    )


def lookup(warehouse: Warehouse, version: str, report: Report, evidence: Evidence) -> pd.DataFrame:
    """A row per table. The level is "none" only where a partial version lacks its global default."""
    device = as_searched(report.device)
    own, tables = evidence.of(device), catalog.tables(warehouse, version)
    rows = [_row(table, device, report.limits, own.get(key, ())) for key, table in tables.items()]
    frame = pd.DataFrame([dict(zip(COLUMNS, row, strict=False)) for row in rows], columns=COLUMNS)
    kinds = {"devices_behind": "Int64", "measured_ms": float, "best_ms": float, "beyond_limits": str, "measured": str}
    return frame.astype(kinds).fillna({"beyond_limits": "", "measured": ""})


def finding(answers: pd.DataFrame) -> str:
    defaults = answers[answers["level"] != "device"]
    tables = count(len(answers), "table")
    if defaults.empty:
        sentence = f"This device is tuned: it has its own entry in {'all ' * (len(answers) > 1)}{tables}"
    else:
        sources = defaults["answered_by"].value_counts()
        gets = " and ".join(f"{f'the {name}' if name else 'nothing'} in {number}" for name, number in sources.items())
        own = len(answers) - len(defaults)
        sentence = f"This device has its own entry in {own} of {tables}, and gets {gets}"
        if not own:
            sentence = f"This device has no entry of its own in {tables}, and gets {gets}"
    slowdown = (answers["measured_ms"] / answers["best_ms"]).dropna()
    if slowdown.empty:
        return f"{sentence}."
    if slowdown.max() == 1:
        return f"{sentence}; where it was measured, nothing was faster."
    worst = answers.loc[slowdown.idxmax()]
    cost = f"up to {slowdown.max():.2f} times the best ({worst['kernel']} {worst['precision']})"
    return f"{sentence}; measured, that takes {cost}."


def near_miss(warehouse: Warehouse, version: str, reported: Device) -> str:
    """In words, the listed spellings of this card or its architecture that the library does not match it to."""
    device = as_searched(reported)
    if others := identify.other_spellings(warehouse, version, reported):
        names = listing([f"'{one.device}'" + f" in {one.architecture}" * (one[2] != device[2]) for one in others])
        if device in catalog.device_labels(warehouse, version):
            return f"This card is also tuned under another spelling, with entries of its own: {names}."
        return (
            f"Your card is tuned under another spelling: {names}. CLBlast matches names exactly, so it does not "
            "use those entries. They lead the suggestions for it."
        )
    if architectures := identify.other_architecture_spellings(warehouse, version, device):
        return f"Your architecture is listed under another spelling, which CLBlast misses: {listing(architectures)}."
    return ""


def cautions(warehouse: Warehouse, version: str, report: Report) -> list[str]:
    """What a user should know beside the answer: near misses, and drivers that bypass the tables."""
    device, labels = as_searched(report.device), catalog.device_labels(warehouse, version)
    found = list(filter(None, [near_miss(warehouse, version, report.device)]))
    if device in labels and device.vendor == "NVIDIA" and not device.device.startswith("NVIDIA "):
        found.append(
            f"If your driver calls this card 'NVIDIA {device.device}', as newer ones may, it misses these entries."
        )
    if device.vendor not in (vendors := {one.vendor for one in labels}):
        known = listing(catalog.ordered("vendor", vendors - {DEFAULT}))
        found.append(
            f"No table has the vendor '{device.vendor}', so only global defaults apply. The tables have {known}."
        )
    elif device[:2] not in {one[:2] for one in labels}:
        found.append(f"No table has the type '{device.device_type}' for {device.vendor}.")
    if report.is_apple_cpu:
        found.append(f"{APPLE_CPU} This device is such a CPU, and gets none of the entries shown.")
    elif device.device_type == "CPU":
        found.append(APPLE_CPU)
    return found


def doubtful_precisions(warehouse: Warehouse, version: str, vendor: str, rows: pd.DataFrame) -> str:
    """In words, the precisions among the rows that the vendor's driver probably cannot run."""
    found = [one for one in catalog.untuned_precisions(warehouse, version, vendor) if (rows["precision"] == one).any()]
    numbers = " or ".join(map(str, found))
    return f"No {vendor} device is tuned in precision {numbers}, so the driver probably lacks it." if found else ""


def which_gemm(answers: pd.DataFrame, m: int, n: int, k: int) -> str:
    """In words, the GEMM kernel that runs at a size, for each precision among the answers."""
    thresholds = answers[answers["parameters"].str.startswith(f"{THRESHOLD}=")]
    by_kernel: dict[str, list[str]] = {}
    for row in thresholds.itertuples():
        threshold = parse_parameters(row.parameters)[THRESHOLD]
        by_kernel.setdefault(gemm_kernel(m, n, k, threshold), []).append(f"{row.precision} (threshold {threshold})")
    if not by_kernel:
        return "This version has no GEMM threshold, so the tables do not say which GEMM kernel runs."
    parts = [f"{kernel} in precision {', '.join(precisions)}" for kernel, precisions in by_kernel.items()]
    return f"At m={m}, n={n}, k={k}, GEMM runs {'; and '.join(parts)}."
