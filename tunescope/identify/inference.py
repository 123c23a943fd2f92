"""Fills in the strings that a name or a file leaves out."""

from collections.abc import Iterable, Sequence

from etl.clblast.lookup import as_searched
from etl.clblast.names import is_family_name, product_key
from etl.hardware import products
from etl.records import DEFAULT, Device
from etl.storage.warehouse import Warehouse, remembered
from tunescope.identify import known


def _sole(values: Iterable[str]) -> str:
    distinct = set(values)
    return distinct.pop() if len(distinct) == 1 else ""


def _architecture(device: Device, guess: products.Guess, namesakes: Sequence[Device]) -> str:
    """Empty where it stays open."""
    if guess.vendor not in ("", device.vendor):  # the name is of one maker, and the driver of another
        guess = products.Guess()
    if guess.architecture == DEFAULT or is_family_name(device.device):
        return guess.architecture
    listed = [other for other in namesakes if other.same_vendor_and_type(device)]
    # Under its exact name, a table also has the driver's own spelling of the architecture.
    exact = _sole(other.architecture for other in listed if other.device == device.device)
    if exact not in ("", DEFAULT):
        return exact
    return guess.architecture or _sole(other.architecture for other in listed)


@remembered(1024)
def inferred(warehouse: Warehouse, device: Device, unknown: tuple[str, ...], platform: str = "") -> Device:
    """The device with its `unknown` strings filled in. One that nothing settles stays empty."""
    guess = products.guess(device.device, platform)
    namesakes = known.by_product(warehouse).get(product_key(device.device), [])
    if "vendor" in unknown:
        device = device._replace(vendor=guess.vendor or _sole(other.vendor for other in namesakes))
    if "device_type" in unknown:
        device = device._replace(device_type=guess.device_type or _sole(other.device_type for other in namesakes))
    if "architecture" in unknown:
        device = device._replace(architecture=_architecture(as_searched(device), guess, namesakes))
    return device


def completed(warehouse: Warehouse, device: Device) -> Device:
    """A run's device, in which an empty string is one that its files do not give."""
    unknown = tuple(field for field, text in device._asdict().items() if not text)
    return inferred(warehouse, device, unknown) if unknown else device
