"""Writes the overrides as lines to paste into the tables in CLBlast's source."""

from collections.abc import Sequence

from etl.clblast.layout import entry_line, table_path, type_constant
from etl.records import parse_parameters
from tunescope.codegen.comments import CPP, about_device, about_file, about_override, commented
from tunescope.codegen.overrides import DeviceOverrides


def write(fleet: Sequence[DeviceOverrides], version: str) -> str:
    devices = "\n".join(map(_device_lines, fleet))
    return "\n".join([*commented(CPP, about_file(fleet, version)), devices])


def _device_lines(member: DeviceOverrides) -> str:
    vendor, device_type, architecture, name = member.device
    group = f'architecture "{architecture}"' if architecture else "the architecture that its driver reports"
    place = f'Each line goes under {type_constant(device_type)}, "{vendor}", {group}.'
    lines = commented(CPP, about_device(member))
    if member.overrides:
        lines += commented(CPP, [place])
    for override in member.overrides:
        first, *others = about_override(override) or [""]
        path = table_path(override.kernel, override.precision)
        lines += commented(CPP, [f"{path}: {first}".rstrip(), *others])
        lines.append(entry_line(name, parse_parameters(override.parameters)))
    return "\n".join([*lines, ""])
