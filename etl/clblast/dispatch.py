"""Works out which kernels a call runs. CLBlast decides that for each call, from its sizes and the parameters.

The rules are those of src/routines/: level3/xgemm.hpp, level2/xgemv.cpp and common.hpp.
"""

import sys
from collections.abc import Mapping
from typing import NamedTuple

from etl.clblast.calls import Call
from etl.clblast.kernels import THRESHOLD, THRESHOLD_KERNEL, VARIANT
from etl.clblast.routines import gemm_kernel
from etl.records import Parameters, parse_parameters

GEMM_KERNELS = ("Xgemm", "XgemmDirect")
GEMM_ROUTINES = ("GEMM", "GEMMBATCHED", "GEMMSTRIDEDBATCHED")
# Each kernel is timed in the simplest routine that runs it. The kernels most likely to gain from tuning come first.
ROUTINE_OF = {
    "Xgemm": "GEMM",
    "XgemmDirect": "GEMM",
    "XgemvFast": "GEMV",
    "XgemvFastRot": "GEMV",
    "Xgemv": "GEMV",
    "Xdot": "DOT",
    "Xaxpy": "AXPY",
    "Xger": "GER",
    "Transpose": "OMATCOPY",
    "Padtranspose": "OMATCOPY",
    "Copy": "OMATCOPY",
    "Pad": "OMATCOPY",
}
# The thresholds that make GEMM run one kernel at any size. CLBlast cubes the value, which must not overflow.
FORCING = {
    "Xgemm": {THRESHOLD_KERNEL: f"{THRESHOLD}=0"},
    "XgemmDirect": {THRESHOLD_KERNEL: f"{THRESHOLD}={int(sys.maxsize ** (1 / 3))}"},
}
_ONLY_KERNEL = {"DOT": "Xdot", "AXPY": "Xaxpy", "AXPYBATCHED": "Xaxpy", "GER": "Xger"}


class MatrixCopy(NamedTuple):
    """A matrix that GEMM copies before it runs Xgemm. `width` counts the values that lie side by side in memory."""

    # 0 for A, 1 for B and 2 for C.
    operand: int
    kernel: str
    width: int
    height: int


def _rounded_up(size: int, tile: int) -> int:
    return -(-size // tile) * tile


def is_rotated(layout: str, transpose: str) -> bool:
    """Returns whether a matrix has contiguous rows in memory, rather than columns, once its transpose is applied."""
    return (layout == "row") == (transpose == "N")


def merged_parameters(state: Mapping[str, str]) -> dict[str, int]:
    """Merges the parameters in `state`, which maps each kernel to its parameter text, into one dict of values."""
    # Xdot and Xger are left out: they never affect which kernel runs, and their parameter names clash with GEMV's.
    return parse_parameters(" ".join(text for kernel, text in state.items() if kernel not in ("Xdot", "Xger")))


def operand_shapes(call: Call) -> list[tuple[int, int]]:
    """Returns the width and height in memory of the three operands of a GEMM or GEMV call. A vector has width 1."""
    if call.routine == "GEMV":
        x, y = (call.n, call.m) if call.transpose == "N" else (call.m, call.n)
        return [(call.n, call.m) if call.layout == "row" else (call.m, call.n), (1, x), (1, y)]
    shapes = zip([(call.m, call.k), (call.k, call.n), (call.m, call.n)], f"{call.transpose}N", strict=True)
    return [
        (columns, rows) if is_rotated(call.layout, letter) else (rows, columns) for (rows, columns), letter in shapes
    ]


def gemv_kernels(call: Call, parameters: Parameters) -> list[str]:
    """Returns the kernels that a GEMV call can run: the current one first, then any other that smaller tiles allow."""
    smallest_tiles = {"WGS2": 16, "WPT2": 1, "VW2": 1, "WGS3": 16, "WPT3": 1, "VW3": 1}
    return list(dict.fromkeys([_gemv_kernel(call, parameters), _gemv_kernel(call, smallest_tiles)]))


def _gemv_kernel(call: Call, parameters: Parameters) -> str:
    matrix = call.placement(0)
    leading_dimension = matrix.step or (call.n if call.layout == "row" else call.m)
    kernel, number = ("XgemvFastRot", 3) if is_rotated(call.layout, call.transpose) else ("XgemvFast", 2)
    threads, work, vector = (parameters[f"{name}{number}"] for name in ("WGS", "WPT", "VW"))
    divides = call.m % (threads * work) == 0 and call.n % threads == 0 and leading_dimension % vector == 0
    return kernel if divides and matrix.offset == 0 and call.transpose != "C" else "Xgemv"


def _copy_kernel(width: int, height: int, transposes: bool, is_plain: bool, parameters: Parameters) -> str:
    """Returns the kernel that copies or transposes a matrix: Copy or Transpose if possible, else Pad or Padtranspose.

    The first two are faster, but need whole tiles and a plain copy: no offset, no conjugate, and the same shape in
    memory on both sides.
    """
    if transposes:
        tile = parameters["TRA_WPT"] * parameters["TRA_DIM"]
        return "Transpose" if is_plain and width == height and width % tile == 0 else "Padtranspose"
    tile_width = parameters["COPY_VW"] * parameters["COPY_DIMX"]
    tile_height = parameters["COPY_WPT"] * parameters["COPY_DIMY"]
    return "Copy" if is_plain and width % tile_width == 0 and height % tile_height == 0 else "Pad"


def _omatcopy_kernel(call: Call, parameters: Parameters) -> str:
    source, target = call.placement(0), call.placement(1)
    width, height = (call.n, call.m) if call.layout == "row" else (call.m, call.n)
    transposes, leading_dimension = call.transpose != "N", source.step or width
    is_plain = (
        source.offset == target.offset == 0
        and call.transpose != "C"
        and leading_dimension == (target.step or width)
        and leading_dimension % parameters["TRA_WPT" if transposes else "COPY_VW"] == 0
    )
    return _copy_kernel(width, height, transposes, is_plain, parameters)


def padded_size(call: Call, kernel: str, parameters: Parameters) -> tuple[int, int, int]:
    """Returns m, n and k as a GEMM kernel computes them, rounded up to whole tiles."""
    if kernel == "XgemmDirect":
        return _rounded_up(call.m, parameters["WGD"]), _rounded_up(call.n, parameters["WGD"]), call.k
    tile_m, tile_n = ("NWG", "MWG") if parameters.get(VARIANT) else ("MWG", "NWG")
    return (
        _rounded_up(call.m, parameters[tile_m]),
        _rounded_up(call.n, parameters[tile_n]),
        _rounded_up(call.k, parameters["KWG"] * parameters.get("KREG", 1)),
    )


def padding_share(call: Call, kernel: str, parameters: Parameters) -> float:
    """Returns the share of a GEMM kernel's tiles that lies outside the matrices."""
    m, n, k = padded_size(call, kernel, parameters)
    return 1 - call.elements / (m * n * k)


def gemm_copies(call: Call, parameters: Parameters) -> list[MatrixCopy]:
    """Returns the matrices that a GEMM call copies before it runs Xgemm.

    A matrix is copied if it must be padded, transposed or conjugated, or if it has an offset or gaps.
    """
    m, n, k = padded_size(call, "Xgemm", parameters)
    is_second_variant = bool(parameters.get(VARIANT))
    # Each matrix: its rows and columns, the same after padding, its transpose, and whether Xgemm wants it rotated.
    matrices = (
        ((call.m, call.k), (m, k), call.transpose[0], is_second_variant),
        ((call.k, call.n), (k, n), call.transpose[1], True),
        ((call.m, call.n), (m, n), "N", is_second_variant),
    )
    copies = []
    for operand, (shape, padded, transpose, wants_rotated) in enumerate(matrices):
        rotated, placement = is_rotated(call.layout, transpose), call.placement(operand)
        width, height = reversed(shape) if rotated else shape
        is_plain = shape == padded and transpose != "C" and placement.offset == 0 and placement.step in (0, width)
        if rotated != wants_rotated or not is_plain:
            kernel = _copy_kernel(width, height, rotated != wants_rotated, is_plain and not call.is_batched, parameters)
            copies.append(MatrixCopy(operand, kernel, width, height))
    return copies


def main_kernel(call: Call, parameters: Parameters) -> str:
    """Returns the kernel that does a call's main work. `parameters` must cover all kernels of the call's routine."""
    if call.routine in GEMM_ROUTINES:
        return gemm_kernel(call.m, call.n, call.k, parameters[THRESHOLD])
    if call.routine == "GEMV":
        return _gemv_kernel(call, parameters)
    if call.routine == "OMATCOPY":
        return _omatcopy_kernel(call, parameters)
    return _ONLY_KERNEL[call.routine]
