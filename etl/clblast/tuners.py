"""CLBlast's tuner programs: the stages that they write, and their default arguments."""

from typing import NamedTuple

from etl.clblast.kernels import VARIANT
from etl.records import Parameters


class Tuner(NamedTuple):
    program: str
    stages: tuple[str, ...]
    # Besides alpha and beta, which are 2 (2+0.5i in complex precisions) wherever they occur.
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
# Its results are scores of a switching point, not times.
SCORED_KERNEL = "GemmRoutine"


def tuner_command(kernel: str, precision: int) -> str:
    return f"clblast_tuner_{TUNERS[kernel].program} -precision {precision}" if kernel in TUNERS else ""


def unusual_arguments(kernel: str, precision: int, arguments: str) -> list[str]:
    """The arguments of a stage that are not its tuner's defaults, each with the default."""
    scalar = "2+0.5i" if precision in (3232, 6464) else "2"
    usual = {"alpha": scalar, "beta": scalar, **(TUNERS[kernel].arguments if kernel in TUNERS else {})}
    given = (pair.partition("=") for pair in arguments.split())
    return [
        f"{name}={value} (default {usual[name]})" for name, _, value in given if str(usual.get(name, value)) != value
    ]


def implied_parameters(kernel: str, parameters: Parameters) -> dict[str, int]:
    """What Xgemm parameters from before 1.4.0 leave unsaid."""
    implied = {VARIANT: 0, "KREG": 1} if kernel == "Xgemm" else {}
    return {name: value for name, value in implied.items() if name not in parameters}
