"""The charts of the Explore page."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from plotly.graph_objects import Figure

from dashboard.charts import style
from dashboard.charts.style import Trace, safe, vendor_colour
from etl.clblast.distance import log_scale
from etl.clblast.kernels import THRESHOLD, THRESHOLD_SWEEP, describe_parameter, kernel_label
from etl.clblast.names import precision_words
from etl.hardware.families import architecture_label
from etl.records import DEFAULT, Device
from etl.wording import speed_change
from tunescope.core import catalog
from tunescope.tables.slow import SLOW
from tunescope.timings.merged import NOISE


def _vendor_name(vendor: str) -> str:
    return "Global default" if vendor == DEFAULT else safe(vendor)


def entries_by_vendor(counts: pd.DataFrame, column: str, unit: str = "entries") -> Figure:
    """Draws a horizontal bar for each row of `counts`. Vendors are sorted by size; other rows keep their order."""
    totals = counts.sum(axis=1)
    order = totals.sort_values(ascending=False).index if column == "vendor" else counts.index
    unnamed = _vendor_name(DEFAULT) if column == "vendor" else "no architecture"
    labels = [unnamed if value == DEFAULT else safe(architecture_label(value)) for value in order]
    bars: list[Trace] = [
        {
            "type": "bar",
            "orientation": "h",
            "y": labels,
            "x": of_vendor[order].tolist(),
            "name": _vendor_name(str(vendor)),
        }
        | {"marker": {"color": vendor_colour(str(vendor))}, "hovertemplate": f"%{{y}}: %{{x:,}} {unit}<extra></extra>"}
        for vendor, of_vendor in counts.items()
    ]
    bars[-1] |= {"text": [f"{total:,}" for total in totals[order]], "textposition": "outside", "cliponaxis": False}
    return style.figure(
        bars,
        36 + 19 * len(labels),
        barmode="stack",
        showlegend=False,
        title={"text": f"{unit.capitalize()}, by {column}", "font": {"size": 14}, "x": 0, "y": 1, "pad": {"t": 6}},
        margin={"l": style.label_pixels(labels) + 10, "r": 40, "t": 28, "b": 4, "autoexpand": False},
        xaxis={"visible": False, "fixedrange": True},
        yaxis=style.categories(range=[len(labels) - 0.5, -0.5], automargin=False),
    )


def cost_of_defaults(slowdowns: Mapping[str, float], where: str) -> Figure:
    """Draws how much slower than the best the default is for each kernel. Slow ones are coloured."""
    kernels = sorted(slowdowns, key=lambda kernel: -slowdowns[kernel])
    values = [slowdowns[kernel] for kernel in kernels]
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": [value - 1 for value in values],
        "y": list(range(len(kernels))),
        "marker": {"color": [style.RED if value > SLOW else style.GREY for value in values]},
        "text": [speed_change(value) if value > NOISE else "about equal" for value in values],
        "textposition": "outside",
        "constraintext": "none",
        "cliponaxis": False,
        "customdata": [style.click(kernel=kernel) for kernel in kernels],
        "hovertext": [f"{safe(kernel_label(kernel))}<br>Click to see its entries." for kernel in kernels],
        "hoverinfo": "text",
    }
    title = f"What the default costs {safe(where)}, in single precision"
    return style.figure(
        [bars],
        30 + 18 * len(kernels),
        title={"text": title, "font": {"size": 13}, "x": 0, "y": 1, "pad": {"t": 6}},
        xaxis={"visible": False, "fixedrange": True, "range": [0, 1.6 * (max(*values, SLOW) - 1)]},
        **style.kernel_rows(kernels, top=26, bottom=4),
    )


def _stacked(counts: Mapping[tuple[int, str], int], position: Mapping[int, float]) -> tuple[Trace, dict[int, int]]:
    """Returns bars stacked by vendor, and the total height at each value.

    All vendors share one trace, because a trace per vendor and panel is slow to draw.
    """
    totals: dict[int, int] = {}
    vendors = catalog.ordered("vendor", (vendor for _, vendor in counts))
    keys, bases = [(value, vendor) for vendor in vendors for value, other in counts if other == vendor], []
    for value, vendor in keys:
        bases.append(totals.get(value, 0))
        totals[value] = bases[-1] + counts[value, vendor]
    bars = {
        "type": "bar",
        "x": [position[value] for value, _ in keys],
        "y": [counts[key] for key in keys],
        "base": bases,
        "marker": {"color": [vendor_colour(vendor) for _, vendor in keys]},
        "hovertext": [f"{value}: {counts[value, vendor]} entries of {_vendor_name(vendor)}" for value, vendor in keys],
        "hoverinfo": "text",
        "showlegend": False,
    }
    return bars, totals


def distributions(
    kernel: str,
    counts: Mapping[str, Mapping[tuple[int, str], int]],
    defaults: Mapping[tuple[Device, int], Mapping[str, int]],
) -> Figure:
    """Draws a histogram for each parameter, with a triangle above the value of each default."""
    titles = [(name, describe_parameter(kernel, name)) for name in counts]
    height, layout = style.panels(titles, min(len(titles), 4), 135 if len(titles) > 4 else 250)
    vendors = catalog.ordered("vendor", (vendor for tally in counts.values() for _, vendor in tally))
    traces: list[Trace] = [
        {"type": "bar", "x": [None], "y": [None], "name": _vendor_name(vendor)}
        | {"marker": {"color": vendor_colour(vendor)}}
        for vendor in vendors
    ]
    for place, (name, tally) in enumerate(counts.items()):
        marks: dict[int, list[str]] = {}
        for (owner, precision), parameters in defaults.items():
            if name in parameters:
                marks.setdefault(parameters[name], []).append(
                    f"{safe(catalog.label(owner))}, {precision_words(precision)}"
                )
        values = sorted({value for value, _ in tally} | set(marks))
        # The tuner tries the threshold in even steps, so its axis is linear. Other sizes double, so theirs are not.
        places = np.array(values) / THRESHOLD_SWEEP.step if name == THRESHOLD else log_scale(values)
        position = dict(zip(values, places.tolist(), strict=True))
        bars, totals = _stacked(tally, position)
        tallest = max(totals.values())
        arrows = {
            "type": "scatter",
            "mode": "markers",
            "x": [position[value] for value in marks],
            "y": [totals.get(value, 0) + 0.14 * tallest for value in marks],
            "marker": {"symbol": "triangle-down", "size": 11, "color": "white", "line": {"color": "#333", "width": 2}},
            "hovertext": ["<br>".join(owners) for owners in marks.values()],
            "hoverinfo": "text",
            "name": "Default",
            "showlegend": not place,
        }
        traces += [
            bars | style.on_panel(place) | {"width": 0.75 * np.diff(places).min(initial=1)},
            arrows | style.on_panel(place),
        ]
        ticks = {"tickvals": places.tolist(), "ticktext": [str(value) for value in values]}
        style.panel_axis(layout, "x", place).update(ticks, range=[places[0] - 0.7, places[-1] + 0.7])
        style.panel_axis(layout, "y", place).update(range=[0, 1.3 * tallest])
    return style.figure(traces, height, barmode="overlay", **layout)


def parameter_space(kernel: str, space: pd.DataFrame) -> Figure:
    """Draws a grid of each group's median for each parameter, shaded within that parameter's range."""
    least, median, greatest, entries = (space[part].to_numpy() for part in ("least", "median", "greatest", "entries"))
    names, groups = list(space["median"].columns), list(space.index)
    low, high = np.nanmin(log_scale(least), axis=0), np.nanmax(log_scale(greatest), axis=0)
    shade = (log_scale(median) - low) / np.maximum(high - low, 1)
    hover = [
        [
            f"<b>{safe(name)}</b>: {describe_parameter(kernel, name)}<br>{safe(group)}: "
            f"median {median[row, column]:.0f}, from {least[row, column]:.0f} to {greatest[row, column]:.0f}"
            for column, name in enumerate(names)
        ]
        for row, group in enumerate(groups)
    ]
    return style.heatmap(
        names,
        [f"{group} ({size:.0f})" for group, size in zip(groups, entries.max(axis=1), strict=True)],
        shade.tolist(),
        [["" if np.isnan(value) else f"{value:.0f}" for value in row] for row in median],
        hover,
        showscale=False,
        zmin=0,
        zmax=1,
    )
