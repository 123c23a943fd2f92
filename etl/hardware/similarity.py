"""How much one device's tuning says about another's."""

from collections.abc import Sequence

from etl.clblast.names import base_architecture
from etl.hardware.families import years_apart
from etl.records import DEFAULT, Device

# An architecture of unknown age counts as an old one.
_UNKNOWN_YEARS = 10.0


def years_between(device: Device, other: Device, extra_years: float = 0) -> float:
    """0 within an architecture, and for a device that has none. Any other lies `extra_years` farther than its age."""
    own, its = base_architecture(device.architecture), base_architecture(other.architecture)
    if own in (its, DEFAULT):
        return 0
    years = years_apart(own, its)
    return extra_years + (_UNKNOWN_YEARS if years is None else years)


def device_weights(device: Device, others: Sequence[Device], extra_years: float = 0) -> dict[Device, float]:
    """For the devices of the same vendor and type: 1 / (1 + `years_between`).

    Failing those, the devices of the same type, or else all, weigh 1 each.
    """
    kin = [other for other in others if other.same_vendor_and_type(device)]
    if not kin:
        return dict.fromkeys([other for other in others if other.device_type == device.device_type] or others, 1.0)
    return {other: 1 / (1 + years_between(device, other, extra_years)) for other in kin}
