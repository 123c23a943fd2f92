"""From a name to a device: other spellings of one product, and what a bare name may mean."""

import re

from etl.clblast.lookup import as_searched
from etl.clblast.names import base_architecture, fold, product_key, same_product
from etl.errors import UnknownNameError
from etl.records import DEFAULT, Device
from etl.warehouse import Warehouse, remembered
from etl.wording import excerpt, listing
from tunescope import catalog, resolve
from tunescope.devices import hardware


@remembered(256)
def other_spellings(warehouse: Warehouse, version: str, reported: Device) -> list[Device]:
    """Listed devices that are this product, but that the library does not match it to."""
    searched = as_searched(reported)
    found_as = (searched, searched._replace(architecture=DEFAULT))
    uncut = searched._replace(device=reported.device)
    return [
        listed
        for listed in catalog.listed_devices(warehouse, version)
        if listed not in found_as and (same_product(listed, uncut) or same_product(listed, searched))
    ]


def other_architecture_spellings(warehouse: Warehouse, version: str, device: Device) -> list[str]:
    """For an architecture that no table has: the listed ones that differ from it only in suffix or case."""
    listed = {one.architecture for one in catalog.device_labels(warehouse, version) if one[:2] == device[:2]}
    wanted = fold(base_architecture(device.architecture))
    return (
        [] if device.architecture in listed else sorted(one for one in listed if fold(base_architecture(one)) == wanted)
    )


@remembered(1)
def _named_devices(warehouse: Warehouse) -> list[Device]:
    """Every device that a release or a run names in full."""
    rows = warehouse.query(
        """SELECT vendor, device_type, architecture, device FROM devices WHERE version = ?
        UNION SELECT vendor, device_type, architecture, device FROM runs WHERE architecture != '' ORDER BY ALL""",
        catalog.newest_release(warehouse),
    )
    return catalog.owners(rows)


@remembered(1)
def tagged_devices(warehouse: Warehouse) -> dict[str, Device]:
    """The device that each TVM tag stands for."""
    known = hardware.by_tag_key(_named_devices(warehouse))
    tags = hardware.tags(warehouse).itertuples()
    return {row.tag: hardware.device_of_tag(row.tag, row.architecture, known) for row in tags}


@remembered(1)
def known_devices(warehouse: Warehouse) -> list[Device]:
    return list(dict.fromkeys([*_named_devices(warehouse), *tagged_devices(warehouse).values()]))


def candidates(warehouse: Warehouse, version: str, name: str) -> list[Device]:
    """The devices that a bare name may mean: those of that product, or else those with it in their name.

    A name that is more than an abbreviation of the listed one is how the user's driver spells it, and is kept.
    """
    devices = choices(warehouse, version)
    tagged = tagged_devices(warehouse)
    if device := tagged.get(name.strip().lower()):
        return [device]
    if exact := [device for device in devices if device.device == name]:
        return exact
    if same := [device for device in devices if product_key(device.device) == product_key(name) != ""]:
        return list(
            dict.fromkeys(one if name.lower() in one.device.lower() else one._replace(device=name) for one in same)
        )
    if aliased := [one for tag, one in tagged.items() if product_key(tag) == product_key(name)]:
        is_full_name = name.startswith(f"{hardware.VENDOR} ")
        return [one._replace(device=name) if is_full_name else one for one in aliased]
    # Part of one tuned device's name means that device, whatever else TVM knows.
    found = resolve.matches(name, {one: catalog.spellings(one)[1:] for one in devices}, partly=True)
    found = found or resolve.matches(name, {one: [f"{one.vendor} {one.device}"] for one in devices}, partly=True)
    tuned = [one for one in found if one in _named_devices(warehouse)]
    return tuned if len(tuned) == 1 and fold(tuned[0].device).endswith(fold(name)) else found


def named(warehouse: Warehouse, version: str, name: str, advice: str) -> Device:
    """The one device that a bare name means. `advice` says what to do if none is known."""
    found = candidates(warehouse, version, name)
    if not found:
        raise UnknownNameError(f"No known device is called {excerpt(name)}. {advice}")
    if len(found) > 1:
        names = listing([catalog.spellings(one)[-1] for one in found], 20, "; ")
        raise UnknownNameError(f"The device {excerpt(name)} is ambiguous. Candidates: {names}")
    return found[0]


def card(warehouse: Warehouse, version: str, text: str) -> Device:
    """A known device's name, or any name with a known architecture after it: `NVIDIA L40S [SM8.9]`."""
    if not (match := re.fullmatch(r"(.+) \[(.+)\]", text.strip())):
        return named(warehouse, version, text, "Put its architecture after it, as in NVIDIA L40S [SM8.9]")
    groups = {one.architecture: one for one in choices(warehouse, version) if one.architecture != DEFAULT}
    return groups[resolve.value("architecture", match[2], list(groups))]._replace(device=match[1])


@remembered(1024)
def completed(warehouse: Warehouse, device: Device) -> Device:
    """Fills in the strings that a file leaves out, where all known devices of that product agree on them."""
    if all(device):
        return device
    known = known_devices(warehouse)
    same = [one for one in known if product_key(one.device) == product_key(device.device)]
    # A name that starts with its maker gives at least the vendor.
    makers = {one.vendor for one in known if device.device.lower().startswith(f"{one.vendor.lower()} ")}
    related = same or [one._replace(architecture="") for one in known if one.vendor in makers]
    options = [{one[place] for one in related} for place in range(3)]
    filled = [given or (min(found) if len(found) == 1 else "") for given, found in zip(device, options, strict=False)]
    return Device(filled[0], filled[1], filled[2], device.device)


def described(warehouse: Warehouse, device: Device) -> Device:
    """A pasted device. With a vendor, its empty architecture means none; without one, it is only a name."""
    return device if device.vendor and device.device_type else completed(warehouse, device)


@remembered(8)
def choices(warehouse: Warehouse, version: str) -> list[Device]:
    return list(dict.fromkeys([*catalog.listed_devices(warehouse, version), *known_devices(warehouse)]))


def choice_label(device: Device) -> str:
    return device.device if device.architecture in ("", DEFAULT) else f"{device.device} [{device.architecture}]"


@remembered(8)
def labelled_choices(warehouse: Warehouse, version: str) -> dict[str, Device]:
    return {choice_label(device): device for device in choices(warehouse, version)}


@remembered(1)
def example(warehouse: Warehouse) -> Device:
    """A device to open on: the one whose timings ship."""
    return catalog.owners(
        warehouse.query("SELECT vendor, device_type, architecture, device FROM internal.known_stages LIMIT 1")
    )[0]
