"""Weighs how relevant one device's tuned parameters are to another device."""

from collections.abc import Sequence

from etl.clblast.names import base_architecture
from etl.hardware.families import years_apart
from etl.records import DEFAULT, Device

# The gap that is assumed if the release year of either architecture is unknown.
_UNKNOWN_YEARS = 10.0


def years_between(device: Device, other: Device, extra_years: float = 0) -> float:
    """Returns the years between the devices' architectures, plus `extra_years`.

    Returns 0 if the architectures are the same, or if `device` has none.
    """
    architecture, other_architecture = base_architecture(device.architecture), base_architecture(other.architecture)
    if architecture in (other_architecture, DEFAULT):
        return 0
    years = years_apart(architecture, other_architecture)
    return extra_years + (_UNKNOWN_YEARS if years is None else years)


def device_weights(device: Device, others: Sequence[Device], extra_years: float = 0) -> dict[Device, float]:
    """Returns the weight 1 / (1 + `years_between`) for each of `others` with the same vendor and type as `device`.

    If there are none, each device of the same type has the weight 1. If there are none of those either, all do.
    """
    similar = [other for other in others if other.same_vendor_and_type(device)]
    if not similar:
        return dict.fromkeys([other for other in others if other.device_type == device.device_type] or others, 1.0)
    return {other: 1 / (1 + years_between(device, other, extra_years)) for other in similar}
