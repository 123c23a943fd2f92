"""For a fleet, in Python with pyclblast."""

import json
from collections.abc import Sequence

from etl.records import parse_parameters
from tunescope.devices.code.comments import PYTHON, about_device, about_override, about_version, commented
from tunescope.devices.code.naming import RULES
from tunescope.devices.code.overrides import DeviceOverrides, Override
from tunescope.devices.code.template import fill


def write(fleet: Sequence[DeviceOverrides], version: str) -> str:
    members = []
    for member in fleet:
        members += [
            *commented(PYTHON, about_device(member), indent=4),
            f"    {tuple(member.device)!a}: [",
            *override_lines(member.overrides, indent=8),
            "    ],",
        ]
    return fill(
        "fleet.py",
        heading=commented(PYTHON, about_version(version)),
        members=members,
        rules=[f"{name.upper()} = {json.dumps(rule, indent=4)}" for name, rule in RULES.items()],
        apply=fill("apply.py"),
    )


def override_lines(overrides: Sequence[Override], indent: int) -> list[str]:
    """The items of a list, each a kernel, a precision and its parameters."""
    lines = []
    for override in overrides:
        arguments = json.dumps([override.kernel, override.precision, parse_parameters(override.parameters)])
        lines += [*commented(PYTHON, about_override(override), indent), f"{' ' * indent}({arguments[1:-1]}),"]
    return lines
