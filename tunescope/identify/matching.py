"""Which device is meant. Every page, command and method asks here, and a name never turns into another product."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from etl.clblast.lookup import as_searched
from etl.clblast.names import device_type as known_type
from etl.clblast.names import driver_marks, fold, is_family_name, product_key, typed_architecture, without_trademarks
from etl.errors import UnknownNameError
from etl.hardware import products
from etl.hardware.families import generation
from etl.hardware.spelling import shares_model
from etl.readers.device_names import too_long
from etl.readers.device_reports import Report
from etl.records import DEFAULT, Device
from etl.storage.warehouse import Warehouse, remembered
from etl.wording import excerpt, listing
from tunescope.core import catalog, resolve
from tunescope.identify import capabilities, known
from tunescope.identify.inference import inferred

BESIDES_THE_NAME = ("vendor", "device_type", "architecture")
ADVICE = "Give its name as the driver spells it, with the maker, or the output of clinfo."
_ADRENO_NAME = "QUALCOMM Adreno(TM)"


class Identity(NamedTuple):
    """A device to ask about, and how much of it is a guess."""

    report: Report
    # The fields of the device that were not given, but inferred.
    assumed: tuple[str, ...] = ()
    # What a person typed, where the device came from that alone.
    typed: str = ""

    @property
    def device(self) -> Device:
        """The four strings as the library sees them. An architecture that stays open is empty."""
        searched = as_searched(self.report.device)
        is_open = "architecture" in self.assumed and not self.report.device.architecture
        return searched._replace(architecture="") if is_open else searched

    @property
    def columns(self) -> dict[str, str]:
        """What every row of an answer says of its device."""
        return {**self.device._asdict(), "assumed": ", ".join(self.assumed)}


def _letters(name: str) -> str:
    return fold(without_trademarks(name))


def _refuse_too_long(strings: Iterable[str], advice: str = ADVICE) -> None:
    if cause := too_long(strings):
        raise UnknownNameError(f"{cause}. {advice}")


@remembered(8)
def _by_spelling(warehouse: Warehouse, version: str) -> dict[str, list[Device]]:
    """A spelling stands for the devices of the first list that has it."""
    pools = catalog.listed_devices(warehouse, version), known.known_devices(warehouse), known.ever_listed(warehouse)
    by_spelling: dict[str, list[Device]] = {}
    for pool in pools:
        in_pool: dict[str, list[Device]] = {}
        for device in pool:
            for spelling in {device.device, *catalog.spellings(device)}:
                in_pool.setdefault(spelling, []).append(device)
        by_spelling = in_pool | by_spelling
    return by_spelling


def _exactly(warehouse: Warehouse, version: str, name: str) -> list[Device]:
    """A name or a label from any list, whichever version the list was of."""
    return list(_by_spelling(warehouse, version).get(name, ()))


def _abbreviated(warehouse: Warehouse, version: str, name: str) -> list[Device]:
    devices = known.choices(warehouse, version)
    if same := [device for device in devices if product_key(device.device) == product_key(name) != ""]:
        # A name with more in it than the listed one is how the user's driver spells it.
        fitting = [device for device in same if _letters(name) in _letters(device.device)]
        # A whole name without PoCL's or Mesa's additions is another driver's, which must not get their runs.
        listed = catalog.listed_devices(warehouse, version)
        return [device for device in fitting if device in listed or driver_marks(device.device) == driver_marks(name)]
    if name.startswith(f"{capabilities.VENDOR} ") and any(
        product_key(tag) == product_key(name) for tag in known.tagged_devices(warehouse)
    ):
        return []
    spellings = {device: [device.device] for device in devices}
    fitting = resolve.matches(name, spellings, partly=True)
    named = set(known.named_devices(warehouse))
    tuned = [device for device in fitting if device in named]
    return tuned or fitting


def _adreno_by_model(warehouse: Warehouse, version: str, name: str) -> list[Device]:
    """People name an Adreno by its model, which the driver gives only in the architecture."""
    guess = products.guess(name)
    if guess.vendor != "QUALCOMM" or name.startswith(_ADRENO_NAME):
        return []
    same_model = [device for device in known.choices(warehouse, version) if device.architecture == guess.architecture]
    return [device for device in same_model if is_family_name(device.device)]


def candidates(warehouse: Warehouse, version: str, name: str) -> list[Device]:
    """The known devices that a name may mean."""
    if too_long([name]):
        return []
    if tagged := known.tagged_devices(warehouse).get(name.strip().lower()):
        return [tagged]
    for search in (_exactly, _abbreviated, _adreno_by_model):
        if devices := search(warehouse, version, name):
            return devices
    return []


def _with_architecture(warehouse: Warehouse, version: str, text: str) -> Identity | None:
    """`NVIDIA L40S [SM8.9]`. Brackets with anything else in them, such as a PCI id, are part of the name."""
    if not (match := re.fullmatch(r"(.+) \[([^\[\]]+)\]", text)):
        return None
    name, architecture = match[1], typed_architecture(match[2])
    groups = {device.architecture: device.group for device in known.choices(warehouse, version)}
    architecture = next((listed for listed in groups if listed.casefold() == architecture.casefold()), architecture)
    if architecture == DEFAULT or (architecture not in groups and generation(architecture) is None):
        return None
    namesakes = [device for device in candidates(warehouse, version, name) if device.architecture == architecture]
    if len(namesakes) == 1:
        device = namesakes[0]
    elif architecture in groups:
        device = groups[architecture]._replace(device=name)
    else:
        maker = capabilities.VENDOR if architecture.startswith("SM") else products.guess(architecture).vendor
        device = Device(maker, "GPU", architecture, name)
    return Identity(Report(device), ("vendor", "device_type"), name)


@remembered(256)
def by_name(warehouse: Warehouse, version: str, text: str, advice: str = ADVICE) -> Identity:
    """Any real device, listed or not, from its name or a short form of it. `advice` says what to do if it is none."""
    _refuse_too_long([text], advice)
    name = text.strip()
    devices = _exactly(warehouse, version, name)
    if not devices and (identity := _with_architecture(warehouse, version, name)):
        return identity
    devices = devices or candidates(warehouse, version, name)
    if len(devices) > 1:
        names = listing([known.choice_label(device) for device in devices], 20, "; ")
        raise UnknownNameError(f"The device {excerpt(name)} is ambiguous. Candidates: {names}")
    if devices:
        is_given = name.endswith(f"{devices[0].architecture}]")
        return Identity(Report(devices[0]), ("vendor", "device_type") if is_given else BESIDES_THE_NAME, name)
    unlisted = Device("", "", "", products.full_name(name))
    identity = from_report(warehouse, version, Report(unlisted, unknown=BESIDES_THE_NAME))
    if identity.device.vendor or products.guess(name).device_type:
        return identity._replace(typed=name)
    alike = listing(did_you_mean(warehouse, version, name), 5, "; ")
    raise UnknownNameError(
        f"No known device is called {excerpt(name)}. {f'Did you mean {alike}? ' if alike else ''}{advice}"
    )


def did_you_mean(warehouse: Warehouse, version: str, name: str) -> list[str]:
    """Other products whose names are close to one that is not listed."""
    guess = products.guess(name)
    names = dict.fromkeys(
        device.device
        for device in catalog.listed_devices(warehouse, version)
        if guess.vendor in ("", device.vendor) and guess.device_type in ("", device.device_type)
    )
    return [other for other in names if shares_model(name, other) and product_key(other) != product_key(name)]


def from_report(warehouse: Warehouse, version: str, report: Report) -> Identity:
    """The name in a report is exact. What the report leaves out is inferred."""
    _refuse_too_long(report.device)
    if report.is_bare_name:
        return by_name(warehouse, version, report.device.device)
    if report.is_typed and report.unknown:
        return _from_row(warehouse, version, report)
    device = inferred(warehouse, report.device, report.unknown, report.platform)
    is_apple_cpu = report.is_apple_cpu or (device.device_type == "CPU" and report.platform.startswith("Apple"))
    device = device._replace(device_type=device.device_type or "GPU")
    return Identity(report._replace(device=device, is_apple_cpu=is_apple_cpu), report.unknown)


def _from_row(warehouse: Warehouse, version: str, row: Report) -> Identity:
    """A fleet's row that leaves strings open. Its name may be short for a device that fits its other cells."""
    name, given = row.device.device, as_searched(row.device)
    filled = [field for field in BESIDES_THE_NAME if field not in row.unknown]
    fitting = [
        device
        for device in candidates(warehouse, version, name)
        if all(getattr(device, field) == getattr(given, field) for field in filled)
    ]
    if len(fitting) == 1:
        return Identity(Report(fitting[0]), row.unknown, name)
    report = Report(row.device._replace(device=products.full_name(name)), unknown=row.unknown)
    return from_report(warehouse, version, report)._replace(typed=name)


def from_strings(
    warehouse: Warehouse, version: str, vendor: str | None, device_type: str | None, architecture: str | None, name: str
) -> Identity:
    """With a vendor, the strings are literal, as the library takes them, and no architecture means none."""
    _refuse_too_long(filter(None, (vendor, device_type, architecture, name)))
    device_type = device_type and known_type(device_type)
    if vendor is not None:
        device = Device(vendor, "GPU" if device_type is None else device_type, architecture or "", name)
        return Identity(Report(device), ("device_type",) if device_type is None else ())
    identity = by_name(warehouse, version, f"{name} [{architecture}]" if architecture else name)
    if architecture and "architecture" in identity.assumed:
        raise UnknownNameError(
            f"Unknown architecture {excerpt(architecture)}. To take it literally, give --vendor too."
        )
    if device_type is None:
        return identity
    report = Report(identity.report.device._replace(device_type=device_type))
    return identity._replace(
        report=report, assumed=tuple(field for field in identity.assumed if field != "device_type")
    )


def among_reports(reports: Sequence[Report], typed: str) -> Report:
    """One of a file's devices, by its name or its number."""
    _refuse_too_long([typed])
    spellings = {
        report: [
            f"{number}. {report.device.device}",
            *catalog.spellings(report.device),
            report.device.device,
            str(number),
        ]
        for number, report in enumerate(reports, 1)
    }
    # Among the few devices of one file, a word such as the maker will do. A model's number must be whole.
    is_word = not any(map(str.isdigit, typed))
    having = [report for report in reports if is_word and fold(typed) in fold(report.device.device)]
    if len(having) == 1 and not resolve.matches(typed, spellings):
        return having[0]
    return resolve.pick("device", typed, spellings, partly=True)


def device_or_default(warehouse: Warehouse, version: str, text: str) -> Identity:
    """For questions that can also be asked of a default, such as `SM7.5 default`."""
    _refuse_too_long([text])
    if DEFAULT not in text.lower().split() or _exactly(warehouse, version, text):
        return by_name(warehouse, version, text)
    labels = catalog.device_labels(warehouse, catalog.newest_release(warehouse)) | catalog.device_labels(
        warehouse, version
    )
    return Identity(Report(resolve.among({owner: label for owner, label in labels.items() if owner.is_default}, text)))
