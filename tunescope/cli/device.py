"""Commands about one device: what it gets, and what may be faster."""

from collections.abc import Callable
from typing import Any, BinaryIO

import click

from etl.clblast.lookup import as_searched
from etl.errors import TunescopeError
from etl.readers.device_reports import Report, read_reports
from etl.records import Device
from etl.warehouse import Warehouse
from etl.wording import excerpt
from tunescope import catalog, resolve
from tunescope.cli import options
from tunescope.cli.options import F, Typed
from tunescope.cli.output import emit, note
from tunescope.devices import hardware, identify, snippets
from tunescope.devices import lookup as looking
from tunescope.devices import suggest as suggesting
from tunescope.filters import Filters
from tunescope.history import upgrade
from tunescope.timings.measurements import stored_evidence


def device_flags(command: F) -> F:
    flags: list[Callable[[F], F]] = [
        click.option("--vendor", help="The four strings are taken literally, as the library takes them."),
        click.option("--type", "kind", help="GPU, CPU or accelerator. [default: GPU]"),
        click.option("--architecture", help="Empty or left out if the device reports none."),
        click.option(
            "--device", help="Its name. Alone, it is sought among the known devices; with --from, in the file."
        ),
        click.option(
            "--from",
            "file",
            type=click.File("rb"),
            help="clinfo, diagnostics, [DEBUG] lines or a tuner file; - for stdin.",
        ),
    ]
    for flag in reversed(flags):
        command = flag(command)
    return command


_routine = click.option("--routine", help="Only the kernels of this BLAS routine, such as gemm.")
_code = click.option("--code", type=click.Choice(list(snippets.FORMS)), help="Print code in place of rows.")


def _by_name(warehouse: Warehouse, version: str, name: str) -> Device:
    found = identify.named(warehouse, version, name, "Give --vendor, --type and --architecture too.")
    note(f"Taking {excerpt(name)} for {catalog.spellings(found)[-1]}.")
    return found


def reported(
    warehouse: Warehouse,
    version: str,
    vendor: str | None,
    kind: str | None,
    architecture: str | None,
    device: str | None,
    file: BinaryIO | None,
) -> Report:
    """The device that the flags describe."""
    if file is None:
        if device is None:
            raise TunescopeError("Name a device: give --vendor, --type, --architecture and --device, or --from FILE.")
        if vendor is None and (kind or architecture):
            raise TunescopeError("--type and --architecture need --vendor.")
        if vendor is None:
            return Report(_by_name(warehouse, version, device))
        return Report(Device(vendor, "GPU" if kind is None else kind, architecture or "", device))
    if (vendor, kind, architecture) != (None, None, None):
        raise TunescopeError("--from gives the vendor, type and architecture. Only --device goes with it.")
    reports = read_reports(*options.read_text(file))
    labels = {
        one: [one.device.device, *catalog.spellings(one.device), str(place)] for place, one in enumerate(reports, 1)
    }
    report = resolve.pick("device", device, labels, partly=True) if device else reports[0]
    if len(reports) > 1 and not device:
        names = "; ".join(f"{place}. {one.device.device}" for place, one in enumerate(reports, 1))
        note(f"The file has {len(reports)} devices ({names}). This is the first; choose another with --device.")
    whole = identify.described(warehouse, report.device)
    return report._replace(device=whole if whole.vendor else _by_name(warehouse, version, whole.device))


def _scope(
    at: str | None, routine: str | None, kernel: Typed, precision: Typed, **device: Any
) -> tuple[Warehouse, str, Filters, Report]:
    warehouse, version, filters = options.scope(at, {"kernel": kernel, "precision": precision})
    report, limits = hardware.with_known_limits(warehouse, reported(warehouse, version, **device))
    for caution in filter(None, [*looking.cautions(warehouse, version, report), limits]):
        note(caution)
    return warehouse, version, filters.for_routine(resolve.routine(routine) if routine else None), report


@click.command()
@device_flags
@options.at
@options.facets("kernel", "precision")
@_routine
@click.option("--size", type=click.IntRange(1), nargs=3, metavar="M N K", help="Also say which GEMM kernel runs.")
@click.option("--since", metavar="VERSION", help="Show what changed for the device since this version instead.")
@_code
@options.style
def lookup(size: tuple[int, int, int] | None, since: str | None, code: str | None, style: str, **flags: Any) -> None:
    """Show the parameters that a device gets, and the level that answers.

    Example: tunescope lookup --vendor NVIDIA --type GPU --architecture SM7.5 --device "NVIDIA TITAN RTX"
    """
    if since and (code or size):
        raise TunescopeError("--since goes with neither --code nor --size.")
    warehouse, version, filters, report = _scope(**flags)
    if since:
        old = resolve.version(warehouse, since)
        moved = filters.apply(upgrade.upgrade(warehouse, old, version, report))
        emit(moved, style, brief=["kernel", "precision", "cause", "level_before", "level_after", "difference"])
        note(f"{upgrade.opening(old, version, filters)}, this device {upgrade.finding(moved)}.")
        if why := upgrade.uncounted(warehouse, version, moved):
            note(why)
        return
    answers = looking.lookup(warehouse, version, report, stored_evidence(warehouse))
    found = filters.apply(answers)
    if code:
        click.echo(snippets.snippet(code, found, as_searched(report.device)), nl=False)
    else:
        emit(found, style, brief=["kernel", "precision", "level", "devices_behind", "parameters", "measured"])
    if len(found):
        note(looking.finding(found))
    for row in found[found["beyond_limits"] != ""].itertuples():
        note(f"Warning: {row.kernel} {row.precision} needs {row.beyond_limits}.")
    if size:
        note(looking.which_gemm(filters.without("kernel").apply(answers), *size))


@click.command()
@device_flags
@options.at
@options.facets("kernel", "precision")
@_routine
@click.option(
    "--top", type=click.IntRange(1), default=5, show_default=True, help="Candidates per kernel and precision."
)
@_code
@options.style
def suggest(top: int, code: str | None, style: str, **flags: Any) -> None:
    """Rank candidates that may be faster than what a device gets.

    Example: tunescope suggest --device "NVIDIA H100 80GB HBM3" --routine sgemm --precision 32 --code cpp
    """
    warehouse, version, filters, report = _scope(**flags)
    found = suggesting.suggest(warehouse, version, report, stored_evidence(warehouse), filters, top)
    if code:
        click.echo(snippets.snippet(code, snippets.worth_overriding(found), as_searched(report.device)), nl=False)
    else:
        emit(found, style, brief=["kernel", "precision", "rank", "speedup", "parameters", "basis"])
    note(suggesting.NONE if found.empty else suggesting.CAUTION)
