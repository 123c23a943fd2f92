"""Timings as JSON: tuner files, CLBlast's raw database, and Kernel Tuner caches."""

import re
from collections.abc import Iterator
from math import isnan
from operator import itemgetter
from statistics import median
from typing import Any

from etl.clblast.kernels import KERNELS
from etl.errors import InputError
from etl.readers.measured import MARK, measured_stages
from etl.readers.stage import FAILED_FROM_MS, PRECISION, Conditions, Stage, make_stage
from etl.readers.text import refuse_conflicts
from etl.readers.timing_json import Result, no_collection, parse
from etl.wording import excerpt

# What a file's form means for upstream's merge script.
NO_BEST = "lacks the best_* fields (unfinished, or from before 1.3.0), on which the merge script crashes"
NO_NAMES = "lacks the clblast_device_* fields (from before 1.1.0), on which the merge script crashes"
NUMBERS = "has numbers where the merge script expects strings"
NO_PRECISION = "has results without PRECISION, on which the merge script crashes"
NO_VARIANT = "lacks GEMMK and KREG (from before 1.4.0), which the merge script needs"
FOREIGN = "is a Kernel Tuner cache, which the merge script does not read"

_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")


def _tuner_stages(document: dict[str, Any]) -> Iterator[Stage]:
    results = document["results"]
    if not results:
        raise ValueError("it has no results: the tuner failed, or the device lacks this precision")
    for number, result in enumerate(results, 1):
        if not isinstance(result, Result):
            raise ValueError(f"result {number} lacks its time or its parameters")
        if (result.kernel, result.names) != (results[0].kernel, results[0].names):
            raise ValueError(f"result {number} has another kernel or other parameters than the first")
    stage = make_stage(
        document, results[0].kernel, results[0].names, [one.values for one in results], [one.time for one in results]
    )
    precisions = {str(result.precision).removesuffix(".0") for result in results}
    if odd := precisions - {str(stage.precision), "None"}:
        raise ValueError(f"it is for precision {stage.precision}, but has results for {excerpt(min(odd))}")
    applies = {
        NO_BEST: not {"best_kernel", "best_time", "best_parameters"} <= document.keys(),
        NO_NAMES: "clblast_device_name" not in document,
        NUMBERS: any(isinstance(value, int | float) for value in document.values()),
        NO_PRECISION: "None" in precisions,
        NO_VARIANT: len(stage.parameter_names) > len(results[0].names),
    }
    yield stage._replace(remarks=[remark for remark, found in applies.items() if found])


def _database_stages(document: dict[str, Any]) -> Iterator[Stage]:
    for number, section in enumerate(document["sections"], 1):
        try:
            results = section.pop("results")
            values, times = list(map(itemgetter(0), results)), list(map(itemgetter(1), results))
            yield make_stage(section, section.get("kernel", ""), section["parameter_names"], values, times)
        except (ValueError, KeyError, IndexError, TypeError, AttributeError) as error:
            raise ValueError(f"section {number}: {_cause(error)}") from None


def _spread(repeats: object) -> float | None:
    if not isinstance(repeats, list) or len(repeats) < 2:
        return None
    if not all(isinstance(time, int | float) and 0 < time < FAILED_FROM_MS for time in repeats):
        return None
    return round(float((max(repeats) - min(repeats)) / median(repeats)), 6)


def _cache_stages(document: dict[str, Any]) -> Iterator[Stage]:
    keys, launched = list(document["tune_params_keys"]), str(document["kernel_name"])
    fitting = [name for name, kernel in KERNELS.items() if set(keys) - {PRECISION} <= kernel.parameters.keys()]
    kernel = next(
        (name for name in fitting if launched.lower().startswith(name.lower())), fitting[0] if fitting else None
    )
    if not kernel:
        raise ValueError(f"it is a Kernel Tuner cache of {excerpt(launched)}, whose parameters are not CLBlast's")
    by_precision: dict[str, list[str]] = {}
    for key in document["cache"]:
        by_precision.setdefault(key.split(",")[keys.index(PRECISION)] if PRECISION in keys else "32", []).append(key)
    size = document.get("problem_size", "")
    for precision, values in by_precision.items():
        header = {"kernel_family": kernel, "precision": precision, "device": document["device_name"]}
        header["arg_problem_size"] = "x".join(map(str, size)) if isinstance(size, list) else size
        results = [document["cache"][key] for key in values]
        times = [result.get("time") for result in results]
        stage = make_stage(header, kernel, keys, values, times)
        dates = (_DATE.match(str(result.get("timestamp"))) for result in results)
        yield stage._replace(
            stage="kernel_tuner",
            remarks=[FOREIGN],
            conditions=Conditions(date=next((date[0] for date in dates if date), "")),
            spreads=[_spread(result.get("times")) for result in results],
            failures=[
                excerpt(given).strip("'") if isinstance(given, str) and isnan(time) else None
                for given, time in zip(times, stage.times_ms, strict=True)
            ],
        )


_FORMATS = {"sections": _database_stages, "tune_params_keys": _cache_stages, "kernel_family": _tuner_stages}
_FORMATS[MARK] = measured_stages


def _cause(error: Exception) -> str:
    if isinstance(error, KeyError):
        return f"it lacks {excerpt(str(error.args[0]))}"
    return str(error) if type(error) is ValueError else "a field has the wrong type or length"


def read_timings(text: str, file: str) -> list[Stage]:
    refuse_conflicts(text, file)
    with no_collection():
        document, remarks = parse(text, file)
        reader = next((read for key, read in _FORMATS.items() if isinstance(document, dict) and key in document), None)
        if not reader:
            raise InputError(file, "is JSON, but not a tuner file, a Kernel Tuner cache or CLBlast's database")
        try:
            stages = [stage._replace(file=file, remarks=remarks + stage.remarks) for stage in reader(document)]
            for stage in stages:  # JSON can spell half of a character, which cannot be stored
                "".join([*stage.owner, stage.kernel, stage.stage, stage.arguments, *stage.conditions]).encode()
        except (ValueError, KeyError, IndexError, TypeError, AttributeError) as error:
            raise InputError(file, _cause(error)) from None
    if not stages:
        raise InputError(file, "holds no timings")
    return stages
