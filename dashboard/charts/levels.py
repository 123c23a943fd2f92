"""Which level of the lookup answers, as a grid."""

from collections.abc import Sequence

import pandas as pd
from plotly.graph_objects import Figure

from dashboard.analysis import catalog
from dashboard.charts import style
from dashboard.charts.style import safe
from etl.clblast.kernels import describe_kernel
from etl.clblast.names import precision_label
from etl.records import LEVELS

# From its own entry to none of its own: blue to orange, which also differ in lightness.
_COLOURS = dict(zip((*LEVELS, "none"), ("#0B5A91", "#9CCBEA", "#F6CE7A", "#C8520A", style.GREY), strict=True))
_LEGEND = {"device": "Own entry", "architecture": "Architecture default", "vendor": "Vendor default"}
_LEGEND |= {"global": "Global default", "none": "No entry"}
_CODES = {level: code for code, level in enumerate(_COLOURS)}


def level_grid(
    x: Sequence[object],
    y: Sequence[object],
    levels: Sequence[Sequence[str | None]],
    text: Sequence[Sequence[str]],
    hover: Sequence[Sequence[str]],
    row_pixels: int,
) -> Figure:
    shown = {level for row in levels for level in row}
    keys = [
        {"type": "bar", "x": [None], "y": [None], "name": _LEGEND[level], "marker": {"color": colour}}
        for level, colour in _COLOURS.items()
        if level in shown
    ]
    return style.heatmap(
        x,
        y,
        [[_CODES[level] if level else None for level in row] for row in levels],
        text,
        hover,
        row_pixels=row_pixels,
        legend=keys,
        colorscale=[[code / (len(_CODES) - 1), _COLOURS[level]] for level, code in _CODES.items()],
        zmin=0,
        zmax=len(_CODES) - 1,
        showscale=False,
    )


def device_levels(answers: pd.DataFrame) -> Figure:
    kernels, precisions = (catalog.ordered(column, answers[column].tolist()) for column in ("kernel", "precision"))
    cells = {(row.kernel, row.precision): row for row in answers.itertuples()}
    grid = [[cells.get((kernel, precision)) for kernel in kernels] for precision in precisions]
    return level_grid(
        kernels,
        [precision_label(precision) for precision in precisions],
        [[cell and cell.level for cell in row] for row in grid],
        [[f"{cell.measured_ms / cell.best_ms:.2f}×" if cell and cell.measured else "" for cell in row] for row in grid],
        [
            [
                f"<b>{safe(cell.kernel)}</b>: {describe_kernel(cell.kernel)}<br>Gets: {safe(cell.answered_by)}"
                + (f"<br>Measured: {safe(cell.measured)}" if cell.measured else "")
                if cell
                else ""
                for cell in row
            ]
            for row in grid
        ],
        row_pixels=30,
    )
