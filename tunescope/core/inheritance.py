"""Finds the devices that inherit a default, which means that they use it because they have no entry of their own."""

from collections.abc import Container, Iterable
from dataclasses import dataclass

from etl.clblast.lookup import answering
from etl.records import DEFAULT, Device
from etl.wording import listing


@dataclass(frozen=True)
class Heirs:
    """The devices that use one default because they have no entry of their own in its table.

    `unlisted` describes such devices that appear in no table. `listed` holds those that appear in other tables.
    """

    unlisted: str
    listed: list[Device]

    def in_words(self, most: int | None = None) -> str:
        """Describes the devices in a phrase. If `most` is given, at most that many are named."""
        if not self.listed:
            return self.unlisted
        names = listing([device.device for device in self.listed], most or len(self.listed), "; ")
        return f"{self.unlisted}, and {len(self.listed)} listed with no entry here: {names}"


def unlisted_kind(default: Device) -> str:
    """Describes the devices that appear in no table and would inherit this default."""
    if default.level == "global":
        return "any device whose vendor and type have no default of their own"
    if default.architecture == DEFAULT:
        return f"any unlisted {default.vendor} {default.device_type} whose architecture has no default"
    return f"any unlisted {default.vendor} {default.architecture} {default.device_type}"


def listed_heirs(table: Container[Device], devices: Iterable[Device]) -> dict[Device, list[Device]]:
    """Maps each default of a table to those of the given devices that use it, having no entry of their own."""
    by_default: dict[Device, list[Device]] = {}
    for device in devices:
        if device not in table and (default := answering(device, table)):
            by_default.setdefault(default, []).append(device)
    return by_default


def heirs(default: Device, table: Container[Device], devices: Iterable[Device]) -> Heirs:
    """Returns the devices that inherit one default of a table. Only the given `devices` are listed by name."""
    return Heirs(unlisted_kind(default), listed_heirs(table, devices).get(default, []))
