"""Reads timings from JSON: tuner files, CLBlast's raw database, Kernel Tuner caches and result files."""

import re
from collections.abc import Iterator
from operator import itemgetter
from statistics import median
from typing import Any

from etl.clblast.tuners import SINGLE_SIZE_STAGE, tuned_kernel
from etl.errors import InputError
from etl.readers.text import refuse_conflicts
from etl.readers.timing_files.result_file import MARK, measured_stages
from etl.readers.timing_files.stage import FAILED_FROM_MS, PRECISION, Conditions, Stage, make_stage, time_of
from etl.readers.timing_files.timing_json import NOT_TIMINGS, Result, no_collection, parse
from etl.wording import excerpt

# Remarks on a file that CLBlast's merge script, which turns tuner files into tables, cannot use as it is.
NO_BEST = "lacks the best_* fields (unfinished, or from before 1.3.0), on which the merge script crashes"
NO_NAMES = "lacks the clblast_device_* fields (from before 1.1.0), on which the merge script crashes"
NUMBERS = "has numbers where the merge script expects strings"
NO_PRECISION = "has results without PRECISION, on which the merge script crashes"
NO_VARIANT = "lacks GEMMK and KREG (from before 1.4.0), which the merge script needs"
NO_TIME = "has a time that is null or text, on which the merge script crashes"
NEGATIVE_TIME = "has a negative time, which the merge script would take for the fastest"
SINGLE_SIZE = "is a single-size run, on which the merge script crashes"
DATABASE = "is a whole database, not a tuner's file, and the merge script crashes on it"
FOREIGN = "is a Kernel Tuner cache, which the merge script does not read"

# The name of every stage from a Kernel Tuner cache.
CACHE_STAGE = "kernel_tuner"

_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_BEST_FIELDS = {"best_kernel", "best_time", "best_parameters"}
_DEVICE_FIELDS = {f"clblast_device_{name}" for name in ("vendor", "type", "architecture", "name")}


def _merge_remarks(document: dict[str, Any], stage: Stage) -> Iterator[str]:
    """Yields a remark for each fault in a tuner file that would break CLBlast's merge script.

    This needs the original document, because `Stage` has these faults corrected.
    """
    if stage.stage == SINGLE_SIZE_STAGE:
        yield SINGLE_SIZE
        return
    results: list[Result] = document["results"]
    if _BEST_FIELDS - document.keys():
        yield NO_BEST
    if _DEVICE_FIELDS - document.keys():
        yield NO_NAMES
    # The script concatenates these fields into keys, so they must be strings. Others, such as the clock, may be
    # numbers.
    key_fields = [name for name in document if name in ("precision", *_DEVICE_FIELDS) or name.startswith("arg_")]
    if not all(isinstance(document[name], str) for name in key_fields):
        yield NUMBERS
    if any(result.precision is None for result in results):
        yield NO_PRECISION
    if len(stage.parameter_names) > len(results[0].names):
        yield NO_VARIANT
    numbers = [result.time for result in results if isinstance(result.time, int | float)]
    if len(numbers) < len(results):
        yield NO_TIME
    if any(time < 0 for time in numbers):
        yield NEGATIVE_TIME


def _tuner_stages(document: dict[str, Any]) -> Iterator[Stage]:
    results = document["results"]
    if not results:
        raise ValueError("it has no results: the tuner failed, or the device lacks this precision")
    first = results[0]
    for number, result in enumerate(results, 1):
        if not isinstance(result, Result):
            raise ValueError(f"result {number} lacks its time or its parameters")
        if result.kernel != first.kernel:
            raise ValueError(
                f"result {number} is of {excerpt(result.kernel)}, and the first of {excerpt(first.kernel)}"
            )
        if result.names != first.names:
            odd = min(set(result.names) ^ set(first.names))
            raise ValueError(f"result {number} and the first disagree on having {excerpt(odd)}")
    values, times = [result.values for result in results], [result.time for result in results]
    stage = make_stage(document, first.kernel, first.names, values, times)
    precisions = {str(result.precision).removesuffix(".0") for result in results}
    if odd := precisions - {str(stage.precision), "None"}:
        raise ValueError(f"it is for precision {stage.precision}, but has results for {excerpt(min(odd))}")
    yield stage._replace(remarks=list(_merge_remarks(document, stage)))


def _database_stages(document: dict[str, Any]) -> Iterator[Stage]:
    for number, section in enumerate(document["sections"], 1):
        try:
            results = section.pop("results")
            values, times = list(map(itemgetter(0), results)), list(map(itemgetter(1), results))
            stage = make_stage(section, section.get("kernel", ""), section["parameter_names"], values, times)
            yield stage._replace(remarks=[DATABASE])
        except (ValueError, KeyError, IndexError, TypeError, AttributeError) as error:
            raise ValueError(f"section {number}: {_cause(error)}") from None


def _spread(repeats: object) -> float | None:
    """Returns (slowest - fastest) / median of the repeated times, or None unless there are two or more and all are
    valid.
    """
    if not isinstance(repeats, list) or len(repeats) < 2:
        return None
    times = [time_of(repeat) for repeat in repeats]
    if not all(0 < time < FAILED_FROM_MS for time in times):
        return None
    return round((max(times) - min(times)) / median(times), 6)


def _cache_stages(document: dict[str, Any]) -> Iterator[Stage]:
    names, function = list(document["tune_params_keys"]), str(document["kernel_name"])
    kernel = tuned_kernel(function, set(names) - {PRECISION})
    if not kernel:
        raise ValueError(
            f"it is a Kernel Tuner cache of {excerpt(function)}, whose name or parameters are not CLBlast's"
        )
    by_precision: dict[str, dict[str, dict[str, Any]]] = {}
    for values, result in document["cache"].items():
        precision = values.split(",")[names.index(PRECISION)] if PRECISION in names else "32"
        by_precision.setdefault(precision, {})[values] = result if isinstance(result, dict) else {"time": result}
    size = document.get("problem_size", "")
    for precision, results in by_precision.items():
        header = {"kernel_family": kernel, "precision": precision, "device": document["device_name"]}
        header["arg_problem_size"] = "x".join(map(str, size)) if isinstance(size, list) else size
        stage = make_stage(header, kernel, names, list(results), [result.get("time") for result in results.values()])
        dates = (_DATE.match(str(result.get("timestamp"))) for result in results.values())
        yield stage._replace(
            stage=CACHE_STAGE,
            remarks=[FOREIGN],
            conditions=Conditions(date=next((date[0] for date in dates if date), "")),
            spreads=[_spread(result.get("times")) for result in results.values()],
        )


# Maps a field that only one format has to the reader of that format.
_FORMATS = {
    "sections": _database_stages,
    "tune_params_keys": _cache_stages,
    "kernel_family": _tuner_stages,
    MARK: measured_stages,
}


def _cause(error: Exception) -> str:
    if isinstance(error, KeyError):
        return f"it lacks {excerpt(str(error.args[0]))}"
    return str(error) if type(error) is ValueError else "a field has the wrong type or length"


def read_timings(text: str, file: str) -> list[Stage]:
    """Returns the stages in a JSON file of any supported format. Raises InputError if it has none or is malformed."""
    refuse_conflicts(text, file)
    with no_collection():
        document, remarks = parse(text, file)
        reader = next((read for key, read in _FORMATS.items() if isinstance(document, dict) and key in document), None)
        if not reader:
            raise InputError(file, NOT_TIMINGS)
        try:
            stages = [stage._replace(file=file, remarks=remarks + stage.remarks) for stage in reader(document)]
            # JSON can hold a lone surrogate, which cannot be stored. Encoding it raises a ValueError.
            for stage in stages:
                "".join([*stage.owner, stage.kernel, stage.stage, stage.arguments, *stage.conditions]).encode()
        except (ValueError, KeyError, IndexError, TypeError, AttributeError) as error:
            raise InputError(file, _cause(error)) from None
    if not stages:
        raise InputError(file, "holds no timings")
    return stages
