"""Reproduces how CLBlast searches a table for a device's entry (src/database/database.cpp)."""

from collections.abc import Container
from functools import lru_cache

from etl.clblast.names import ARCHITECTURE_RENAMES, DROPPED_FROM_NAME, NAME_LENGTH, VENDOR_RENAMES
from etl.records import DEFAULT, GLOBAL_DEFAULT, Device

# All Adrenos report this name, so this entry matches any Adreno that has no entry under its architecture.
_BARE_ADRENO = Device("QUALCOMM", "GPU", DEFAULT, "QUALCOMM Adreno(TM)")


def as_searched(reported: Device) -> Device:
    """Converts the four strings that OpenCL reports to those that CLBlast searches for."""
    name = reported.device.replace(DROPPED_FROM_NAME, "", 1)
    return Device(
        VENDOR_RENAMES.get(reported.vendor, reported.vendor),
        reported.device_type,
        ARCHITECTURE_RENAMES.get(reported.architecture, reported.architecture) or DEFAULT,
        name.encode(errors="replace")[:NAME_LENGTH].decode(errors="ignore"),
    )


@lru_cache(maxsize=16384)
def search_path(device: Device) -> tuple[Device, ...]:
    """Returns the entries that CLBlast tries, in order. Matching is exact and case-sensitive."""
    without_architecture = device._replace(architecture=DEFAULT)
    steps = [
        device,
        device._replace(device=DEFAULT),
        without_architecture,
        without_architecture._replace(device=DEFAULT),
        GLOBAL_DEFAULT,
    ]
    return tuple(dict.fromkeys(steps))


def answering(device: Device, table: Container[Device]) -> Device | None:
    """Returns the key of the entry in `table` that CLBlast uses for a device.

    It returns None if no entry matches, which is possible only if the table has no global default.
    """
    return next((step for step in search_path(device) if step in table), None)


@lru_cache(maxsize=16384)
def defaults_above(device: Device) -> tuple[Device, ...]:
    """Returns the defaults that a device or a default falls back to, most specific first."""
    return tuple(step for step in search_path(device) if step.device == DEFAULT and step != device)


def tuned_on_another(device: Device, owner: Device | None) -> str:
    """Returns the name of the product that the entry `owner` was tuned on, if that is not `device`, or else "".

    Only one case is detected: the Adreno 330's entry, which also matches other Adrenos because all report the same
    name.
    """
    return "Adreno 330" if owner == _BARE_ADRENO and not device.architecture.endswith(" 330") else ""


def is_own_entry(device: Device, owner: Device | None) -> bool:
    """Returns whether `owner`, the entry that CLBlast uses for a device, was tuned on that same product."""
    return owner is not None and not owner.is_default and not tuned_on_another(device, owner)
