"""The library's search for a device's entry (src/database/database.cpp)."""

from collections.abc import Container
from functools import lru_cache

from etl.clblast.names import ARCHITECTURE_RENAMES, DROPPED_FROM_NAME, NAME_LENGTH, VENDOR_RENAMES
from etl.records import DEFAULT, GLOBAL_DEFAULT, Device

# Every Adreno's driver gives this name, so the entry answers for all that have none under their architecture.
_BARE_ADRENO = Device("QUALCOMM", "GPU", DEFAULT, "QUALCOMM Adreno(TM)")


def as_searched(reported: Device) -> Device:
    """The four strings that the library searches for, given those that OpenCL reports."""
    name = reported.device.replace(DROPPED_FROM_NAME, "", 1)
    return Device(
        VENDOR_RENAMES.get(reported.vendor, reported.vendor),
        reported.device_type,
        ARCHITECTURE_RENAMES.get(reported.architecture, reported.architecture) or DEFAULT,
        name.encode(errors="replace")[:NAME_LENGTH].decode(errors="ignore"),
    )


@lru_cache(maxsize=16384)
def search_path(device: Device) -> tuple[Device, ...]:
    """The entries that the library tries, in order. Matching is exact and case-sensitive."""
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
    """The entry of one table that a device gets; None only if the table lacks its global default."""
    return next((step for step in search_path(device) if step in table), None)


@lru_cache(maxsize=16384)
def defaults_above(device: Device) -> tuple[Device, ...]:
    """The defaults that stand above a device or a default, nearest first."""
    return tuple(step for step in search_path(device) if step.device == DEFAULT and step != device)


def tuned_on_another(device: Device, owner: Device | None) -> str:
    """The other product that an entry was tuned on, where it answers for a device only because their names agree."""
    return "Adreno 330" if owner == _BARE_ADRENO and not device.architecture.endswith(" 330") else ""


def is_own_entry(device: Device, owner: Device | None) -> bool:
    return owner is not None and not owner.is_default and not tuned_on_another(device, owner)
