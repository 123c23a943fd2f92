"""The charts of the Outliers page."""

import numpy as np
import pandas as pd
from plotly.graph_objects import Figure

from dashboard.charts import style
from dashboard.charts.style import Trace, safe
from etl import scoring
from etl.clblast.distance import log_scale
from etl.clblast.kernels import VARIANT, describe_parameter
from etl.records import DEFAULT
from etl.wording import listing
from tunescope.core import catalog
from tunescope.tables.outliers import Outlier

MOST_SIZES = 8


def among_peers(outlier: Outlier) -> Figure:
    """Draws an outlier, its default and its peers, with a row for each of the sizes that stand out most.

    The axis is logarithmic, and a bubble is larger where more peers have that value.
    """
    table = outlier.table
    names, values = scoring.sizes(table)
    if outlier.parameter == VARIANT:  # the two GEMM kernels' sizes cannot be compared, so show only GEMMK
        names, values = [VARIANT], log_scale(scoring.variants(table))[:, None]
    apart = np.abs(values[table.row_of[outlier.owner]] - np.median(values[outlier.peer_rows], axis=0))
    ranked = sorted(range(len(names)), key=lambda column: (names[column] != outlier.parameter, -apart[column]))
    order = ranked[:MOST_SIZES]
    labels = [safe(names[column]) for column in order]
    peers, bubbles = outlier.peers, []
    for label, column in zip(labels, order, strict=True):
        of_peers = values[outlier.peer_rows, column]
        for value in np.unique(of_peers).tolist():
            who = [safe(peers[place].device) for place in np.flatnonzero(of_peers == value)]
            about = f"{len(who)} with {label}={int(2**value + 0.25)}:<br>{listing(who, 8, '<br>')}"
            bubbles.append((value, label, len(who), about))
    x, y, counts, hover = map(list, zip(*bubbles, strict=True))
    sizes = [7 + 19 * (count / len(peers)) ** 0.5 for count in counts]
    traces: list[Trace] = [
        {"x": x, "y": y, "hovertext": hover, "name": f"{len(peers)} peers (larger: more of them)"}
        | {"marker": {"size": sizes, "color": style.GREY, "opacity": 0.55, "line": {"width": 0}}}
    ]
    marked = {outlier.owner: {"symbol": "diamond", "size": 13, "color": style.RED}}
    default_row, variants = table.row_of.get(outlier.group), scoring.variants(table)
    if (
        outlier.owner.device != DEFAULT
        and default_row is not None
        and variants[default_row] == variants[table.row_of[outlier.owner]]
    ):
        marked = {
            outlier.group: {"symbol": "square-open", "size": 17, "color": style.SKY, "line": {"width": 3}}
        } | marked
    for owner, marker in marked.items():
        of_owner = values[table.row_of[owner], order].tolist()
        meanings = [
            f"{label}={int(2**value + 0.25)}<br>"
            + ("Threads per work-group." if "×" in label else describe_parameter(table.kernel, names[column]))
            for label, value, column in zip(labels, of_owner, order, strict=True)
        ]
        traces.append(
            {"x": of_owner, "y": labels, "hovertext": meanings, "name": safe(catalog.label(owner)), "marker": marker}
        )
    everywhere = [value for trace in traces for value in trace["x"]]
    ticks = list(range(int(np.floor(min(everywhere))), int(np.ceil(max(everywhere))) + 1))
    labelled = ticks[:: 1 + len(ticks) // 9]
    return style.figure(
        [trace | {"type": "scatter", "mode": "markers", "hoverinfo": "text"} for trace in traces],
        115 + 28 * len(labels),
        margin={"l": 10, "r": 10, "t": 70, "b": 10},
        showlegend=True,
        legend={"yref": "container", "y": 1, "yanchor": "top", "x": 0},
        xaxis={
            "tickvals": labelled,
            "ticktext": [str(int(2**tick)) for tick in labelled],
            "showgrid": True,
        }
        | {"range": [ticks[0] - 0.5, ticks[-1] + 0.5]},
        yaxis=style.categories(range=[len(labels) - 0.4, -0.6], showgrid=True),
    )


def odd_against_slow(rows: pd.DataFrame, least_score: float, slow: float, where: str) -> Figure:
    """Draws each entry's outlier score against its slowdown. Dashed lines mark the two thresholds."""
    kinds = {"Device entry": (style.GREY, rows["device"] != DEFAULT), "Default": (style.RED, rows["device"] == DEFAULT)}
    traces = [
        {"type": "scatter", "mode": "markers", "name": name, "hoverinfo": "text"}
        | {"x": subset["score"].tolist(), "y": np.log2(subset["reference_slowdown"]).tolist()}
        | {
            "hovertext": [
                safe(f"{catalog.label(each.owner)}, {each.kernel} {each.precision}")
                for each in catalog.entries_of(subset)
            ]
        }
        | {"marker": {"color": colour, "size": 6, "opacity": 0.55}}
        for name, (colour, chosen) in kinds.items()
        if len(subset := rows[chosen])
    ]
    ticks = list(range(int(np.log2(rows["reference_slowdown"].max())) + 2))
    dashed = {"type": "line", "line": {"color": style.GREY, "width": 1, "dash": "dash"}}
    corner = {"xref": "paper", "yref": "paper", "showarrow": False}
    return style.figure(
        traces,
        420,
        showlegend=True,
        shapes=[
            dashed | {"x0": least_score, "x1": least_score, "yref": "paper", "y0": 0, "y1": 1},
            dashed | {"y0": np.log2(slow), "y1": np.log2(slow), "xref": "paper", "x0": 0, "x1": 1},
        ],
        annotations=[
            corner | {"x": 0.02, "y": 1, "text": "Slow, not unusual"},
            corner | {"x": 1, "y": 1, "text": "Slow and unusual"},
        ],
        xaxis={"title": {"text": "Outlier score"}},
        yaxis={
            "title": {"text": safe(f"Slowdown {where}")},
            "tickvals": ticks,
            "ticktext": [f"{2**tick}×" for tick in ticks],
        },
    )
