"""For one device: a function with a call per override. One that is refused does not stop the others."""

from etl.clblast.layout import c_string
from etl.clblast.names import PRECISIONS
from etl.records import parse_parameters
from tunescope.devices.code import python_fleet
from tunescope.devices.code.comments import CPP, PYTHON, C, about_device, about_override, about_version, commented
from tunescope.devices.code.overrides import DeviceOverrides
from tunescope.devices.code.template import fill

_USE = "Call once per device, before its first CLBlast routine. Tries every override, and returns the first failure."
# Not a weak symbol: the linker would keep one file's function, and give its parameters to the other file's device.
_LINKING = "To link this beside another device's file, rename the function: compile with -D{}=YourName."


def cpp(member: DeviceOverrides, version: str) -> str:
    lines = [
        *commented(CPP, about_version(version) + about_device(member)),
        "#include <clblast.h>",
        "",
        *commented(CPP, [_USE, _LINKING.format("OverrideTuning")]),
        "clblast::StatusCode OverrideTuning(cl_device_id device) {",
        "  auto result = clblast::StatusCode::kSuccess;",
        "  auto status = result;" if member.overrides else "  (void)device;",
    ]
    for override in member.overrides:
        parameters = parse_parameters(override.parameters)
        pairs = ", ".join(f"{{{c_string(name)}, {value}}}" for name, value in parameters.items())
        lines += [
            *commented(CPP, about_override(override), indent=2),
            f"  status = clblast::OverrideParameters(device, {c_string(override.kernel)}, "
            f"clblast::Precision::{PRECISIONS[override.precision].constant},",
            f"      {{{pairs}}});",
            "  if (result == clblast::StatusCode::kSuccess) result = status;",
        ]
    return "\n".join([*lines, "  return result;", "}", ""])


def c(member: DeviceOverrides, version: str) -> str:
    lines = [
        *commented(C, about_version(version) + about_device(member)),
        "#include <clblast_c.h>",
        "",
        *commented(C, [_USE, _LINKING.format("override_tuning")]),
        "CLBlastStatusCode override_tuning(cl_device_id device) {",
        "  CLBlastStatusCode result = CLBlastSuccess;",
        "  CLBlastStatusCode status;" if member.overrides else "  (void)device;",
    ]
    for override in member.overrides:
        parameters = parse_parameters(override.parameters)
        constant = "CLBlastPrecision" + PRECISIONS[override.precision].constant.removeprefix("k")
        lines += [
            *commented(C, about_override(override), indent=2),
            "  {",
            f"    const char* names[] = {{{', '.join(map(c_string, parameters))}}};",
            f"    const size_t values[] = {{{', '.join(map(str, parameters.values()))}}};",
            f"    status = CLBlastOverrideParameters(device, {c_string(override.kernel)}, {constant},",
            f"                                       {len(parameters)}, names, values);",
            "    if (result == CLBlastSuccess) result = status;",
            "  }",
        ]
    return "\n".join([*lines, "  return result;", "}", ""])


def python(member: DeviceOverrides, version: str) -> str:
    return fill(
        "device.py",
        heading=commented(PYTHON, about_version(version) + about_device(member)),
        overrides=python_fleet.override_lines(member.overrides, indent=4),
        apply=fill("apply.py"),
    )
