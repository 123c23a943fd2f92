"""Filters over any rows that have the columns of an entry."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from etl.clblast.routines import ROUTINES
from etl.records import DEFAULT
from tunescope import resolve
from tunescope.catalog import ordered

# Column, and its name in a link or a flag. Each narrows the choices of those after it.
FACETS = {
    "vendor": "vendor",
    "device_type": "type",
    "architecture": "architecture",
    "device": "device",
    "kernel": "kernel",
    "precision": "precision",
}


@dataclass(frozen=True)
class Filters:
    chosen: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    search: str = ""
    defaults: bool = True

    def narrowed(self, column: str, values: Sequence[Any]) -> "Filters":
        return replace(self, chosen={**self.chosen, column: values}) if values else self

    def without(self, column: str) -> "Filters":
        return replace(self, chosen={other: values for other, values in self.chosen.items() if other != column})

    def for_routine(self, routine: str | None) -> "Filters":
        """Keeps only the kernels that a BLAS routine can run."""
        if not routine:
            return self
        kernels = [one for one in ROUTINES[routine] if one in self.chosen.get("kernel", [one])]
        return replace(self, chosen={**self.chosen, "kernel": kernels})

    def only(self, column: str) -> Any:
        """A column's value, if exactly one is chosen."""
        values = self.chosen.get(column, ())
        return values[0] if len(values) == 1 else None

    def allows(self, kernel: str, precision: int) -> bool:
        return kernel in self.chosen.get("kernel", [kernel]) and precision in self.chosen.get("precision", [precision])

    def apply(self, frame: pd.DataFrame) -> pd.DataFrame:
        keep = np.ones(len(frame), dtype=bool)
        for column, values in self.chosen.items():
            if column in frame:
                keep &= frame[column].isin(values).to_numpy()
        if "device" in frame and len(frame):
            for word in self.search.lower().split():
                keep &= frame["device"].str.lower().str.contains(word, regex=False).to_numpy(dtype=bool)
            if not self.defaults:
                keep &= (frame["device"] != DEFAULT).to_numpy()
        return frame if keep.all() else frame[keep]

    def to_loosen(self, frame: pd.DataFrame) -> str:
        """Advice for an empty result: the filters without which there would be rows."""
        looser = {f"the {column.replace('_', ' ')} filter": self.without(column) for column in self.chosen}
        looser["the device search"] = replace(self, search="")
        looser["the choice to leave defaults out"] = replace(self, defaults=True)
        gains = [f"{name} ({rows:,} rows)" for name, other in looser.items() if (rows := len(other.apply(frame)))]
        return f"Nothing matches. Loosen {' or '.join(gains)}." if gains else "Nothing matches. Loosen several filters."


def choices(frame: pd.DataFrame, column: str) -> list[Any]:
    return ordered(column, frame[column].unique().tolist())


def from_text(frame: pd.DataFrame, typed: Mapping[str, Sequence[str]]) -> Filters:
    """Filters from forgiving input. Part of a device name need only be unique among the chosen devices."""
    filters = Filters()
    for column in FACETS:
        if typed.get(column):
            among = filters.apply(frame) if column == "device" else frame
            known = choices(among, column)
            filters = filters.narrowed(column, [resolve.value(column, text, known) for text in typed[column]])
    return filters
