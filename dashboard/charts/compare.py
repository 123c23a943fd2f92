"""The charts of the Compare page."""

import numpy as np
import pandas as pd
from plotly.graph_objects import Figure

from dashboard.charts import style
from dashboard.charts.style import safe
from etl.clblast.kernels import describe_kernel
from etl.clblast.names import precision_label
from tunescope import catalog
from tunescope.tables.compare import Context


def difference_map(tables: pd.DataFrame) -> Figure:
    kernels, precisions = (catalog.ordered(column, tables[column].tolist()) for column in ("kernel", "precision"))
    cells = {(row.kernel, row.precision): row for row in tables.itertuples()}
    grid = [[cells.get((kernel, precision)) for precision in precisions] for kernel in kernels]
    return style.heatmap(
        [precision_label(precision).replace(" (complex ", " (c. ") for precision in precisions],
        kernels,
        [[cell and cell.steps for cell in row] for row in grid],
        [
            [_cell_text(cell.differing, cell.parameters, cell.other_kernel) if cell else "" for cell in row]
            for row in grid
        ],
        [
            [
                f"<b>{safe(cell.kernel)}</b>: {describe_kernel(cell.kernel)}<br>"
                f"{cell.differing} of {cell.parameters} parameters differ, by {cell.steps:.2f} steps per parameter"
                + ("<br>They run different GEMM kernels (GEMMK)." if cell.other_kernel else "")
                if cell
                else ""
                for cell in row
            ]
            for row in grid
        ],
        row_pixels=22,
        zmin=0,
        zmax=max(1.0, float(tables["steps"].max())),
        colorbar={"title": {"text": "Steps per parameter", "side": "right"}, "thickness": 10, "outlinewidth": 0},
    )


def _cell_text(differing: int, parameters: int, other_kernel: bool) -> str:
    return f"{differing} of {parameters}{' *' * other_kernel}" if differing else "same"


def gap_in_context(context: Context) -> Figure:
    counts, edges = np.histogram(100 * context.shares, bins=20, range=(0, 100))
    bars = {
        "type": "bar",
        "x": (edges[:-1] + 2.5).tolist(),
        "y": counts.tolist(),
        "marker": {"color": style.SKY},
        "hovertemplate": "%{y} pairs<extra></extra>",
    }
    here = {"x": 100 * context.share, "y": 1, "yref": "paper", "yanchor": "bottom", "showarrow": False}
    line = {"type": "line", "x0": here["x"], "x1": here["x"], "y0": 0, "y1": 1, "yref": "paper"}
    return style.figure(
        [bars],
        270,
        bargap=0.08,
        shapes=[line | {"line": {"color": style.RED, "width": 3}}],
        annotations=[here | {"text": "this pair"}],
        xaxis={"title": {"text": "Shared entries that differ"}, "ticksuffix": "%", "range": [-2, 104]},
        yaxis={"title": {"text": "Pairs of devices"}},
    )
