"""The command line of the one-file script."""

import argparse
import json
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from etl.clblast.names import find_precision
from etl.clblast.table import as_tables
from etl.errors import TunescopeError
from etl.problems import problem_of
from etl.records import Device, Entry
from tunescope.measure.engine import list_devices, measure
from tunescope.measure.plan import label
from tunescope.measure.request import LAYOUT_NAMES, TRANSPOSE_NAMES, Lead, Request, Settings
from tunescope.measure.result import Result

_INTERRUPTED, _REFUSED = 130, 2


def _precision(text: str) -> int:
    if (precision := find_precision(text)) is None:
        raise argparse.ArgumentTypeError(f"{text!r} is not a precision. Try 16, 32, 64, 3232 or 6464.")
    return precision


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description="Finds faster CLBlast parameters for this machine's OpenCL device.")
    add = parser.add_argument
    add("--list", action="store_true", help="show the devices as CLBlast sees them, and stop")
    add("--device", help="its number in --list, or a part of its name (default: the first GPU)")
    add("--routine", dest="routines", action="append", metavar="NAME", help="only its kernels; repeatable")
    add("--kernel", dest="kernels", action="append", metavar="NAME", help="only this kernel; repeatable")
    add("--precision", dest="precisions", action="append", type=_precision, metavar="P", help="repeatable")
    add("--size", dest="sizes", action="append", nargs=3, type=int, metavar=("M", "N", "K"), help="repeatable")
    add("--layout", dest="layouts", action="append", choices=LAYOUT_NAMES, help="repeatable")
    add("--transpose", dest="transposes", action="append", choices=TRANSPOSE_NAMES, type=str.upper, help="repeatable")
    add("--minutes", type=float, help="the time to spend (default: 5)")
    add("--trials", type=int, help="the trials per kernel and precision")
    add("--all", dest="all_shipped", action="store_true", default=None, help="time every configuration that ships")
    add("--library", metavar="PATH", help="CLBlast's shared library, if it is not the installed one")
    add("--timeout", type=float, metavar="SECONDS", help="when a trial counts as hanging")
    add("--output", type=Path, default=Path("tunescope-run.json"), metavar="FILE", help="default: %(default)s")
    return parser


def _request(file: Path, flags: dict[str, object]) -> Request:
    data = json.loads(file.read_text(encoding="utf-8"))
    given = {name: value for name, value in flags.items() if value is not None}
    settings = Settings(**data["settings"])
    if given.keys() & {"minutes", "trials", "all_shipped"}:  # a new budget replaces the one that was written in
        settings = replace(settings, minutes=None, trials=None)
    tables = as_tables(Entry(*entry) for entry in data["entries"])
    leads = [Lead(Device(*source), *rest) for source, *rest in data["leads"]]
    return Request(replace(settings, **given), data["version"], tables, leads)  # type: ignore[arg-type]


def _change(current_ms: float | None, best_ms: float) -> str:
    if current_ms is None:
        return f"failed before, now {best_ms:.4g} ms"
    return f"{current_ms:.4g} ms, now {best_ms:.4g} ms ({current_ms / best_ms:.2f} times the speed)"


def _summary(result: Result) -> list[str]:
    lines = [f"{label(table)}: {parameters}" for table, parameters in result.winners.items()]
    lines += [
        f"{call.routine} {call.precision}, {problem_of(call.problem)}: {_change(call.current_ms, call.best_ms)}"
        for call in result.together
    ]
    return [*(lines or ["Nothing was found to be faster than the current parameters."]), *result.notes]


def _measure(request: Request, output: Path) -> int:
    started = time.monotonic()

    def report(line: str) -> None:
        minutes, seconds = divmod(round(time.monotonic() - started), 60)
        print(f"{minutes}:{seconds:02} {line}", file=sys.stderr, flush=True)

    result = measure(request, output.parent, report)
    print(*_summary(result), sep="\n")
    if result.outcomes:
        try:
            output.write_text(result.to_json(), encoding="utf-8")
        except OSError as error:
            raise TunescopeError(f"{output} cannot be written: {error.strerror}. Give another --output.") from None
        print(f"The result is in {output}. Load it with `tunescope add`, or upload it to the dashboard.")
    result.discard_journal()
    return 0 if result.is_complete else _INTERRUPTED


def main(request_file: Path, arguments: Sequence[str]) -> int:
    flags = vars(_parser().parse_args(arguments))
    output = flags.pop("output")
    try:
        if not flags.pop("list"):
            return _measure(_request(request_file, flags), output)
        for info in list_devices():
            precisions = " ".join(map(str, info.precisions))
            print(f"{info.number}: {' | '.join(info.device)} (driver {info.driver}; precisions {precisions})")
    except TunescopeError as error:
        print(f"Error: {error}", file=sys.stderr)
        return _REFUSED
    except KeyboardInterrupt:
        return _INTERRUPTED
    return 0
