"""What code is generated from."""

from collections.abc import Sequence
from typing import NamedTuple

from etl.clblast import strided_batches
from etl.records import Device, TableKey


class Override(NamedTuple):
    kernel: str
    precision: int
    parameters: str
    evidence: str
    # A risk of wrong results.
    warning: str = ""
    # What the evidence was timed at, and the problems at which these parameters lost to the current ones.
    problem: str = ""
    slower_at: str = ""
    # The parameters that these replace; empty if they are not known.
    replaces: str = ""
    # If it was measured on this device: the driver's version (CL_DRIVER_VERSION), and CLBlast's.
    driver: str = ""
    library_version: str = ""


class DeviceOverrides(NamedTuple):
    # As the library searches for it. An architecture of "default" is none; an empty one is unknown, and matches any.
    # So does an empty vendor or type.
    device: Device
    overrides: Sequence[Override]
    # The names of the fields of `device` that were inferred.
    assumed: Sequence[str] = ()


def batch_warnings(fleet: Sequence[DeviceOverrides]) -> list[str]:
    """The warning about strided batches, once, if any override needs it."""
    overrides = [override for member in fleet for override in member.overrides]
    return strided_batches.warnings((each.kernel, each.parameters, each.replaces) for each in overrides)


def in_matching_order(fleet: Sequence[DeviceOverrides]) -> list[DeviceOverrides]:
    """Each device once, those with unknown strings last, so that the first match is the closest."""
    members: dict[Device, DeviceOverrides] = {}
    for member in fleet:
        earlier = members.get(member.device)
        members[member.device] = _merged(earlier, member) if earlier else member
    return sorted(members.values(), key=lambda member: member.device.count(""))


def _merged(earlier: DeviceOverrides, later: DeviceOverrides) -> DeviceOverrides:
    taken: set[TableKey] = {(override.kernel, override.precision) for override in earlier.overrides}
    added = [override for override in later.overrides if (override.kernel, override.precision) not in taken]
    return earlier._replace(overrides=[*earlier.overrides, *added])
