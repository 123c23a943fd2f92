"""Random calls of every CLBlast routine, each with the contents that its buffers must have afterwards.

The calls mix sizes that fill the tiles with sizes that do not, and use offsets, increments and padded leading
dimensions. All values are small whole numbers, so that a right result is exact.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]
DTYPES = {32: np.float32, 64: np.float64, 3232: np.complex64, 6464: np.complex128}
# CLBlast's enumerations.
CODES = {"row": 101, "column": 102, "N": 111, "T": 112, "C": 113, "upper": 121, "lower": 122}
CODES |= {"non-unit": 131, "unit": 132, "left": 141, "right": 142, "correlation": 151, "convolution": 152}
# The number of values that follow each operand in its buffer, to catch a kernel that runs past the end.
GUARD = 1 << 14
BATCHES = 2
_VECTOR_SIZES = (1, 7, 8, 24, 64, 96, 256, 1000, 1024, 1536, 4096, 4099, 12288, 65536, 131072)
_MATRIX_VECTOR_SIZES = (1, 7, 16, 32, 48, 64, 64, 96, 128, 128, 131, 192, 256, 256, 320, 512, 1024)
_MATRIX_SIZES = (1, 7, 16, 32, 33, 48, 64, 64, 96, 128, 128, 131, 256, 256, 272)


@dataclass
class Operand:
    values: Array
    # Where each value is in the buffer, or -1 if it is not stored.
    places: Array
    # What follows the buffer in the routine's arguments, such as an offset and a leading dimension.
    arguments: list[Any]
    # The values after the call, if the routine writes to it.
    result: Array | None = None
    # CLBlast wants room for a whole band, although its last lines may hold no values.
    least_length: int = 0

    def buffer(self, values: Array) -> Array:
        """Around an input are NaNs, which expose a stray read. Around an output they would hide a stray write."""
        length = max(self.places.max() + 1, self.least_length) + GUARD
        contents = np.full(length, np.nan if self.result is None else 77).astype(values.dtype)
        contents[self.places[self.places >= 0]] = values[self.places >= 0]
        return contents

    def expect(self, result: Any) -> "Operand":
        self.result = np.broadcast_to(result, self.values.shape).astype(self.values.dtype)
        return self


class Draw:
    """Makes the random choices of one call, and keeps them in `choices` to describe it."""

    def __init__(self, precision: int, seed: int):
        self.random, self.dtype = np.random.default_rng(seed), DTYPES[precision]
        self.is_complex = precision > 64
        self.choices: dict[str, Any] = {}
        # The fast kernels run only on dense operands, so half of the calls have nothing else.
        self.is_dense = bool(seed % 2)
        self.layout = self.pick("layout", ["row", "column"])

    def pick(self, name: str, options: Sequence[Any]) -> Any:
        self.choices[name] = options[int(self.random.integers(len(options)))]
        return self.choices[name]

    def extra(self, name: str) -> int:
        return 0 if self.is_dense else int(self.pick(name, [0, 0, 0, 1, 3, 8]))

    def sizes(self, names: str, options: Sequence[int]) -> list[int]:
        """One call in four is square, which the Transpose kernel needs."""
        if self.random.integers(4) == 0:
            options = [options[int(self.random.integers(len(options)))]]
        return [self.pick(name, options) for name in names]

    def transpose(self, name: str = "transpose") -> str:
        return str(self.pick(name, "NTC" if self.is_complex else "NT"))

    def values(self, *shape: int) -> Array:
        real, imaginary = self.random.integers(-3, 4, (2, *shape))
        return np.asarray(real + 1j * imaginary if self.is_complex else real).astype(self.dtype)

    def scalar(self, name: str, is_real: bool = False) -> Any:
        value: Any = self.dtype(self.pick(name, [0, 1, -2] if name == "beta" else [1, 2]))
        return value.real if is_real else value

    def block(self, name: str, values: Array) -> Operand:
        """Contiguous values after an offset."""
        offset = self.extra(f"{name}_offset")
        return Operand(values, offset + np.arange(values.size).reshape(values.shape), [offset])

    def vector(self, name: str, size: int) -> Operand:
        offset, increment = self.extra(f"{name}_offset"), 1 + self.extra(f"{name}_gap")
        return Operand(self.values(size), offset + increment * np.arange(size), [offset, increment])

    def matrix(self, name: str, rows: int, columns: int) -> Operand:
        row, column = np.indices((rows, columns))
        line, within, length = (row, column, columns) if self.layout == "row" else (column, row, rows)
        offset, leading = self.extra(f"{name}_offset"), length + self.extra(f"{name}_padding")
        return Operand(self.values(rows, columns), offset + line * leading + within, [offset, leading])

    def band(self, rows: int, columns: int, below: int, above: int) -> Operand:
        row, column = np.indices((rows, columns))
        line, within = (row, below + column - row) if self.layout == "row" else (column, above + row - column)
        offset, leading = self.extra("a_offset"), below + above + 1 + self.extra("a_padding")
        is_stored = (row - column <= below) & (column - row <= above)
        places = np.where(is_stored, offset + line * leading + within, -1)
        length = offset + (int(line.max()) + 1) * leading
        return Operand(self.values(rows, columns) * is_stored, places, [offset, leading], least_length=length)

    def triangle(self, name: str, size: int, storage: str = "full") -> tuple[Operand, str, list[int]]:
        """A triangular matrix, its side of the diagonal, and the band's width if `storage` is "band"."""
        side, width = self.pick("triangle", ["upper", "lower"]), []
        is_stored = (np.triu if side == "upper" else np.tril)(np.ones((size, size), bool))
        if storage == "band":
            width = [min(self.pick("k", [1, 5, 40]), size)]
            operand = self.band(size, size, *([0, *width] if side == "upper" else [*width, 0]))
        elif storage == "packed":
            operand = self.block(name, self.values(size, size))
            by_row, by_column = (np.cumsum(each).reshape(size, size) - 1 for each in (is_stored, is_stored.T))
            ranks = by_row if self.layout == "row" else by_column.T
            operand.places = operand.arguments[0] + ranks
        else:
            operand = self.matrix(name, size, size)
        operand.values, operand.places = operand.values * is_stored, np.where(is_stored, operand.places, -1)
        return operand, side, width


def _apply(transpose: str, matrix: Array) -> Array:
    if transpose == "N":
        return matrix
    return np.swapaxes(matrix.conj() if transpose == "C" else matrix, -1, -2)


def _stored(transpose: str, rows: int, columns: int) -> tuple[int, int]:
    return (rows, columns) if transpose == "N" else (columns, rows)


def _mirrored(triangle: Operand, is_hermitian: bool) -> Array:
    """The whole matrix that a triangle stands for."""
    if is_hermitian:
        np.fill_diagonal(triangle.values, triangle.values.diagonal().real)
    whole: Array = triangle.values + _apply("C" if is_hermitian else "T", triangle.values)
    np.fill_diagonal(whole, triangle.values.diagonal())
    return whole


def _elementwise(routine: str, draw: Draw) -> list[Any]:
    n, alpha, beta = draw.pick("n", _VECTOR_SIZES), draw.scalar("alpha"), draw.scalar("beta")
    x, y, z = (draw.vector(name, n) for name in "xyz")
    if routine == "SCAL":
        return [n, alpha, x.expect(alpha * x.values)]
    if routine == "COPY":
        return [n, x, y.expect(x.values)]
    if routine == "SWAP":
        return [n, x.expect(y.values), y.expect(x.values)]
    if routine == "HAD":
        return [n, alpha, x, y, beta, z.expect(alpha * x.values * y.values + beta * z.values)]
    if routine == "AXPY":
        return [n, alpha, x, y.expect(alpha * x.values + y.values)]
    x, y = _batch(draw, "x", x, is_strided=False), _batch(draw, "y", y, is_strided=False)
    return [n, np.full(BATCHES, alpha), x, y.expect(alpha * x.values + y.values), BATCHES]


def _reduction(routine: str, draw: Draw) -> list[Any]:
    n = draw.pick("n", _VECTOR_SIZES)
    x, y, answer = draw.vector("x", n), draw.vector("y", n), draw.block("answer", draw.values(1))
    if routine.startswith("DOT"):
        return [n, answer.expect((x.values.conj() if routine == "DOTC" else x.values) @ y.values), x, y]
    x.values = x.values.real.astype(draw.dtype)
    if routine in ("NRM2", "ASUM", "SUM"):
        results = {"NRM2": np.linalg.norm(x.values), "ASUM": np.abs(x.values).sum(), "SUM": x.values.sum()}
        answer.values = answer.values.real.astype(draw.dtype)
        return [n, answer.expect(results[routine]), x]
    # Only one value is the extreme, since CLBlast does not promise which of several it finds.
    x.values, index = x.values + 10, draw.random.integers(n)
    x.values[index] = 20 if "MAX" in routine else 1
    answer.values = np.zeros(1, np.uint32)
    return [n, answer.expect(index), x]


def _general_product(routine: str, draw: Draw) -> list[Any]:
    (m, n), transpose = draw.sizes("mn", _MATRIX_VECTOR_SIZES), draw.transpose()
    widths = [draw.pick(name, [1, 5, 40]) for name in ("kl", "ku")] if routine == "GBMV" else []
    a = draw.band(m, n, *widths) if widths else draw.matrix("a", m, n)
    rows, columns = _stored(transpose, m, n)
    x, y, alpha, beta = draw.vector("x", columns), draw.vector("y", rows), draw.scalar("alpha"), draw.scalar("beta")
    y.expect(alpha * _apply(transpose, a.values) @ x.values + beta * y.values)
    return [draw.layout, transpose, m, n, *widths, alpha, a, x, beta, y]


def _storage(routine: str) -> str:
    return {"B": "band", "P": "packed"}.get(routine[1], "full")


def _symmetric_product(routine: str, draw: Draw) -> list[Any]:
    n, alpha, beta = draw.pick("n", _MATRIX_VECTOR_SIZES), draw.scalar("alpha"), draw.scalar("beta")
    (a, side, width), x, y = draw.triangle("a", n, _storage(routine)), draw.vector("x", n), draw.vector("y", n)
    y.expect(alpha * _mirrored(a, draw.is_complex) @ x.values + beta * y.values)
    return [draw.layout, side, n, *width, alpha, a, x, beta, y]


def _triangular_operand(routine: str, draw: Draw, size: int) -> tuple[Operand, Array, list[Any], list[int]]:
    """A, the matrix that the routine applies, the arguments that say how, and the width of a band."""
    (a, side, width), transpose = draw.triangle("a", size, _storage(routine)), draw.transpose()
    is_solve, diagonal = routine.startswith("TRS"), draw.pick("diagonal", ["unit", "non-unit"])
    if is_solve:
        # A dominant diagonal keeps the solution accurate.
        a.values /= 4096
        np.fill_diagonal(a.values, 2)
    applied = a.values.copy()
    if diagonal == "unit":
        np.fill_diagonal(applied, 1)
    applied = _apply(transpose, applied)
    return a, np.linalg.inv(applied) if is_solve else applied, [side, transpose, diagonal], width


def _triangular_vector(routine: str, draw: Draw) -> list[Any]:
    n = draw.pick("n", _MATRIX_VECTOR_SIZES[:-1])
    (a, applied, options, width), x = _triangular_operand(routine, draw, n), draw.vector("x", n)
    return [draw.layout, *options, n, *width, a, x.expect(applied @ x.values)]


def _outer_product(routine: str, draw: Draw) -> list[Any]:
    (m, n), alpha = draw.sizes("mn", _MATRIX_VECTOR_SIZES[:-1]), draw.scalar("alpha")
    if routine.startswith("GER"):
        x, y, a = draw.vector("x", m), draw.vector("y", n), draw.matrix("a", m, n)
        a.expect(a.values + alpha * np.outer(x.values, y.values.conj() if routine == "GERC" else y.values))
        return [draw.layout, m, n, alpha, x, y, a]
    x, y, (a, side, _) = draw.vector("x", n), draw.vector("y", n), draw.triangle("a", n, _storage(routine))
    whole = _mirrored(a, draw.is_complex)
    if not routine.endswith("2"):
        return [draw.layout, side, n, alpha.real, x, a.expect(whole + alpha * np.outer(x.values, x.values.conj()))]
    update = alpha * np.outer(x.values, y.values.conj())
    return [draw.layout, side, n, alpha, x, y, a.expect(whole + update + update.conj().T)]


def _batch(draw: Draw, name: str, first: Operand, is_strided: bool) -> Operand:
    offset, leading = first.arguments
    stride = int(first.places.max()) + 1 - offset + draw.extra(f"{name}_batch_gap")
    values = draw.values(BATCHES, *first.values.shape)
    if name == "b" and not draw.is_dense and draw.pick("b_shared", [0, 0, 1]):
        stride, values[1:] = 0, values[0]
    starts = stride * np.arange(BATCHES)
    arguments = [offset, leading, stride] if is_strided else [(offset + starts).astype(np.uintp), leading]
    return Operand(values, np.stack([first.places + start for start in starts]), arguments)


def _gemm(routine: str, draw: Draw) -> list[Any]:
    m, n, k = draw.sizes("mnk", _MATRIX_SIZES)
    of_a, of_b, alpha, beta = draw.transpose("a"), draw.transpose("b"), draw.scalar("alpha"), draw.scalar("beta")
    a, b, c = draw.matrix("a", *_stored(of_a, m, k)), draw.matrix("b", *_stored(of_b, k, n)), draw.matrix("c", m, n)
    if routine != "GEMM":
        a, b, c = (_batch(draw, name, first, "STRIDED" in routine) for name, first in (("a", a), ("b", b), ("c", c)))
    c.expect(alpha * _apply(of_a, a.values) @ _apply(of_b, b.values) + beta * c.values)
    if routine == "GEMMBATCHED":
        alpha, beta = np.full(BATCHES, alpha), np.full(BATCHES, beta)
    return [draw.layout, of_a, of_b, m, n, k, alpha, a, b, beta, c, *([] if routine == "GEMM" else [BATCHES])]


def _sided_product(routine: str, draw: Draw) -> list[Any]:
    (m, n), side, alpha = draw.sizes("mn", _MATRIX_SIZES), draw.pick("side", ["left", "right"]), draw.scalar("alpha")
    size, b = m if side == "left" else n, draw.matrix("b", m, n)

    def times(matrix: Array) -> Any:
        return alpha * (matrix @ b.values if side == "left" else b.values @ matrix)

    if routine.startswith("TR"):
        a, applied, options, _ = _triangular_operand(routine, draw, size)
        return [draw.layout, side, *options, m, n, alpha, a, b.expect(times(applied))]
    (a, triangle, _), c, beta = draw.triangle("a", size), draw.matrix("c", m, n), draw.scalar("beta")
    c.expect(times(_mirrored(a, routine == "HEMM")) + beta * c.values)
    return [draw.layout, side, triangle, m, n, alpha, a, b, beta, c]


def _rank_update(routine: str, draw: Draw) -> list[Any]:
    is_hermitian, is_double = routine.startswith("HER"), routine.endswith("2K")
    (n, k), flip = draw.sizes("nk", _MATRIX_SIZES), "C" if is_hermitian else "T"
    transpose = draw.pick("transpose", ["N", flip])
    alpha, beta = draw.scalar("alpha", is_hermitian and not is_double), draw.scalar("beta", is_hermitian)
    inputs = [draw.matrix(name, *_stored(transpose, n, k)) for name in ("ab" if is_double else "a")]
    c, side, _ = draw.triangle("c", n)
    update = alpha * _apply(transpose, inputs[0].values) @ _apply(flip, _apply(transpose, inputs[-1].values))
    c.expect(update + (_apply(flip, update) if is_double else 0) + beta * _mirrored(c, is_hermitian))
    return [draw.layout, side, transpose, n, k, alpha, *inputs, beta, c]


def _matrix_copy(_routine: str, draw: Draw) -> list[Any]:
    (m, n), transpose, alpha = draw.sizes("mn", _MATRIX_VECTOR_SIZES[:-1]), draw.transpose(), draw.scalar("alpha")
    a, b = draw.matrix("a", m, n), draw.matrix("b", *_stored(transpose, m, n))
    return [draw.layout, transpose, m, n, alpha, a, b.expect(alpha * _apply(transpose, a.values))]


def _convolution(routine: str, draw: Draw) -> list[Any]:
    mode, channels = draw.pick("mode", ["correlation", "convolution"]), draw.pick("channels", [1, 3, 16, 32])
    height, width = draw.sizes("hw", [7, 8, 16, 18, 33])
    window, pad = draw.pick("window", [1, 2, 3]), draw.pick("pad", [0, 1])
    step, dilation = draw.pick("step", [1, 1, 2]), draw.pick("dilation", [1, 1, 2])
    shape = [mode, channels, height, width, window, window, pad, pad, step, step, dilation, dilation]
    # For each value of the column matrix, the number of the pixel that it comes from, or -1 in the padding.
    pixels = np.arange(channels * height * width).reshape(channels, height, width)
    padded, span = np.pad(pixels, ((0, 0), (pad, pad), (pad, pad)), constant_values=-1), dilation * (window - 1) + 1
    windows = np.lib.stride_tricks.sliding_window_view(padded, (span, span), axis=(1, 2))
    windows = windows[:, ::step, ::step, ::dilation, ::dilation]
    windows = windows[..., ::-1, ::-1] if mode == "convolution" else windows
    sources = windows.transpose(0, 3, 4, 1, 2).reshape(channels * window * window, -1)
    image = draw.block("image", draw.values(BATCHES if routine == "CONVGEMM" else 1, pixels.size))
    unrolled, columns = image.values[:, sources] * (sources >= 0), draw.block("col", draw.values(*sources.shape))
    if routine == "IM2COL":
        return [*shape, image, columns.expect(unrolled[0])]
    if routine == "COL2IM":
        summed = image.values[0].copy()
        np.add.at(summed, sources[sources >= 0], columns.values[sources >= 0])
        return [*shape, columns, image.expect(summed)]
    count = draw.pick("filters", [1, 7, 32, 64, 67])
    filters = draw.block("filters", draw.values(count, len(sources)))
    result = draw.block("result", draw.values(BATCHES, count, sources.shape[1]))
    return [*shape, count, BATCHES, image, filters, result.expect(filters.values @ unrolled)]


_GROUPS: dict[str, Callable[[str, Draw], list[Any]]] = {
    "AXPY AXPYBATCHED SCAL COPY SWAP HAD": _elementwise,
    "DOT DOTU DOTC NRM2 ASUM SUM AMAX AMIN MAX MIN": _reduction,
    "GEMV GBMV": _general_product,
    "HEMV HBMV HPMV SYMV SBMV SPMV": _symmetric_product,
    "TRMV TBMV TPMV TRSV": _triangular_vector,
    "GER GERU GERC HER HPR HER2 HPR2 SYR SPR SYR2 SPR2": _outer_product,
    "GEMM GEMMBATCHED GEMMSTRIDEDBATCHED": _gemm,
    "SYMM HEMM TRMM TRSM": _sided_product,
    "SYRK HERK SYR2K HER2K": _rank_update,
    "OMATCOPY": _matrix_copy,
    "IM2COL COL2IM CONVGEMM": _convolution,
}
# For each routine, a function that draws its arguments, in the order of CLBlast's C interface.
ARGUMENTS = {routine: partial(draws, routine) for group, draws in _GROUPS.items() for routine in group.split()}
