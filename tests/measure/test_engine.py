"""Whole runs on a made-up card, whose times are a rule. PoCL takes too long to compile GEMM for these."""

import pytest

from etl.clblast.kernels import THRESHOLD
from etl.clblast.lookup import answering
from etl.clblast.routines import gemm_kernel
from etl.records import Device, parse_parameters
from tunescope.measure import engine, plan
from tunescope.measure.devices import DeviceInfo
from tunescope.measure.request import Request, Settings
from tunescope.measure.worker import Timing

CARD = DeviceInfo(
    0, Device("NVIDIA", "GPU", "SM9.0", "Made up"), "1", (32, 64), 1024, (1024, 1024, 64), 49152, 2**34, 0
)


def milliseconds(job, call):
    """Xgemm gains from large tiles, and has a fixed cost that XgemmDirect has not. Nothing else matters."""
    if call.routine != "gemm":
        return 1
    state, work = {kernel: parse_parameters(text) for kernel, text in job.state}, call.m * call.n * call.k / 1e9
    if gemm_kernel(call.m, call.n, call.k, state["GemmRoutine"][THRESHOLD]) == "XgemmDirect":
        return work
    return 0.1 + work * 16 / state["Xgemm"]["MWG"] / 10


class MadeUpPool:
    def __init__(self, *_):
        pass

    def close(self):
        pass

    def width(self, precision, calls):
        return 4

    def prepare(self, jobs, *_):
        return {}

    def is_ready(self, job):
        return True

    def time(self, job):
        return [Timing(milliseconds(job, call), 0) for call in job.calls]


@pytest.fixture
def measure(tables, monkeypatch, tmp_path):
    def inquire(library, number, method, keys=()):
        current = {key: tables[key].entries[answering(CARD.device, tables[key].entries)] for key in keys}
        return "1.7.0" if method == "version" else current

    monkeypatch.setattr(engine, "inquire", inquire)
    monkeypatch.setattr(engine, "list_devices", lambda: [CARD])
    monkeypatch.setattr(engine, "Pool", MadeUpPool)
    return lambda **settings: engine.measure(Request(Settings(**settings), "1.7.0", tables), tmp_path)


def test_xgemm_comes_first_and_its_winner_gets_its_threshold(measure):
    result = measure(trials=8)
    assert list(result.outcomes)[:4] == [("Xgemm", 32), ("Xgemm", 64), ("XgemmDirect", 32), ("GemmRoutine", 32)]
    assert len(result.outcomes) == 26
    assert result.winners.keys() == {(kernel, own) for kernel in ("Xgemm", "GemmRoutine") for own in (32, 64)}
    assert parse_parameters(result.winners["Xgemm", 32])["MWG"] == 128
    assert 384 < parse_parameters(result.winners["GemmRoutine", 32])[THRESHOLD] <= 512
    assert {call.precision for call in result.together} == {32, 64}
    assert all(call.best_ms <= call.current_ms for call in result.together)
    assert (result.is_complete, result.notes) == (True, [])


def test_a_kernel_with_time_for_only_the_current_parameters_was_not_reached(measure, monkeypatch):
    monkeypatch.setattr(plan.Allowance, "trials_left", lambda self, done: 0 if done else 1)
    result = measure(kernels=["Xger"], precisions=[32])
    assert result.outcomes["Xger", 32].verdict is None
    assert result.notes[0].startswith("The time ran out before Xger, single precision.")
