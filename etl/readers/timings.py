"""Timings as JSON: tuner files, CLBlast's raw database, and Kernel Tuner caches."""

import gc
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from etl.clblast import names as spelling
from etl.clblast.kernels import KERNELS, kernel_name
from etl.clblast.lookup import as_searched
from etl.clblast.tuners import implied_parameters
from etl.errors import InputError, excerpt
from etl.readers.text import refuse_conflicts
from etl.records import Device

# A failure is written as the largest float, or as 1e20.
_FAILED_FROM_MS = 1e15
_PRECISION = "PRECISION"
_TEXT_LINE = re.compile(r'^(\s*"\w+": ")(.*)("\s*,?\s*)$', re.MULTILINE)
_NOT_A_NUMBER = re.compile(r'("time":\s*)-?(?:nan|inf|1\.#)[\w()#]*', re.IGNORECASE)
_NUMBER = re.compile(r"\d+\.\d+")

# What a file's form means for upstream's merge script.
UNESCAPED = "is not valid JSON (an unescaped string, or a time that is no number), so the merge script skips it"
UNFINISHED = "is unfinished: the tuner was interrupted"
NO_BEST = "lacks the best_* fields (unfinished, or from before 1.3.0), on which the merge script crashes"
NO_NAMES = "lacks the clblast_device_* fields (from before 1.1.0), on which the merge script crashes"
NUMBERS = "has numbers where the merge script expects strings"
NO_PRECISION = "has results without PRECISION, on which the merge script crashes"
NO_VARIANT = "lacks GEMMK and KREG (from before 1.4.0), which the merge script needs"
FOREIGN = "is a Kernel Tuner cache, which the merge script does not read"


class Stage(NamedTuple):
    """The results of one tuner stage. An empty vendor, type or architecture is one that the file does not give."""

    vendor: str
    device_type: str
    architecture: str
    device: str
    kernel: str
    precision: int
    stage: str
    arguments: str
    file: str
    remarks: list[str]
    parameter_names: list[str]
    # Per result: its values, separated by commas, and its time, which is NaN for a failure.
    configurations: pa.Array
    times_ms: NDArray[np.float64]


class _Result(NamedTuple):
    kernel: str
    names: tuple[str, ...]
    values: str
    precision: object
    time: object


@lru_cache(maxsize=256)
def _sorted_names(keys: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(sorted(key for key in keys if key != _PRECISION))


def _compact(item: dict[str, Any]) -> object:
    """Shrinks each result as it is parsed; as dictionaries they take five times the memory."""
    parameters = item.get("parameters")
    if not isinstance(parameters, dict) or "time" not in item:
        return item
    names = _sorted_names(tuple(parameters))
    values = ",".join([str(parameters[name]).removesuffix(".0") for name in names])
    return _Result(str(item.get("kernel", "")), names, values, parameters.get(_PRECISION), item["time"])


def _repairs(text: str) -> Iterator[tuple[str, list[str]]]:
    """The text, then what it may have been meant as."""
    yield text, []
    escaped = _TEXT_LINE.sub(lambda line: line[1] + json.dumps(line[2])[1:-1] + line[3], text)
    escaped = _NOT_A_NUMBER.sub(r"\1null", escaped)
    remarks = [UNESCAPED] * (escaped != text)
    if remarks:
        yield escaped, remarks
    if '"best_time"' not in text:  # a finished tuner file that ends early was cut off, and is refused
        body = escaped.rstrip().removesuffix(",")
        for ending in ("}}", "]}", "}") if body.endswith(("}", "]")) else ():
            yield body + ending, [*remarks, UNFINISHED]


def _parse(text: str, file: str) -> tuple[Any, list[str]]:
    first = None
    for attempt, remarks in _repairs(text):
        try:
            document = json.loads(attempt, object_hook=_compact)
        except json.JSONDecodeError as error:
            first = first or (error.msg, error.lineno, not text[error.pos :].count("}"))
        except (RecursionError, ValueError):
            raise InputError(file, "is JSON that is nested too deeply, or has too long a number") from None
        else:
            if UNFINISHED not in remarks or "sections" not in document:
                return document, remarks
    assert first
    message, line, at_the_end = first
    raise InputError(file, "is cut off" if at_the_end else f"is not valid JSON: {message}", line)


def _times(values: Sequence[object]) -> NDArray[np.float64]:
    try:
        times = np.array(values, dtype=np.float64)
    except (ValueError, TypeError, OverflowError):  # some failures are words
        times = np.array(
            [one if isinstance(one, int | float) and abs(one) < 1e300 else np.nan for one in values], float
        )
    if times.ndim != 1:
        raise ValueError("a time is a list, not a number")
    return np.where((times >= 0) & (times < _FAILED_FROM_MS), times, np.nan)


def _configurations(kernel: str, names: Sequence[str], values: Sequence[str]) -> tuple[list[str], pa.Array]:
    """Checks the values, and puts them in the order of the sorted names, with what old files leave implied."""
    if not names or not all(isinstance(name, str) and name.isascii() and name.isidentifier() for name in names):
        raise ValueError(f"{excerpt(str(list(names)))} are not parameter names")
    array = pa.array(values, pa.string())
    number = "(0|[1-9][0-9]{0,8})"
    fits = pc.match_substring_regex(array, f"^{number}(,{number}){{{len(names) - 1}}}$").fill_null(False)
    if (bad := pc.index(fits, False).as_py()) >= 0:
        raise ValueError(f"result {bad + 1} has {excerpt(str(values[bad]))}, not {len(names)} whole numbers")
    implied = implied_parameters(kernel, dict.fromkeys(names, 0))
    wanted = sorted({*names, *implied} - {_PRECISION})
    if wanted != list(names):
        split = pc.split_pattern(array, ",")
        parts = [str(implied[one]) if one in implied else pc.list_element(split, names.index(one)) for one in wanted]
        array = pc.binary_join_element_wise(*parts, ",")
    return wanted, array


def _precision(value: object) -> int:
    if (precision := spelling.find_precision(str(value))) is None:
        raise ValueError(f"{excerpt(str(value))} is not a precision")
    return precision


def _device(header: dict[str, Any]) -> Device:
    def text(*keys: str) -> str:
        return next((str(header[key]) for key in keys if header.get(key) is not None), "")

    reported = Device(
        text("clblast_device_vendor", "device_vendor"),
        spelling.device_type(text("clblast_device_type", "device_type")),
        text("clblast_device_architecture", "device_extra_info"),
        text("clblast_device_name", "device"),
    )
    if not reported.device.strip():
        raise ValueError("it names no device")
    searched = as_searched(reported)
    known = reported.architecture or "clblast_device_architecture" in header
    return searched._replace(architecture=searched.architecture if known else "")


def _arguments(header: dict[str, Any]) -> str:
    """One spelling for what tuners write as 2.00 or 2.000000."""
    given = {key.removeprefix("arg_"): "".join(str(header[key]).split()) for key in sorted(header) if key[:4] == "arg_"}
    return " ".join(f"{key}={_NUMBER.sub(lambda n: f'{float(n[0]):.12g}', value)}" for key, value in given.items())


def _stage(
    header: dict[str, Any], launched: str, names: Sequence[str], values: Sequence[str], times: Sequence[object]
) -> Stage:
    family = header["kernel_family"]
    if not isinstance(family, str) or not family.strip():
        raise ValueError("it names no kernel family")
    # The oldest tuners wrote three GEMV kernels under one family.
    kernel = launched if launched in KERNELS else kernel_name(re.sub(r"_\d+", "", family))
    device, precision = _device(header), _precision(header["precision"])
    wanted, configurations = _configurations(kernel, names, values)
    return Stage(*device, kernel, precision, family, _arguments(header), "", [], wanted, configurations, _times(times))


def _tuner_stages(document: dict[str, Any]) -> Iterator[Stage]:
    results = document["results"]
    if not results:
        raise ValueError("it has no results: the tuner failed, or the device lacks this precision")
    for number, result in enumerate(results, 1):
        if not isinstance(result, _Result):
            raise ValueError(f"result {number} lacks its time or its parameters")
        if result[:2] != results[0][:2]:
            raise ValueError(f"result {number} has another kernel or other parameters than the first")
    stage = _stage(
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
            yield _stage(section, section.get("kernel", ""), section["parameter_names"], values, times)
        except (ValueError, KeyError, IndexError, TypeError, AttributeError) as error:
            raise ValueError(f"section {number}: {_cause(error)}") from None


def _cache_stages(document: dict[str, Any]) -> Iterator[Stage]:
    keys, launched = list(document["tune_params_keys"]), str(document["kernel_name"])
    fitting = [name for name, kernel in KERNELS.items() if set(keys) - {_PRECISION} <= kernel.parameters.keys()]
    kernel = next(
        (name for name in fitting if launched.lower().startswith(name.lower())), fitting[0] if fitting else None
    )
    if not kernel:
        raise ValueError(f"it is a Kernel Tuner cache of {excerpt(launched)}, whose parameters are not CLBlast's")
    by_precision: dict[str, list[str]] = {}
    for key in document["cache"]:
        by_precision.setdefault(key.split(",")[keys.index(_PRECISION)] if _PRECISION in keys else "32", []).append(key)
    size = document.get("problem_size", "")
    for precision, values in by_precision.items():
        header = {"kernel_family": kernel, "precision": precision, "device": document["device_name"]}
        header["arg_problem_size"] = "x".join(map(str, size)) if isinstance(size, list) else size
        stage = _stage(header, kernel, keys, values, [document["cache"][key].get("time") for key in values])
        yield stage._replace(stage="kernel_tuner", remarks=[FOREIGN])


_FORMATS = {"sections": _database_stages, "tune_params_keys": _cache_stages, "kernel_family": _tuner_stages}


def _cause(error: Exception) -> str:
    if isinstance(error, KeyError):
        return f"it lacks {excerpt(str(error.args[0]))}"
    return str(error) if type(error) is ValueError else "a field has the wrong type or length"


@contextmanager
def _no_collection() -> Iterator[None]:
    """Millions of new lists hold no cycles, and searching them for some doubles the time."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def is_json(text: str) -> bool:
    return re.match(r'\s*(\{|\[\s*[\]\[{"\d])', text) is not None


def read_timings(text: str, file: str) -> list[Stage]:
    refuse_conflicts(text, file)
    with _no_collection():
        document, remarks = _parse(text, file)
        reader = next((read for key, read in _FORMATS.items() if isinstance(document, dict) and key in document), None)
        if not reader:
            raise InputError(file, "is JSON, but not a tuner file, a Kernel Tuner cache or CLBlast's database")
        try:
            stages = [stage._replace(file=file, remarks=remarks + stage.remarks) for stage in reader(document)]
            "".join(text for stage in stages for text in (*stage[:5], *stage[6:8])).encode()  # no lone surrogates
        except (ValueError, KeyError, IndexError, TypeError, AttributeError) as error:
            raise InputError(file, _cause(error)) from None
    if not stages:
        raise InputError(file, "holds no timings")
    return stages
