"""The overrides as data, for a program that applies them itself."""

import json
from collections.abc import Sequence

from etl.records import parse_parameters
from tunescope.devices.code.naming import RULES
from tunescope.devices.code.overrides import DeviceOverrides


def write(fleet: Sequence[DeviceOverrides], version: str) -> str:
    devices = [
        {
            **member.device._asdict(),
            "assumed": list(member.assumed),
            "overrides": [
                override._asdict() | {"parameters": parse_parameters(override.parameters)}
                for override in member.overrides
            ],
        }
        for member in fleet
    ]
    return json.dumps({"clblast_version": version, "naming": RULES, "devices": devices}, indent=2) + "\n"
