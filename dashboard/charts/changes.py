"""The charts of the Changes and Patch review pages."""

from collections import Counter
from collections.abc import Sequence

import pandas as pd
from plotly.graph_objects import Figure

from dashboard.charts import style
from dashboard.charts.style import safe, vendor_colour
from etl.clblast.names import PRECISIONS
from etl.records import DEFAULT
from tunescope.core import catalog
from tunescope.history import upgrade

# The keys are (change, is a default). The colours are purple and teal, so that they are not mistaken for a vendor's.
_KINDS = {
    ("added", False): ("Device entry added", "#35978F"),
    ("added", True): ("Default added", "#A6DBD3"),
    ("changed", False): ("Device entry retuned", "#C2A5CF"),
    ("changed", True): ("Default moved", "#8E44AD"),
    ("removed", False): ("Device entry removed", "#6B6B6B"),
    ("removed", True): ("Default removed", "#BDBDBD"),
}
_CAUSES = {
    upgrade.GAINED: "#35978F",
    upgrade.OTHER_DEFAULT: "#A6DBD3",
    upgrade.NEW_TABLE: "#DFC27D",
    upgrade.RETUNED: "#C2A5CF",
    upgrade.MOVED: "#8E44AD",
    upgrade.LOST: "#6B6B6B",
    upgrade.NO_ENTRY: "#BDBDBD",
}


def change_counts(changes: pd.DataFrame, column: str, labels: list[str] | None = None) -> Figure:
    """Draws a stacked bar of added, changed and removed entries for each value of `column`."""
    labels = labels or catalog.ordered(column, changes[column].unique().tolist())
    kinds = zip(changes["change"].tolist(), (changes["device"] == DEFAULT).tolist(), strict=True)
    return style.stacked_counts(Counter(zip(kinds, changes[column].tolist(), strict=True)), _KINDS, labels, "Entries")


def causes(rows: pd.DataFrame) -> Figure:
    """Draws a stacked bar per kernel that shows why an upgrade changes one device's parameters."""
    series = {cause: (cause.capitalize(), colour) for cause, colour in _CAUSES.items()}
    counts = Counter(zip(rows["cause"], rows["kernel"], strict=True))
    return style.stacked_counts(counts, series, catalog.ordered("kernel", rows["kernel"]), "Precisions")


def cards_by_kernel(rows: pd.DataFrame, cards: Sequence[str], kernels: Sequence[str]) -> Figure:
    """Draws a grid of cards and kernels. Each cell counts the precisions whose parameters an upgrade changes."""
    changed: dict[tuple[str, str], list[str]] = {}
    for row in rows.to_dict("records"):
        changed.setdefault((row["card"], row["kernel"]), []).append(f"Precision {row['precision']}: {row['cause']}")
    grid = [[changed.get((card, kernel), []) for kernel in kernels] for card in cards]
    return style.heatmap(
        kernels,
        cards,
        [[len(cell) for cell in row] for row in grid],
        [[str(len(cell) or "") for cell in row] for row in grid],
        [["<br>".join(cell) or "The same" for cell in row] for row in grid],
        row_pixels=30,
        showscale=False,
        zmin=0,
        zmax=len(PRECISIONS),
    )


def growth(rows: pd.DataFrame) -> Figure:
    """Draws the number of devices per vendor over time: by date if every version has one, and otherwise by version."""
    devices = rows.pivot_table("devices", "version", "vendor", fill_value=0, sort=False)
    versions = rows.drop_duplicates("version")
    is_dated = bool(versions["date"].notna().all())
    names = [safe(version) for version in versions["version"]]
    traces = [
        {"name": safe(vendor), "y": devices[vendor].tolist(), "customdata": names}
        | {"hovertemplate": "%{customdata}: %{y} devices", "marker": {"color": vendor_colour(vendor)}}
        | (
            {"type": "scatter", "x": versions["date"].tolist(), "stackgroup": "all", "mode": "lines"}
            | {"line": {"width": 0}, "fillcolor": vendor_colour(vendor)}
            if is_dated
            else {"type": "bar", "x": names}
        )
        for vendor in catalog.ordered("vendor", devices.columns)
    ]
    axis = {"type": "date"} if is_dated else style.categories()
    return style.figure(traces, 360, barmode="stack", showlegend=True, xaxis=axis, yaxis={"title": {"text": "Devices"}})
