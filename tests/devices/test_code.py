"""Generated code is compiled and run against the real CLBlast on PoCL, which poses as each kind of device."""

import ast
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from etl.readers.cpp_tables import read_tables
from etl.records import Device, format_parameters
from tests.conftest import answer, need
from tests.samples import table_text
from tunescope.devices.code import FORMS, DeviceOverrides, Override, for_device, for_fleet
from tunescope.devices.snippets import CURRENT, snippet

HERE = Path(__file__).parent
TARGET = "-DCL_TARGET_OPENCL_VERSION=120"
STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic", "-trigraphs"]
COMPILED_FORMS = ["c", "cpp", "preload"]
HOSTILE = 'é"); */ ??/\n#error $name {0} """\r\x1b /* \\'
XGEMM = "GEMMK=0 KREG=1 KWG=16 KWI=2 MDIMA=8 MDIMC=8 MWG=16 NDIMB=4 NDIMC=4 NWG=32 SA=1 SB=0 STRM=0 STRN=1 VWM=2 VWN=4"

# pyopencl's name for each of OpenCL's queries.
QUERIES = {
    "type": 0x1000,
    "name": 0x102B,
    "vendor": 0x102C,
    "extensions": 0x1030,
    "opencl_c_version": 0x103D,
    "compute_capability_major_nv": 0x4000,
    "compute_capability_minor_nv": 0x4001,
    "board_name_amd": 0x4038,
}
CPU, GPU, GPU_AND_DEFAULT = 2, 4, 5


def driver(vendor, name, device_type=GPU, extensions="cl_khr_fp64", **others):
    """What a driver answers."""
    return {"vendor": vendor, "name": name, "type": device_type, "extensions": extensions, **others}


def nvidia(name, major, minor):
    capability = {"compute_capability_major_nv": major, "compute_capability_minor_nv": minor}
    return driver("NVIDIA Corporation", name, extensions="cl_nv_device_attribute_query", **capability)


def amd(architecture, board):
    extension = "cl_amd_device_attribute_query"
    return driver("Advanced Micro Devices, Inc.", architecture, extensions=extension, board_name_amd=board)


def adreno(version):
    return driver("QUALCOMM", "QUALCOMM Adreno(TM)", opencl_c_version=version)


TITAN = Device("NVIDIA", "GPU", "SM7.5", "TITAN RTX")
FURY = Device("AMD", "GPU", "Fiji", "AMD Radeon R9 Fury X")
# A fleet's devices, each with a driver that it must match.
LISTED = {
    Device("NVIDIA", "GPU", "", "TITAN RTX"): nvidia("TITAN RTX", 12, 0),
    TITAN: nvidia("TITAN RTX", 7, 5),
    FURY: amd("gfx803", FURY.device),
    Device("AMD", "GPU", "default", FURY.device): driver("AMD", FURY.device),
    Device("QUALCOMM", "GPU", "OpenCL C 3.0 Adreno(TM) 730", "QUALCOMM Adreno(TM)"): adreno(
        "OpenCL C 3.0 Adreno(TM) 730"
    ),
    Device("Intel", "CPU", "default", "x" * 50): driver("GenuineIntel", "pthread-" + "x" * 60, CPU),
    Device("Intel", "CPU", "default", "y" * 49): driver("GenuineIntel", "y" * 49 + "é", CPU),
    Device("Intel", "default", "default", "Arc"): driver("Intel(R) Corporation", "Arc", GPU_AND_DEFAULT),
    Device(HOSTILE, "GPU", "default", HOSTILE): driver(HOSTILE, HOSTILE),
}
# Each differs from a listed device in one string.
NOT_LISTED = [
    nvidia("Titan RTX", 7, 5),
    nvidia("TITAN RTX ", 7, 5),
    amd("gfx906", FURY.device),
    adreno("OpenCL C 3.0 Adreno(TM) 740"),
    driver("Intel", "Arc"),
    driver("Mesa", FURY.device),
]


def marked(device):
    """Parameters that only this device has."""
    return f"WGS1={1000 + list(LISTED).index(device)} WGS2=16"


def member(device):
    overrides = [Override("Xdot", 32, marked(device), HOSTILE, HOSTILE), Override("Xgemm", 6464, XGEMM, "measured")]
    return DeviceOverrides(device, overrides)


FLEET = [member(device) for device in LISTED]


@pytest.fixture(scope="module")
def tools(tmp_path_factory):
    """A folder with the disguise, and the reader built for each form."""
    need(shutil.which("g++") and Path("/usr/include/clblast.h").exists(), "g++ and libclblast-dev")
    folder = tmp_path_factory.mktemp("tools")
    compile_in(folder, "gcc", "-shared", "-fPIC", HERE / "disguise.c", "-o", "disguise.so", "-ldl")
    compile_in(folder, "g++", "-c", HERE / "read_back.cpp", "-DAPPLY_C", "-o", "c.o")
    compile_in(folder, "g++", "-c", HERE / "read_back.cpp", "-DAPPLY_CPP", "-o", "cpp.o")
    compile_in(folder, "g++", HERE / "read_back.cpp", "-o", "plain", "-lclblast", "-lOpenCL")
    return folder


def compile_in(folder, *command):
    subprocess.run([*command, TARGET], cwd=folder, check=True)


def compile_strictly(folder, form, code, name, *flags):
    source = folder / (name + Path(FORMS[form].file_name).suffix)
    source.write_text(code, encoding="ascii")
    compiler = ["g++", "-std=c++11"] if form == "cpp" else ["gcc", "-std=c99"]
    compile_in(folder, *compiler, *STRICT, *flags, "-c", source)
    return folder / f"{name}.o"


def build(tools, folder, form, code):
    """A program with the code applied, and the libraries to preload into it."""
    compiled = compile_strictly(folder, form, code, "strict")
    if form != "preload":
        compile_in(folder, "g++", tools / f"{form}.o", compiled, "-o", "program", "-lclblast", "-lOpenCL")
        return folder / "program", []
    (folder / FORMS[form].file_name).write_text(code, encoding="ascii")
    subprocess.run(re.search(r"Build: (.*)", code)[1].split(), cwd=folder, check=True)
    return tools / "plain", [folder / "tuning-preload.so"]


def read_back(tools, built, answers, **variables):
    """Xdot 32 and Xgemm 6464 as the library holds them, and the finished process."""
    program, preloaded = built
    pocl = need(next(Path("/etc/OpenCL/vendors").glob("pocl*.icd"), None), "PoCL, an OpenCL driver")
    environment = {
        "OCL_ICD_VENDORS": str(pocl),
        "POCL_CACHE_DIR": str(tools),
        "LD_PRELOAD": " ".join(map(str, [*preloaded, tools / "disguise.so"])),
        **{f"ANSWER_{QUERIES[query]:X}": str(value) for query, value in answers.items()},
        **variables,
    }
    command = [program, "Xdot", "32", "Xgemm", "6464"]
    process = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)
    lines = [line.strip() for line in process.stdout.splitlines()]
    assert len(lines) == 2, process.stderr
    return lines, process


@pytest.fixture(scope="module")
def built_fleets(tools, tmp_path_factory):
    codes = {form: for_fleet(form, FLEET, HOSTILE) for form in COMPILED_FORMS}
    return {form: build(tools, tmp_path_factory.mktemp(form), form, code) for form, code in codes.items()}


@pytest.mark.parametrize("device", [TITAN, FURY])
def test_the_library_itself_takes_a_disguised_device_for_the_listed_one(tools, device):
    flags = ["--vendor", device.vendor, "--architecture", device.architecture, "--device", device.device]
    [entry] = answer("rows", *flags, "--kernel", "xgemm", "--precision", "6464", "--at", "1.5.3")
    (_, xgemm), _ = read_back(tools, (tools / "plain", []), LISTED[device])
    assert xgemm == entry["parameters"]


@pytest.mark.parametrize("form", COMPILED_FORMS)
def test_each_device_of_a_fleet_gets_its_own_parameters(tools, built_fleets, form):
    for device, answers in LISTED.items():
        lines, process = read_back(tools, built_fleets[form], answers)
        assert (lines, process.returncode, process.stderr) == ([marked(device), XGEMM], 0, "")


@pytest.mark.parametrize("form", COMPILED_FORMS)
def test_other_devices_are_left_alone(tools, built_fleets, form):
    pocl_as_it_is = {}
    for answers in [pocl_as_it_is, *NOT_LISTED]:
        untouched, _ = read_back(tools, (tools / "plain", []), answers)
        lines, process = read_back(tools, built_fleets[form], answers)
        assert (lines, process.returncode) == (untouched, 0)


def test_the_strings_that_preload_prints_select_the_real_device(tools, built_fleets, tmp_path):
    _, process = read_back(tools, built_fleets["preload"], {}, TUNESCOPE_VERBOSE="1")
    assert "not listed, 0 applied" in process.stderr
    pocl = member(TITAN)._replace(device=Device(*re.findall(r'"(.*?)"', process.stderr)))
    built = build(tools, tmp_path, "preload", for_device("preload", pocl, "1.5.3"))
    assert read_back(tools, built, {})[0] == [marked(TITAN), XGEMM]


def test_preload_needs_no_call_of_its_own_to_create_a_context(tools, built_fleets):
    assert read_back(tools, built_fleets["preload"], LISTED[TITAN], WITHOUT_CONTEXT="1")[0] == [marked(TITAN), XGEMM]


def test_preload_keeps_the_programs_own_overrides(tools, built_fleets):
    assert read_back(tools, built_fleets["preload"], LISTED[TITAN], OWN_OVERRIDE="1")[0] == ["WGS1=2 WGS2=2", XGEMM]


def test_preload_does_nothing_to_a_program_without_opencl(built_fleets):
    _, [library] = built_fleets["preload"]
    environment = {"LD_PRELOAD": str(library), "LD_BIND_NOW": "1"}
    assert subprocess.check_output(["/bin/echo", "hello"], env=environment, stderr=subprocess.STDOUT) == b"hello\n"


@pytest.mark.parametrize("form", COMPILED_FORMS)
def test_a_refused_override_is_reported_and_the_others_apply(tools, form, tmp_path):
    incomplete = Override("Xgemm", 32, "MWG=16", "")
    code = for_device(form, DeviceOverrides(TITAN, [incomplete, *member(TITAN).overrides]), HOSTILE)
    lines, process = read_back(tools, build(tools, tmp_path, form, code), LISTED[TITAN])
    assert lines == [marked(TITAN), XGEMM]
    if form == "preload":
        assert "CLBlast refused Xgemm 32 with status -2047" in process.stderr
    else:
        assert process.returncode == 1


@pytest.mark.parametrize("form", ["c", "cpp"])
def test_two_devices_files_link_with_the_flag_that_they_give(tools, form, tmp_path):
    other = for_device(form, FLEET[-1], "1.7.0")
    renamed = compile_strictly(tmp_path, form, other, "other", re.search(r"-D\w+=\w+", other)[0])
    titan = compile_strictly(tmp_path, form, for_device(form, member(TITAN), "1.7.0"), "titan")
    compile_in(tmp_path, "g++", tools / f"{form}.o", renamed, titan, "-o", "program", "-lclblast", "-lOpenCL")
    assert read_back(tools, (tmp_path / "program", []), {})[0] == [marked(TITAN), XGEMM]


@pytest.mark.parametrize("form", COMPILED_FORMS)
@pytest.mark.parametrize("write", [for_device, lambda form, member, version: for_fleet(form, [member], version)])
def test_code_with_nothing_to_override_builds_and_changes_nothing(tools, form, write, tmp_path):
    code = write(form, DeviceOverrides(TITAN, []), "1.7.0")
    assert "Nothing to override." in code
    untouched, _ = read_back(tools, (tools / "plain", []), LISTED[TITAN])
    assert read_back(tools, build(tools, tmp_path, form, code), LISTED[TITAN])[0] == untouched


def run_python(code, answers, monkeypatch, applied):
    """Appends to `applied` what pyclblast is given. Like the library, it refuses an incomplete Xgemm."""

    def override_parameters(device, kernel, precision, parameters):
        if kernel == "Xgemm" and "NWG" not in parameters:
            raise RuntimeError("kMissingOverrideParameter")
        applied.append((kernel, precision, format_parameters(parameters)))

    monkeypatch.setitem(sys.modules, "pyclblast", SimpleNamespace(override_parameters=override_parameters))
    scope = {}
    exec(code, scope)
    scope["override_tuning"](SimpleNamespace(**answers))
    return applied


def test_python_chooses_as_c_does(monkeypatch):
    code = for_fleet("python", FLEET, HOSTILE)
    for device, answers in LISTED.items():
        assert run_python(code, answers, monkeypatch, []) == [("Xdot", 32, marked(device)), ("Xgemm", 6464, XGEMM)]
    for answers in NOT_LISTED:
        assert run_python(code, answers, monkeypatch, []) == []


def test_python_raises_only_after_trying_every_override(monkeypatch):
    overrides = [Override("Xgemm", 32, "MWG=16", HOSTILE), Override("Xgemm", 64, XGEMM, "")]
    applied = []
    with pytest.raises(RuntimeError, match="Xgemm 32: kMissingOverrideParameter"):
        run_python(for_device("python", DeviceOverrides(TITAN, overrides), ""), {}, monkeypatch, applied)
    assert applied == [("Xgemm", 64, XGEMM)]


def test_json_holds_everything_as_data():
    device = Device("NVIDIA", "GPU", "SM8.9", HOSTILE)
    overrides = [Override("Xdot", 32, "WGS1=64 WGS2=8", "measured", "Careful.")]
    written = json.loads(for_device("json", DeviceOverrides(device, overrides, ["architecture"]), "1.7.0"))
    assert written["clblast_version"] == "1.7.0"
    assert written["naming"]["architecture_renames"]["gfx900"] == "Vega"
    override = {"kernel": "Xdot", "precision": 32, "parameters": {"WGS1": 64, "WGS2": 8}}
    override |= {"evidence": "measured", "warning": "Careful.", "problem": "", "slower_at": ""}
    assert written["devices"] == [{**device._asdict(), "assumed": ["architecture"], "overrides": [override]}]


def test_a_device_that_is_listed_twice_is_written_once_and_its_first_parameters_count():
    first = DeviceOverrides(TITAN, [Override("Xdot", 32, "WGS1=1 WGS2=1", "")])
    [device] = json.loads(for_fleet("json", [first, member(TITAN)], ""))["devices"]
    assert [format_parameters(override["parameters"]) for override in device["overrides"]] == ["WGS1=1 WGS2=1", XGEMM]


@pytest.mark.parametrize("form", [form for form in FORMS if form != "json"])
def test_code_names_its_device_version_assumptions_and_warnings(form):
    rows = pd.DataFrame(
        {
            "kernel": "Xgemm",
            "precision": [32, 64, 16],
            "parameters": [XGEMM, XGEMM, ""],
            "warning": ["Wrong.", None, ""],
        }
    )
    code = snippet(form, rows, TITAN, "1.6.3", ["device_type", "architecture"])
    assert "for CLBlast 1.6.3" in code
    assert "Device: TITAN RTX (vendor NVIDIA, type GPU, architecture SM7.5)." in code
    assert "Assumed, not reported: type, architecture." in code
    assert re.findall(r"WARNING: \S+", code) == ["WARNING: Wrong."]
    assert code.count(CURRENT) == 2


@pytest.mark.parametrize("form", FORMS)
def test_text_from_files_adds_no_line_and_no_control_character(form):
    def written(text):
        overrides = [Override("Xdot", 32, "WGS1=64 WGS2=8", text, text)]
        return for_device(form, DeviceOverrides(Device(text, text, text, text), overrides, [text]), text)

    hostile = written(HOSTILE + "\u2028\udcff")
    assert hostile.count("\n") == written("plain").count("\n")
    assert re.fullmatch(r"[ -~\n]*", hostile)
    if form == "python":
        assert ast.dump(ast.parse(hostile)) == ast.dump(ast.parse(written("plain")))


def test_table_lines_read_back_whatever_the_name():
    overrides = [Override("Xdot", 32, "WGS1=512 WGS2=16", HOSTILE, HOSTILE)]
    lines = for_device("table", DeviceOverrides(Device(HOSTILE, "GPU", "A1", HOSTILE), overrides), HOSTILE)
    entry = read_tables(table_text().replace('{ "A1", {\n', '{ "A1", {\n' + lines), "table")[0]
    assert (entry.device, entry.parameters) == (HOSTILE, "WGS1=512 WGS2=16")
