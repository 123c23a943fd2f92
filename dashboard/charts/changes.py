"""The charts of the Changes and Patch review pages."""

import pandas as pd
from plotly.graph_objects import Figure

from dashboard.analysis import catalog
from dashboard.charts import style
from dashboard.charts.style import safe, vendor_colour
from etl.records import DEFAULT

# Purple and teal, which no vendor has.
_KINDS = {
    ("added", False): ("Device entry added", "#35978F"),
    ("added", True): ("Default added", "#A6DBD3"),
    ("changed", False): ("Device entry retuned", "#C2A5CF"),
    ("changed", True): ("Default moved", "#8E44AD"),
    ("removed", False): ("Device entry removed", "#6B6B6B"),
    ("removed", True): ("Default removed", "#BDBDBD"),
}


def change_counts(changes: pd.DataFrame, column: str, labels: list[str] | None = None) -> Figure:
    """Bars of changes per value of a column."""
    labels = labels or catalog.ordered(column, changes[column].unique().tolist())
    is_default = changes["device"] == DEFAULT
    counts = changes.groupby([changes["change"], is_default, changes[column]]).size().to_dict()
    bars = [
        {"type": "bar", "name": name, "x": [safe(label) for label in labels], "y": heights, "marker": {"color": colour}}
        for kind, (name, colour) in _KINDS.items()
        if any(heights := [counts.get((*kind, label), 0) for label in labels])
    ]
    axis = {"title": {"text": "Entries"}, "tickformat": ",d", **({"dtick": 1} if len(changes) < 12 else {})}
    return style.columns(bars, [safe(label) for label in labels], 260, axis, barmode="stack")


def growth(rows: pd.DataFrame) -> Figure:
    """Over dates where history gives every version one, else release by release."""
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
