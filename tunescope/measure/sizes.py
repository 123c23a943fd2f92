"""The sizes at which each kernel is timed."""

from etl.errors import TunescopeError
from etl.problems import problem_of
from etl.records import TableKey
from tunescope.measure.bench import Bench
from tunescope.measure.calls import GEMM_KERNELS, TUNER_FORM, Call, timed_calls
from tunescope.measure.plan import label
from tunescope.measure.request import Settings
from tunescope.measure.worker import Failure

_REFERENCE_GEMM_SIDES, _REFERENCE_SIDE = (1024, 4096), 4096
_SMALLEST_PROBE = 512
# Twice the side takes eight times as long, and a quarter of a second per call still leaves time for a search.
_SLOW_CALL_MS = 30


def _largest_side(bench: Bench, precision: int) -> int:
    """The largest GEMM worth timing on this device: 4096 on a fast card, and 512 on a small CPU."""
    if bench.journal.largest_size:
        return bench.journal.largest_size
    bench.report("Finding sizes that suit this device.")
    side, table = _SMALLEST_PROBE, ("Xgemm", precision)
    while side < _REFERENCE_SIDE:
        job = bench.trial_job(table, bench.current[table], timed_calls("Xgemm", [(side, side, side)], [TUNER_FORM]))
        timings = bench.pool.prepare([job]).get(job) or bench.pool.time(job)
        if isinstance(timings, Failure) or timings[0].ms > _SLOW_CALL_MS:
            break
        if Call("gemm", 2 * side, 2 * side).buffer_bytes(max(bench.info.precisions)) > bench.info.buffer_bytes:
            break
        side *= 2
    bench.journal.record_size(side)
    return side


def _default_sides(bench: Bench, settings: Settings, table: TableKey) -> tuple[int, ...]:
    kernel, precision = table
    if settings.all_shipped:
        return _REFERENCE_GEMM_SIDES if kernel in GEMM_KERNELS else (_REFERENCE_SIDE,)
    largest = _largest_side(bench, precision)
    middle = max(largest // 4, 256)
    if kernel == "Xgemm":
        return middle, largest
    if kernel == "XgemmDirect":
        return middle // 4, middle
    return (max(largest, 2048),)  # smaller ones fit in a cache, and time little but the launch


def calls_for(bench: Bench, settings: Settings, table: TableKey) -> tuple[Call, ...]:
    kernel, precision = table
    sizes = settings.sizes or [(side, side, side) for side in _default_sides(bench, settings, table)]
    calls = timed_calls(kernel, sizes, settings.forms(kernel))
    for call in calls:
        if call.buffer_bytes(precision) > bench.info.buffer_bytes:
            raise TunescopeError(
                f"{label(table)} at {problem_of(call.arguments)} needs a buffer of {call.buffer_bytes(precision):,} "
                f"bytes, and this device allows {bench.info.buffer_bytes:,}. Give a smaller --size."
            )
    return calls
