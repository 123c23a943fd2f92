"""Charts that show where devices' parameters come from: their own entry, or which level of default."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from plotly.graph_objects import Figure

from dashboard.charts import style
from dashboard.charts.style import safe
from etl.clblast.kernels import describe_kernel, table_label
from etl.clblast.names import precision_label, precision_words
from etl.hardware.families import architecture_label
from etl.records import LEVELS
from etl.wording import count
from tunescope.core import catalog
from tunescope.devices import lookup
from tunescope.tables import coverage

# The colours run from blue (the device's own entry) to orange (the global default), and also differ in lightness.
_COLOURS = dict(zip(LEVELS, ("#0B5A91", "#9CCBEA", "#F6CE7A", "#C8520A"), strict=True))
_COLOURS |= {
    "namesake": style.PINK,
    "none": style.GREY,
    lookup.LIBRARY_LEVEL: style.GREY,
    "lacking": "rgba(128,128,128,0.18)",
}
_LEGEND = {"device": "Own entry", "architecture": "Architecture default", "vendor": "Vendor default"}
_LEGEND |= {"global": "Global default", "namesake": "Another product's entry", "none": "No entry"}
_LEGEND |= {"lacking": "Probably not in the driver", lookup.LIBRARY_LEVEL: "Reported by the library"}
_USUAL = "rgba(128,128,128,0.14)"
_CODES = {level: code for code, level in enumerate(_COLOURS)}


def _colours(usual: str) -> dict[str, str]:
    """Returns each level's colour. The `usual` level, if any, is a faint grey, so that the others stand out."""
    return {level: _USUAL if level == usual else colour for level, colour in _COLOURS.items()}


def colour_key(levels: Iterable[str], usual: str = "") -> dict[str, str]:
    """Returns the legend for these levels, as a mapping from label to colour."""
    shown = set(levels)
    return {_LEGEND[level]: colour for level, colour in _colours(usual).items() if level in shown}


def _level_grid(
    x: Sequence[object],
    y: Sequence[object],
    codes: Sequence[Sequence[int | None]],
    row_pixels: int,
    usual: str = "",
    **cells: Any,
) -> Figure:
    scale = [[_CODES[level] / (len(_CODES) - 1), colour] for level, colour in _colours(usual).items()]
    look: dict[str, Any] = {"colorscale": scale, "zmin": 0, "zmax": len(_CODES) - 1, "showscale": False}
    return style.heatmap(x, y, codes, row_pixels=row_pixels, textfont={"size": 12}, **look, **cells)


def coverage_map(rows: pd.DataFrame, usual: str = "") -> Figure:
    """Draws a row per device or architecture and a column per table, coloured by lookup level.

    `rows` must list all tables for the first device or architecture, then all for the second, and so on.
    """
    tables = rows[["kernel", "precision"]].drop_duplicates()
    columns = [table_label(kernel, precision) for kernel, precision in tables.to_numpy().tolist()]
    codes = rows["level"].map(_CODES).to_numpy().reshape(-1, len(columns)).tolist()
    labels = [coverage.owner_label(owner) for owner in catalog.owners(rows.iloc[:: len(columns)])]
    # Plotly would merge rows with equal labels, so zero-width spaces make each label unique.
    labels = [label + "\u200b" * labels[:place].count(label) for place, label in enumerate(labels)]
    middles = pd.Series(range(len(columns))).groupby(tables["kernel"].to_numpy(), sort=False).mean()
    axis = {"tickmode": "array", "tickvals": middles.tolist(), "ticktext": list(map(style.kernel_tick, middles.index))}
    # There are no gaps between cells, because Plotly would then paint thousands of cells one by one.
    hover = {"hoverinfo": "x+y", "xgap": 0, "ygap": 0}
    starts = np.flatnonzero(~tables["kernel"].duplicated())[1:].tolist()
    grouped = {"x_axis": axis, "dividers": starts} if len(columns) > len(middles) > 1 else {}
    return _level_grid(columns, labels, codes, 13, usual, **hover, **grouped)


def _rows_of_bars(labels: Sequence[str], traces: Sequence[style.Trace], title: str, row_pixels: int = 26) -> Figure:
    """Draws a horizontal bar for each label. Several traces are stacked."""
    look: style.Trace = {"type": "bar", "orientation": "h", "y": list(range(len(labels))), "hoverinfo": "text"}
    look |= {"textposition": "outside", "constraintext": "none", "cliponaxis": False}
    ticks = {"tickvals": look["y"], "ticktext": list(map(safe, labels)), "range": [len(labels) - 0.5, -0.5]}
    return style.figure(
        [look | trace for trace in traces],
        40 + row_pixels * len(labels),
        barmode="stack",
        bargap=0.25,
        showlegend=False,
        title={"text": title, "font": {"size": 12}, "x": 0, "y": 1, "pad": {"t": 8}},
        margin={"l": style.label_pixels(labels), "r": 40, "t": 32, "b": 8},
        xaxis={"visible": False, "fixedrange": True, "rangemode": "tozero"},
        yaxis=ticks | {"showgrid": False, "fixedrange": True, "automargin": False},
    )


def tuned_by_vendor(vendors: pd.DataFrame, tables: int) -> Figure:
    """Draws how much is tuned for each vendor's average architecture. A click opens that vendor's map."""
    bars = {
        "x": vendors["tuned_percent"].tolist(),
        "text": [f"{percent:.0f}%" for percent in vendors["tuned_percent"]],
        "hovertext": [count(number, "architecture") for number in vendors["owners"]],
        "marker": {"color": [style.vendor_colour(vendor) for vendor in vendors["vendor"]]},
        "customdata": [style.click(vendor=vendor, by="architecture") for vendor in vendors["vendor"]],
    }
    title = f"Tuned share of {count(tables, 'kernel-precision pair')}. Click a vendor."
    return _rows_of_bars(vendors["vendor"].tolist(), [bars], title)


def missing_defaults(rows: pd.DataFrame, chosen: str) -> Figure:
    """Draws how many defaults each row of `tune_next` lacks. The chosen architecture's bar has its vendor's colour."""
    records = rows.to_dict("records")
    colours = [style.vendor_colour(row["vendor"]) if row["architecture"] == chosen else style.GREY for row in records]
    bars = {
        "x": rows["missing_tables"].tolist(),
        "text": [str(number) for number in rows["missing_tables"]],
        "hovertext": [safe(examples) for examples in rows["examples"]],
        "marker": {"color": colours},
        "customdata": [style.click(of=name) for name in rows["architecture"]],
    }
    return _rows_of_bars(coverage.group_labels(rows), [bars], "Missing defaults, in order of rank. Click one.")


def tuned_by_precision(devices: Mapping[int, int]) -> Figure:
    bars = {"x": list(devices.values()), "text": list(map(str, devices.values())), "hoverinfo": "skip"}
    bars |= {"marker": {"color": style.GREY}}
    return _rows_of_bars(list(map(precision_words, devices)), [bars], "Devices with an entry in each precision")


def gpus_by_level(targets: pd.DataFrame) -> Figure:
    """Draws a bar per architecture, the newest first, that counts TVM's GPUs at each lookup level."""
    names = catalog.ordered("architecture", targets["architecture"].tolist())[::-1]
    counts = Counter(zip(targets["level"], targets["architecture"], strict=True))
    bars = [
        {"x": numbers, "name": _LEGEND[level], "marker": {"color": colour}, "hoverinfo": "x+name"}
        | {"customdata": [style.click(architecture=name) for name in names]}
        for level, colour in _COLOURS.items()
        if any(numbers := [counts[level, name] for name in names])
    ]
    if bars:
        bars[-1]["text"] = [str(sum(counts[level, name] for level in _COLOURS)) for name in names]
    return _rows_of_bars(
        list(map(architecture_label, names)),
        bars,
        "GPUs of each architecture. Click one.",
        row_pixels=16 if len(names) > 10 else 26,
    )


def _hover(cell: style.Row) -> str:
    lines = [f"<b>{safe(cell['kernel'])}</b>: {describe_kernel(cell['kernel'])}", f"Gets: {safe(cell['answered_by'])}"]
    if cell["measured"]:
        lines.append(f"Measured: {safe(cell['measured'])}")
    return "<br>".join(lines)


def _slowdown(cell: style.Row) -> str:
    return f"{cell['measured_ms'] / cell['best_ms']:.2f}×" if cell["measured"] else ""


def device_levels(answers: pd.DataFrame, lacking_precisions: Sequence[int] = ()) -> Figure:
    """Draws one device's lookup level for each kernel and precision, with its slowdown where that was measured."""
    kernels, precisions = (catalog.ordered(column, answers[column].tolist()) for column in ("kernel", "precision"))
    levels = answers["level"].mask((answers["level"] == "device") & ~lookup.is_tuned(answers), "namesake")
    levels = levels.mask(answers["precision"].isin(lacking_precisions), "lacking")
    keys = [
        {"type": "bar", "x": [None], "y": [None], "name": name, "marker": {"color": colour}}
        for name, colour in colour_key(levels).items()
    ]
    cells = dict(zip(catalog.table_keys(answers), answers.assign(level=levels).to_dict("records"), strict=True))
    grid = [[cells.get((kernel, precision)) for kernel in kernels] for precision in precisions]
    return _level_grid(
        kernels,
        [precision_label(precision) for precision in precisions],
        [[_CODES[cell["level"]] if cell else None for cell in row] for row in grid],
        text=[[_slowdown(cell) if cell else "" for cell in row] for row in grid],
        hover=[[_hover(cell) if cell else "" for cell in row] for row in grid],
        row_pixels=24,
        legend=keys,
    )
