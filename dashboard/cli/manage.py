"""Commands that change or list what is stored."""

from pathlib import Path

import click

from dashboard.analysis import catalog
from dashboard.cli import options
from dashboard.cli.output import emit, note
from etl import library, paths
from etl.ingest.paths import read_sources
from etl.store import Store


@click.command()
@click.argument("sources", nargs=-1, required=True, metavar="SOURCE...")
@click.option("--as", "name", metavar="NAME", help="Keep everything given under this one name.")
@click.option("--replace", is_flag=True, help="Replace what was added under the same name.")
def add(sources: tuple[str, ...], name: str | None, replace: bool) -> None:
    """Keep tables or timings for everyone. It works out what each source is.

    Example: tunescope add ~/src/CLBlast --as my-fork
    """
    found = read_sources([Path(source) for source in sources], name, note)
    outcome = library.add(Store(paths.home()), found, replace=replace)
    for source in outcome.already_there:
        click.echo(f"{source.name} is already there, with the same content.")
    for source in outcome.added:
        click.echo(f"Added {source.name}: {source.size}.")
    if outcome.added:
        note("Updating the warehouse")
        options.open_warehouse()


@click.command()
@click.argument("name")
def remove(name: str) -> None:
    """Drop something that was added.

    Example: tunescope remove my-fork
    """
    library.remove(Store(paths.home()), name)
    click.echo(f"Removed {name}.")


@click.command()
@options.style
def versions(style: str) -> None:
    """List the versions, oldest first.

    Example: tunescope versions --format csv
    """
    emit(catalog.versions(options.open_warehouse()), style)
