"""Who gets a default."""

from collections.abc import Container, Iterable
from dataclasses import dataclass

from etl.clblast.lookup import answering
from etl.records import DEFAULT, Device
from etl.wording import listing


@dataclass(frozen=True)
class Heirs:
    unlisted: str
    listed: list[Device]

    def in_words(self, most: int | None = None) -> str:
        """With the names of all listed heirs, or of the first `most`."""
        if not self.listed:
            return self.unlisted
        names = listing([device.device for device in self.listed], most or len(self.listed), "; ")
        return f"{self.unlisted}, and {len(self.listed)} listed with no entry here: {names}"


def unlisted_kind(default: Device) -> str:
    """The devices that no table names and that get this default, in words."""
    if default.level == "global":
        return "any device whose vendor and type have no default of their own"
    if default.architecture == DEFAULT:
        return f"any unlisted {default.vendor} {default.device_type} whose architecture has no default"
    return f"any unlisted {default.vendor} {default.architecture} {default.device_type}"


def listed_heirs(table: Container[Device], devices: Iterable[Device]) -> dict[Device, list[Device]]:
    """The `devices` that have no entry in a table, under the entry that they fall back on."""
    by_default: dict[Device, list[Device]] = {}
    for device in devices:
        if device not in table and (default := answering(device, table)):
            by_default.setdefault(default, []).append(device)
    return by_default


def heirs(default: Device, table: Container[Device], devices: Iterable[Device]) -> Heirs:
    """Those who get one table's default: a kind of unlisted device, and the listed `devices` that fall back on it."""
    return Heirs(unlisted_kind(default), listed_heirs(table, devices).get(default, []))
