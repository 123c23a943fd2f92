"""The Overview of the Compare page shows a bar for each kernel, and beside them the parameters behind one bar."""

from collections.abc import Callable
from functools import partial

from dashboard.charts import compare as charts
from dashboard.ui import markup
from dashboard.ui.columns import Row
from dashboard.ui.figures import chart
from dashboard.ui.frame import Page
from dashboard.ui.markup import Cell
from dashboard.ui.sheets import Sheet, value_cell
from etl.clblast.kernels import table_label
from etl.clblast.names import precision_words
from etl.records import TableKey
from tunescope.core import catalog
from tunescope.tables.compare_summary import Summary

_WORDS: dict[str, Callable[[Row], Cell]] = {
    "parameter": lambda row: Cell(row["parameter"], hint=row["meaning"]),
    "meaning": lambda row: Cell(row["meaning"], "faint"),
}


def wanted_table(page: Page) -> TableKey | None:
    """Returns the table that the URL chooses. A filter or another device may have hidden it since it was clicked."""
    tables = {charts.table_setting(table): table for table in catalog.tables(page.warehouse, page.version)}
    return next((tables[name] for name in page.link.known("table", "Kernel and precision", list(tables))), None)


def _value(column: str, row: Row) -> Cell:
    return value_cell(column, row[column])._replace(look="number strong" if row["differs"] else "number faint")


def show(page: Page, summary: Summary) -> None:
    left, right = markup.with_details([1, 1], gap="small")
    with left:
        places = {
            precision_words(precision): page.link.here(table=[charts.table_setting(table)])
            for precision, table in summary.precisions.items()
        }
        markup.switch("Precision", places, precision_words(summary.chosen[1]))
        by_speed = charts.faster_by_kernel if len(summary.names) == 2 else charts.fastest_by_kernel
        chart((by_speed if summary.is_timed else charts.differing_by_kernel)(summary), is_wide=False)
    with right:
        # The bars of two devices have titles. More devices need a key.
        key = dict(zip(summary.names, charts.DEVICE_COLOURS, strict=False)) if len(summary.names) > 2 else {}
        markup.legend(f"Shaded row: {table_label(*summary.chosen)}", key)
        columns = summary.value_columns
        Sheet(
            page.link,
            ["parameter", *columns, *(["meaning"] if len(columns) == 2 else [])],
            labels=columns,
            cells=_WORDS | {column: partial(_value, column) for column in columns},
            colours=dict(zip(columns, charts.DEVICE_COLOURS, strict=False)),
            most_pixels=330,
        ).draw(summary.values)
        standing = (f"{name}: {words}" for name, words in zip(summary.names, summary.standing, strict=True))
        markup.legend("", dict(zip(standing, charts.DEVICE_COLOURS, strict=False)))
