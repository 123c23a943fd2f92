"""The whole routine calls that reach each kernel."""

from collections.abc import Sequence
from typing import NamedTuple

from etl.clblast.names import PRECISIONS
from etl.problems import Size

GEMM_KERNELS = ("Xgemm", "XgemmDirect")
# The routine that each kernel is timed in, in the order in which gains are likely.
ROUTINE_OF = {
    "Xgemm": "gemm",
    "XgemmDirect": "gemm",
    "XgemvFast": "gemv",
    "XgemvFastRot": "gemv",
    "Xgemv": "gemv",
    "Xdot": "dot",
    "Xaxpy": "axpy",
    "Xger": "ger",
    "Transpose": "omatcopy",
    "Padtranspose": "omatcopy",
    "Copy": "omatcopy",
    "Pad": "omatcopy",
}
BATCH_COUNT = 2
_GENERAL_KERNELS = ("Xgemv", "Pad", "Padtranspose")


class Form(NamedTuple):
    """How the matrices of a GEMM lie in memory: `row` or `column`, and N or T for each of A and B."""

    layout: str
    transpose: str


# Xgemm needs no copies in the form that CLBlast's tuner times, and the most in the form that C and NumPy use.
TUNER_FORM, C_FORM = Form("column", "NT"), Form("row", "NN")


class Call(NamedTuple):
    """One call. What its routine does not take is 0 or empty; only GEMM and GEMV take beta."""

    routine: str
    m: int
    n: int
    k: int = 0
    layout: str = ""
    transpose: str = ""
    beta: int = 0

    @property
    def arguments(self) -> str:
        """In the spelling of a stage's arguments."""
        given = {"k": self.k, "layout": self.layout, "m": self.m, "n": self.n, "transpose": self.transpose}
        return " ".join(f"{name}={value}" for name, value in given.items() if value)

    def buffer_bytes(self, precision: int) -> int:
        """The size of its largest matrix or vector."""
        values = max(max(self.m, 1) * self.n, self.m * self.k, self.k * self.n)
        return values * PRECISIONS[precision].value_bytes


def _call(kernel: str, size: Size, form: Form) -> Call:
    routine, (m, n, k) = ROUTINE_OF[kernel], size
    if kernel in _GENERAL_KERNELS and m % 16 == 0 and n % 16 == 0:  # at such sizes a fast kernel would run instead
        m, n = m - 1, n - 1
    if routine == "gemm":
        return Call(routine, m, n, k, form.layout, form.transpose)
    if routine in ("axpy", "dot"):
        return Call(routine, 0, m * n)
    if routine == "ger":
        return Call(routine, m, n, 0, form.layout)
    if routine == "omatcopy":
        return Call(routine, m, n, 0, form.layout, "N" if kernel in ("Copy", "Pad") else "T")
    transpose_a = form.transpose[0]
    if kernel == "Xgemv":
        return Call(routine, m, n, 0, form.layout, transpose_a)
    # XgemvFastRot runs for row-major data, or for transposed column-major data.
    is_column_major = (kernel == "XgemvFast") == (transpose_a == "N")
    return Call(routine, m, n, 0, "column" if is_column_major else "row", transpose_a)


def timed_calls(kernel: str, sizes: Sequence[Size], forms: Sequence[Form]) -> tuple[Call, ...]:
    return tuple(dict.fromkeys(_call(kernel, size, form) for size in sizes for form in forms))


def awkward_calls(kernel: str) -> list[tuple[Call, ...]]:
    """Calls at sizes that tiles do not divide, grouped by the program that CLBlast compiles for them."""
    sizes = [(96, 96, 64), (131, 67, 62), (33, 257, 129)]
    if kernel not in GEMM_KERNELS:
        sizes += [(1024, 512, 1), (512, 1024, 1)]  # the fast kernels run only where their tiles do divide
    forms = [TUNER_FORM, C_FORM, Form("column", "TN"), Form("row", "TT")]
    calls = tuple(call._replace(beta=1) for call in timed_calls(kernel, sizes, forms))
    batched = {"gemm": ["gemmBatched", "gemmStridedBatched"], "axpy": ["axpyBatched"]}.get(ROUTINE_OF[kernel], [])
    return [calls, *(tuple(call._replace(routine=routine) for call in calls) for routine in batched)]
