"""The commands that ask about the tables."""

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
