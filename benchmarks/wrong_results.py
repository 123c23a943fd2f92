"""Looks for shipped parameters with which a real CLBlast computes wrong values. See docs/wrong-results.md.

    python -m benchmarks.wrong_results LIBRARY --minutes 5 > results.jsonl

It runs on the first OpenCL device, and prints a JSON line for each configuration and routine. It needs only NumPy.
"""

import argparse
import csv
import ctypes
import itertools
import json
import os
import random
import subprocess
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_char_p, c_double, c_float, c_size_t, c_uint64, c_void_p
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.awkward_calls import ARGUMENTS, CODES, DTYPES, Array, Draw, Operand
from etl.clblast.kernels import THRESHOLD, THRESHOLD_KERNEL
from etl.clblast.resources import work_group_shape
from etl.clblast.routines import ROUTINES
from etl.clblast.wrong_results import NEWEST_CHECKED, affected_routines
from etl.records import Parameters, parse_parameters

TABLES = Path(__file__).parents[1] / f"data/releases/clblast-{NEWEST_CHECKED}.csv"
CONFIGURATIONS_PER_PROCESS = 8
ALL_DEVICES, COPY_HOST_MEMORY, MAX_WORK_GROUP_SIZE = 0xFFFFFFFF, 1 << 5, 0x1004
# The device cannot run the work-group or has too little local memory. That is a refusal, not a wrong result.
BEYOND_THE_DEVICE = (-5, -54, -2046)
_LETTERS = {32: "S", 64: "D", 3232: "C", 6464: "Z"}


class ComplexFloat(ctypes.Structure):
    _fields_ = (("real", c_float), ("imag", c_float))


class ComplexDouble(ctypes.Structure):
    _fields_ = (("real", c_double), ("imag", c_double))


def _function_name(routine: str, precision: int) -> str:
    prefix = _LETTERS[precision]
    if routine in ("AMAX", "AMIN", "MAX", "MIN"):
        prefix = f"i{prefix}"
    elif routine in ("NRM2", "ASUM", "SUM"):
        prefix = {"C": "Sc", "Z": "Dz"}.get(prefix, prefix)
    return f"CLBlast{prefix}{routine.lower().replace('strided', 'Strided').replace('batched', 'Batched')}"


def _to_c(value: Any) -> object:
    if isinstance(value, np.ndarray):
        return c_void_p(value.ctypes.data)
    if isinstance(value, np.complexfloating):
        return (ComplexFloat if value.itemsize == 8 else ComplexDouble)(value.real, value.imag)
    if isinstance(value, np.floating):
        return (c_float if value.itemsize == 4 else c_double)(float(value))
    return c_size_t(CODES[value] if isinstance(value, str) else value)


class Library:
    def __init__(self, path: str, precision: int):
        self.opencl, self.clblast, self.precision = ctypes.CDLL("libOpenCL.so.1"), ctypes.CDLL(path), precision
        for function in (self.opencl.clCreateContext, self.opencl.clCreateCommandQueue, self.opencl.clCreateBuffer):
            function.restype = c_void_p
        platform, self.device = c_void_p(), c_void_p()
        self.opencl.clGetPlatformIDs(1, byref(platform), None)
        if self.opencl.clGetDeviceIDs(platform, c_uint64(ALL_DEVICES), 1, byref(self.device), None):
            sys.exit("There is no OpenCL device. Install a driver, such as PoCL.")
        self.context = c_void_p(self.opencl.clCreateContext(None, 1, byref(self.device), None, None, None))
        self.queue = c_void_p(self.opencl.clCreateCommandQueue(self.context, self.device, c_uint64(0), None))

    def fits(self, kernel: str, parameters: Parameters) -> bool:
        """Too large a work-group can get status -55, which also reports one of the faults. So it is never tried."""
        threads = c_size_t()
        self.opencl.clGetDeviceInfo(self.device, MAX_WORK_GROUP_SIZE, c_size_t(8), byref(threads), None)
        return prod(work_group_shape(kernel, parameters) or (1,)) <= threads.value

    def override(self, kernel: str, parameters: Parameters) -> None:
        count = len(parameters)
        names, values = (c_char_p * count)(*map(str.encode, parameters)), (c_size_t * count)(*parameters.values())
        arguments = (self.device, kernel.encode(), self.precision, c_size_t(count), names, values)
        if status := self.clblast.CLBlastOverrideParameters(*arguments):
            sys.exit(f"CLBlast refused the parameters of {kernel} with status {status}.")

    def _upload(self, contents: Array) -> c_void_p:
        arguments = (c_uint64(COPY_HOST_MEMORY), c_size_t(contents.nbytes), _to_c(contents))
        return c_void_p(self.opencl.clCreateBuffer(self.context, *arguments, None))

    def check(self, routine: str, arguments: list[Any]) -> tuple[int, int]:
        """Makes the call. Returns its status and the number of wrong values in all of its buffers."""
        passed: list[object] = []
        buffers = []
        for argument in arguments:
            if isinstance(argument, Operand):
                buffers.append((argument, self._upload(argument.buffer(argument.values))))
                passed += [buffers[-1][1], *map(_to_c, argument.arguments)]
            else:
                passed.append(_to_c(argument))
        status = getattr(self.clblast, _function_name(routine, self.precision))(*passed, byref(self.queue), None)
        wrong = 0
        for operand, buffer in buffers:
            expected = operand.buffer(operand.values if operand.result is None else operand.result)
            actual = np.empty_like(expected)
            destination = (c_size_t(0), c_size_t(actual.nbytes), _to_c(actual))
            status = status or self.opencl.clEnqueueReadBuffer(self.queue, buffer, 1, *destination, 0, None, None)
            if not status and actual.tobytes() != expected.tobytes():
                wrong += int(np.count_nonzero(~np.isclose(actual, expected, atol=0.01, equal_nan=True)))
            self.opencl.clReleaseMemObject(buffer)
        return status, wrong


class Job(NamedTuple):
    """The work of one process. A faulty kernel can crash it."""

    kernel: str
    routine: str
    precision: int
    configurations: list[str]
    seeds: list[int]


def _cause(job: Job, parameters: str, choices: dict[str, Any], default_fails: bool, has_gemm_fix: bool) -> str:
    forms = [(choices["layout"], choices.get("transpose", ""))]
    if job.routine in affected_routines(job.kernel, parse_parameters(parameters), has_gemm_fix, forms):
        return "known rule"
    is_scattered = any(value for name, value in choices.items() if name.endswith(("_offset", "_batch_gap", "_shared")))
    if job.routine == "GEMMSTRIDEDBATCHED" and job.kernel != "XgemmDirect" and is_scattered:
        return "strided batch"
    return "default too" if default_fails or not parameters else "unexplained"


def run_job(job: Job, path: str, has_gemm_fix: bool) -> None:
    """Makes the same calls with the device's own parameters, and then with each configuration."""
    library = Library(path, job.precision)
    library.override(THRESHOLD_KERNEL, {THRESHOLD: 4096 if job.kernel == "XgemmDirect" else 0})
    draws = {seed: Draw(job.precision, seed) for seed in job.seeds}
    calls = {seed: ARGUMENTS[job.routine](draw) for seed, draw in draws.items()}
    default_failures: set[int] = set()
    for parameters in ["", *job.configurations]:
        if parameters and not library.fits(job.kernel, parse_parameters(parameters)):
            print(json.dumps(_line(job, parameters, calls=0, failures=[])), flush=True)
            continue
        if parameters:
            library.override(job.kernel, parse_parameters(parameters))
        failures, made = [], 0
        for seed, arguments in calls.items():
            status, wrong = library.check(job.routine, arguments)
            if status in BEYOND_THE_DEVICE:
                continue
            made += 1
            if status or wrong:
                choices = draws[seed].choices
                cause = _cause(job, parameters, choices, seed in default_failures, has_gemm_fix)
                failures.append({"cause": cause, "status": status, "wrong": wrong, "seed": seed, "call": choices})
                if not parameters:
                    default_failures.add(seed)
        print(json.dumps(_line(job, parameters, calls=made, failures=failures)), flush=True)


def _line(job: Job, parameters: str, **outcome: object) -> dict[str, Any]:
    return {
        "kernel": job.kernel,
        "routine": job.routine,
        "precision": job.precision,
        "parameters": parameters,
    } | outcome


def _jobs(options: argparse.Namespace) -> Iterator[Job]:
    """Takes turns among the kernels, and among each kernel's routines, so that a short run covers many."""
    shipped, chance = defaultdict(set), random.Random(options.seed)
    with TABLES.open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            shipped[row["kernel"], int(row["precision"])].add(row["parameters"])
    clblast, by_kernel = ctypes.CDLL(options.library), defaultdict(list)
    for routine in options.routine or ROUTINES:
        kernels = (set(ROUTINES[routine]) - {THRESHOLD_KERNEL}) & set(options.kernel or ROUTINES[routine])
        precisions = [each for each in options.precision or DTYPES if hasattr(clblast, _function_name(routine, each))]
        chance.shuffle(precisions)
        for kernel, precision in itertools.product(sorted(kernels), precisions):
            configurations = sorted(shipped[kernel, precision])
            chance.shuffle(configurations)
            for start in range(0, len(configurations), CONFIGURATIONS_PER_PROCESS):
                some = configurations[start : start + CONFIGURATIONS_PER_PROCESS]
                first_seed = chance.randrange(10**6)
                job = Job(kernel, routine, precision, some, list(range(first_seed, first_seed + options.calls)))
                by_kernel[kernel].append((start, precisions.index(precision), chance.random(), job))
    for turn in itertools.zip_longest(*map(sorted, by_kernel.values())):
        yield from (job for *_, job in filter(None, turn))


def _in_child(job: Job, deadline: float) -> list[dict[str, Any]]:
    if (seconds := deadline - time.monotonic()) <= 0:
        return []
    command = [sys.executable, "-m", "benchmarks.wrong_results", *sys.argv[1:], "--job", json.dumps(job)]
    try:
        child = subprocess.run(command, capture_output=True, timeout=seconds, check=False)
    except subprocess.TimeoutExpired as expired:
        return _parse(expired.stdout or b"")
    lines = _parse(child.stdout)
    if child.returncode and len(lines) <= len(job.configurations):
        failure = {"cause": "crash", "status": child.returncode, "message": child.stderr.decode()[-300:]}
        lines.append(_line(job, ["", *job.configurations][len(lines)], calls=0, failures=[failure]))
    return lines


def _parse(output: bytes) -> list[dict[str, Any]]:
    """CLBlast prints compiler errors among the results."""
    return [json.loads(line) for line in output.splitlines() if line.startswith(b'{"kernel"') and line.endswith(b"]}")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("library", help="the path of libclblast.so")
    parser.add_argument("--before-fix", action="store_true", help="the library is older than 1.6.3")
    parser.add_argument("--kernel", action="append", help="only this kernel; can be repeated")
    parser.add_argument("--routine", action="append", choices=ROUTINES, metavar="ROUTINE", help="likewise")
    parser.add_argument("--precision", action="append", type=int, choices=DTYPES, help="likewise")
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--calls", type=int, default=60, help="calls for each configuration and routine")
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--job", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.job:
        run_job(Job(*json.loads(options.job)), options.library, not options.before_fix)
        return
    deadline, counts = time.monotonic() + 60 * options.minutes, defaultdict[str, Counter[str]](Counter)
    with ThreadPoolExecutor(options.processes) as pool:
        for line in itertools.chain.from_iterable(pool.map(lambda job: _in_child(job, deadline), _jobs(options))):
            print(json.dumps(line), flush=True)
            counts[line["kernel"]]["calls"] += line["calls"]
            counts[line["kernel"]].update(failure["cause"] for failure in line["failures"])
    for kernel, of_kernel in sorted(counts.items()):
        print(f"{kernel}:", ", ".join(f"{count} {name}" for name, count in of_kernel.items()), file=sys.stderr)


if __name__ == "__main__":
    main()
