"""The devices that Tunescope knows by name: from any version, any run, and TVM's tags."""

from etl.clblast.lookup import as_searched
from etl.clblast.names import by_product_key
from etl.records import DEFAULT, Device
from etl.storage.warehouse import Warehouse, remembered
from tunescope.core import catalog
from tunescope.identify import capabilities


@remembered(1)
def named_devices(warehouse: Warehouse) -> list[Device]:
    """Every device that the newest release or a run names in full."""
    rows = warehouse.query(
        """SELECT vendor, device_type, architecture, device FROM devices WHERE version = ?
        UNION SELECT vendor, device_type, architecture, device FROM internal.known_stages WHERE architecture != ''
        ORDER BY ALL""",
        catalog.newest_release(warehouse),
    )
    return catalog.owners(rows)


@remembered(1)
def ever_listed(warehouse: Warehouse) -> list[Device]:
    query = "SELECT DISTINCT vendor, device_type, architecture, device FROM devices ORDER BY ALL"
    return catalog.owners(warehouse.query(query))


@remembered(1)
def tagged_devices(warehouse: Warehouse) -> dict[str, Device]:
    """The device that each TVM tag stands for."""
    return capabilities.devices_of_tags(warehouse, named_devices(warehouse))


@remembered(1)
def known_devices(warehouse: Warehouse) -> list[Device]:
    return list(dict.fromkeys([*named_devices(warehouse), *tagged_devices(warehouse).values()]))


@remembered(1)
def by_product(warehouse: Warehouse) -> dict[str, list[Device]]:
    """The known devices under their `product_key`."""
    return {key: devices for key, devices in by_product_key(known_devices(warehouse)).items() if key}


@remembered(8)
def choices(warehouse: Warehouse, version: str) -> list[Device]:
    """The devices to offer in a list: the version's own first."""
    return list(dict.fromkeys([*catalog.listed_devices(warehouse, version), *known_devices(warehouse)]))


def is_listed(warehouse: Warehouse, version: str, device: Device) -> bool:
    return as_searched(device) in catalog.device_labels(warehouse, version)


def choice_label(device: Device) -> str:
    return device.device if device.architecture in ("", DEFAULT) else f"{device.device} [{device.architecture}]"


@remembered(8)
def labelled_choices(warehouse: Warehouse, version: str) -> dict[str, Device]:
    return {choice_label(device): device for device in choices(warehouse, version)}


@remembered(1)
def example(warehouse: Warehouse) -> Device:
    """A device to open on: the one whose timings ship."""
    query = "SELECT vendor, device_type, architecture, device FROM internal.known_stages LIMIT 1"
    return catalog.owners(warehouse.query(query))[0]
