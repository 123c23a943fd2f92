"""`lookup` and `suggest` answer for the driver and the CLBlast that the user has."""

import json

import pytest

import tunescope
from etl.clblast import strided_batches
from etl.readers.device_reports import read_reports
from tests.conftest import answer, page, refusal, words
from tests.samples import write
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
from tunescope.devices import snippets

ON_INTEL = CPU._replace(device=CPU.device.removeprefix("haswell-"))
SAXPY = {"kernel": "xaxpy", "precision": 32}
SQUARE = "k=256 m=256 n=256"
THRESHOLD = measurement("GemmRoutine", HIGH, LOW, "from=64 to=256")
GEMM = [measurement("Xgemm", XGEMM, SMALL_TILES, SQUARE), THRESHOLD]


def clinfo(folder, driver):
    fields = {
        "Device Name": CPU.device,
        "Device Vendor": "GenuineIntel",
        "Driver Version": driver,
        "Device Type": "CPU",
    }
    return write(folder / "clinfo.txt", "".join(f"  {label:<48}{value}\n" for label, value in fields.items()))


def test_another_drivers_run_is_not_measured_for_this_device(tmp_path):
    ts = kept(tmp_path, "pocl")
    for vendor in ("Intel", None):
        rows = ts.suggest(ON_INTEL.device, vendor=vendor, device_type="CPU", measured=True)
        assert rows.empty
        assert "under another driver" in said(rows)
    kept(tmp_path, "intel", [measurement("Xaxpy", AXPY, OTHER_AXPY)], device=ON_INTEL)
    assert applied(ts.suggest(CPU.device, measured=True, code="json")) == {"Xaxpy": FAST_AXPY}
    assert applied(ts.suggest(ON_INTEL.device, measured=True, code="json")) == {"Xaxpy": OTHER_AXPY}


def test_the_run_with_the_reports_driver_wins_and_a_difference_is_said(tmp_path):
    kept(tmp_path, "old")
    ts = kept(tmp_path, "new", [measurement("Xaxpy", AXPY, OTHER_AXPY)], driver="6.0")
    rows = ts.suggest(from_=clinfo(tmp_path, "3.1"), measured=True)
    (override,) = snippets.overrides_of(rows)
    assert (override.parameters, override.replaces) == (FAST_AXPY, AXPY)
    assert (override.driver, override.library_version) == ("3.1", "1.5.3")
    assert "was measured with" not in said(rows)
    for ask in (ts.lookup, ts.suggest):
        text = said(ask(from_=clinfo(tmp_path, "7.0")))
        assert "The run new was measured with driver 6.0, but this answer is for driver 7.0" in text


def test_a_result_file_and_clinfos_json_give_their_driver(tmp_path):
    assert read_reports(result_file(tmp_path / "r.json").read_text(), "r")[0].driver == "3.1"
    device = {"CL_DEVICE_NAME": "X", "CL_DEVICE_VENDOR": "V", "CL_DEVICE_TYPE": {"type": ["CL_DEVICE_TYPE_GPU"]}}
    device |= {"CL_DEVICE_MAX_WORK_GROUP_SIZE": 1, "CL_DEVICE_LOCAL_MEM_SIZE": 1, "CL_DEVICE_MAX_WORK_ITEM_SIZES": [1]}
    platform = dict.fromkeys(["CL_PLATFORM_NAME", "CL_PLATFORM_VENDOR", "CL_PLATFORM_VERSION"], "P")
    document = {"platforms": [platform], "devices": [{"online": [device | {"CL_DRIVER_VERSION": "9.9"}]}]}
    assert read_reports(json.dumps(document), "r")[0].driver == "9.9"


def test_at_prefers_a_run_of_that_version_and_says_when_there_is_none(tmp_path):
    kept(tmp_path, "old")
    ts = kept(tmp_path, "new", [measurement("Xaxpy", AXPY, OTHER_AXPY)], clblast_version="1.7.0")
    assert applied(ts.suggest(CPU.device, measured=True, code="json", at="1.5.3")) == {"Xaxpy": FAST_AXPY}
    assert "with CLBlast 1.7.0, but this answer is for CLBlast 1.6.3" in said(ts.lookup(CPU.device, at="1.6.3"))


@pytest.mark.parametrize("version", ["1.5.3", "1.6.1", "unknown"])
def test_answers_are_for_the_library_that_was_measured(version, tmp_path):
    ts = kept(tmp_path, "lab", clblast_version=version)
    rows = ts.lookup(CPU.device, **SAXPY)
    assert rows[["level", "parameters", "measured_ms"]].to_numpy().tolist() == [["library", AXPY, 4]]
    rows = ts.suggest(CPU.device, measured=True)
    assert rows["speedup"].tolist() == [4]
    assert version in rows.attrs["verdict"]
    assert ("has no tables for" in said(rows)) == (version != "1.5.3")


def test_warnings_are_for_the_library_that_was_measured(tmp_path):
    ts = kept(tmp_path, "lab", [measurement("Xgemm", RISKY_XGEMM, XGEMM, SQUARE)], clblast_version="1.6.1")
    for protect_batches in (False, True):
        rows = ts.lookup(CPU.device, routine="sgemm", protect_batches=protect_batches)
        assert "that CLBlast 1.6.1 gives" in rows.attrs["warnings"][0]
        assert "it also affects GEMM" in rows.attrs["warnings"][0]


def test_the_pages_follow_the_measured_library_until_a_version_is_chosen(tmp_path):
    kept(tmp_path, "lab")
    assert "up to 4.0× faster than what CLBlast 1.5.3 ships" in words(page("runs", run="lab")).replace("\\", "")
    assert "did not time what CLBlast 1.7.0" in words(page("runs", run="lab", version="1.7.0")).replace("\\", "")
    assert "CLBlast 1.5.3" in words(page("device", device=CPU.device)).replace("\\", "")
    assert "CLBlast 1.5.3" in page("device", device=CPU.device, view="code").code[0].value
    assert "is for driver 7.0" in words(page("device", device=CPU.device, driver="7.0")).replace("\\", "")


def test_an_unfinished_run_is_no_evidence_and_is_called_unfinished(tmp_path):
    ts = kept(tmp_path, "lab", complete=False)
    texts = [said(ts.lookup(CPU.device)), said(ts.suggest(CPU.device, measured=True)), words(page("runs", run="lab"))]
    for text in texts:
        assert "The run lab is unfinished" in text
        assert not any(claim in text for claim in ("nothing was faster", "no gain", "Nothing was confirmed"))


def test_protect_batches_and_its_warning(tmp_path):
    ts = kept(tmp_path, "lab", GEMM)
    assert strided_batches.WARNING in ts.suggest(CPU.device, measured=True, code="c").attrs["warnings"]
    assert strided_batches.WARNING not in ts.suggest(CPU.device, measured=True).attrs["warnings"]
    assert strided_batches.WARNING in ts.lookup(CPU.device, at="1.7.0", code="c").attrs["warnings"]
    assert strided_batches.WARNING not in ts.lookup(CPU.device, routine="sgemm", code="c").attrs["warnings"]
    for ask in (ts.lookup, ts.suggest):
        rows = ask(CPU.device, routine="sgemm", code="json", protect_batches=True)
        assert "XgemmDirect" in applied(rows)
        assert not {"Xgemm", "GemmRoutine"} & applied(rows).keys()
        assert strided_batches.WARNING not in rows.attrs["warnings"]
    asked = {"device": CPU.device, "view": "code", "routine": "sgemm", "measured": "false"}
    assert "turn on Protect batches" in words(page("device", **asked))
    protected = page("device", **asked, protect="true")
    assert "turn on Protect batches" not in words(protected)
    assert "GemmRoutine" not in protected.code[0].value


def test_no_lower_threshold_in_front_of_a_risky_xgemm(tmp_path):
    xgemm = measurement("Xgemm", RISKY_XGEMM, XGEMM, SQUARE)
    ts = kept(tmp_path, "lab", [xgemm, THRESHOLD], clblast_version="1.7.0")
    asked = {"measured": True, "code": "json"}
    assert applied(ts.suggest(CPU.device, **asked)) == {"Xgemm": XGEMM, "GemmRoutine": LOW}
    alone = ts.suggest(CPU.device, kernel="gemmroutine", **asked)
    assert applied(alone) == {}
    assert "The fastest small/large threshold (GemmRoutine) in single precision measured" in said(alone)
    assert applied(ts.suggest(CPU.device, kernel="gemmroutine", routine="gemm", **asked)) == {"GemmRoutine": LOW}


def test_every_repeated_routine_counts(tmp_path):
    kept(tmp_path, "lab", [measurement("Xgemm", XGEMM, RISKY_XGEMM, SQUARE)], clblast_version="1.7.0")
    asked = ["suggest", "--device", CPU.device, "--measured"]
    assert [row["parameters"] for row in answer(*asked, "--routine", "sgemm")] == [RISKY_XGEMM]
    assert answer(*asked, "--routine", "ssyrk", "--routine", "sgemm") == []
    rows = answer("lookup", "--device", CPU.device, "--routine", "saxpy", "--routine", "sdot")
    assert [(row["kernel"], row["precision"]) for row in rows] == [("Xaxpy", "32"), ("Xdot", "32")]


@pytest.mark.parametrize("others", [None, {FAST_AXPY: 9.0}], ids=["not timed at the larger size", "slower there"])
def test_a_winner_that_code_leaves_out_is_named(others, tmp_path):
    larger = measurement("Xaxpy", AXPY, None, "n=1048576", others={OTHER_AXPY: 5.0} | (others or {}))
    rows = kept(tmp_path, "lab", [larger, measurement("Xaxpy", AXPY, FAST_AXPY)]).suggest(
        CPU.device, measured=True, code="json"
    )
    assert applied(rows) == {}
    assert "leaves out the first candidate for vector arithmetic (Xaxpy) in single precision at n=4096" in said(rows)


def test_with_no_device_the_installed_library_is_asked(pocl):
    ts = tunescope.open()
    rows = ts.lookup(precision=32)
    assert rows["device"][0] in set(ts.measure(list=True)["device"])
    assert rows["is_from_library"].all()
    assert "installed on this machine" in said(rows)
    assert not ts.lookup(precision=32, at="1.7.0")["is_from_library"].any()


def test_with_no_device_and_no_driver_the_error_has_the_cause_and_the_way_out(tmp_path, monkeypatch):
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path))
    error = refusal("lookup")
    assert "OpenCL" in error
    assert "Name a device with --device" in error
