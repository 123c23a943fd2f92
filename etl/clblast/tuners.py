"""Describes CLBlast's tuner programs: the stages (result files) that each writes, and its default arguments."""

import re
from collections.abc import Set
from typing import NamedTuple

from etl.clblast.kernels import KERNELS, THRESHOLD_KERNEL, VARIANT
from etl.records import Parameters


class Tuner(NamedTuple):
    program: str
    stages: tuple[str, ...]
    # The default arguments, except alpha and beta, which are always 2 (2+0.5i in complex precisions).
    arguments: dict[str, int]


_SQUARE = {"m": 1024, "n": 1024}
_GEMV = {"m": 2048, "n": 2048}

TUNERS = {
    "Xgemm": Tuner("xgemm", ("xgemm_1", "xgemm_2", "xgemm_11", "xgemm_12"), _SQUARE | {"k": 1024}),
    "XgemmDirect": Tuner("xgemm_direct", ("xgemm_direct_1", "xgemm_direct_2"), dict.fromkeys("mnk", 256)),
    "GemmRoutine": Tuner("routine_xgemm", ("gemm_routine",), {"from": 64, "to": 2048, "step": 64}),
    "Xconvgemm": Tuner(
        "xconvgemm",
        ("xconvgemm",),
        {"channels": 32, "height": 66, "width": 66, "kernel_h": 3, "kernel_w": 3, "num_kernels": 32, "batch_count": 16},
    ),
    "Xgemv": Tuner("xgemv", ("xgemv",), _GEMV),
    "XgemvFast": Tuner("xgemv", ("xgemv_fast",), _GEMV),
    "XgemvFastRot": Tuner("xgemv", ("xgemv_fast_rot",), _GEMV),
    "Xger": Tuner("xger", ("xger",), _SQUARE),
    "Xaxpy": Tuner("xaxpy", ("xaxpy",), {"n": 4096 * 1024}),
    "Xdot": Tuner("xdot", ("xdot_1", "xdot_2"), {"n": 2048 * 1024}),
    "Copy": Tuner("copy_fast", ("copy",), _SQUARE),
    "Pad": Tuner("copy_pad", ("pad",), _SQUARE),
    "Transpose": Tuner("transpose_fast", ("transpose",), _SQUARE),
    "Padtranspose": Tuner("transpose_pad", ("padtranspose",), _SQUARE),
    "Invert": Tuner("invert", ("invert",), {"m": 64, "n": 128, "k": 16}),
    "TrsvRoutine": Tuner("routine_xtrsv", ("trsv_routine",), {"n": 1024}),
}
# This table's tuner reports a score for each candidate threshold, instead of a time.
SCORED_KERNEL = THRESHOLD_KERNEL
# The stage that the GemmRoutine tuner writes when given -m, -n and -k. It times both GEMM kernels at that size.
SINGLE_SIZE_STAGE = "gemm_routine_single_size"
# The tuners accept these precisions, and then write nothing.
_TABLES_WITHOUT_TUNER = {("TrsvRoutine", 16), ("Xconvgemm", 3232), ("Xconvgemm", 6464)}
# The OpenCL functions whose names do not start with that of their table.
_FUNCTIONS = {"Pad": "CopyPadMatrix", "Padtranspose": "TransposePadMatrix", "Invert": "TripleMatMul"}
# Many other projects also use these names for work-group size, work per thread and vector width.
_COMMON_PARAMETERS = ("WGS", "WPT", "VW")


def family_of(stage: str) -> str:
    """Returns a stage's name without its number, as CLBlast's merge script does: xgemm_12 becomes xgemm."""
    return re.sub(r"_\d+", "", stage)


def has_tuner(kernel: str, precision: int) -> bool:
    return kernel in TUNERS and (kernel, precision) not in _TABLES_WITHOUT_TUNER


def tuner_command(kernel: str, precision: int) -> str:
    if not has_tuner(kernel, precision):
        return ""
    return f"clblast_tuner_{TUNERS[kernel].program} -precision {precision}"


def unusual_arguments(kernel: str, precision: int, arguments: str) -> list[str]:
    """Describes each argument of a stage that differs from its tuner's default, such as "m=512 (default 1024)"."""
    scalar = "2+0.5i" if precision in (3232, 6464) else "2"
    defaults: dict[str, object] = {"alpha": scalar, "beta": scalar}
    if kernel in TUNERS:
        defaults |= TUNERS[kernel].arguments
    if kernel == SCORED_KERNEL:
        defaults |= dict.fromkeys("mnk", "none")
    return [
        f"{name}={value} (default {defaults[name]})"
        for name, value in _values(arguments).items()
        if name in defaults and value != str(defaults[name])
    ]


def missing_arguments(kernel: str, arguments: str) -> list[str]:
    """Returns the names of the sizes that the kernel's tuner normally records but `arguments` lacks."""
    return [name for name in TUNERS[kernel].arguments if name not in _values(arguments)]


def _values(arguments: str) -> dict[str, str]:
    return {name: value for name, _, value in (pair.partition("=") for pair in arguments.split())}


def tuned_kernel(function: str, parameters: Set[str]) -> str | None:
    """Returns the CLBlast kernel that matches another tuner's OpenCL function and parameter names, or None."""
    candidates = [name for name, kernel in KERNELS.items() if parameters <= kernel.parameters.keys()]
    for name in candidates:
        if function.lower().startswith((name.lower(), _FUNCTIONS.get(name, name).lower())):
            return name
    # If the function's name does not match, require all of a kernel's parameters, and not only generic ones.
    if all(name.startswith(_COMMON_PARAMETERS) for name in parameters):
        return None
    for name in candidates:
        if KERNELS[name].parameters.keys() <= {*parameters, *implied_parameters(name, {})}:
            return name
    return None


def implied_parameters(kernel: str, parameters: Parameters) -> dict[str, int]:
    """Returns GEMMK=0 and KREG=1, each only if an Xgemm parameter set lacks it, as sets from before 1.4.0 do."""
    implied = {VARIANT: 0, "KREG": 1} if kernel == "Xgemm" else {}
    return {name: value for name, value in implied.items() if name not in parameters}
