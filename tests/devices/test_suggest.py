import re
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from benchmarks import suggestions
from etl.readers.cpp_tables import read_tables
from etl.readers.device_reports import Limits, Report
from etl.records import GLOBAL_DEFAULT, Device, Entry, format_parameters, parse_parameters
from etl.storage import warehouse as warehouses
from tests.conftest import answer, h100_times, need, rows_of, run
from tests.samples import HOSTILE, table_text, tuner_file, write
from tunescope.core.filters import Filters
from tunescope.devices import snippets, suggest
from tunescope.timings.evidence import stored_evidence

H100 = ["--vendor", "NVIDIA", "--type", "GPU", "--architecture", "SM9.0", "--device", "NVIDIA H100 80GB HBM3"]


def suggested(warehouse, report, version="1.7.0"):
    return suggest.suggest(warehouse, version, report, stored_evidence(warehouse), Filters(), 10)


def test_own_measurements_lead_and_only_they_claim_a_speedup():
    rows = answer("suggest", *H100, "--top", "1")
    single = {row["problem"]: row for row in rows if (row["kernel"], row["precision"]) == ("Xgemm", "32")}
    whole_call, bare_kernel = "m=4096 n=4096 k=4096 column-major NT", "m=1024 n=1024 k=1024"
    assert list(single) == [whole_call, f"{bare_kernel} column-major NT", bare_kernel]
    assert float(single[whole_call]["speedup"]) == pytest.approx(2.01, abs=0.03)
    assert single[bare_kernel]["speedup"] == "1.515789"
    assert {row["evidence"] for row in rows if row["speedup"]} == {"measured"}
    assert {row["evidence"] for row in rows if row["kernel"] == "Xconvgemm"} == {"inferred"}
    assert "16" not in {row["precision"] for row in rows}


@pytest.mark.parametrize("card", ["NVIDIA H200", "NVIDIA GH200 480GB", "NVIDIA H100 PCIe"])
@pytest.mark.parametrize("precision", [32, 64])
def test_an_unlisted_hopper_card_is_first_offered_what_is_fast_on_the_h100(card, precision):
    result = run("suggest", "--device", card, "--kernel", "xgemm", "--precision", precision, "--format", "csv")
    first, times = rows_of(result.stdout)[0], h100_times("Xgemm", precision)
    assert times[first["parameters"]] <= 1.10 * min(times.values())
    assert (first["device"], first["evidence"]) == (card, "measured elsewhere")
    assert first["measured_ms"] == first["speedup"] == first["warning"] == ""
    assert "These are times on an H100." in result.stderr


@pytest.mark.parametrize("card", ["NVIDIA H200", "NVIDIA H100 80GB HBM3"])
def test_without_a_size_the_first_offer_is_fast_at_both_sizes_of_the_reference(card):
    first = answer("suggest", "--device", card, "--kernel", "xgemm", "--precision", 32)[0]["parameters"]
    for side in (1024, 4096):
        times = h100_times("Xgemm", 32, side)
        assert times[first] <= 1.10 * min(times.values())


def test_the_table_of_candidates_shows_the_times_that_its_notes_speak_of():
    def columns(device):
        return run("suggest", "--device", device, "--routine", "sgemm").stdout.splitlines()[0].split()

    assert {"speedup", "reference_slowdown"}.intersection(columns("RTX 5060")) == {"reference_slowdown"}
    assert {"speedup", "reference_slowdown"}.intersection(columns("H100")) == {"speedup"}
    assert {"speedup", "reference_slowdown"}.isdisjoint(columns("AMD Radeon RX 6800"))


def test_a_size_also_picks_among_the_problems_of_another_card():
    flags = ["--device", "NVIDIA H200", "--kernel", "xgemm", "--precision", 32, "--size", 900, 900, 900]
    result = run("suggest", *flags, "--format", "csv")
    times = h100_times("Xgemm", 32, 1024)
    assert rows_of(result.stdout)[0]["parameters"] == min(times, key=times.get)
    assert "nearest to m=900 n=900 k=900" in result.stderr


def test_the_cards_own_entry_under_another_spelling_leads():
    flags = ["--kernel", "xgemm", "--precision", "32"]
    first = answer("suggest", "--device", "NVIDIA TITAN RTX", *flags)[0]
    assert first["parameters"] == answer("rows", "--device", "TITAN RTX", *flags)[0]["parameters"]
    assert answer("suggest", "--device", "TITAN RTX", *flags) == []


def test_a_candidate_beyond_a_limit_or_a_constraint_is_passed_over(tmp_path):
    def xger(name, parameters):
        return Entry("Xger", 32, "Acme", "GPU", "A1", name, parameters)

    fits, too_many, too_tall = "WGS1=8 WGS2=8 WPT=1", "WGS1=128 WGS2=1 WPT=1", "WGS1=4 WGS2=16 WPT=1"
    entries = [xger("a", too_many), xger("b", too_tall), xger("c", fits), Entry("Xger", 32, *GLOBAL_DEFAULT, too_many)]
    run("add", write(tmp_path / "acme.hpp", table_text(entries)))

    def offered(limits):
        report = Report(Device("Acme", "GPU", "A1", "New"), limits)
        return set(suggested(warehouses.current(), report, "acme")["parameters"])

    assert offered(Limits()) == {fits, too_many, too_tall}
    assert offered(Limits(64)) == {fits, too_tall}
    assert offered(Limits(64, None, (64, 8))) == {fits}


def test_gemm_candidates_fit_a_small_device(warehouse):
    found = suggested(warehouse, Report(Device("Acme", "GPU", "", "New"), Limits(64, 4096, (64, 8), (16,))))
    assert set(found["precision"]) == {32, 64, 3232, 6464}
    single = [parse_parameters(text) for text in found.query("kernel == 'Xgemm' and precision == 32")["parameters"]]
    assert len(single) == 4
    for p in single:  # the rules of CLBlast's kernel, written out
        assert p["MDIMC"] * p["NDIMC"] <= 64
        assert 4 * p["KWG"] * (p["SA"] * p["MWG"] + p["SB"] * p["NWG"]) <= 4096
        assert p["MWG"] % (p["MDIMC"] * p["VWM"]) == p["NWG"] % (p["NDIMC"] * p["VWN"]) == p["KWG"] % p["KWI"] == 0


def second_kernel_tiles(*flags):
    """The candidates that use the second GEMM kernel with a tile that is not square."""
    rows = answer("suggest", "--device", "Intel(R) Arc(TM) B580 Graphics", "--kernel", "xgemm", "--top", 20, *flags)
    return [row for row in rows if (p := parse_parameters(row["parameters"]))["GEMMK"] and p["MWG"] != p["NWG"]]


def test_a_risky_candidate_needs_a_routine_that_it_cannot_break(clone):
    assert second_kernel_tiles() == second_kernel_tiles("--routine", "gemmbatched") == []
    offered = second_kernel_tiles("--routine", "sgemm")
    assert {row["precision"] for row in offered} == {"32"}
    assert all("GEMMBATCHED" in row["warning"] for row in offered)
    assert second_kernel_tiles("--routine", "sgemm", "--at", "1.5.3") == []
    run("add", clone, "--as", "fork")
    assert second_kernel_tiles("--routine", "sgemm", "--at", "fork") == []


def test_a_ratio_stays_within_one_problem(tmp_path):
    device = [
        "--vendor",
        "Acme",
        "--architecture",
        "A1",
        "--device",
        "Rocket Two",
        "--kernel",
        "xaxpy",
        "--precision",
        32,
    ]
    (gets,) = answer("lookup", *device)
    current, faster = parse_parameters(gets["parameters"]), {"VW": 8, "WGS": 2048, "WPT": 8}
    for name, n, results in (("small", 1024, [(faster, 0.01)]), ("large", 10**8, [(current, 2.0), (faster, 1.0)])):
        run("add", write(tmp_path / f"{name}.json", tuner_file(results, "xaxpy", "XaxpyFastest", arg_n=str(n))))
    speedups = {row["problem"]: row["speedup"] for row in answer("suggest", *device)}
    assert speedups == {"n=100000000": "2.0", "n=1024": ""}
    assert "takes 2.00 times as long as it could, at n=100000000" in run("lookup", *device).stderr


def test_a_size_picks_the_nearest_measured_problem(shared):
    run("add", shared / "cases/runs/two-shapes")
    (timed, _) = answer("runs", "two-shapes")
    flags = [f"--vendor={timed['vendor']}", f"--architecture={timed['architecture']}", f"--device={timed['device']}"]
    flags += ["--kernel", "xgemm", "--precision", 32, "--top", 1]

    def winners(*size):
        rows = answer("suggest", *flags, *size)
        return {row["problem"]: parse_parameters(row["parameters"])["MWG"] for row in rows}

    assert winners() == {"m=64 n=50176 k=160": 16, "m=2048 n=2048 k=2048": 64}
    assert winners("--size", 128, 40000, 128) == {"m=64 n=50176 k=160": 16}
    assert winners("--size", 4096, 4096, 4096) == {"m=2048 n=2048 k=2048": 64}
    assert (
        "measured for large matrix multiply (Xgemm) in single precision at m=2048 n=2048 k=2048"
        in run("suggest", *flags, "--size", 999, 999, 999).stderr
    )


@pytest.mark.slow
def test_suggestions_for_cards_that_are_left_out_come_within_1_32_of_the_best(shared):
    cards = suggestions.evaluate(shared)
    assert len(cards) == 4
    for scenario in suggestions.SCENARIOS:
        assert round(suggestions.geometric_mean(cards[scenario]), 2) <= 1.32
        assert suggestions.geometric_mean(cards[f"{scenario}: first, moved"]) <= 1.45


CHOSEN = pd.DataFrame(
    [
        (
            "Xgemm",
            32,
            "GEMMK=0 KREG=1 KWG=32 KWI=2 MDIMA=8 MDIMC=16 MWG=128 NDIMB=32 NDIMC=8 "
            "NWG=128 SA=1 SB=0 STRM=1 STRN=0 VWM=8 VWN=4",
        ),
        ("GemmRoutine", 6464, "XGEMM_MIN_INDIRECT_SIZE=77"),
        ("Xdot", 3232, "WGS1=512 WGS2=16"),
    ],
    columns=["kernel", "precision", "parameters"],
)
READER = """
#include <clblast.h>
#include <cstdio>
#include <map>
%s
int main() {
  cl_platform_id platform;
  cl_device_id device;
  if (clGetPlatformIDs(1, &platform, nullptr)) return 8;
  if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr)) return 9;
  if (static_cast<int>(%s(device))) return 1;
  for (auto table : {std::make_pair("Xgemm", 32), std::make_pair("GemmRoutine", 6464), std::make_pair("Xdot", 3232)}) {
    std::unordered_map<std::string, size_t> found;
    clblast::RetrieveParameters(device, table.first, static_cast<clblast::Precision>(table.second), found);
    for (auto& pair : std::map<std::string, size_t>(found.begin(), found.end()))
      printf("%%s=%%zu ", pair.first.c_str(), pair.second);
    printf("\\n");
  }
}
"""


@pytest.mark.parametrize(
    ("form", "compiler", "declaration", "function"),
    [
        ("cpp", "g++", "clblast::StatusCode OverrideTuning(cl_device_id);", "OverrideTuning"),
        ("c", "gcc", 'extern "C" int override_tuning(cl_device_id);', "override_tuning"),
    ],
)
def test_the_real_library_takes_the_generated_code(form, compiler, declaration, function, pocl_icd, tmp_path):
    need(shutil.which("g++") and Path("/usr/include/clblast.h").exists(), "g++ and libclblast-dev")
    write(tmp_path / f"tuning.{form}", snippets.snippet(form, CHOSEN, Device("a", "GPU", "b", HOSTILE)))
    write(tmp_path / "main.cpp", READER % (declaration, function))
    target = "-DCL_TARGET_OPENCL_VERSION=120"
    subprocess.run([compiler, target, "-Wall", "-Werror", "-c", f"tuning.{form}"], cwd=tmp_path, check=True)
    subprocess.run(["g++", target, "main.cpp", "tuning.o", "-lclblast", "-lOpenCL"], cwd=tmp_path, check=True)
    environment = {"OCL_ICD_VENDORS": pocl_icd, "POCL_CACHE_DIR": str(tmp_path)}
    printed = subprocess.check_output([tmp_path / "a.out"], text=True, env=environment)
    assert [line.strip() for line in printed.splitlines()] == CHOSEN["parameters"].tolist()


def test_a_table_line_reads_back_whatever_the_name():
    lines = snippets.snippet("table", CHOSEN.tail(1), Device("A\n#error", "GPU", "A1", HOSTILE))
    text = table_text().replace('{ "A1", {\n', '{ "A1", {\n' + lines)
    assert read_tables(text, "t")[0][-2:] == (HOSTILE, "WGS1=512 WGS2=16")


def test_the_command_prints_code():
    one_size = ["--size", 4096, 4096, 4096]
    code = run("suggest", *H100, "--kernel", "xgemm", "--precision", "32", *one_size, "--code", "cpp").stdout
    times = h100_times("Xgemm", 32)
    assert format_parameters(dict(re.findall(r'\{"(\w+)", (\d+)\}', code))) == min(times, key=times.get)
