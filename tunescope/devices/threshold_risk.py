"""Checks whether a lower GEMM threshold would send more calls to an Xgemm kernel that can compute wrong values."""

from collections.abc import Collection

from etl.clblast.kernels import THRESHOLD, THRESHOLD_KERNEL
from etl.clblast.routines import ROUTINES
from etl.clblast.wrong_results import affected_routines
from etl.records import Parameters
from etl.wording import series


def is_lower(new: Parameters, old: Parameters) -> bool:
    return THRESHOLD in new and THRESHOLD in old and new[THRESHOLD] < old[THRESHOLD]


def exposed_routines(xgemm: Parameters, has_gemm_fix: bool, called: Collection[str] = ()) -> list[str]:
    """Returns the routines that use the threshold and can give wrong results with these Xgemm parameters.

    `called` lists the routines that the user calls. If it is empty, all routines are considered.
    """
    return [
        routine
        for routine in affected_routines("Xgemm", xgemm, has_gemm_fix)
        if THRESHOLD_KERNEL in ROUTINES[routine] and (routine in called or not called)
    ]


def warning(exposed: list[str]) -> str:
    """Returns the warning for a lower threshold that puts these routines at risk, or "" if there are none."""
    if not exposed:
        return ""
    return f"May give wrong results in {series(exposed)}: it sends more calls to an Xgemm that can get them wrong."
