"""Generates the C source and the configuration text of the preload library that chooses parameters for each call."""

from pathlib import Path

from etl.clblast.layout import c_string
from etl.clblast.names import UNKNOWN_VERSION
from etl.clblast.workload import SizeRule, WorkloadRun, dimensions
from etl.records import parse_parameters
from etl.wording import one_line
from tunescope.codegen.c_fleet import PRELOAD_NAME
from tunescope.codegen.comments import C, commented

SOURCE = Path(__file__).with_name("templates") / "interposer.c"
# The numbers that the C source uses. Those of layouts and transposes are CLBlast's own.
ROUTINE_CODES = {"GEMM": 0, "GEMMBATCHED": 1, "GEMMSTRIDEDBATCHED": 2, "GEMV": 3}
LAYOUT_CODES = {"row": 101, "column": 102}
TRANSPOSE_CODES = {"N": 111, "T": 112, "C": 113, "": 0}
_LONGEST_TEXT_BYTES = 254


def _rule_line(rule: SizeRule) -> str:
    call = rule.smallest
    numbers = [
        -1 if rule.set_number is None else rule.set_number,
        -1 if rule.placement is None else rule.placement,
        *(ROUTINE_CODES[call.routine], call.precision, LAYOUT_CODES[call.layout]),
        *(TRANSPOSE_CODES[call.transpose[:1]], TRANSPOSE_CODES[call.transpose[1:]]),
    ]
    ranges = (f"{least}-{most}" for least, most in zip(dimensions(call), dimensions(rule.largest), strict=True))
    return " ".join(["rule", *map(str, numbers), *ranges])


def choices_text(run: WorkloadRun) -> str:
    """Returns the text that tells the preload library which parameters to use for which calls.

    It has a line each for the device's name, its driver and the CLBlast version. The parameter sets follow, and then
    the rules that assign calls to them.
    """
    version = "" if run.library_version == UNKNOWN_VERSION else run.library_version
    lines = [
        one_line(text).encode()[:_LONGEST_TEXT_BYTES].decode(errors="ignore")
        for text in (run.device.device, run.driver, version)
    ]
    for each in run.sets:
        lines.append(f"set {each.precision} {int(each.kernel == 'Xgemm')} {len(each.overrides)}")
        lines += [f"{kernel} {len(parse_parameters(text))} {text}" for kernel, text in each.overrides.items()]
    return "\n".join([*lines, *map(_rule_line, run.rules), ""])


def standalone_source(run: WorkloadRun) -> str:
    """Returns the preload library's C source with the run's `choices_text` embedded."""
    heading = [
        f"Parameters for each call of one program, measured on {run.device.device}. Written by Tunescope.",
        f"Measured with driver {run.driver} and CLBlast {run.library_version}.",
        f"Save this as {PRELOAD_NAME}.c.",
    ]
    choices = [f"  {c_string(line + chr(10))}" for line in choices_text(run).splitlines()]
    return "\n".join(
        [
            *commented(C, heading),
            "/*",
            f" * Build: cc -shared -fPIC -O2 -o {PRELOAD_NAME}.so {PRELOAD_NAME}.c -ldl -pthread",
            f' * Use:   LD_PRELOAD="$PWD/{PRELOAD_NAME}.so" PROGRAM',
            " */",
            " \\\n".join(["#define CHOICES", *choices]),
            "",
            SOURCE.read_text(encoding="ascii"),
        ]
    )
