"""The charts of the Runs page."""

from math import ceil

import numpy as np
import pandas as pd
from plotly.graph_objects import Figure

from dashboard.charts import style
from dashboard.charts.style import safe
from etl.clblast.distance import Floats
from etl.clblast.kernels import describe_kernel, describe_parameter
from etl.clblast.names import precision_label
from tunescope.core import catalog

_MOST_WIDE_BARS = 24
_PRECISION_COLOURS = {16: "#C6DBEF", 32: "#2C7FB8", 64: "#7FCDBB", 3232: "#8073AC", 6464: "#B8A9D9"}
_MOST_POINTS = 2000


def speedups(rows: pd.DataFrame) -> Figure:
    """Draws the speedup of the best measured parameters over the shipped ones, for each kernel and precision."""
    bars = [
        {
            "type": "bar",
            "name": precision_label(precision),
            "x": [safe(kernel) for kernel in part["kernel"]],
            "y": (part["speedup"] - 1).tolist(),
            "base": 1,
            "text": [f"{speedup:.2f}×" for speedup in part["speedup"]],
            "textposition": "outside",
            # Plotly would shrink a label to the width of its bar. Narrow bars have their labels rotated instead.
            "constraintext": "none",
            "textfont": {"size": 11},
            "textangle": -90 if rows["kernel"].nunique() * rows["precision"].nunique() > _MOST_WIDE_BARS else 0,
            "cliponaxis": False,
            "hovertext": [
                f"{describe_kernel(row['kernel'])}<br>Ships: {row['shipped_ms']:.4g} ms. Best: {row['best_ms']:.4g} ms."
                f"<br>{safe(row.get('problem', ''))}"
                for row in part.to_dict("records")
            ],
            "hoverinfo": "text",
            "marker": {"color": _PRECISION_COLOURS[precision]},
        }
        for precision in _PRECISION_COLOURS
        if len(part := rows[rows["precision"] == precision])
    ]
    axis = {
        "title": {"text": "Measured speedup"},
        "ticksuffix": "×",
        "range": [1, 1.02 + 1.15 * (rows["speedup"].max() - 1)],
    }
    return style.columns(bars, [safe(kernel) for kernel in catalog.ordered("kernel", rows["kernel"])], 260, axis)


def _time_axis(times: Floats, title: str) -> dict[str, object]:
    """Returns an axis for data that is log2 of the times. Its ticks are labelled with the times themselves."""
    low, high = np.log2([times.min(), times.max()])
    ticks = np.linspace(low, high, 4) if high - low < 2 else np.arange(np.ceil(low), high, np.ceil((high - low) / 7))
    margin = 0.04 * (high - low) or 0.5
    labels = [f"{2**tick:.3g}" for tick in ticks]
    return {
        "title": {"text": title},
        "tickvals": ticks.tolist(),
        "ticktext": labels,
        "range": [low - margin, high + margin],
    }


def spread(times: Floats, shipped: float | None, unit: str) -> Figure:
    """Draws a histogram of the times, which are sorted fastest first, with lines at the best and the shipped time."""
    counts, edges = np.histogram(np.log2(times), bins=40)
    bars = {
        "type": "bar",
        "x": ((edges[:-1] + edges[1:]) / 2).tolist(),
        "y": counts.tolist(),
        "marker": {"color": style.SKY},
        "hovertext": [f"{count:,} from {2**edge:.3g}" for count, edge in zip(counts, edges, strict=False)],
        "hoverinfo": "text",
        "showlegend": False,
    }
    marks = {"Best": (float(times[0]), style.GREEN, "solid"), "Ships": (shipped, style.RED, "dash")}
    lines = [
        {"type": "scatter", "mode": "lines", "x": [float(np.log2(time))] * 2, "y": [0, 1.05 * float(counts.max())]}
        | {"name": f"{name}: {time:.4g}", "line": {"color": colour, "width": 3, "dash": dash}, "hoverinfo": "name"}
        for name, (time, colour, dash) in marks.items()
        if time
    ]
    return style.figure(
        [bars, *lines], 300, showlegend=True, xaxis=_time_axis(times, unit), yaxis={"title": {"text": "Configurations"}}
    )


def importance(kernel: str, found: pd.DataFrame) -> Figure:
    """Draws a bar per parameter for the share of the variance in time that it explains."""
    bars = {
        "type": "bar",
        "orientation": "h",
        "y": [safe(f"{row.parameter} (best on average: {row.best_value})") for row in found.itertuples()],
        "x": found["explained"].tolist(),
        "marker": {"color": style.SKY},
        "hovertext": [describe_parameter(kernel, name) for name in found["parameter"]],
        "hoverinfo": "x+text",
    }
    return style.figure(
        [bars],
        max(300, 80 + 20 * len(found)),
        xaxis={"title": {"text": "Share of the variance that it explains alone"}, "tickformat": ".0%"},
        yaxis=style.categories(autorange="reversed"),
    )


def repeatability(pairs: Floats, one: str, other: str) -> Figure:
    """Draws each configuration's time in one run against its time in another."""
    shown = np.log2(pairs[:: ceil(len(pairs) / _MOST_POINTS)])
    ends = np.log2([pairs.min(), pairs.max()]).tolist()
    name = "A configuration" if len(shown) == len(pairs) else f"{len(shown):,} of {len(pairs):,} configurations"
    traces = [
        {"mode": "lines", "x": ends, "y": ends, "name": "Equal time", "line": {"color": style.GREY, "width": 1}},
        {"mode": "markers", "x": shown[:, 0].tolist(), "y": shown[:, 1].tolist(), "name": name}
        | {"marker": {"color": style.SKY, "size": 6, "opacity": 0.7}},
    ]
    return style.figure(
        [trace | {"type": "scatter", "hoverinfo": "skip"} for trace in traces],
        340,
        xaxis=_time_axis(pairs, f"ms in {safe(one)}"),
        yaxis=_time_axis(pairs, f"ms in {safe(other)}"),
    )
