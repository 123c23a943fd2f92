"""Summarises a run by comparing its best parameters with those that CLBlast ships for the device."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import pandas as pd

from etl.clblast.calls import parse_call
from etl.clblast.lookup import answering, as_searched
from etl.clblast.names import UNKNOWN_VERSION
from etl.records import DEVICE_COLUMNS, Device, format_parameters, parse_parameters
from etl.storage.warehouse import Warehouse
from etl.wording import count
from tunescope.core import catalog, risks
from tunescope.core.answers import Answer
from tunescope.timings import progress
from tunescope.timings.merged import FINISHED, UNFINISHED, Measurement, is_never_run
from tunescope.timings.spread import near_best
from tunescope.timings.stored import RunOfDevice

COLUMNS = [
    *("run", *DEVICE_COLUMNS, "kernel", "precision", "best_parameters", "best_ms", "shipped_ms", "speedup"),
    *("shipped_level", "shipped_parameters", "configurations", "within_5_percent", "failed", "arguments"),
    *("best_score", "shipped_score", "problem", "driver", "library_version", "date", "method", "warning"),
    *("shipped_version", "status"),
]
WHOLE_CALLS = "tunescope measure"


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
    table = catalog.tables(warehouse, version).get(one.table)
    owner = answering(as_searched(one.device), table.entries) if table and all(one.device) else None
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


def _row(warehouse: Warehouse, version: str | None, measurement: Measurement) -> dict[str, object]:
    before = baseline(warehouse, version, measurement)
    # An unfinished search shows no best, because the current parameters would wrongly appear to be the best.
    has_best = measurement.status == FINISHED or measurement.is_reference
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
        "configurations": sum(len(part.times) for part in measurement.parts),
        "failed": sum(int((~(stage.times_ms > 0)).sum()) for stage in measurement.stages),
        "arguments": measurement.arguments,
        "problem": str(measurement.problem),
        "driver": measurement.conditions.driver,
        "library_version": measurement.conditions.library_version,
        "date": measurement.conditions.date,
        "method": WHOLE_CALLS if measurement.is_whole_call else "tuner",
        "warning": risks.warning(measurement.kernel, best_parameters, before.has_gemm_fix),
        "shipped_version": before.version,
        "status": measurement.status,
    }
    if not measurement.is_timed:
        return row | {"best_score": best, "shipped_score": ships}
    return row | {
        "best_ms": best,
        "shipped_ms": ships,
        "speedup": round(ships / best, 6) if best and ships else None,
        "within_5_percent": sum(map(near_best, measurement.parts)),
    }


def summary(warehouse: Warehouse, version: str | None, measurements: Iterable[Measurement]) -> pd.DataFrame:
    """Returns a row for each measurement, in the same order. See `baseline` for what a `version` of None means."""
    rows = pd.DataFrame([_row(warehouse, version, measurement) for measurement in measurements], columns=COLUMNS)
    numbers = dict.fromkeys(["best_ms", "shipped_ms", "speedup", "best_score", "shipped_score"], "float64")
    return rows.astype(numbers | {"within_5_percent": "Int64", "warning": str})


def _what_ships(version: str) -> str:
    return f"what {version} ships" if version != UNKNOWN_VERSION else "what the measured library ships"


def _explanations(rows: pd.DataFrame) -> list[str]:
    return progress.explanations(zip(rows["run"], rows["status"], catalog.table_keys(rows), strict=True))


def _usable_speedups(rows: pd.DataFrame) -> pd.DataFrame:
    """Keeps the rows that have a speedup, at a size where CLBlast can really run their kernel."""
    problems = zip(rows["kernel"], map(parse_call, rows["arguments"]), strict=True)
    return rows.loc[[not is_never_run(kernel, problem) for kernel, problem in problems]].dropna(subset="speedup")


def best_speedups(rows: pd.DataFrame) -> pd.DataFrame:
    """Returns the row of `summary` with the highest usable speedup for each table, the highest first."""
    return _usable_speedups(rows).sort_values("speedup", ascending=False).drop_duplicates(["kernel", "precision"])


def finding(version: str | None, rows: pd.DataFrame) -> str:
    """Returns the verdict on one device's rows of `summary`, which gives the largest speedup if there is one."""
    if (rows[DEVICE_COLUMNS] == "").to_numpy().any():
        return "This device's architecture is not known, so neither is what ships for it."
    if (rows["status"] == UNFINISHED).any() or (rows["status"] != FINISHED).all():
        return " ".join(_explanations(rows))
    known = _usable_speedups(rows)
    if known.empty and rows["speedup"].notna().any():
        return "These times are for XgemmDirect at sizes where GEMM never runs it, so they make no call faster."
    if known.empty:
        ships = _what_ships(version or rows["shipped_version"].iloc[0])
        return f"This run did not time {ships} for the device, so no speedup is known."
    most = known.iloc[known["speedup"].argmax()]
    ships = _what_ships(most["shipped_version"])
    if most["speedup"] <= 1 and most["method"] == WHOLE_CALLS:
        return f"Nothing was confirmed to be faster than {ships}, in {count(len(known), 'measurement')}."
    if most["speedup"] == 1:
        return f"W{ships[1:]} is the fastest measured in all {count(len(known), 'table')} that timed it."
    return (
        f"Tuning beats {ships} by up to {most['speedup']:.2f} times: {most['kernel']} "
        f"{most['precision']} at {most['problem']} takes {most['best_ms']:.4g} ms instead of "
        f"{most['shipped_ms']:.4g} ms."
    )


def answer(warehouse: Warehouse, version: str | None, rows: pd.DataFrame, run_notes: Sequence[str] = ()) -> Answer:
    """Returns the answer of the `runs` command for rows of `summary`.

    It has a verdict, and includes `run_notes`, only if all rows are for one device in one run.
    """
    unknown = rows.loc[rows["architecture"] == "", "device"].unique()
    is_one_tuning = len(rows[["run", *DEVICE_COLUMNS]].drop_duplicates()) == 1
    verdict = finding(version, rows) if is_one_tuning else ""
    notes = [text for text in _explanations(rows) if text not in verdict]
    notes += run_notes if is_one_tuning else []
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
