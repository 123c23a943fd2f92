"""Explore, compare and check CLBlast's tuned kernel parameters. docs/library.md is the manual."""

import sys
from collections.abc import Callable
from os import PathLike
from typing import TYPE_CHECKING

from etl.errors import ArgumentError, InputError, LimitError, QueryError, StoreError, TunescopeError, UnknownNameError
from etl.wording import one_line, printable

if TYPE_CHECKING:
    from tunescope.api.methods import Tunescope

__all__ = [
    "ArgumentError",
    "InputError",
    "LimitError",
    "QueryError",
    "StoreError",
    "TunescopeError",
    "UnknownNameError",
    "open",
]


def _to_stderr(message: str) -> None:
    print(printable(one_line(message)), file=sys.stderr)


def open(home: str | PathLike[str] | None = None, report: Callable[[str], None] = _to_stderr) -> "Tunescope":
    """Opens the shipped data together with anything added to `home`, which defaults to TUNESCOPE_HOME.

    `report` is called with each warning and each line of progress.
    """
    from tunescope.api.methods import Tunescope  # pandas and DuckDB take a second to import

    return Tunescope(home, report)
