"""Commands that change or list what is stored."""

from pathlib import Path

import click

from etl import library, paths
from etl.errors import TunescopeError
from etl.ingest.history import UPSTREAM, history_name, read_history
from etl.ingest.paths import read_sources
from etl.readers import git
from etl.records import GLOBAL_DEFAULT
from etl.sources import Source
from etl.store import Store
from etl.warehouse import Warehouse
from etl.wording import count
from tunescope import catalog
from tunescope.cli import options
from tunescope.cli.output import emit, note


@click.command()
@click.argument("sources", nargs=-1, required=True, metavar="SOURCE...")
@click.option("--as", "name", metavar="NAME", help="Keep everything given under this one name.")
@click.option("--replace", is_flag=True, help="Replace what was added under the same name.")
@click.option("--history", is_flag=True, help="Load every release and table-changing commit of a git clone.")
def add(sources: tuple[str, ...], name: str | None, replace: bool, history: bool) -> None:
    """Keep tables, timings or TVM tags for everyone. It works out what each source is.

    A bundle, a git URL and the word `upstream`, for CLBlast's public repository, always load as history.

    Example: tunescope add ~/src/CLBlast --as my-fork
    """
    store = Store(paths.home())
    given = [
        UPSTREAM if source == "upstream" and not (history and Path(source).exists()) else source for source in sources
    ]
    if history or any(git.is_remote(source) or git.is_bundle(source) for source in given):
        if len(given) > 1:
            raise TunescopeError("Add a history by itself, with no other source.")
        added = _add_history(store, given[0], name)
    else:
        outcome = library.add(store, read_sources([Path(source) for source in given], name, note), overwrite=replace)
        for source in outcome.already_there:
            click.echo(f"{source.name} is already there, with the same content.")
        for source in (added := outcome.added):
            click.echo(f"Added {source.name}: {source.size}.")
    if added:
        note("Updating the warehouse")
        _note_new_default(options.open_warehouse(), added)


def _note_new_default(warehouse: Warehouse, added: list[Source]) -> None:
    newest = catalog.newest_release(warehouse)
    is_shipped = catalog.versions(warehouse).set_index("version").at[newest, "is_shipped"]
    if not is_shipped and any(source.name == newest for source in added):
        note(f"{newest} is named like the newest release, so pages and commands now open on it.")
        tables = catalog.tables(warehouse, newest).values()
        if partial := sum(GLOBAL_DEFAULT not in table.entries for table in tables):
            note(f"Warning: it lacks the global default in {count(partial, 'table')}. Give a part another name.")


def _add_history(store: Store, source: str, name: str | None) -> list[Source]:
    name = name or history_name(str(Path(source).resolve()) if Path(source).exists() else source)
    note(f"Reading {git.without_password(source)}")
    added = library.add_history(store, list(read_history(source, name, library.loaded_commits(store), note)), note)
    click.echo(f"Added {len(added)} versions as {name}." if added else "Nothing new: every version is already there.")
    return added


@click.command()
@click.argument("name")
def remove(name: str) -> None:
    """Drop a version, a run or a whole history that was added.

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
    emit(catalog.versions(options.open_warehouse()), style, brief=["version", "entries", "kind", "date", "subject"])
