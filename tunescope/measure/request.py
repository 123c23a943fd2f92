"""What to measure: the user's settings, and the tables that the search starts from."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, get_args

from etl.clblast.kernels import THRESHOLD_KERNEL, kernel_name
from etl.clblast.names import PRECISIONS
from etl.clblast.routines import ROUTINES
from etl.clblast.table import Table
from etl.errors import TunescopeError, UnknownNameError
from etl.problems import Size
from etl.records import Device, TableKey
from etl.wording import excerpt
from tunescope.choices import Layout, Transpose
from tunescope.measure.calls import C_FORM, ROUTINE_OF, TUNER_FORM, Form

DEFAULT_MINUTES = 5.0
MEASURABLE = (*ROUTINE_OF, THRESHOLD_KERNEL)
LAYOUT_NAMES: tuple[str, ...] = get_args(Layout)
TRANSPOSE_NAMES: tuple[str, ...] = get_args(Transpose)


@dataclass(frozen=True)
class Settings:
    """The flags of `tunescope measure`. What is left empty is chosen for the device."""

    device: str | None = None
    routines: Sequence[str] = ()
    kernels: Sequence[str] = ()
    precisions: Sequence[int] = ()
    sizes: Sequence[Size] = ()
    layout: str | None = None
    transpose: str | None = None
    minutes: float | None = None
    # Per kernel and precision, the current parameters included.
    trials: int | None = None
    all_shipped: bool = False
    library: str | None = None
    # The seconds after which one step of a trial counts as hanging.
    timeout: float = 90.0

    def __post_init__(self) -> None:
        for flag, value in (("--minutes", self.minutes), ("--trials", self.trials), ("--timeout", self.timeout)):
            if value is not None and not 0 < value < math.inf:
                raise TunescopeError(f"{flag} must be a number above 0, not {value}.")
        if self.all_shipped and self.trials:
            raise TunescopeError("--all times every configuration that ships, so leave out --trials.")
        if any(len(size) != 3 or min(size) < 1 for size in self.sizes):
            raise TunescopeError("--size takes M, N and K, each at least 1.")
        if self.layout not in (None, *LAYOUT_NAMES):
            raise TunescopeError(f"--layout must be row or column, not {excerpt(str(self.layout))}.")
        if self.transpose not in (None, *TRANSPOSE_NAMES):
            raise TunescopeError("--transpose must be NN, NT, TN or TT: T for each of A and B that is transposed.")
        if not set(self.precisions) <= PRECISIONS.keys():
            raise UnknownNameError(f"--precision must be one of {', '.join(map(str, PRECISIONS))}.")
        if not self.selected_kernels:
            raise TunescopeError("None of these kernels runs in these routines. Leave out --kernel or --routine.")

    @property
    def selected_kernels(self) -> list[str]:
        named = [kernel_name(text) for text in self.kernels]
        for kernel in named:
            if kernel not in MEASURABLE:
                raise UnknownNameError(f"{excerpt(kernel)} cannot be measured. Choose from {', '.join(MEASURABLE)}.")
        in_routines: list[str] = []
        for routine in self.routines:
            if not set(ROUTINES.get(routine.upper(), ())) & set(MEASURABLE):
                raise UnknownNameError(f"{excerpt(routine)} is no routine that can be measured. Try GEMM or GEMV.")
            in_routines += ROUTINES[routine.upper()]
        return [
            kernel for kernel in MEASURABLE if kernel in (named or MEASURABLE) and kernel in (in_routines or MEASURABLE)
        ]

    @property
    def seconds(self) -> float:
        if self.minutes is None and (self.trials or self.all_shipped):
            return math.inf
        return 60 * (self.minutes or DEFAULT_MINUTES)

    def forms(self, kernel: str) -> list[Form]:
        """If the user names no form, GEMM is timed in two, since a winner in one can lose in the other."""
        if self.layout or self.transpose:
            return [Form(self.layout or TUNER_FORM.layout, self.transpose or C_FORM.transpose)]
        if self.all_shipped or ROUTINE_OF.get(kernel, "gemm") != "gemm":
            return [TUNER_FORM]
        return [TUNER_FORM, C_FORM]


class Lead(NamedTuple):
    """Parameters that were fast on `source`. Devices of its vendor and type try them before any from the tables."""

    source: Device
    kernel: str
    precision: int
    parameters: str
    # Of several references, only the nearest leads.
    is_from_reference: bool = False


@dataclass(frozen=True)
class Request:
    settings: Settings
    # The name of the version that the tables belong to.
    version: str
    tables: Mapping[TableKey, Table]
    # The most promising first, for any device: a script does not know where it will run.
    leads: Sequence[Lead] = ()
