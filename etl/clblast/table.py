"""Holds one of CLBlast's tables in memory, with its parameters as a NumPy array."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from etl.clblast.lookup import answering, defaults_above
from etl.records import Device, Entry, TableKey, parse_parameters

Rows = NDArray[np.intp]


@dataclass(frozen=True)
class Table:
    """The entries of one kernel and precision."""

    kernel: str
    precision: int
    entries: dict[Device, str]

    @property
    def key(self) -> TableKey:
        return self.kernel, self.precision

    @cached_property
    def names(self) -> list[str]:
        return list(parse_parameters(next(iter(self.entries.values()))))

    @cached_property
    def values(self) -> NDArray[np.int64]:
        """Returns the parameter values, with a row per entry and a column per parameter."""
        parsed = {text: list(parse_parameters(text).values()) for text in set(self.entries.values())}
        return np.array([parsed[text] for text in self.entries.values()], dtype=np.int64)

    @cached_property
    def row_of(self) -> dict[Device, int]:
        return {owner: row for row, owner in enumerate(self.entries)}

    @cached_property
    def members(self) -> dict[Device, Rows]:
        """Maps each default to the rows of the devices that it covers, even if the table lacks that default."""
        members: dict[Device, list[int]] = {}
        for row, owner in enumerate(self.entries):
            if not owner.is_default:
                for default in defaults_above(owner):
                    members.setdefault(default, []).append(row)
        return {default: np.array(rows) for default, rows in members.items()}

    def parameters(self, owner: Device) -> dict[str, int]:
        return parse_parameters(self.entries[owner])


def as_tables(entries: Iterable[Entry]) -> dict[TableKey, Table]:
    by_table: dict[TableKey, dict[Device, str]] = {}
    for entry in entries:
        by_table.setdefault(entry.table, {})[entry.owner] = entry.parameters
    return {key: Table(*key, owners) for key, owners in by_table.items()}


def parameters_for(device: Device, tables: Mapping[TableKey, Table]) -> dict[TableKey, str]:
    """Returns the parameters that CLBlast finds for a device. A table with no entry or default for it is left out."""
    owners = {key: answering(device, table.entries) for key, table in tables.items()}
    return {key: tables[key].entries[owner] for key, owner in owners.items() if owner}
