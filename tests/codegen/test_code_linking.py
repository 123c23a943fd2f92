"""The C and C++ forms work as headers and as source files, and two devices' files are never mixed up."""

import subprocess

import pytest

from tests.codegen.building import (
    FURY,
    LISTED,
    STRICT,
    TARGET,
    TITAN,
    XGEMM,
    compile_strictly,
    for_fleet_of_one,
    marked,
    member,
    read_back,
)
from tunescope.codegen import for_device

FUNCTIONS = {"c": "override_tuning", "cpp": "OverrideTuning"}
INCLUDE = '#include "{}.h"\n'
# What the compilers of Windows and macOS leave undefined.
NOT_LINUX = ["-U__ELF__", "-U__linux__"]

pytestmark = [pytest.mark.parametrize("form", FUNCTIONS)]
one_device_and_fleet = pytest.mark.parametrize("write", [for_device, for_fleet_of_one])


def measured(device):
    return member(device)._replace(overrides=[each._replace(driver="1") for each in member(device).overrides])


def including(folder, form, write, device, name, *flags, times=1):
    """An object file whose source includes the device's code."""
    (folder / f"{name}.h").write_text(write(form, measured(device), "1.7.0"), encoding="ascii")
    return compile_strictly(folder, form, INCLUDE.format(name) * times, name, *flags)


def link(tools, folder, form, *arguments):
    """Links with the reader, which only declares the function."""
    command = ["g++", tools / f"{form}.o", *arguments, "-o", folder / "program", "-lclblast", "-lOpenCL"]
    return subprocess.run(command, capture_output=True, text=True)


def applied(tools, folder):
    return read_back(tools, (folder / "program", []), LISTED[TITAN])[0]


@one_device_and_fleet
def test_a_file_can_be_included_twice_and_in_two_files_and_also_be_compiled(tools, tmp_path, form, write):
    first = including(tmp_path, form, write, TITAN, "first", "-O2", times=2)
    second = including(tmp_path, form, write, TITAN, "second")
    source = compile_strictly(tmp_path, form, write(form, measured(TITAN), "1.7.0"), "source")
    for objects in ([first], [first, second], [first, source, second]):
        assert link(tools, tmp_path, form, *objects).stderr == ""
        assert applied(tools, tmp_path) == [marked(TITAN), XGEMM]


@one_device_and_fleet
def test_two_devices_headers_link_only_if_one_is_renamed(tools, tmp_path, form, write):
    titan, fury = including(tmp_path, form, write, TITAN, "titan"), including(tmp_path, form, write, FURY, "fury")
    source = compile_strictly(tmp_path, form, write(form, measured(TITAN), "1.7.0"), "source")
    for other in (titan, source):
        refused = link(tools, tmp_path, form, fury, other)
        assert refused.returncode and f"{FUNCTIONS[form]}_is_in_two_different_files" in refused.stderr
    renamed = including(tmp_path, form, write, FURY, "fury", f"-D{FUNCTIONS[form]}=for_fury")
    assert link(tools, tmp_path, form, renamed, titan).stderr == ""
    assert applied(tools, tmp_path) == [marked(TITAN), XGEMM]


def test_link_time_optimization_also_tells_copies_from_different_files(tools, tmp_path, form):
    devices = {"first": TITAN, "second": TITAN, "other": FURY}
    first, second, other = (
        including(tmp_path, form, for_device, each, name, "-flto") for name, each in devices.items()
    )
    assert link(tools, tmp_path, form, "-flto", first, second).returncode == 0
    assert "_is_in_two_different_files" in link(tools, tmp_path, form, "-flto", first, other).stderr


def test_two_devices_can_share_a_source_file_under_two_names(tools, tmp_path, form):
    for name, device in {"titan": TITAN, "fury": FURY}.items():
        (tmp_path / f"{name}.h").write_text(for_device(form, measured(device), "1.7.0"), encoding="ascii")
    function = FUNCTIONS[form]
    text = f"#define {function} for_fury\n{INCLUDE.format('fury')}#undef {function}\n{INCLUDE.format('titan')}"
    assert link(tools, tmp_path, form, compile_strictly(tmp_path, form, text, "both")).stderr == ""
    assert applied(tools, tmp_path) == [marked(TITAN), XGEMM]


@one_device_and_fleet
def test_without_weak_symbols_each_including_file_has_its_own_function(tools, tmp_path, form, write):
    included = including(tmp_path, form, write, FURY, "included", *NOT_LINUX)
    source = compile_strictly(tmp_path, form, write(form, measured(TITAN), "1.7.0"), "source", *NOT_LINUX)
    assert link(tools, tmp_path, form, included, source).stderr == ""
    assert applied(tools, tmp_path) == [marked(TITAN), XGEMM]
    exported = including(tmp_path, form, write, TITAN, "exported", *NOT_LINUX, "-DTUNING_LINKAGE=")
    assert link(tools, tmp_path, form, included, exported).stderr == ""


def test_measured_code_for_one_device_needs_only_clblast(tools, tmp_path, form):
    source = tmp_path / f"main.{form}"
    main = f"int main(int count, char** words) {{ return count > 1 && (int){FUNCTIONS[form]}((cl_device_id)words); }}\n"
    source.write_text(for_device(form, measured(TITAN), "1.7.0") + main, encoding="ascii")
    compiler = ["g++", "-std=c++11"] if form == "cpp" else ["gcc", "-std=c99"]
    subprocess.run([*compiler, *STRICT, TARGET, source, "-lclblast"], cwd=tmp_path, check=True)
    assert subprocess.run([tmp_path / "a.out"]).returncode == 0
