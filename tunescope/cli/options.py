"""The flags that several commands share."""

from collections.abc import Callable, Mapping, Sequence
from typing import BinaryIO, TypeVar

import click

from etl import limits
from etl import warehouse as warehouses
from etl.readers.text import pasted
from etl.warehouse import Warehouse
from tunescope import catalog, filters, resolve
from tunescope.cli.output import FORMATS, note

F = TypeVar("F", bound=Callable[..., None])
Typed = Sequence[str]

style = click.option("--format", "style", type=click.Choice(FORMATS), default="table", help="[default: table]")
at = click.option("--at", metavar="VERSION", help="[default: the newest release]")


def facets(*columns: str) -> Callable[[F], F]:
    """A repeatable filter flag for each column; all six if none is named."""

    def decorate(command: F) -> F:
        for column in reversed(columns or list(filters.FACETS)):
            wording = f"Only this {column.replace('_', ' ')}; repeat it for several."
            command = click.option(f"--{filters.FACETS[column]}", column, multiple=True, help=wording)(command)
        return command

    return decorate


def open_warehouse() -> Warehouse:
    warehouse = warehouses.current()
    for problem in catalog.problems(warehouse):
        note(f"Warning: {problem}")
    return warehouse


def scope(at: str | None, typed: Mapping[str, Typed]) -> tuple[Warehouse, str, filters.Filters]:
    warehouse = open_warehouse()
    version = resolve.version(warehouse, at)
    return warehouse, version, filters.from_text(catalog.entries(warehouse, version), typed)


def read_text(file: BinaryIO) -> tuple[str, str]:
    """The text and the name of a file that was given as an argument."""
    name = str(getattr(file, "name", "<stdin>"))
    return pasted(file.read(limits.TEXT_BYTES + 1), name), name
