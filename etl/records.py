"""The typed records that readers produce."""

from collections.abc import Mapping
from typing import NamedTuple

DEFAULT = "default"
LEVELS = ("device", "architecture", "vendor", "global")

Parameters = Mapping[str, int]
# A kernel and a precision.
TableKey = tuple[str, int]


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

    @property
    def is_default(self) -> bool:
        return self.device == DEFAULT

    @property
    def group(self) -> "Device":
        """The default of its architecture, which also stands for all devices of that architecture."""
        return self._replace(device=DEFAULT)

    def same_vendor_and_type(self, other: "Device") -> bool:
        return (self.vendor, self.device_type) == (other.vendor, other.device_type)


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

    @property
    def table(self) -> TableKey:
        return self.kernel, self.precision

    @property
    def key(self) -> tuple[str, int, str, str, str, str]:
        """What tells it from the other entries of its version: the values of `KEY_COLUMNS`."""
        return self.kernel, self.precision, self.vendor, self.device_type, self.architecture, self.device


GLOBAL_DEFAULT = Device(DEFAULT, DEFAULT, DEFAULT, DEFAULT)
DEVICE_COLUMNS = list(Device._fields)
GROUP_COLUMNS = ["vendor", "device_type", "architecture"]
KEY_COLUMNS = ["kernel", "precision", *DEVICE_COLUMNS]


def format_parameters(parameters: Parameters) -> str:
    """The one spelling of a parameter set: `KWG=32 KWI=2`, sorted by name."""
    return " ".join(f"{name}={parameters[name]}" for name in sorted(parameters))


def parse_parameters(text: str) -> dict[str, int]:
    """The inverse of `format_parameters`, for text that has passed a reader."""
    return {name: int(value) for name, _, value in (pair.partition("=") for pair in text.split())}
