"""The charts of the Compare page."""

from collections.abc import Sequence
from math import log2
from typing import Any

import numpy as np
import pandas as pd
from plotly.graph_objects import Figure

from dashboard.charts import style
from dashboard.charts.style import Trace, safe
from etl.clblast.kernels import describe_kernel, kernel_label
from etl.clblast.names import precision_words
from etl.records import TableKey
from etl.wording import speed_change
from tunescope.core import catalog
from tunescope.tables import cost
from tunescope.tables.compare_summary import Bar, Summary
from tunescope.tables.likeness import Context

# The first is a blue that stays legible as text on the dark theme.
DEVICE_COLOURS = ("#2B8CCB", style.ORANGE, style.PINK, style.GREEN, style.SKY, style.RED, style.YELLOW, "#882255")
_ROW_PIXELS = 23
_NO_BAR = {cost.SAME: "same parameters", cost.WITHIN_NOISE: "about equal", cost.NOT_TIMED: "not timed"}


def table_setting(table: TableKey) -> str:
    """Returns the value of the URL parameter `table` that chooses a kernel and precision."""
    return "{} {}".format(*table)


def _kernel_bars(
    summary: Summary, bars: list[Trace], x_axis: dict[str, Any], annotations: Sequence[Trace] = ()
) -> Figure:
    """Draws a bar for each kernel. A click anywhere in a row chooses its kernel, and the chosen row is shaded."""
    kernel, precision = summary.chosen
    kernels = [bar.kernel for bar in summary.bars]
    place = kernels.index(kernel)
    band = {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "y0": place - 0.5, "y1": place + 0.5}
    # Without a width, Plotly would thicken the bars of a trace that skips rows.
    in_rows = {"type": "bar", "orientation": "h", "width": 0.8, "y": list(range(len(kernels)))}
    # Transparent bars of full width take the clicks, because a real bar can have no length.
    left, right = x_axis["range"]
    targets = {
        "x": [right - left] * len(kernels),
        "base": left,
        "width": 1,
        "marker": {"color": "rgba(0,0,0,0)"},
        "customdata": [style.click(table=table_setting((name, precision))) for name in kernels],
        "hovertext": [_bar_hover(bar) for bar in summary.bars],
        "hoverinfo": "text",
    }
    labelled = {"textposition": "outside", "constraintext": "none", "cliponaxis": False, "hoverinfo": "skip"}
    hint = {"text": "Click a row", "xref": "paper", "yref": "paper", "x": 0, "y": 1, "showarrow": False}
    return style.figure(
        [*(in_rows | labelled | trace for trace in bars), in_rows | targets],
        54 + _ROW_PIXELS * len(kernels),
        barmode="overlay",
        showlegend=False,
        shapes=[band | {"fillcolor": "rgba(128,128,128,0.16)", "line": {"width": 0}, "layer": "below"}],
        xaxis={"side": "top", "fixedrange": True, "automargin": False, "tickangle": 0} | x_axis,
        **style.kernel_rows(kernels, top=48, bottom=6),
        annotations=[*annotations, hint | {"xanchor": "right", "yanchor": "bottom", "xshift": -40}],
    )


def _bar_hover(bar: Bar) -> str:
    differing = f"{bar.differing} of {bar.parameters} parameters differ. Click to see them."
    if not bar.fastest:
        return differing
    winners, losers = (safe(" and ".join(names)) for names in (bar.fastest, bar.slowest))
    return f"{winners}: {speed_change(1 / bar.ratio)}<br>than {losers}<br>{differing}"


def _speed_bars(summary: Summary, lengths: list[float]) -> Trace:
    """Returns a labelled bar for each kernel, in the colour of its first winner."""
    colours = dict(zip(summary.names, DEVICE_COLOURS, strict=False))
    return {
        "x": lengths,
        "marker": {"color": [colours[bar.fastest[0]] if bar.fastest else style.GREY for bar in summary.bars]},
        "text": [_NO_BAR.get(bar.outcome) or f"<b>{speed_change(1 / bar.ratio)}</b>" for bar in summary.bars],
        "textfont": {"size": 11},
    }


def faster_by_kernel(summary: Summary) -> Figure:
    """Draws bars either side of "equal", for two devices. They point left where the first has the faster parameters."""
    first = summary.names[0]
    lengths = [log2(bar.ratio) * (-1 if first in bar.fastest else 1) if bar.fastest else 0 for bar in summary.bars]
    # Each side extends beyond its longest bar, to make room for the labels. A side without bars still has a title.
    least = 0.6 * max(0.3, *map(abs, lengths))
    left, right = (2.5 * max(least, longest) for longest in (-min(lengths), max(lengths)))
    sides = (0.275, "← Own parameters"), (1, "Borrowed parameters →")
    # Both titles grow to the left, so that they do not meet on a phone.
    title = {"xref": "paper", "yref": "paper", "y": 1, "xanchor": "right", "yanchor": "bottom", "align": "right"}
    return _kernel_bars(
        summary,
        [_speed_bars(summary, lengths)],
        {"range": [-left, right], "tickvals": [0], "ticktext": [safe(f"equal {summary.where}")], "ticklabelstandoff": 0}
        | {"zeroline": True, "zerolinecolor": style.GREY},
        annotations=[
            title
            | {"x": x, "yshift": 14, "showarrow": False, "font": {"color": colour}}
            | {"text": f"<b>{words}</b><br>{safe(_shorten(name, 24))}"}
            for (x, words), name, colour in zip(sides, summary.names, DEVICE_COLOURS, strict=False)
        ],
    )


def fastest_by_kernel(summary: Summary) -> Figure:
    """Draws how far the fastest of several devices is ahead of the slowest. Devices that tie share the bar."""
    lengths = [log2(bar.ratio) if bar.fastest else 0 for bar in summary.bars]
    shares = [
        (row, length * place / len(bar.fastest), length / len(bar.fastest), DEVICE_COLOURS[summary.names.index(name)])
        for row, (bar, length) in enumerate(zip(summary.bars, lengths, strict=True))
        for place, name in enumerate(bar.fastest)
        if place
    ]
    traces = [_speed_bars(summary, lengths)]
    if shares:
        y, base, x, colours = map(list, zip(*shares, strict=True))
        traces.append({"y": y, "base": base, "x": x, "marker": {"color": colours}})
    reach = 1.6 * max(0.3, *lengths)
    title = "The fastest against the slowest,<br>in the colours of the fastest"
    return _kernel_bars(summary, traces, {"range": [0, reach], "tickvals": [reach / 2], "ticktext": [title]})


def differing_by_kernel(summary: Summary) -> Figure:
    """Draws the share of each kernel's parameters that differ, for devices whose parameters were not timed."""
    bars = {
        "x": [bar.differing / bar.parameters for bar in summary.bars],
        "marker": {"color": style.GREY},
        "text": [f"{bar.differing} of {bar.parameters}" if bar.differing else "same" for bar in summary.bars],
    }
    axis = {"range": [0, 1.3], "tickvals": [0.5], "ticktext": ["Parameters that differ (not speed)"]}
    return _kernel_bars(summary, [bars], axis)


def _shorten(name: str, most: int) -> str:
    """Keeps the end of a long name, which is where product names differ."""
    return name if len(name) <= most else f"…{name[1 - most :]}"


def difference_map(tables: pd.DataFrame) -> Figure:
    """Draws a grid of kernels and precisions, shaded by how far apart the devices' parameters are."""
    kernels, precisions = (catalog.ordered(column, tables[column].tolist()) for column in ("kernel", "precision"))
    cells = dict(zip(catalog.table_keys(tables), tables.to_dict("records"), strict=True))
    grid = [[cells.get((kernel, precision)) for precision in precisions] for kernel in kernels]
    return style.heatmap(
        [precision_words(precision) for precision in precisions],
        [kernel_label(kernel) for kernel in kernels],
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
