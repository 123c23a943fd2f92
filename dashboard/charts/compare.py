"""The charts of the Compare page."""

import numpy as np
import pandas as pd
from plotly.graph_objects import Figure

from dashboard.charts import style
from dashboard.charts.style import safe
from etl.clblast.kernels import describe_kernel
from etl.clblast.names import precision_label
from tunescope.core import catalog
from tunescope.tables.likeness import Context


def difference_map(tables: pd.DataFrame) -> Figure:
    """Draws a grid of kernels and precisions, shaded by how far apart the devices' parameters are."""
    kernels, precisions = (catalog.ordered(column, tables[column].tolist()) for column in ("kernel", "precision"))
    cells = dict(zip(catalog.table_keys(tables), tables.to_dict("records"), strict=True))
    grid = [[cells.get((kernel, precision)) for precision in precisions] for kernel in kernels]
    return style.heatmap(
        [precision_label(precision).replace(" (complex ", " (c. ") for precision in precisions],
        kernels,
        [[cell["steps"] if cell else None for cell in row] for row in grid],
        [[_cell_text(cell) if cell else "" for cell in row] for row in grid],
        [[_cell_hover(cell) if cell else "" for cell in row] for row in grid],
        row_pixels=22,
        zmin=0,
        zmax=max(1.0, float(tables["steps"].max())),
        colorbar={"title": {"text": "Steps per parameter", "side": "right"}, "thickness": 10, "outlinewidth": 0},
    )


def _cell_text(cell: style.Row) -> str:
    text = f"{cell['differing']} of {cell['parameters']}" if cell["differing"] else "same"
    if cell["other_kernel"]:
        text += " *"
    return f"({text})" if cell.get("is_inherited") else text


def _cell_hover(cell: style.Row) -> str:
    lines = [
        f"<b>{safe(cell['kernel'])}</b>: {describe_kernel(cell['kernel'])}",
        f"{cell['differing']} of {cell['parameters']} parameters differ, by {cell['steps']:.2f} steps per parameter",
    ]
    if cell["other_kernel"]:
        lines.append("They run different GEMM kernels (GEMMK).")
    if cell.get("is_inherited"):
        lines.append("A device has no entry here, and gets a default.")
    return "<br>".join(lines)


def gap_in_context(context: Context) -> Figure:
    """Draws a histogram of how much similar pairs of devices differ, with a line at the compared pair."""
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
