"""Defines a source: a named version, history, tag file or run, in the form that the store and the warehouse use."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from etl.clblast.workload import PLACEMENT_COLUMNS, WORKLOAD_COLUMNS
from etl.records import DEVICE_COLUMNS, Entry
from etl.wording import count

_RUN_COLUMNS_OF_FORMAT_2 = {
    **dict.fromkeys(["driver", "library_version", "date"], pa.string()),
    "spreads": pa.list_(pa.float64()),
    "failures": pa.list_(pa.string()),
    **dict.fromkeys(["method", "current_parameters", "winner"], pa.string()),
}
SCHEMAS = {
    "version": pa.schema([(name, pa.int32() if name == "precision" else pa.string()) for name in Entry._fields]),
    "history": pa.schema(dict.fromkeys(["blob_id", "path", "content"], pa.string())),
    "tags": pa.schema(
        dict.fromkeys(["tag", "target", "architecture"], pa.string())
        | dict.fromkeys(["max_threads", "shared_bytes", "registers"], pa.int32())
    ),
    "workload": pa.schema(
        (name, pa.string() if name in ("routine", "layout", "transpose") else pa.int64())
        for name in (*WORKLOAD_COLUMNS, *PLACEMENT_COLUMNS)
    ),
    "run": pa.schema(
        {
            **dict.fromkeys([*DEVICE_COLUMNS, "kernel"], pa.string()),
            "precision": pa.int32(),
            **dict.fromkeys(["stage", "arguments", "file"], pa.string()),
            **dict.fromkeys(["remarks", "parameter_names", "configurations"], pa.list_(pa.string())),
            "times_ms": pa.list_(pa.float64()),
            **_RUN_COLUMNS_OF_FORMAT_2,
        }
    ),
}
# The columns of a run that hold a value per result. They are nearly all of its size.
RESULT_COLUMNS = ("configurations", "times_ms", "spreads", "failures")


@dataclass(frozen=True)
class Source:
    kind: str
    name: str
    rows: pa.Table
    details: dict[str, Any] = field(default_factory=dict)
    # Set if a run was read without its results: the path of its file in the store. `RESULT_COLUMNS` are then NULL.
    stored_in: str | None = None

    @property
    def size(self) -> str:
        """Returns the size in words, such as "12 timings"."""
        if self.kind == "run":
            return count(sum(map(len, self.rows["times_ms"])), "timing")
        if self.kind == "workload":
            return count(self.rows.num_rows, "distinct call")
        if self.kind == "tags":
            return count(self.rows.num_rows, "tag")
        return count(self.rows.num_rows, "entry", "entries")

    def same_content(self, other: "Source") -> bool:
        """Returns whether both sources have the same rows, in any order.

        Remarks and the columns added in format 2 are ignored, so that a run stored in format 1 equals the same files
        read today.
        """
        if self.kind != other.kind or self.rows.num_rows != other.rows.num_rows:
            return False
        if self.kind == "workload" and self.details != other.details:
            return False
        columns = [name for name in self.rows.column_names if name not in (*_RUN_COLUMNS_OF_FORMAT_2, "remarks")]
        order = [(name, "ascending") for name in columns if not pa.types.is_list(self.rows[name].type)]
        return bool(self.rows.select(columns).sort_by(order).equals(other.rows.select(columns).sort_by(order)))


def to_rows(kind: str, records: Iterable[Sequence[object]]) -> pa.Table:
    """Returns the records as an Arrow table. Their fields must be in the order of `SCHEMAS[kind]`."""
    schema = SCHEMAS[kind]
    columns = list(zip(*records, strict=True)) or [() for _ in schema]
    return pa.table(
        [pa.array(values, column.type) for values, column in zip(columns, schema, strict=True)], schema=schema
    )
