"""Commands about what the tables lack."""

from typing import Any

import click

import tunescope
from tunescope.choices import Grouping
from tunescope.cli import options
from tunescope.cli.output import emit


@click.command()
@click.option("--by", type=options.one_of(Grouping), help="[default: architecture; device with --device]")
@click.option("--next", is_flag=True, help="Rank what to tune next instead. CSV and JSON have the commands.")
@options.at
@options.facets()
@options.style
def coverage(style: str, **flags: Any) -> None:
    """Show the level that answers for each architecture or device, kernel and precision.

    Example: tunescope coverage --vendor nvidia --kernel xgemm --precision single
    """
    emit(tunescope.open().coverage(**flags), style)


@click.command()
@click.option("--kernel", default="Xgemm", show_default=True, help="The table whose level is shown.")
@click.option("--precision", default="32", show_default=True)
@options.at
@options.facets("architecture", "device")
@options.style
def targets(style: str, **flags: Any) -> None:
    """List every GPU that TVM knows, with its features and the level that it gets in CLBlast.

    Example: tunescope targets --architecture sm_90
    """
    emit(tunescope.open().targets(**flags), style)
