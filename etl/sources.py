"""A source: named rows of one kind, in the shape that the store keeps and the warehouse loads."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from etl.records import Entry

SCHEMAS = {
    "version": pa.schema([(name, pa.int32() if name == "precision" else pa.string()) for name in Entry._fields]),
}


@dataclass(frozen=True)
class Source:
    kind: str
    name: str
    rows: pa.Table
    details: dict[str, Any] = field(default_factory=dict)

    def same_content(self, other: "Source") -> bool:
        if self.kind != other.kind or self.rows.num_rows != other.rows.num_rows:
            return False
        order = [(name, "ascending") for name in self.rows.column_names]
        return bool(self.rows.sort_by(order).equals(other.rows.sort_by(order)))


def to_rows(kind: str, records: Iterable[Sequence[object]]) -> pa.Table:
    """Records, whose fields are in the order of the kind's schema, as a table."""
    schema = SCHEMAS[kind]
    columns = list(zip(*records, strict=True)) or [() for _ in schema]
    return pa.table(
        [pa.array(values, column.type) for values, column in zip(columns, schema, strict=True)], schema=schema
    )
