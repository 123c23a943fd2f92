"""Summarises a run by comparing its best parameters with those that CLBlast ships for the device."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import pandas as pd

from etl.clblast.kernels import THRESHOLD, THRESHOLD_KERNEL, kernel_phrase, table_phrase
from etl.clblast.lookup import answering, as_searched
from etl.clblast.names import UNKNOWN_VERSION
from etl.records import DEVICE_COLUMNS, Device, TableKey, format_parameters, parse_parameters
from etl.storage.warehouse import Warehouse
from etl.wording import count, speed_change
from tunescope.core import catalog, risks
from tunescope.core.answers import Answer
from tunescope.timings import progress
from tunescope.timings.merged import FINISHED, UNFINISHED, Measurement
from tunescope.timings.spread import near_best
from tunescope.timings.stored import RunOfDevice

COLUMNS = [
    *("run", *DEVICE_COLUMNS, "kernel", "precision", "best_parameters", "best_ms", "shipped_ms", "speedup"),
    *("shipped_level", "shipped_parameters", "configurations", "within_5_percent", "failed", "arguments"),
    *("best_score", "shipped_score", "problem", "driver", "library_version", "date", "method", "warning"),
    *("shipped_version", "status", "timed_out", "runs_at_this_size"),
]
WHOLE_CALLS = "tunescope measure"
# A call counts as slower from this factor on. `tunescope measure` needs the same factor to call a winner faster.
SLOWER = 1.03


def labels(parts: Iterable[RunOfDevice]) -> dict[str, RunOfDevice]:
    """Returns the given runs by label, such as "<run>: <device>", with one label for each device in a run.

    A label uses the shortest name of the device that keeps it distinct from the earlier labels.
    """
    by_label: dict[str, RunOfDevice] = {}
    for part in parts:
        names = [f"{part.run}: {spelling}" for spelling in catalog.spellings(part.device)]
        by_label[min(names, key=lambda name: name in by_label)] = part
    return by_label


def shipped(warehouse: Warehouse, version: str, one: Measurement) -> tuple[Device | None, dict[str, int]]:
    """Returns the owner and the parameters of the entry that a version uses for the measured device.

    It returns None and no parameters if there is no such entry, or if the device is not fully identified.
    """
    return _entry(warehouse, version, one.device, one.table)


def _entry(warehouse: Warehouse, version: str, device: Device, key: TableKey) -> tuple[Device | None, dict[str, int]]:
    table = catalog.tables(warehouse, version).get(key)
    owner = answering(as_searched(device), table.entries) if table and all(device) else None
    return owner, table.parameters(owner) if table and owner else {}


class Baseline(NamedTuple):
    """The parameters that a measurement's best is compared with, and the version of CLBlast that gives them."""

    version: str
    parameters: dict[str, int]
    # The lookup level of the entry with these parameters. It is empty if the loaded tables have no such entry.
    level: str
    has_gemm_fix: bool


def baseline(warehouse: Warehouse, version: str | None, one: Measurement) -> Baseline:
    """Returns the parameters that a version ships for the measured device.

    If `version` is None, a run of `tunescope measure` is compared with the library that it measured, using the
    parameters that this library reported. Tuner output names no library, so it is compared with the newest release.
    """
    if version is None and one.is_whole_call:
        version, parameters = one.conditions.library_version, parse_parameters(one.conditions.current_parameters)
        owner, in_tables = shipped(warehouse, catalog.nearest_release(warehouse, version), one)
        owner = owner if in_tables == parameters else None
    else:
        version = version or catalog.newest_release(warehouse)
        owner, parameters = shipped(warehouse, version, one)
    return Baseline(version, parameters, owner.level if owner else "", catalog.has_gemm_fix(warehouse, version))


def _runs_at_its_size(warehouse: Warehouse, version: str, one: Measurement) -> bool:
    """Returns False for XgemmDirect at a size where this version gives the device's GEMM calls to Xgemm."""
    if one.kernel != "XgemmDirect":
        return True
    loaded = version if version in catalog.version_labels(warehouse) else catalog.nearest_release(warehouse, version)
    _, parameters = _entry(warehouse, loaded, one.device, (THRESHOLD_KERNEL, one.precision))
    return one.problem.elements < parameters[THRESHOLD] ** 3 if THRESHOLD in parameters else not one.is_never_run


def _row(warehouse: Warehouse, version: str | None, measurement: Measurement) -> dict[str, object]:
    before = baseline(warehouse, version, measurement)
    # An unfinished search shows no best, because the current parameters would wrongly appear to be the best.
    # Nor does a reference in which nothing but the current parameters has a time.
    configurations = sum(len(part.times) for part in measurement.parts)
    failed = sum(int((~(stage.times_ms > 0)).sum()) for stage in measurement.stages)
    has_best = measurement.status == FINISHED
    if measurement.is_reference:
        has_best = configurations > 1 or (has_best and not failed)
    best, ships = measurement.best_time if has_best else None, measurement.time_of(before.parameters)
    best_parameters = format_parameters(measurement.best) if has_best else ""
    row: dict[str, object] = {
        "run": measurement.run,
        **measurement.device._asdict(),
        "kernel": measurement.kernel,
        "precision": measurement.precision,
        "best_parameters": best_parameters,
        "shipped_level": before.level,
        "shipped_parameters": format_parameters(before.parameters),
        "configurations": configurations,
        "failed": failed,
        "arguments": measurement.arguments,
        "problem": str(measurement.problem),
        "driver": measurement.conditions.driver,
        "library_version": measurement.conditions.library_version,
        "date": measurement.conditions.date,
        "method": WHOLE_CALLS if measurement.is_whole_call else "tuner",
        "warning": risks.warning(measurement.kernel, best_parameters, before.has_gemm_fix),
        "shipped_version": before.version,
        "status": measurement.status,
        "timed_out": measurement.timeouts,
        "runs_at_this_size": _runs_at_its_size(warehouse, before.version, measurement),
    }
    if not measurement.is_timed:
        return row | {"best_score": best, "shipped_score": ships}
    # A single time says nothing about what else might be faster.
    is_compared = measurement.is_whole_call or configurations > len(measurement.parts)
    return row | {
        "best_ms": best,
        "shipped_ms": ships,
        "speedup": round(ships / best, 6) if best and ships and is_compared else None,
        "within_5_percent": sum(map(near_best, measurement.parts)),
    }


def summary(warehouse: Warehouse, version: str | None, measurements: Iterable[Measurement]) -> pd.DataFrame:
    """Returns a row for each measurement, in the same order. See `baseline` for what a `version` of None means."""
    rows = pd.DataFrame([_row(warehouse, version, measurement) for measurement in measurements], columns=COLUMNS)
    numbers = dict.fromkeys(["best_ms", "shipped_ms", "speedup", "best_score", "shipped_score"], "float64")
    return rows.astype(numbers | {"within_5_percent": "Int64", "warning": str, "runs_at_this_size": bool})


def what_ships(version: str) -> str:
    return f"what CLBlast {version} ships" if version != UNKNOWN_VERSION else "what the measured library ships"


def _explanations(rows: pd.DataFrame) -> list[str]:
    return progress.explanations(zip(rows["run"], rows["status"], catalog.table_keys(rows), strict=True))


def usable_speedups(rows: pd.DataFrame) -> pd.DataFrame:
    """Keeps the rows that have a speedup, at a size where CLBlast really runs their kernel."""
    return rows[rows["runs_at_this_size"] & rows["speedup"].notna()]


def slower_calls(rows: pd.DataFrame) -> pd.DataFrame:
    """Returns the rows whose call the winner slows down, the worst first. A winner is chosen over several sizes."""
    usable = usable_speedups(rows)
    return usable[usable["speedup"] < 1 / SLOWER].sort_values("speedup")


def times_in_words(row: pd.Series) -> str:
    return (
        f"{table_phrase(row['kernel'], row['precision'])} at {row['problem']} takes {row['best_ms']:.4g} ms "
        f"instead of {row['shipped_ms']:.4g} ms"
    )


def _setback(rows: pd.DataFrame) -> str:
    """Returns the clause with which a verdict admits to the run's worst news, or "" if there is none."""
    if slower := len(slower_calls(rows)):
        return f", but slows {slower} of {count(len(usable_speedups(rows)), 'call')}"
    without_result = rows.loc[rows["best_parameters"] == "", ["kernel", "precision"]].drop_duplicates()
    if len(without_result):
        return f", but {count(len(without_result), 'kernel has', 'kernels have')} no result"
    return ""


def finding(version: str | None, rows: pd.DataFrame) -> str:
    """Returns the verdict on one device's rows of `summary`. Its first sentence is a whole answer."""
    if (rows[DEVICE_COLUMNS] == "").to_numpy().any():
        return "This device's architecture is not known, so neither is what ships for it."
    if (rows["status"] == UNFINISHED).any() or (rows["status"] != FINISHED).all():
        return " ".join(_explanations(rows))
    if not rows["configurations"].any():
        return "Every trial failed, so this run has no times."
    known = usable_speedups(rows)
    if known.empty and rows["speedup"].notna().any():
        return f"These times are for {kernel_phrase('XgemmDirect')} at sizes where CLBlast never runs it."
    if known.empty:
        ships = what_ships(version or rows["shipped_version"].iloc[0])
        if rows[["shipped_ms", "shipped_score"]].notna().to_numpy().any():
            return f"This run has no other time to compare with {ships}, so no speedup is known."
        return f"This run did not time {ships} for the device, so no speedup is known."
    most = known.iloc[known["speedup"].argmax()]
    ships, setback = what_ships(most["shipped_version"]), _setback(rows)
    if most["speedup"] <= 1 and most["method"] == WHOLE_CALLS:
        return f"Nothing was confirmed to be faster than {ships}, in {count(len(known), 'measurement')}{setback}."
    if most["speedup"] == 1:
        return f"W{ships[1:]} is already the fastest, in all {count(len(known), 'measurement')}{setback}."
    gain = speed_change(1 / most["speedup"]).replace("equal", "0% faster")
    return f"Tuning found parameters up to {gain} than {ships}{setback}. At best, {times_in_words(most)}."


def answer(warehouse: Warehouse, version: str | None, rows: pd.DataFrame, run_notes: Sequence[str] = ()) -> Answer:
    """Returns the answer of the `runs` command for rows of `summary`.

    It has a verdict, and includes `run_notes`, only if all rows are for one device in one run.
    """
    unknown = rows.loc[rows["architecture"] == "", "device"].unique()
    is_one_tuning = len(rows[["run", *DEVICE_COLUMNS]].drop_duplicates()) == 1
    verdict = finding(version, rows) if is_one_tuning else ""
    notes = [text for text in _explanations(rows) if text not in verdict]
    notes += run_notes if is_one_tuning else []
    if is_one_tuning and len(slower := slower_calls(rows)):
        notes.append(f"At worst, {times_in_words(slower.iloc[0])}.")
    notes += [f"No architecture is given or known for '{name}', so what ships for it is unknown." for name in unknown]
    whole_calls = rows[rows["method"] == WHOLE_CALLS].drop_duplicates(["run", "driver", "library_version"])
    for run in whole_calls.to_dict("records"):
        notes.append(
            f"{run['run']} has times of whole calls, taken by tunescope measure on {run['date']} with CLBlast "
            f"{run['library_version']} and driver {run['driver']}. It is not tuner output, and is not for submitting."
        )
        if run["library_version"] != run["shipped_version"]:
            notes.append(f"Its times may not hold for CLBlast {run['shipped_version']}, which it did not measure.")
    warnings = [
        warning
        for (run, shipped_version), risky in rows[rows["warning"] != ""].groupby(["run", "shipped_version"], sort=False)
        for warning in risks.summary(
            risky,
            catalog.has_gemm_fix(warehouse, str(shipped_version)),
            f"that are fastest in {run}",
            "best_parameters",
        )
    ]
    return Answer(
        rows,
        warnings=warnings,
        verdict=verdict,
        notes=notes,
        brief=[
            *("run", "architecture", "device", "kernel", "precision", "problem"),
            *("best_ms", "shipped_ms", "speedup", "best_parameters"),
        ],
    )
