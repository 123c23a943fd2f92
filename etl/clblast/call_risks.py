"""Checks whether one particular call can give wrong results. `wrong_results` does that for whole routines."""

from collections.abc import Mapping
from math import lcm

from etl.clblast import wrong_results
from etl.clblast.calls import Call
from etl.clblast.dispatch import gemm_copies, main_kernel, merged_parameters, operand_shapes
from etl.records import Parameters, parse_parameters

STRIDES_IGNORED = (
    "May give wrong results: GemmStridedBatched runs Xgemm here, which ignores the offset and the stride of a matrix "
    "that it need not copy."
)


def misplaced_operands(call: Call) -> list[int]:
    """Returns the operands of a strided batch (0 for A, 1 for B, 2 for C) whose offset or stride Xgemm may ignore.

    Xgemm then uses the wrong place in the buffer, unless CLBlast happens to copy that matrix first.
    """
    if call.routine != "GEMMSTRIDEDBATCHED":
        return []
    operands = []
    for operand, (width, height) in enumerate(operand_shapes(call)):
        offset, step, stride = call.placement(operand)
        has_usual_stride = call.batch == 1 or stride in (None, width * height)
        if step in (0, width) and (offset or not has_usual_stride):  # a matrix with padded rows is always copied
            operands.append(operand)
    return operands


def _fills_all_tiles(call: Call, kernel: str, parameters: Parameters) -> bool:
    """Returns whether the call fills the kernel's tiles exactly, and so avoids the faults that padding causes.

    It returns False if the parameters may be faulty even without padding.
    """
    if kernel == "XgemvFast":
        return call.n % (parameters["WGS2"] * parameters["WPT2"]) == 0
    if kernel != "Xgemm" or "GEMM" in wrong_results.affected_routines(kernel, parameters, has_gemm_fix=True):
        return False
    side = lcm(parameters["MWG"], parameters["NWG"])
    depth = lcm(parameters["KWG"] * parameters.get("KREG", 1), parameters["VWM"])
    return call.m % side == call.n % side == call.k % depth == 0


def call_warning(call: Call, state: Mapping[str, str], has_gemm_fix: bool) -> str:
    """Returns a warning if the call may give wrong results, or an empty string if no known fault affects it.

    `state` maps each kernel to its parameters.
    """
    merged = merged_parameters(state)
    kernel = main_kernel(call, merged)
    parameters = parse_parameters(state[kernel])
    affected = wrong_results.affected_routines(kernel, parameters, has_gemm_fix, [(call.layout, call.transpose)])
    if call.routine in affected and not _fills_all_tiles(call, kernel, parameters):
        return f"May give wrong results: {call.routine} is faulty at this size with {kernel} {state[kernel]}."
    if kernel == "Xgemm" and (misplaced := misplaced_operands(call)):
        copied = {copy.operand for copy in gemm_copies(call._replace(placements=()), merged)}
        return STRIDES_IGNORED if set(misplaced) - copied else ""
    return ""
