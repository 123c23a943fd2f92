"""One tuner stage, checked and in one spelling, whichever format it came in."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from etl.clblast import names as spelling
from etl.clblast.kernels import KERNELS, kernel_name
from etl.clblast.lookup import as_searched
from etl.clblast.tuners import implied_parameters
from etl.problems import Problem, problem_of
from etl.records import Device
from etl.wording import excerpt

PRECISION = "PRECISION"
# A failure is written as the largest float, or as 1e20.
FAILED_FROM_MS = 1e15
_NUMBER = re.compile(r"\d+\.\d+")


class Conditions(NamedTuple):
    """What a run was made with. Each is empty where its file does not say."""

    driver: str = ""
    library_version: str = ""
    # As 2026-12-25.
    date: str = ""
    # Only `tunescope measure` gives these: "search" or "all", what the device got, and what was confirmed as faster.
    method: str = ""
    current_parameters: str = ""
    winner: str = ""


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
    conditions: Conditions = Conditions()
    # Per result, where the file says: (slowest - fastest) / median over its repeats, and why it failed.
    spreads: Sequence[float | None] | None = None
    failures: Sequence[str | None] | None = None

    @property
    def owner(self) -> Device:
        return Device(self.vendor, self.device_type, self.architecture, self.device)

    @property
    def problem(self) -> Problem:
        return problem_of(self.arguments)


def _times(values: Sequence[object]) -> NDArray[np.float64]:
    try:
        times = np.array(values, dtype=np.float64)
    except (ValueError, TypeError, OverflowError):  # some failures are words
        times = np.array(
            [one if isinstance(one, int | float) and abs(one) < 1e300 else np.nan for one in values], float
        )
    if times.ndim != 1:
        raise ValueError("a time is a list, not a number")
    return np.where((times >= 0) & (times < FAILED_FROM_MS), times, np.nan)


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
    wanted = sorted({*names, *implied} - {PRECISION})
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
    keys = sorted(key for key in header if key.startswith("arg_"))
    given = {key.removeprefix("arg_"): "".join(str(header[key]).split()) for key in keys}
    return " ".join(f"{key}={_NUMBER.sub(lambda n: f'{float(n[0]):.12g}', value)}" for key, value in given.items())


def make_stage(
    header: dict[str, Any], launched: str, names: Sequence[str], values: Sequence[str], times: Sequence[object]
) -> Stage:
    family = header["kernel_family"]
    if not isinstance(family, str) or not family.strip():
        raise ValueError("it names no kernel family")
    # The oldest tuners wrote three GEMV kernels under one family.
    kernel = launched if launched in KERNELS else kernel_name(re.sub(r"_\d+", "", family))
    device, precision = _device(header), _precision(header["precision"])
    wanted, configurations = _configurations(kernel, names, values)
    conditions = Conditions(driver=str(header.get("platform_version") or ""))
    return Stage(
        *device,
        kernel,
        precision,
        family,
        _arguments(header),
        "",
        [],
        wanted,
        configurations,
        _times(times),
        conditions,
    )
