"""The typed records that readers produce."""

from collections.abc import Mapping
from typing import NamedTuple

DEFAULT = "default"
LEVELS = ("device", "architecture", "vendor", "global")

Parameters = Mapping[str, int]


class Device(NamedTuple):
    """A device, or a default when `device` is "default"."""

    vendor: str
    device_type: str
    architecture: str
    device: str

    @property
    def level(self) -> str:
        if self.device != DEFAULT:
            return "device"
        if self.architecture != DEFAULT:
            return "architecture"
        return "vendor" if self.vendor != DEFAULT else "global"


class Entry(NamedTuple):
    """One line of a table."""

    kernel: str
    precision: int
    vendor: str
    device_type: str
    architecture: str
    device: str
    parameters: str

    @property
    def owner(self) -> Device:
        return Device(self.vendor, self.device_type, self.architecture, self.device)


GLOBAL_DEFAULT = Device(DEFAULT, DEFAULT, DEFAULT, DEFAULT)
DEVICE_COLUMNS = list(Device._fields)
KEY_COLUMNS = ["kernel", "precision", *DEVICE_COLUMNS]


def format_parameters(parameters: Parameters) -> str:
    """The one spelling of a parameter set: `KWG=32 KWI=2`, sorted by name."""
    return " ".join(f"{name}={parameters[name]}" for name in sorted(parameters))


def parse_parameters(text: str) -> dict[str, int]:
    """The inverse of `format_parameters`, for text that has passed a reader."""
    return {name: int(value) for name, _, value in (pair.partition("=") for pair in text.split())}
