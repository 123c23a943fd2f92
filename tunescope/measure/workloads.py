"""The data of one call on the device, and the result that NumPy expects of it.

Values are -1, 0 and 1, so that every sum is exact in any order, even in half precision, and no tolerance can hide
an error. Matrices repeat with prime periods: NumPy then multiplies only one period, while a kernel that is off by
any number of its tiles still reads other values.
"""

from collections.abc import Callable
from ctypes import c_size_t, c_void_p
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tunescope.measure.calls import BATCH_COUNT, Call
from tunescope.measure.clblast import LAYOUTS, NUMBER_TYPES, TRANSPOSES, CLBlast
from tunescope.measure.opencl import Queue, check

Array = NDArray[Any]

_ROW_PERIOD, _COLUMN_PERIOD = 61, 67
# Half precision is exact up to 2048, which a sum of this many random terms stays far below.
_MOST_HALF_TERMS = 100_000


def _repeated(period: Array, rows: int, columns: int) -> Array:
    wide = period.take(np.arange(columns), axis=1, mode="wrap")
    return wide.take(np.arange(rows), axis=0, mode="wrap")


class Workload:
    def __init__(self, clblast: CLBlast, queue: Queue, precision: int, call: Call) -> None:
        self._queue, self._call, self._type = queue, call, NUMBER_TYPES[precision]
        self._random = np.random.default_rng(0)
        self._buffers: list[c_void_p] = []
        self._copies = BATCH_COUNT if call.routine.endswith("Batched") else 1
        builders: dict[str, Callable[[], list[object]]] = {
            "gemm": self._gemm,
            "gemmBatched": self._gemm,
            "gemmStridedBatched": self._gemm,
            "gemv": self._gemv,
            "ger": self._ger,
            "omatcopy": self._omatcopy,
            "axpy": self._axpy,
            "axpyBatched": self._axpy,
            "dot": self._dot,
        }
        unconjugated = "u" if self._type.is_complex and call.routine in ("ger", "dot") else ""
        self._launch = clblast.bind(call.routine + unconjugated, precision, builders[call.routine](), queue)

    def run(self, calls: int = 1) -> None:
        for _ in range(calls):
            check(self._launch())
        self._queue.finish()

    def wrong_values(self) -> tuple[int, int]:
        """Runs the call on fresh data, and counts the wrong values and all values."""
        self._queue.copy(self._fresh_output, self._output, self._expected.nbytes)
        self.run()
        result = np.empty_like(self._expected)
        self._queue.download(self._output, result)
        return int(np.count_nonzero(result != self._expected)), result.size

    def release(self) -> None:
        for buffer in self._buffers:
            self._queue.release(buffer)

    def _values(self, *shape: int) -> Array:
        values: Array = np.zeros(shape, np.promote_types(self._type.dtype, np.float32))
        values.real = self._random.integers(-1, 2, shape, np.int8)
        if self._type.is_complex:
            values.imag = self._random.integers(-1, 2, shape, np.int8)
        return values

    def _period(self) -> Array:
        return self._values(_ROW_PERIOD, _COLUMN_PERIOD)

    def _stored(self, period: Array, rows: int, columns: int, transpose: str = "N") -> Array:
        """A matrix as it lies in memory: the last axis is the leading dimension."""
        if (self._call.layout == "column") == (transpose == "N"):
            return _repeated(period.T, columns, rows)
        return _repeated(period, rows, columns)

    def _for_device(self, array: Array) -> Array:
        if self._copies > 1:
            array = np.stack([array] * self._copies)
        return np.ascontiguousarray(array, self._type.dtype)

    def _input(self, array: Array) -> c_void_p:
        self._buffers.append(self._queue.upload(self._for_device(array)))
        return self._buffers[-1]

    def _result(self, before: Array, after: Array) -> c_void_p:
        self._expected = self._for_device(after)
        self._fresh_output = self._input(before)
        self._output = self._queue.allocate(self._expected.nbytes)
        self._buffers.append(self._output)
        return self._output

    def _operand(self, buffer: c_void_p, array: Array) -> list[object]:
        """A buffer with its offset and its leading dimension or increment, in the form that the routine takes."""
        step = array.shape[-1] if array.ndim == 2 else 1
        if self._call.routine == "gemmStridedBatched":
            return [buffer, 0, step, array.size]
        if self._copies > 1:
            return [buffer, (c_size_t * self._copies)(*range(0, self._copies * array.size, array.size)), step]
        return [buffer, 0, step]

    def _read(self, array: Array) -> list[object]:
        return self._operand(self._input(array), array)

    def _written(self, before: Array, after: Array) -> list[object]:
        return self._operand(self._result(before, after), after)

    def _scalar(self, value: int) -> object:
        if self._call.routine in ("gemmBatched", "axpyBatched"):
            return np.full(self._copies, value, self._type.dtype).ctypes
        return self._type.scalar(value)

    def _batch_count(self) -> list[object]:
        return [self._copies] if self._copies > 1 else []

    def _gemm(self) -> list[object]:
        call, a, b, c = self._call, self._period(), self._period(), self._period()
        transpose_a, transpose_b = call.transpose[0], call.transpose[1]
        result = _repeated(a, _ROW_PERIOD, call.k) @ _repeated(b, call.k, _COLUMN_PERIOD) + call.beta * c
        return [
            *(LAYOUTS[call.layout], TRANSPOSES[transpose_a], TRANSPOSES[transpose_b], call.m, call.n, call.k),
            self._scalar(1),
            *self._read(self._stored(a, call.m, call.k, transpose_a)),
            *self._read(self._stored(b, call.k, call.n, transpose_b)),
            self._scalar(call.beta),
            *self._written(self._stored(c, call.m, call.n), self._stored(result, call.m, call.n)),
            *self._batch_count(),
        ]

    def _gemv(self) -> list[object]:
        call = self._call
        stored = self._stored(self._period(), call.m, call.n)
        matrix = stored.T if (call.layout == "column") == (call.transpose == "N") else stored
        rows, columns = matrix.shape
        x, y = self._values(columns), self._values(rows)
        return [
            *(LAYOUTS[call.layout], TRANSPOSES[call.transpose], call.m, call.n, self._scalar(1)),
            *self._read(stored),
            *self._read(x),
            self._scalar(call.beta),
            *self._written(y, matrix @ x + call.beta * y),
        ]

    def _ger(self) -> list[object]:
        call = self._call
        x, y, matrix = self._values(call.m), self._values(call.n), self._stored(self._period(), call.m, call.n)
        update = np.outer(y, x) if call.layout == "column" else np.outer(x, y)
        return [
            *(LAYOUTS[call.layout], call.m, call.n, self._scalar(1)),
            *self._read(x),
            *self._read(y),
            *self._written(matrix, matrix + update),
        ]

    def _omatcopy(self) -> list[object]:
        call, period = self._call, self._period()
        copy = self._stored(period, call.m, call.n, call.transpose)
        return [
            *(LAYOUTS[call.layout], TRANSPOSES[call.transpose], call.m, call.n, self._scalar(1)),
            *self._read(self._stored(period, call.m, call.n)),
            *self._written(np.full_like(copy, 2), copy),
        ]

    def _axpy(self) -> list[object]:
        x, y = self._values(self._call.n), self._values(self._call.n)
        return [self._call.n, self._scalar(1), *self._read(x), *self._written(y, x + y), *self._batch_count()]

    def _dot(self) -> list[object]:
        n = self._call.n
        x, y = self._values(n), self._values(n)
        if self._type.dtype is np.float16 and n > _MOST_HALF_TERMS:
            y[self._random.random(n, np.float32) > _MOST_HALF_TERMS / n] = 0
        product = np.array([x @ y])
        return [n, self._result(product + 1, product), 0, *self._read(x), *self._read(y)]
