"""The patch that Patch review opens on."""

import difflib

from etl.clblast.layout import body_lines, table_path
from etl.warehouse import Warehouse, remembered
from tunescope import catalog


@remembered(1)
def example_patch(warehouse: Warehouse) -> tuple[str, str]:
    """A real change to open on, and what it is: single-precision Xgemm between the last two shipped releases."""
    old, new = catalog.versions(warehouse).query("is_shipped")["version"].tolist()[-2:]
    key, path = ("Xgemm", 32), table_path("Xgemm", 32)
    sides = [[line for line, _ in body_lines(catalog.tables(warehouse, one)[key].entries)] for one in (old, new)]
    lines = difflib.unified_diff(sides[0], sides[1], f"a/{path}", f"b/{path}", n=8, lineterm="")
    return "\n".join(lines) + "\n", f"the single-precision Xgemm table, from {old} to {new}"
