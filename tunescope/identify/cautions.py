"""Writes cautions for an answer about a device: what was guessed, and why CLBlast may not recognise the device."""

import pandas as pd

from etl.clblast.lookup import answering, as_searched, tuned_on_another
from etl.clblast.names import (
    DROPPED_FROM_NAME,
    NAME_LENGTH,
    base_architecture,
    fold,
    form_factor,
    precision_words,
    same_product,
    typed_architecture,
)
from etl.hardware import products
from etl.readers.device_reports import Limits, Report
from etl.records import DEFAULT, Device
from etl.storage.warehouse import Warehouse, remembered
from etl.wording import excerpt, listing, series
from tunescope.core import catalog
from tunescope.core.answers import sentences
from tunescope.identify import matching
from tunescope.identify.matching import Identity

APPLE_CPU = "With Apple's CPU driver on macOS, only GemmRoutine comes from the tables or from an override."
DESKTOP_AND_LAPTOP = (
    "NVIDIA's driver writes SUPER for the desktop card and Super for the laptop one. CLBlast matches names exactly, so "
    "each spelling gets its own parameters."
)


@remembered(256)
def other_spellings(warehouse: Warehouse, version: str, reported: Device) -> list[Device]:
    """Returns the listed devices that are the same product, but are spelled so that CLBlast does not match them."""
    searched = as_searched(reported)
    found_as = (searched, searched._replace(architecture=DEFAULT))
    uncut = searched._replace(device=reported.device)
    return [
        listed
        for listed in catalog.listed_devices(warehouse, version)
        if listed not in found_as and (same_product(listed, uncut) or same_product(listed, searched))
    ]


def _architectures(warehouse: Warehouse, version: str, device: Device) -> set[str]:
    owners = catalog.device_labels(warehouse, version)
    return {owner.architecture for owner in owners if owner.same_vendor_and_type(device)}


def other_architecture_spellings(warehouse: Warehouse, version: str, device: Device) -> list[str]:
    """Returns the listed architectures that differ from the device's only in suffix or case.

    The list is empty if the device's architecture is itself listed.
    """
    listed = _architectures(warehouse, version, device)
    if device.architecture in listed:
        return []
    wanted = fold(base_architecture(device.architecture))
    return sorted(architecture for architecture in listed if fold(base_architecture(architecture)) == wanted)


def _spelling(listed: Device, device: Device) -> str:
    if listed.architecture == device.architecture:
        return f"'{listed.device}'"
    return f"'{listed.device}' " + (
        "with no architecture" if listed.architecture == DEFAULT else f"in {listed.architecture}"
    )


def near_miss(warehouse: Warehouse, version: str, reported: Device) -> str:
    """Returns a caution if the card or its architecture is listed under a spelling that CLBlast does not match."""
    device = as_searched(reported)
    if others := other_spellings(warehouse, version, reported):
        names = listing([_spelling(other, device) for other in others])
        if device in catalog.device_labels(warehouse, version):
            return f"This card is also tuned under another spelling, with entries of its own: {names}."
        return (
            f"Your card is tuned under another spelling: {names}. CLBlast matches names exactly, so it does not "
            "use those entries. They are ranked first among the suggestions."
        )
    if architectures := other_architecture_spellings(warehouse, version, device):
        return f"Your architecture is listed under another spelling, which CLBlast misses: {listing(architectures)}."
    return ""


def _missing_group(warehouse: Warehouse, version: str, device: Device) -> str:
    """Returns a caution if the device's vendor or type is unknown, or appears in no table."""
    owners = catalog.device_labels(warehouse, version)
    vendors = {owner.vendor for owner in owners}
    if device.vendor in ("", DEFAULT):
        return "Its vendor is not known, so this shows the global defaults. The full output of clinfo has the vendor."
    if device.vendor not in vendors:
        listed = listing(catalog.ordered("vendor", vendors - {DEFAULT}))
        return f"No table has the vendor '{device.vendor}', so only global defaults apply. The tables have {listed}."
    if not any(owner.same_vendor_and_type(device) for owner in owners):
        return f"No table has the type '{device.device_type}' for {device.vendor}, so only global defaults apply."
    return ""


def cautions(warehouse: Warehouse, version: str, report: Report) -> list[str]:
    """Returns the cautions about how the driver names the device, and how that affects CLBlast's lookup."""
    device = as_searched(report.device)
    texts = [*report.remarks, near_miss(warehouse, version, report.device)]
    if form_factor(device.device):
        texts.append(DESKTOP_AND_LAPTOP)
    if other := tuned_on_another(device, answering(device, catalog.device_labels(warehouse, version))):
        texts.append(f"It gets entries that were tuned on an {other}, which reports the same name.")
    is_listed = device in catalog.device_labels(warehouse, version)
    if is_listed and device.vendor == "NVIDIA" and not device.device.startswith("NVIDIA "):
        texts.append(
            f"If your driver calls this card 'NVIDIA {device.device}', as newer drivers may, "
            "CLBlast will not use these entries."
        )
    if len(report.device.device.replace(DROPPED_FROM_NAME, "", 1)) > len(device.device):
        texts.append(f"CLBlast reads only the first {NAME_LENGTH} bytes of a name, so the name is cut here too.")
    if missing := _missing_group(warehouse, version, device):
        texts.append(f"clvk reports its own vendor names. {missing}" if report.platform.startswith("clvk") else missing)
    elif report.platform.startswith("clvk"):
        texts.append("A clvk from before December 2024 may report the type 'default', which gets the global defaults.")
    # Apple's driver gives the vendor as plain "Intel". A platform or limits would have shown which driver it is.
    is_intel_cpu = report.device[:2] == ("Intel", "CPU") and device.device.startswith("Intel")
    if report.is_apple_cpu or (is_intel_cpu and not report.platform and report.limits == Limits()):
        texts.append(APPLE_CPU)
    return sentences(*texts)


def _unknown_architecture(warehouse: Warehouse, version: str, identity: Identity) -> str:
    """Returns a caution if the architecture is unknown or was not given, and could change the answer."""
    device, guess = identity.device, products.guess(identity.report.device.device)
    listed = _architectures(warehouse, version, device) - {DEFAULT}
    if not listed or ("architecture" in identity.assumed and device.architecture):
        return ""
    if device.architecture == DEFAULT and guess.architecture not in ("", DEFAULT):
        return (
            f"No architecture was given, so this is for a driver that reports none. {guess.vendor}'s own driver "
            f"reports {guess.architecture} for this card, which can change the answer."
        )
    if device.architecture:
        return ""
    possible = [name for name in guess.possible_architectures if name in listed] or catalog.ordered("", listed)[::-1]
    return (
        "Its architecture is not known, so this answer ignores it. If it is a listed one "
        f"({listing(possible, 3)}), CLBlast uses that architecture's defaults instead. To find out, run clinfo."
    )


def possible_boards(warehouse: Warehouse, version: str, reported: Device) -> list[Device]:
    """Returns the listed cards that an AMD device could be, if its name is only an architecture such as gfx1030.

    AMD's driver reports the architecture as the device's name, so logs often contain nothing else. CLBlast asks the
    driver for the card's name separately.
    """
    device = as_searched(reported)
    if device.vendor != "AMD" or typed_architecture(device.device) != device.architecture:
        return []
    boards = [listed for listed in catalog.listed_devices(warehouse, version) if listed.group == device.group]
    return [] if device in boards else boards


def _unknown_board(warehouse: Warehouse, version: str, device: Device) -> str:
    if not (boards := possible_boards(warehouse, version, device)):
        return ""
    return (
        f"{device.device} is an architecture, not a card. Of its cards, {version} has tuned "
        f"{listing([board.device for board in boards], 4, '; ')}. The full output of clinfo has your card's name."
    )


def _other_products(warehouse: Warehouse, version: str, identity: Identity) -> str:
    """Returns a "Did you mean" caution if a typed name is unlisted but close to the names of listed products."""
    device = as_searched(identity.report.device)
    if not identity.typed or device.vendor == "QUALCOMM" or device in catalog.device_labels(warehouse, version):
        return ""
    others = matching.did_you_mean(warehouse, version, device.device)
    if not others or other_spellings(warehouse, version, identity.report.device):
        return ""
    return f"Did you mean {listing(others, 4, '; ')}? This answer is for {device.device}, which is not in {version}."


def of_identity(warehouse: Warehouse, version: str, identity: Identity) -> list[str]:
    """Returns the cautions about guesses that were made in identifying the device, followed by `cautions`."""
    guesses = (
        _unknown_board(warehouse, version, identity.report.device),
        _unknown_architecture(warehouse, version, identity),
        _other_products(warehouse, version, identity),
    )
    return [*sentences(*guesses), *cautions(warehouse, version, identity.report)]


def assumptions(identity: Identity) -> str:
    """Says which full name a typed name was read as, and which of vendor, type and architecture were inferred."""
    device, name = identity.device, identity.report.device.device
    architecture = "no architecture" if device.architecture == DEFAULT else f"architecture {device.architecture}"
    words = {
        "vendor": f"vendor '{device.vendor}'" if " " in device.vendor else f"vendor {device.vendor}",
        "device_type": f"type {device.device_type}",
        "architecture": architecture,
    }
    guess = products.guess(name, identity.report.platform)
    if guess.architecture == device.architecture != DEFAULT:
        words["architecture"] += f" (from {guess.source})"
    inferred = [words[field] for field in identity.assumed if getattr(device, field)]
    taken = f"{excerpt(identity.typed)} was read as {name}." if name not in (identity.typed or name) else ""
    return " ".join(sentences(taken, f"Assumed: {series(inferred)}." if inferred else ""))


def doubtful_precisions(warehouse: Warehouse, version: str, vendor: str, rows: pd.DataFrame) -> str:
    """Returns a note that names the rows' precisions which the vendor's driver probably does not support."""
    doubtful = sorted(set(catalog.untuned_precisions(warehouse, version, vendor)) & set(rows["precision"]))
    words = " or ".join(map(precision_words, doubtful))
    return f"No {vendor} device is tuned in {words} precision, so the driver probably lacks it." if doubtful else ""
