"""Filters over any rows that have the columns of an entry."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from etl.clblast.routines import ROUTINES
from etl.clblast.strided_batches import PROTECTED_KERNELS
from etl.errors import TunescopeError
from etl.records import DEFAULT
from etl.storage.build import sql_literal
from etl.wording import excerpt
from tunescope.core import resolve
from tunescope.core.catalog import ordered
from tunescope.core.choices import FACETS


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
_PROTECTING_BATCHES = Condition(
    "--protect-batches",
    f"kernel NOT IN ({', '.join(map(sql_literal, PROTECTED_KERNELS))})",
    "kernel",
    lambda kernels: ~kernels.isin(PROTECTED_KERNELS),
)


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
    # The BLAS routine that the user calls, if they named exactly one. See `called_routines`.
    routine: str | None = None
    # The routines that the user calls, if they named several.
    routines: tuple[str, ...] = ()
    # Whether to leave out the kernels whose parameters can break GemmStridedBatched.
    protects_batches: bool = False

    @property
    def called_routines(self) -> tuple[str, ...]:
        """The routines that the user named. If there are none, they may call any."""
        return (self.routine,) if self.routine else self.routines

    def narrowed(self, column: str, values: Sequence[Any]) -> "Filters":
        return replace(self, chosen={**self.chosen, column: values}) if values else self

    def without(self, column: str) -> "Filters":
        chosen = {other: values for other, values in self.chosen.items() if other != column}
        return replace(self, chosen=chosen, protects_batches=self.protects_batches and column != "kernel")

    def for_routine(self, routine: str | None) -> "Filters":
        """Keeps only the kernels that a BLAS routine can run."""
        return self.for_routines([routine] if routine else [])

    def for_routines(self, routines: Sequence[str]) -> "Filters":
        """Keeps only the kernels that at least one of these BLAS routines can run."""
        if not (distinct := tuple(dict.fromkeys(routines))):
            return self
        kernels = dict.fromkeys(kernel for routine in distinct for kernel in ROUTINES[routine])
        chosen = {**self.chosen, "kernel": [kernel for kernel in kernels if self._has("kernel", kernel)]}
        if len(distinct) == 1:
            return replace(self, chosen=chosen, routine=distinct[0], routines=())
        return replace(self, chosen=chosen, routine=None, routines=distinct)

    def only(self, column: str) -> Any:
        """A column's value, if exactly one is chosen."""
        values = self.chosen.get(column, ())
        return values[0] if len(values) == 1 else None

    def _has(self, column: str, value: object) -> bool:
        return column not in self.chosen or value in self.chosen[column]

    def allows(self, kernel: str, precision: int) -> bool:
        if self.protects_batches and kernel in PROTECTED_KERNELS:
            return False
        return self._has("kernel", kernel) and self._has("precision", precision)

    def conditions(self) -> Iterator[Condition]:
        yield from (_is_one_of(column, values) for column, values in self.chosen.items())
        yield from map(_name_contains, self.search.lower().split())
        if not self.defaults:
            yield _NO_DEFAULTS
        if self.protects_batches:
            yield _PROTECTING_BATCHES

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


def for_call(filters: Filters, typed: str | Sequence[str] | None) -> Filters:
    """Narrowed to one routine or several, as people name them: `sgemm` also means single precision."""
    calls = {text: resolve.call(text) for text in ([typed] if isinstance(typed, str) else typed or ()) if text}
    for text, (routine, precision) in calls.items():
        if precision and precision not in filters.chosen.get("precision", [precision]):
            raise TunescopeError(
                f"{excerpt(text)} is precision {precision}. Leave out the precision, or name {routine}."
            )
    precisions = list(dict.fromkeys(call.precision for call in calls.values()))
    if None not in precisions:  # a routine without a letter is called in any precision
        filters = filters.narrowed("precision", precisions)
    return filters.for_routines([call.routine for call in calls.values()])
