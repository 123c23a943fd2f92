"""Filters over any rows that have the columns of an entry."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from etl.build import sql_literal
from etl.clblast.routines import ROUTINES
from etl.errors import TunescopeError
from etl.records import DEFAULT
from etl.wording import excerpt
from tunescope import resolve
from tunescope.catalog import ordered
from tunescope.choices import FACETS


class Condition(NamedTuple):
    """One filter: in words, in SQL, and as a test of its column's values."""

    wording: str
    sql: str
    column: str
    test: Callable[[pd.Series], pd.Series]


def _is_one_of(column: str, values: Sequence[Any]) -> Condition:
    literals = ", ".join(str(value) if isinstance(value, int) else sql_literal(value) for value in values)
    wording = f"the {column.replace('_', ' ')} filter"
    return Condition(wording, f"{column} IN ({literals or 'NULL'})", column, lambda cells: cells.isin(values))


def _name_contains(word: str) -> Condition:
    """Spaces in the name do not count, so that `rtx2070` finds the RTX 2070."""

    def test(names: pd.Series) -> pd.Series:
        return names.str.lower().str.replace(" ", "").str.contains(word, regex=False)

    sql = f"contains(replace(lower(device), ' ', ''), {sql_literal(word)})"
    return Condition("the device search", sql, "device", test)


_NO_DEFAULTS = Condition("the choice to leave defaults out", "NOT is_default", "device", lambda names: names != DEFAULT)


def _meeting(conditions: Sequence[Condition], frame: pd.DataFrame) -> pd.DataFrame:
    """A condition on a column that the rows lack does not apply to them."""
    keep = np.ones(len(frame), dtype=bool)
    for condition in conditions:
        if condition.column in frame and len(frame):
            keep &= condition.test(frame[condition.column]).to_numpy(dtype=bool)
    return frame if keep.all() else frame[keep]


@dataclass(frozen=True)
class Filters:
    chosen: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    search: str = ""
    defaults: bool = True
    # The one BLAS routine that the user calls, if they said so.
    routine: str | None = None

    def narrowed(self, column: str, values: Sequence[Any]) -> "Filters":
        return replace(self, chosen={**self.chosen, column: values}) if values else self

    def without(self, column: str) -> "Filters":
        return replace(self, chosen={other: values for other, values in self.chosen.items() if other != column})

    def for_routine(self, routine: str | None) -> "Filters":
        """Keeps only the kernels that a BLAS routine can run."""
        if not routine:
            return self
        kernels = [kernel for kernel in ROUTINES[routine] if self._has("kernel", kernel)]
        return replace(self, chosen={**self.chosen, "kernel": kernels}, routine=routine)

    def only(self, column: str) -> Any:
        """A column's value, if exactly one is chosen."""
        values = self.chosen.get(column, ())
        return values[0] if len(values) == 1 else None

    def _has(self, column: str, value: object) -> bool:
        return column not in self.chosen or value in self.chosen[column]

    def allows(self, kernel: str, precision: int) -> bool:
        return self._has("kernel", kernel) and self._has("precision", precision)

    def conditions(self) -> Iterator[Condition]:
        yield from (_is_one_of(column, values) for column, values in self.chosen.items())
        yield from map(_name_contains, self.search.lower().split())
        if not self.defaults:
            yield _NO_DEFAULTS

    def apply(self, frame: pd.DataFrame) -> pd.DataFrame:
        return _meeting(list(self.conditions()), frame)

    def to_loosen(self, frame: pd.DataFrame) -> str:
        """Advice for an empty result: the filters without which there would be rows."""
        conditions, gains = list(self.conditions()), []
        for wording in dict.fromkeys(condition.wording for condition in conditions):
            if rows := len(_meeting([other for other in conditions if other.wording != wording], frame)):
                gains.append(f"{wording} ({rows:,} rows)")
        return f"Nothing matches. Loosen {' or '.join(gains)}." if gains else "Nothing matches. Loosen several filters."


def choices(frame: pd.DataFrame, column: str) -> list[Any]:
    return ordered(column, frame[column].unique().tolist())


def from_text(frame: pd.DataFrame, typed: Mapping[str, Sequence[str]]) -> Filters:
    """Filters from forgiving input. A short device name need only be unique among the chosen devices."""
    filters = Filters()
    for column in FACETS:
        if typed.get(column):
            among = filters.apply(frame) if column == "device" else frame
            known = choices(among, column)
            filters = filters.narrowed(column, [resolve.value(column, text, known) for text in typed[column]])
    return filters


def for_call(filters: Filters, typed: str | None) -> Filters:
    """Narrowed to a routine as people name it: `sgemm` also means single precision."""
    if not typed:
        return filters
    routine, precision = resolve.call(typed)
    if precision and precision not in filters.chosen.get("precision", [precision]):
        raise TunescopeError(f"{excerpt(typed)} is precision {precision}. Leave out the precision, or name {routine}.")
    return filters.narrowed("precision", [precision] if precision else []).for_routine(routine)
