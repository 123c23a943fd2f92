"""Defines the commands that query CLBlast's parameter tables."""

import sys
from pathlib import Path
from typing import Any

import click

import tunescope
from tunescope.cli import options
from tunescope.cli.output import emit
from tunescope.core.choices import Baseline, Check, Grouping, Sensitivity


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
@click.option("--timings", is_flag=True, help="Print each device's time on a reference, not its parameters.")
@options.reference
@options.at
@options.facets("kernel", "precision")
@options.style
def compare(devices: tuple[str, ...], style: str, **flags: Any) -> None:
    """Compare the parameters of two to eight devices or defaults.

    Example: tunescope compare "2070 SUPER" "2070 Super" --differences
    """
    emit(tunescope.open().compare(*devices, **flags), style)


@click.command()
@click.option(
    "--against",
    type=options.one_of(Baseline),
    default="architecture",
    show_default=True,
    help="The default to compare with. If its group has too few devices, the next broader one is used.",
)
@click.option("--sensitivity", type=options.one_of(Sensitivity), default="normal", show_default=True)
@click.option("--list", type=options.one_of(Check), help="Print the slow entries, or this check's findings, instead.")
@click.option("--patch", is_flag=True, help="With --list slow: print a patch that puts in the proposed parameters.")
@options.reference
@options.at
@options.facets()
@options.style
def outliers(style: str, **flags: Any) -> None:
    """Rank the entries that differ most from their default and from similar devices.

    Example: tunescope outliers --vendor amd --precision double
    """
    emit(tunescope.open().outliers(**flags), style)


@click.command()
@click.option("--by", type=options.one_of(Grouping), help="[default: architecture; device with --device]")
@click.option("--next", is_flag=True, help="Rank what to tune next instead. CSV and JSON have the commands.")
@options.at
@options.facets()
@options.style
def coverage(style: str, **flags: Any) -> None:
    """Show which architectures or devices are tuned, and which fall back to a default.

    Example: tunescope coverage --vendor nvidia --kernel xgemm --precision single
    """
    emit(tunescope.open().coverage(**flags), style)


@click.command()
@click.option("--kernel", default="Xgemm", show_default=True, help="The kernel whose coverage is shown.")
@click.option("--precision", default="32", show_default=True)
@options.at
@options.facets("architecture", "device")
@options.style
def targets(style: str, **flags: Any) -> None:
    """List every GPU that TVM knows, with its features and how well CLBlast covers it.

    Example: tunescope targets --architecture sm_90
    """
    emit(tunescope.open().targets(**flags), style)


@click.command()
@click.argument("query")
@options.style
def sql(query: str, style: str) -> None:
    """Run one read-only query over the warehouse. QUERY is DuckDB SQL, or - for stdin.

    Example: tunescope sql "SELECT version, count(*) AS devices FROM devices GROUP BY ALL"
    """
    emit(tunescope.open().sql(sys.stdin.buffer if query == "-" else query), style)


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
def export(file: Path) -> None:
    """Write the warehouse for a notebook: FILE.duckdb, or FILE.zip with a Parquet file per table.

    Example: tunescope export tunescope.duckdb
    """
    tunescope.open().export(file)
    click.echo(f"Wrote {file}.")
