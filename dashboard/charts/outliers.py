"""The charts of the Outliers page."""

from collections.abc import Sequence
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from plotly.graph_objects import Figure

from dashboard.charts import style
from dashboard.charts.style import Trace, safe
from etl import scoring
from etl.clblast.distance import Floats, log_scale
from etl.clblast.kernels import VARIANT, describe_parameter, table_label
from etl.records import DEFAULT, KEY_COLUMNS
from etl.wording import listing
from tunescope.core import catalog
from tunescope.tables.outliers import Outlier

MOST_SIZES = 8
_ROW_PIXELS = 19
# Multiples of this number spread evenly between 0 and 1.
_GOLDEN = (5**0.5 - 1) / 2
# For each view, the words for the left of the axis, for its zero and for its right.
_AXIS_WORDS = {
    "worse": ("← faster", "default", "slower →"),
    "slow": ("", "best", "slower →"),
    "ranked": ("← smaller sizes", "default", "larger →"),
}


def entry_setting(row: style.Row) -> str:
    """Returns the value of the URL parameter `entry` that chooses a row's entry."""
    return "|".join(str(row[column]) for column in KEY_COLUMNS)


def entry_settings(rows: pd.DataFrame) -> list[str]:
    """Returns the `entry_setting` of every row."""
    return ["|".join(map(str, key)) for key in zip(*(rows[column].tolist() for column in KEY_COLUMNS), strict=True)]


def _heights(rows: pd.DataFrame, kernels: Sequence[str]) -> Floats:
    """Returns each entry's y. Entries are spread over their kernel's row, so that equal ones do not hide each other."""
    spread = (np.arange(len(rows)) * _GOLDEN + 0.5) % 1 - 0.5
    places = rows["kernel"].map({kernel: row for row, kernel in enumerate(kernels)}).to_numpy(float)
    return np.asarray(places + 0.72 * spread)


def _cloud(rows: pd.DataFrame, kernels: Sequence[str], blur: float) -> dict[str, Any]:
    """Returns a grey dot for every entry. They form one path, because thousands of markers are slow to draw."""
    x = rows["doublings"].to_numpy() + blur * (np.arange(len(rows)) * 2**0.5 % 1 - 0.5)
    dots = set(zip(((x * 16).round() / 16).tolist(), ((_heights(rows, kernels) * 5).round() / 5).tolist(), strict=True))
    path = "".join(f"M{x:.3g},{y - 0.06:.2f}V{y + 0.06:.2f}" for x, y in sorted(dots))
    return {"type": "path", "path": path, "layer": "below", "opacity": 0.55, "line": {"color": style.GREY, "width": 2}}


def against_defaults(everything: pd.DataFrame, outliers: pd.DataFrame, chosen: str, view: str, rule: str) -> Figure:
    """Draws every entry at its `doublings`, with a row for each kernel.

    The outliers are red, and can be clicked. `rule` says what makes them outliers. `chosen` is the `entry_setting` of
    the one to ring.
    """
    everything, rows = everything.dropna(subset="doublings"), outliers.dropna(subset="doublings")
    kernels = catalog.ordered("kernel", everything["kernel"].unique().tolist())
    if view == "ranked":  # sizes are powers of two, so without a blur their dots would hide each other
        cloud = _cloud(everything, kernels, blur=0.6)
    else:  # a grey dot among the red ones would contradict the legend
        cloud = _cloud(everything[everything["doublings"] < rows["doublings"].min()], kernels, blur=0)
    # Markers are slow to draw, so of those that would cover each other only the first is drawn.
    y = _heights(rows, kernels).round(2)
    is_covered = pd.MultiIndex.from_arrays([(rows["doublings"] * 8).round(), (y * 3).round()]).duplicated()
    is_drawn = ~is_covered | (np.array(entry_settings(rows)) == chosen)
    rows, y = rows[is_drawn], y[is_drawn]
    keys, x = entry_settings(rows), rows["doublings"].round(3)
    traces: list[Trace] = [
        {"x": x.tolist(), "y": y.tolist(), "marker": {"color": style.RED, "size": 6, "opacity": 0.8}}
        | {"customdata": [style.click(view=view, entry=key) for key in keys], "hovertext": _names(rows)}
    ]
    if chosen in keys:
        ring = {"symbol": "circle-open", "size": 17, "color": style.BLUE, "line": {"width": 3}}
        place = {"x": [x.iloc[keys.index(chosen)]], "y": [y[keys.index(chosen)]]}
        traces.append(place | {"marker": ring, "hoverinfo": "skip", "zorder": 1})
    left, zero, right = _AXIS_WORDS[view]
    low = min(everything["doublings"].min(), -1.5 if left else 0) - 0.5
    high = max(everything["doublings"].max(), 1.5) + 0.5
    step = 1 + int(high - low) // 6
    ticks = [tick for tick in range(ceil(low), ceil(high)) if tick % step == 0]
    below = {"xref": "paper", "yref": "paper", "y": 0, "yanchor": "top", "yshift": -20, "showarrow": False}
    title = (
        "<b>Each dot is an entry: one card's parameters for one kernel</b><br>"
        f'<span style="color:{style.RED}">●</span> {safe(rule)}'
    )
    return style.figure(
        [{"type": "scatter", "mode": "markers", "hoverinfo": "text", "cliponaxis": False} | each for each in traces],
        90 + max(60, _ROW_PIXELS * len(kernels)),
        title={"text": title, "font": {"size": 13, "weight": "normal"}, "x": 0, "y": 1, "pad": {"t": 16}},
        shapes=[cloud],
        showlegend=False,
        hovermode="closest",
        annotations=[
            below | {"x": 0, "xanchor": "left", "text": left},
            below | {"x": 1, "xanchor": "right", "text": right},
        ],
        xaxis={"range": [low, high], "fixedrange": True, "automargin": False, "tickangle": 0, "tickvals": ticks}
        | {"ticktext": [f"{2 ** abs(tick)}×" if tick else zero for tick in ticks]}
        | {"zeroline": True, "zerolinecolor": style.GREY},
        **style.kernel_rows(kernels, top=48, bottom=42),
    )


def _names(rows: pd.DataFrame) -> list[str]:
    owners, tables = catalog.owners(rows), catalog.table_keys(rows)
    return [
        f"{safe(catalog.label(owner))}<br>{safe(table_label(*table))}"
        for owner, table in zip(owners, tables, strict=True)
    ]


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
        | {"hovertext": _names(subset)}
        | {"marker": {"color": colour, "size": 6, "opacity": 0.55}}
        for name, (colour, chosen) in kinds.items()
        if len(subset := rows[chosen])
    ]
    ticks = list(range(int(np.log2(rows["reference_slowdown"].max())) + 2))
    dashed = {"type": "line", "line": {"color": style.GREY, "width": 1, "dash": "dash"}}
    corner = {"xref": "paper", "yref": "paper", "showarrow": False}
    return style.figure(
        traces,
        360,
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
