"""`runs`: code for a run's winners, the run's own baseline, and runs that did not finish."""

from dataclasses import replace

import pytest

import tunescope
from etl.clblast import strided_batches
from etl.ingest import run_files as ingest
from etl.readers.archives import Member
from etl.storage.store import Store
from tests.conftest import refusal, run
from tests.timings.measured_runs import (
    AXPY,
    CPU,
    FAST_AXPY,
    HIGH,
    LOW,
    OTHER_AXPY,
    RISKY_XGEMM,
    SMALL_TILES,
    XGEMM,
    applied,
    kept,
    measurement,
    result_file,
    said,
)

SQUARE = "k=256 m=256 n=256"
GEMM = [measurement("Xgemm", XGEMM, SMALL_TILES, SQUARE), measurement("GemmRoutine", HIGH, LOW, "from=64 to=256")]


@pytest.mark.parametrize("is_all", [False, True])
def test_code_has_the_confirmed_winner_and_not_the_fastest_trial(is_all, tmp_path):
    file = result_file(
        tmp_path / "r.json", [measurement("Xaxpy", AXPY, FAST_AXPY, others={OTHER_AXPY: 0.1})], all=is_all
    )
    assert applied(tunescope.open().runs(file, code="json")) == {"Xaxpy": FAST_AXPY}
    assert "CLBlast 1.5.3" in run("runs", file, "--code", "cpp").stdout


def test_code_needs_one_finished_run_of_measure(tmp_path):
    one = result_file(tmp_path / "a/one.json")
    assert "unfinished" in refusal("runs", result_file(tmp_path / "u.json", complete=False), "--code", "c")
    assert "tuner output" in refusal("runs", "h100-run-1", "--code", "c")
    assert "Name a kept run" in refusal("runs", "--code", "c")
    assert "one run of one device" in refusal("runs", one, "h100-reference", "--code", "c")
    result_file(tmp_path / "a/two.json", device=CPU._replace(device="Other"))
    assert "one run of one device" in refusal("runs", tmp_path / "a", "--code", "c")
    assert applied(tunescope.open().runs(tmp_path / "a", device="Other", code="json")) == {"Xaxpy": FAST_AXPY}
    result_file(tmp_path / "a/two.json", [measurement("Xaxpy", AXPY, OTHER_AXPY)])
    assert "disagree" in refusal("runs", tmp_path / "a", "--code", "c")


def test_a_risky_winner_is_applied_only_if_its_kernel_is_named(tmp_path):
    risky = "VW2=1 WGS2=64 WPT2=4"
    ts = kept(tmp_path, "lab", [measurement("XgemvFast", "VW2=1 WGS2=64 WPT2=1", risky, "m=256 n=256")])
    rows = ts.runs("lab", code="json")
    assert applied(rows) == {}
    assert "leaves out the winner of matrix × vector (XgemvFast)" in said(rows)
    assert applied(ts.runs("lab", kernel="xgemvfast", code="json")) == {"XgemvFast": risky}
    rows = ts.runs("lab", kernel="xgemvfast", code="cpp")
    assert "WARNING" in rows.attrs["code"]
    assert rows.attrs["warnings"][0].startswith("May give wrong results")


def test_code_does_not_lower_the_threshold_in_front_of_a_risky_xgemm(tmp_path):
    ts = kept(tmp_path, "lab", [measurement("Xgemm", RISKY_XGEMM, None, SQUARE, others={XGEMM: 9.0}), GEMM[1]])
    rows = ts.runs("lab", code="json")
    assert applied(rows) == {}
    assert "leaves out the winner of small/large threshold (GemmRoutine)" in said(rows)


def test_protect_batches(tmp_path):
    ts = kept(tmp_path, "lab", [*GEMM, measurement("Xaxpy", AXPY, FAST_AXPY)])
    rows = ts.runs("lab", code="json")
    assert applied(rows) == {"Xgemm": SMALL_TILES, "GemmRoutine": LOW, "Xaxpy": FAST_AXPY}
    assert rows.attrs["warnings"] == [strided_batches.WARNING]
    rows = ts.runs("lab", code="json", protect_batches=True)
    assert (applied(rows), rows.attrs["warnings"]) == ({"Xaxpy": FAST_AXPY}, [])


@pytest.mark.parametrize("version", ["1.5.3", "1.6.1", "unknown"])
def test_a_run_is_compared_with_its_own_library(version, tmp_path):
    ts = kept(tmp_path, "lab", [measurement("Xgemm", XGEMM, RISKY_XGEMM, SQUARE)], clblast_version=version)
    rows = ts.runs("lab")
    assert rows[["speedup", "shipped_parameters", "shipped_version"]].to_numpy().tolist() == [[4, XGEMM, version]]
    assert "up to 4.0× faster" in rows.attrs["verdict"]
    assert "1.7.0" not in rows.attrs["verdict"]
    assert "it also affects GEMM" in said(rows)
    at_newest = said(ts.runs("lab", at="1.7.0"))
    assert "may not hold for CLBlast 1.7.0" in at_newest
    assert "it also affects GEMM" not in at_newest


def test_the_verdict_passes_over_xgemmdirect_where_it_never_runs():
    rows = tunescope.open().runs("h100-reference", kernel="xgemmdirect")
    assert rows["problem"].str.contains("4096").any()
    assert "4096" not in rows.attrs["verdict"]


def test_the_verdict_passes_over_xgemmdirect_above_the_devices_own_threshold(tmp_path):
    direct = "KWID=2 MDIMAD=8 MDIMCD=8 NDIMBD=8 NDIMCD=8 PADA=1 PADB=1 VWMD=1 VWND=1 WGD={}".format
    sizes = {64: 2.0, 1900: 1.0}
    file = result_file(
        tmp_path / "lab.json",
        [measurement("XgemmDirect", direct(8), direct(32), f"k={n} m={n} n={n}", (4.0, ms)) for n, ms in sizes.items()],
    )
    rows = tunescope.open().runs(file)
    assert rows[["speedup", "runs_at_this_size"]].to_numpy().tolist() == [[2, True], [4, False]]
    assert "up to 2.0× faster" in rows.attrs["verdict"]


def test_an_unfinished_run_is_called_unfinished(tmp_path):
    file = result_file(tmp_path / "lab.json", complete=False)
    for arguments in (["runs", file], ["add", file], ["runs", "lab"], ["runs"]):
        printed = run(*arguments)
        assert "The run lab is unfinished, so it has no confirmed winners. To resume it" in printed.output
        assert "Nothing was confirmed" not in printed.output
    assert tunescope.open().runs("lab")["speedup"].isna().all()


def test_the_finished_run_replaces_the_unfinished_one_with_the_same_trials(tmp_path):
    ts = kept(tmp_path, "lab", complete=False)
    ts.add(result_file(tmp_path / "lab.json"), replace=True)
    assert applied(ts.runs("lab", code="json")) == {"Xaxpy": FAST_AXPY}


def test_a_run_that_an_older_release_marked_as_unfinished(tmp_path, home):
    member = Member("run.json", result_file(tmp_path / "run.json").read_bytes())
    source, store = ingest.to_source(ingest.read_run("old", [member])), Store(home)
    with store.changing():
        store.put([replace(source, details=source.details | {"unfinished": True})])
    assert "The run old is unfinished" in tunescope.open().runs("old").attrs["verdict"]


def test_kernels_without_a_comparison_are_not_called_the_fastest(tmp_path):
    failed = measurement("Xaxpy", AXPY, None, others={AXPY: "timed out"}) | {"verdict": None}
    cut_short = measurement("Xgemm", XGEMM, SMALL_TILES, SQUARE) | {"verdict": None}
    file = result_file(tmp_path / "lab.json", [failed, cut_short], notes=["The time ran out before Xdot 32."])
    text = said(tunescope.open().runs(file))
    assert "nothing could be measured for vector arithmetic (Xaxpy) in single precision" in text
    assert "did not get as far as comparing parameters for large matrix multiply (Xgemm) in single" in text
    assert "The time ran out before Xdot 32." in text
    assert "faster" not in text
    assert "nothing could be measured" in refusal("runs", file, "--code", "c")
    assert "It is unfinished. To resume it" in refusal("add", result_file(file, [], complete=False))


@pytest.mark.parametrize("name", ["h100-reference", "1.6.3"])
def test_a_stored_run_does_not_hide_what_a_later_release_ships_under_its_name(name, tmp_path, home):
    member = Member("run.json", result_file(tmp_path / "run.json").read_bytes())
    store = Store(home)
    with store.changing():
        store.put([ingest.to_source(ingest.read_run(name, [member]))])
    ts = tunescope.open()
    assert set(ts.runs("h100-reference")["vendor"]) == {"NVIDIA"}
    assert "1.6.3" in set(ts.versions()["version"])
    assert ts.runs(f"{name}-added")["best_parameters"].tolist() == [FAST_AXPY]
    assert f"tunescope remove {name}-added" in run("versions").stderr
    run("remove", f"{name}-added")
    assert (store.names(), run("versions").stderr) == ([], "")
