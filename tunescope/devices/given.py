"""The devices that the flags of a command, or the keywords of a method, describe."""

from typing import NamedTuple

from etl.errors import TunescopeError
from etl.readers.fleet import read_fleet
from etl.warehouse import Warehouse
from etl.wording import Reporter, listing
from tunescope.devices import identify, in_use, this_machine
from tunescope.devices.identify import Identity
from tunescope.devices.in_use import LibraryInUse
from tunescope.timings.evidence import stored_evidence
from tunescope.typed import File, text_and_name


class Given(NamedTuple):
    vendor: str | None = None
    device_type: str | None = None
    architecture: str | None = None
    name: str | None = None
    report_file: File | None = None
    fleet_file: File | None = None


def with_libraries(
    warehouse: Warehouse, version: str, is_version_chosen: bool, given: Given, report: Reporter
) -> dict[Identity, LibraryInUse]:
    """The devices, each with the CLBlast to answer for. If nothing describes a device, it is this machine's.

    Unless the user chose `version`, that is this machine's library, or else the one that the device was last measured
    with. `version` answers for the rest.
    """
    fallback = in_use.of_version(version)
    if given == Given():
        info = this_machine.default_device(report)
        return {this_machine.identity(info): fallback if is_version_chosen else this_machine.library(warehouse, info)}
    identities, evidence = devices(warehouse, version, given, report), stored_evidence(warehouse)
    if is_version_chosen:
        return dict.fromkeys(identities, fallback)
    return {each: in_use.of_newest_run(warehouse, evidence, each.report) or fallback for each in identities}


def devices(warehouse: Warehouse, version: str, given: Given, report: Reporter) -> list[Identity]:
    """A fleet's devices, each once, or else the one device."""
    if given.fleet_file is None:
        return [device(warehouse, version, given, report)]
    if given != Given(fleet_file=given.fleet_file):
        raise TunescopeError("--fleet names all the devices. Leave out --from, --device and the other strings.")
    members: dict[object, Identity] = {}
    for member in read_fleet(*text_and_name(given.fleet_file)):
        identity = identify.from_report(warehouse, version, member)
        members.setdefault(identity.device, identity)
    return list(members.values())


def device(warehouse: Warehouse, version: str, given: Given, report: Reporter) -> Identity:
    strings = given.vendor, given.device_type, given.architecture
    if given.report_file is None:
        if given.name is None:
            raise TunescopeError("Name a device with --device, or give the output of clinfo with --from FILE.")
        return identify.from_strings(warehouse, version, *strings, given.name)
    if strings != (None, None, None):
        raise TunescopeError("--from gives the vendor, type and architecture. Only --device goes with it.")
    reports = read_fleet(*text_and_name(given.report_file))
    if given.name:
        return identify.from_report(warehouse, version, identify.among_reports(reports, given.name))
    if len(reports) > 1:
        names = listing([f"{number}. {listed.device.device}" for number, listed in enumerate(reports, 1)], 8, "; ")
        report(
            f"The file has {len(reports)} devices ({names}). This is the first. Choose another with --device, "
            "or ask about all with --fleet."
        )
    return identify.from_report(warehouse, version, reports[0])
