"""Which kernels and precisions are measured, in which order, and for how long each."""

import math
import sys
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from etl.clblast.calls import Size
from etl.clblast.dispatch import GEMM_KERNELS, ROUTINE_OF
from etl.clblast.kernels import THRESHOLD, THRESHOLD_KERNEL
from etl.clblast.names import PRECISION_EXTENSIONS, PRECISIONS
from etl.clblast.routines import gemm_kernel
from etl.errors import TunescopeError
from etl.records import TableKey, parse_parameters
from tunescope.measure.request import Request, Settings
from tunescope.measure.runtime.device_info import DeviceInfo

# Xgemm runs every large GEMM, so each precision gets its turn at it before any gets one at the kernel for small ones.
_PHASES = (
    ("Xgemm",),
    ("XgemmDirect", THRESHOLD_KERNEL),
    tuple(kernel for kernel in ROUTINE_OF if kernel not in GEMM_KERNELS),
)
_REAL, _COMPLEX = (32, 64, 16), (3232, 6464)
# Shares of the time follow how much a kernel is used, how large its space is, and how long it compiles.
_KERNEL_SHARES = {"Xgemm": 16, "XgemmDirect": 5, THRESHOLD_KERNEL: 2, "XgemvFast": 2, "XgemvFastRot": 2, "Xgemv": 2}
_PRECISION_SHARES = {32: 3, 64: 2, 16: 2, 3232: 1, 6464: 1}
# Where trials are slow, it is better to search a few kernels properly than all of them hardly at all.
_LEAST_TRIALS = {"Xgemm": 60, "XgemmDirect": 15}
_LEAST_TRIALS_ELSEWHERE = 8
# What is kept back to confirm a kernel's winner, and at the end to check all winners together.
_KEPT_FOR_CHECKS = 0.2


def label(table: TableKey) -> str:
    kernel, precision = table
    return f"{kernel}, {PRECISIONS[precision].words} precision"


def planned_tables(settings: Settings, info: DeviceInfo) -> list[TableKey]:
    """GEMM before the other routines, and real numbers before complex ones."""
    selected = {(kernel, precision) for kernel, precision in settings.selected_tables if precision in info.precisions}
    if not selected:
        _, lacking = settings.selected_tables[0]
        raise TunescopeError(
            f"{info.device.device} cannot compute in {PRECISIONS[lacking].words} precision, since its driver lacks "
            f"{PRECISION_EXTENSIONS[lacking]}. Give --precision one of {', '.join(map(str, info.precisions))}."
        )
    if settings.allows_changing(THRESHOLD_KERNEL):  # a faster kernel is of no use at sizes where GEMM runs the other
        selected |= {(THRESHOLD_KERNEL, precision) for kernel, precision in selected if kernel in GEMM_KERNELS}
    return [
        (kernel, precision)
        for numbers in (_REAL, _COMPLEX)
        for kernels in _PHASES
        for precision in numbers
        for kernel in kernels
        if (kernel, precision) in selected
    ]


def running_kernel_first(
    tables: list[TableKey], sizes: Sequence[Size], current: Mapping[TableKey, str]
) -> list[TableKey]:
    """The two GEMM kernels change places in each precision in which all of the user's sizes run XgemmDirect."""
    swaps: dict[TableKey, TableKey] = {}
    for precision in {precision for _, precision in tables}:
        indirect, direct = ("Xgemm", precision), ("XgemmDirect", precision)
        threshold = parse_parameters(current[THRESHOLD_KERNEL, precision])[THRESHOLD]
        if {gemm_kernel(*size, threshold) for size in sizes} == {"XgemmDirect"} and {indirect, direct} <= set(tables):
            swaps |= {indirect: direct, direct: indirect}
    return [swaps.get(table, table) for table in tables]


class Allowance(NamedTuple):
    """How far one search may go. Times are those of `time.monotonic`."""

    most_trials: int
    least_trials: int
    # It ends at `share_end` if it has its least trials, and else at `overtime_end`. `deadline` cuts trials short.
    share_end: float
    overtime_end: float
    deadline: float

    def trials_left(self, done: int) -> int:
        end = self.share_end if done >= self.least_trials else self.overtime_end
        return max(0, self.most_trials - done) if time.monotonic() < end else 0


class Budget:
    def __init__(self, request: Request, info: DeviceInfo, started: float) -> None:
        self._request, self._info = request, info
        self.deadline = started + (1 - _KEPT_FOR_CHECKS) * request.settings.seconds

    @property
    def is_spent(self) -> bool:
        return time.monotonic() >= self.deadline

    def _share(self, table: TableKey) -> float:
        kernel, precision = table
        share = _KERNEL_SHARES.get(kernel, 1) * _PRECISION_SHARES[precision]
        was_tuned = self._info.device in self._request.tables[table].entries
        return share / 2 if was_tuned else share

    def allowance(self, table: TableKey, later: Sequence[TableKey]) -> Allowance:
        """A share of the time that is left, so that what one search does not use goes to the later ones."""
        kernel, _ = table
        now, most_trials = time.monotonic(), self._request.settings.trials or sys.maxsize
        if self._request.settings.all_shipped or math.isinf(self.deadline):
            return Allowance(most_trials, 0, self.deadline, self.deadline, self.deadline)
        left = self.deadline - now
        share = (1 - _KEPT_FOR_CHECKS) * left * self._share(table) / sum(map(self._share, [table, *later]))
        least_trials = _LEAST_TRIALS.get(kernel, _LEAST_TRIALS_ELSEWHERE)
        return Allowance(most_trials, least_trials, now + share, now + max(share, left / 2), self.deadline)
