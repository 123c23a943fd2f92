"""What a run measured: its winners against what ships."""

from collections.abc import Iterable

import pandas as pd

from etl.clblast.lookup import answering, as_searched
from etl.records import DEVICE_COLUMNS, Device, format_parameters
from etl.warehouse import Warehouse
from etl.wording import count
from tunescope import catalog, risks
from tunescope.answers import Answer
from tunescope.timings.measurements import Measurement
from tunescope.timings.spread import near_best
from tunescope.timings.stored import RunOfDevice

COLUMNS = [
    *("run", *DEVICE_COLUMNS, "kernel", "precision", "best_parameters", "best_ms", "shipped_ms", "speedup"),
    *("shipped_level", "shipped_parameters", "configurations", "within_5_percent", "failed", "arguments"),
    *("best_score", "shipped_score", "problem", "driver", "library_version", "date", "method", "warning"),
]
WHOLE_CALLS = "tunescope measure"


def labels(parts: Iterable[RunOfDevice]) -> dict[str, RunOfDevice]:
    """Each under its run's name and the shortest spelling of its device that is still free."""
    by_label: dict[str, RunOfDevice] = {}
    for part in parts:
        names = [f"{part.run}: {spelling}" for spelling in catalog.spellings(part.device)]
        by_label[min(names, key=lambda name: name in by_label)] = part
    return by_label


def shipped(warehouse: Warehouse, version: str, one: Measurement) -> tuple[Device | None, dict[str, int]]:
    """The entry that the library gives the measured device; none where a file leaves the device unclear."""
    table = catalog.tables(warehouse, version).get(one.table)
    owner = answering(as_searched(one.device), table.entries) if table and all(one.device) else None
    return owner, table.parameters(owner) if table and owner else {}


def _row(warehouse: Warehouse, version: str, measurement: Measurement) -> dict[str, object]:
    owner, parameters = shipped(warehouse, version, measurement)
    best, ships = measurement.best_time, measurement.time_of(parameters)
    row: dict[str, object] = {
        "run": measurement.run,
        **measurement.device._asdict(),
        "kernel": measurement.kernel,
        "precision": measurement.precision,
        "best_parameters": format_parameters(measurement.best),
        "shipped_level": owner.level if owner else "",
        "shipped_parameters": format_parameters(parameters),
        "configurations": sum(len(part.times) for part in measurement.parts),
        "failed": sum(int((~(stage.times_ms > 0)).sum()) for stage in measurement.stages),
        "arguments": measurement.arguments,
        "problem": str(measurement.problem),
        "driver": measurement.conditions.driver,
        "library_version": measurement.conditions.library_version,
        "date": measurement.conditions.date,
        "method": WHOLE_CALLS if measurement.is_whole_call else "tuner",
    }
    if not measurement.is_timed:
        return row | {"best_score": best, "shipped_score": ships}
    return row | {
        "best_ms": best,
        "shipped_ms": ships,
        "speedup": round(ships / best, 6) if best and ships else None,
        "within_5_percent": sum(map(near_best, measurement.parts)),
    }


def summary(warehouse: Warehouse, version: str, measurements: Iterable[Measurement]) -> pd.DataFrame:
    """A row per measurement, in their order."""
    rows = pd.DataFrame([_row(warehouse, version, measurement) for measurement in measurements], columns=COLUMNS)
    numbers = dict.fromkeys(["best_ms", "shipped_ms", "speedup", "best_score", "shipped_score"], "float64")
    rows["warning"] = risks.warning_column(rows, catalog.has_gemm_fix(warehouse, version), "best_parameters")
    return rows.astype(numbers | {"within_5_percent": "Int64"})


def finding(version: str, rows: pd.DataFrame) -> str:
    """One device's rows of `summary`, in a sentence."""
    if (rows[DEVICE_COLUMNS] == "").to_numpy().any():
        return "This device's architecture is not known, so neither is what ships for it."
    known = rows.dropna(subset="speedup")
    if known.empty:
        return f"This run did not time what {version} ships for the device, so no speedup is known."
    most = known.iloc[known["speedup"].argmax()]
    if most["speedup"] == 1 and most["method"] == WHOLE_CALLS:
        return f"Nothing was confirmed to be faster than what {version} ships, in {count(len(known), 'measurement')}."
    if most["speedup"] == 1:
        return f"What {version} ships is the fastest measured in all {count(len(known), 'table')} that timed it."
    return (
        f"Tuning beats what {version} ships by up to {most['speedup']:.2f} times: {most['kernel']} "
        f"{most['precision']} at {most['problem']} takes {most['best_ms']:.4g} ms instead of "
        f"{most['shipped_ms']:.4g} ms."
    )


def answer(warehouse: Warehouse, version: str, rows: pd.DataFrame) -> Answer:
    """For rows of `summary`. Only those of one device in one run have a verdict."""
    unknown = rows.loc[rows["architecture"] == "", "device"].unique()
    is_one_tuning = len(rows[["run", *DEVICE_COLUMNS]].drop_duplicates()) == 1
    notes = [f"No architecture is given or known for '{name}', so what ships for it is unknown." for name in unknown]
    for run in rows[rows["method"] == WHOLE_CALLS].drop_duplicates("run").to_dict("records"):
        notes.append(
            f"{run['run']} has whole calls, timed by tunescope measure on {run['date']} with CLBlast "
            f"{run['library_version']} and driver {run['driver']}. It is not tuner output, and is not for submitting."
        )
    has_gemm_fix = catalog.has_gemm_fix(warehouse, version)
    warnings = [
        warning
        for run, of_run in rows[rows["warning"] != ""].groupby("run", sort=False)
        for warning in risks.summary(of_run, has_gemm_fix, f"that are fastest in {run}", "best_parameters")
    ]
    return Answer(
        rows,
        warnings=warnings,
        verdict=finding(version, rows) if is_one_tuning else "",
        notes=notes,
        brief=[
            *("run", "architecture", "device", "kernel", "precision", "problem"),
            *("best_ms", "shipped_ms", "speedup", "best_parameters"),
        ],
    )
