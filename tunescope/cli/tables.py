"""Commands that answer from the tables of one version."""

from typing import Any

import click

import tunescope
from tunescope.choices import Baseline, Check, Sensitivity
from tunescope.cli import options
from tunescope.cli.output import emit


@click.command()
@options.reference
@options.at
@options.facets()
@options.style
def rows(style: str, **flags: Any) -> None:
    """Print entries.

    Example: tunescope rows --kernel xgemm --precision single --architecture sm_75
    """
    emit(tunescope.open().rows(**flags), style)


@click.command()
@click.argument("devices", nargs=-1, required=True, metavar="DEVICE DEVICE...")
@click.option("--differences", is_flag=True, help="Only the parameters that differ.")
@click.option("--timings", is_flag=True, help="Print the time on a reference of what each gets instead.")
@options.reference
@options.at
@options.facets("kernel", "precision")
@options.style
def compare(devices: tuple[str, ...], style: str, **flags: Any) -> None:
    """Put what two to eight devices or defaults get side by side.

    Example: tunescope compare "2070 SUPER" "2070 Super" --differences
    """
    emit(tunescope.open().compare(*devices, **flags), style)


@click.command()
@click.option(
    "--against",
    type=options.one_of(Baseline),
    default="architecture",
    show_default=True,
    help="The default to measure from. Entries with too few peers there go a level up.",
)
@click.option("--sensitivity", type=options.one_of(Sensitivity), default="normal", show_default=True)
@click.option("--list", type=options.one_of(Check), help="Print the slow entries, or this check's findings, instead.")
@click.option("--patch", is_flag=True, help="With --list slow: print a patch that puts in the proposed parameters.")
@options.reference
@options.at
@options.facets()
@options.style
def outliers(style: str, **flags: Any) -> None:
    """Rank the entries that lie far from their default and their peers.

    Example: tunescope outliers --vendor amd --precision double
    """
    emit(tunescope.open().outliers(**flags), style)
