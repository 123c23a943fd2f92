import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from benchmarks import suggestions
from etl.clblast.constraints import broken_constraints, exposed_to_gemmk_bug
from etl.clblast.resources import local_memory_bytes, work_group_shape
from etl.readers.cpp_tables import read_tables
from etl.readers.device_reports import Limits, Report
from etl.records import Device, format_parameters, parse_parameters
from tests.conftest import answer, need, run
from tests.samples import ENTRIES, HOSTILE, table_text, write
from tunescope.devices import snippets, suggest
from tunescope.filters import Filters
from tunescope.timings.evidence import stored_evidence

H100 = ["--vendor", "NVIDIA", "--type", "GPU", "--architecture", "SM9.0", "--device", "NVIDIA H100 80GB HBM3"]


def suggested(warehouse, report, version="1.7.0"):
    return suggest.suggest(warehouse, version, report, stored_evidence(warehouse), Filters(), 10)


def test_own_measurements_lead_and_only_they_claim_a_speedup():
    rows = {row["precision"]: row for row in answer("suggest", *H100, "--kernel", "xgemm", "--top", "1")}
    assert (rows["32"]["evidence"], rows["32"]["speedup"]) == ("measured", "1.515789")
    assert (rows["64"]["evidence"], rows["64"]["speedup"]) == ("inferred", "")
    assert "16" not in rows


def test_the_cards_own_entry_under_another_spelling_leads():
    flags = ["--kernel", "xgemm", "--precision", "32"]
    first = answer("suggest", "--device", "NVIDIA TITAN RTX", *flags)[0]
    assert first["parameters"] == answer("rows", "--device", "TITAN RTX", *flags)[0]["parameters"]
    assert answer("suggest", "--device", "TITAN RTX", *flags) == []


def test_every_candidate_meets_the_constraints_and_the_limits(warehouse):
    found = suggested(warehouse, Report(Device("Acme", "GPU", "", "New"), Limits(64, 4096, (64, 8), (16,))))
    assert set(found["precision"]) == {32, 64, 3232, 6464}
    for row in found.itertuples():
        parameters = parse_parameters(row.parameters)
        x, y, *_ = (*(work_group_shape(row.kernel, parameters) or (1,)), 1)
        assert not broken_constraints(row.kernel, parameters)
        assert x * y <= 64
        assert y <= 8
        assert (local_memory_bytes(row.kernel, row.precision, parameters) or 0) <= 4096


def test_an_old_library_is_not_offered_what_its_bug_breaks(warehouse):
    def exposed(version):
        found = suggested(warehouse, Report(Device("Intel", "GPU", "", "New")), version)
        return any(exposed_to_gemmk_bug(row.kernel, parse_parameters(row.parameters)) for row in found.itertuples())

    assert exposed("1.7.0")
    assert not exposed("1.5.3")


def test_suggestions_for_cards_that_are_left_out_come_within_1_4_of_the_best(shared):
    found = suggestions.evaluate(shared)
    for scenario in suggestions.SCENARIOS:
        assert suggestions.geometric_mean(found[scenario]) <= 1.40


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
def test_the_real_library_takes_the_generated_code(form, compiler, declaration, function, tmp_path):
    need(shutil.which("g++") and Path("/usr/include/clblast.h").exists(), "g++ and libclblast-dev")
    driver = need(next(Path("/etc/OpenCL/vendors").glob("pocl*.icd"), None), "PoCL, an OpenCL driver")
    write(tmp_path / f"tuning.{form}", snippets.snippet(form, CHOSEN, Device("a", "GPU", "b", HOSTILE)))
    write(tmp_path / "main.cpp", READER % (declaration, function))
    target = "-DCL_TARGET_OPENCL_VERSION=120"
    subprocess.run([compiler, target, "-Wall", "-Werror", "-c", f"tuning.{form}"], cwd=tmp_path, check=True)
    subprocess.run(["g++", target, "main.cpp", "tuning.o", "-lclblast", "-lOpenCL"], cwd=tmp_path, check=True)
    environment = {"OCL_ICD_VENDORS": str(driver), "POCL_CACHE_DIR": str(tmp_path)}
    printed = subprocess.check_output([tmp_path / "a.out"], text=True, env=environment)
    assert [line.strip() for line in printed.splitlines()] == CHOSEN["parameters"].tolist()


def test_the_python_code_passes_every_parameter(monkeypatch):
    calls, scope = [], {}
    monkeypatch.setitem(sys.modules, "pyclblast", SimpleNamespace(override_parameters=lambda *call: calls.append(call)))
    exec(snippets.snippet("python", CHOSEN, ENTRIES[0].owner), scope)
    scope["override_tuning"]("device")
    assert [[*call[1:3], format_parameters(call[3])] for call in calls] == CHOSEN.to_numpy().tolist()


def test_a_table_line_reads_back_whatever_the_name():
    lines = snippets.snippet("table", CHOSEN.tail(1), Device("A\n#error", "GPU", "A1", HOSTILE))
    text = table_text().replace('{ "A1", {\n', '{ "A1", {\n' + lines)
    assert read_tables(text, "t")[0][-2:] == (HOSTILE, "WGS1=512 WGS2=16")


def test_the_command_prints_code():
    assert '{"MWG", 64}' in run("suggest", *H100, "--kernel", "xgemm", "--precision", "32", "--code", "cpp").stdout
