"""Charts that show where devices' parameters come from: their own entry, or which level of default."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from plotly.graph_objects import Figure

from dashboard.charts import style
from dashboard.charts.style import safe
from etl.clblast.kernels import describe_kernel
from etl.clblast.names import precision_label
from etl.hardware.families import architecture_label
from etl.records import DEFAULT, LEVELS, Device
from tunescope.core import catalog
from tunescope.devices import lookup
from tunescope.identify import known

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
_CODES = {level: code for code, level in enumerate(_COLOURS)}


def colour_key(levels: Iterable[str]) -> dict[str, str]:
    """Returns the legend for these levels, as a mapping from label to colour."""
    shown = set(levels)
    return {_LEGEND[level]: colour for level, colour in _COLOURS.items() if level in shown}


def _level_grid(
    x: Sequence[object], y: Sequence[object], codes: Sequence[Sequence[int | None]], row_pixels: int, **cells: Any
) -> Figure:
    scale = [[code / (len(_CODES) - 1), _COLOURS[level]] for level, code in _CODES.items()]
    look: dict[str, Any] = {"colorscale": scale, "zmin": 0, "zmax": len(_CODES) - 1, "showscale": False}
    return style.heatmap(x, y, codes, row_pixels=row_pixels, textfont={"size": 12}, **look, **cells)


def _row_label(owner: Device) -> str:
    if owner.device != DEFAULT:
        return known.choice_label(owner).replace("OpenCL C ", "")
    if owner.architecture == DEFAULT:
        return f"{owner.vendor} {owner.device_type}, other"
    return f"{owner.vendor} {architecture_label(owner.architecture)}"


def coverage_map(rows: pd.DataFrame) -> Figure:
    """Draws a row per device or architecture and a column per table, coloured by lookup level.

    `rows` must list all tables for the first device or architecture, then all for the second, and so on.
    """
    tables = rows[["kernel", "precision"]].drop_duplicates()
    columns = [f"{kernel} {precision}" for kernel, precision in tables.to_numpy().tolist()]
    codes = rows["level"].map(_CODES).to_numpy().reshape(-1, len(columns)).tolist()
    labels = [_row_label(owner) for owner in catalog.owners(rows.iloc[:: len(columns)])]
    # Plotly would merge rows with equal labels, so zero-width spaces make each label unique.
    labels = [label + "\u200b" * labels[:place].count(label) for place, label in enumerate(labels)]
    middles = pd.Series(range(len(columns))).groupby(tables["kernel"].to_numpy(), sort=False).mean()
    axis = {"tickmode": "array", "tickvals": middles.tolist(), "ticktext": [safe(kernel) for kernel in middles.index]}
    # There are no gaps between cells, because Plotly would then paint thousands of cells one by one.
    hover = {"hoverinfo": "x+y", "xgap": 0, "ygap": 0}
    starts = np.flatnonzero(~tables["kernel"].duplicated())[1:].tolist()
    grouped = {"x_axis": axis, "dividers": starts} if len(columns) > len(middles) > 1 else {}
    return _level_grid(columns, labels, codes, 15, **hover, **grouped)


def gpus_by_level(targets: pd.DataFrame) -> Figure:
    """Draws a bar per architecture that counts TVM's GPUs at each lookup level."""
    labels = [architecture_label(name) for name in catalog.ordered("architecture", targets["architecture"].tolist())]
    counts = Counter(zip(targets["level"], map(architecture_label, targets["architecture"]), strict=True))
    return style.stacked_counts(
        counts, {level: (_LEGEND[level], _COLOURS[level]) for level in _COLOURS}, labels, "GPUs"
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
