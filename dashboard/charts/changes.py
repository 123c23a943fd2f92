"""The charts of the Changes page. Most are stacked bars that count changes as faster, slower or not timed."""

import textwrap
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd
from plotly.graph_objects import Figure

from dashboard.charts import style
from dashboard.charts.style import Trace, safe, vendor_colour
from etl.clblast.kernels import kernel_label
from etl.clblast.names import PRECISIONS, precision_words
from etl.records import DEFAULT, Device
from tunescope.core import catalog
from tunescope.core.choices import FACETS
from tunescope.history import exposure, speed, upgrade

_MOST_BARS = 8
_LINE_PIXELS, _BAR_PIXELS = 15, 21
# A longer label wraps, so that the bars keep half of a phone's width.
_TICK_CHARACTERS = 28
# A count is written on its part of a bar only if it fits there on a phone.
_SHARE_PER_DIGIT = 0.025
_PALE = "rgba(140,140,140,0.4)"


class Series(NamedTuple):
    name: str
    colour: str
    is_hatched: bool = False


class Bar(NamedTuple):
    # Plotly's HTML, in which outside text is already escaped.
    tick: str
    # Maps the key of each series to its count.
    counts: Mapping[Any, int]
    # From `style.click`.
    click: str = ""


# The keys are (change, is a default). The colours are purple and teal, so that they are not mistaken for a vendor's.
_KINDS = {
    ("added", False): Series("Device entry added", "#35978F"),
    ("added", True): Series("Default added", "#A6DBD3"),
    ("changed", False): Series("Device entry retuned", "#C2A5CF"),
    ("changed", True): Series("Default moved", "#8E44AD"),
    ("removed", False): Series("Device entry removed", "#6B6B6B"),
    ("removed", True): Series("Default removed", "#BDBDBD"),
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


def outcome_series(where: str) -> dict[str, Series]:
    """Returns a series for each outcome of a change. `where` says whose times they are, as in "on an H100"."""
    return {
        speed.SLOWER: Series(f"Slower {where}", style.RED),
        speed.FASTER: Series(f"Faster {where}", style.GREEN),
        speed.WITHIN_NOISE: Series("Within noise", style.GREY),
        speed.SAME_VALUES: Series("Same values as before", "rgba(86,180,233,0.4)"),
        speed.NOT_TIMED: Series("Not timed", _PALE, is_hatched=True),
    }


def _trace(bars: Sequence[Bar], key: Hashable, series: Series, longest: int) -> Trace:
    counts = [bar.counts.get(key, 0) for bar in bars]
    # Plotly picks black or white for a label on a solid colour. On a translucent one, it needs the theme's colour.
    font = {"color": style.TEXT} if series.colour.startswith("rgba") else {}
    hatching = {"pattern": {"shape": "/", "solidity": 0.3, "size": 6}, "line": {"color": series.colour, "width": 1}}
    return {
        "type": "bar",
        "orientation": "h",
        "name": safe(series.name),
        "x": [number or None for number in counts],
        "y": list(range(len(bars))),
        "text": [str(number) if number / longest > _SHARE_PER_DIGIT * len(str(number)) else "" for number in counts],
        "constraintext": "none",
        "textposition": "inside",
        "insidetextanchor": "middle",
        "textangle": 0,
        "textfont": font | {"size": 11},
        "customdata": [bar.click for bar in bars],
        "hovertemplate": f"{safe(series.name)}: %{{x:,}}<extra></extra>",
        "marker": {"color": series.colour} | (hatching if series.is_hatched else {}),
    }


def stacked(bars: Sequence[Bar], series: Mapping[Any, Series], unit: str) -> Figure:
    """Draws a horizontal bar of counts for each of `bars`. `unit` says what is counted."""
    longest = max(1, *(sum(bar.counts.values()) for bar in bars))
    traces = [
        _trace(bars, key, each, longest) for key, each in series.items() if any(bar.counts.get(key) for bar in bars)
    ]
    lines = 1 + max(bar.tick.count("<br>") for bar in bars)
    row_pixels = max(_BAR_PIXELS if len(bars) > 4 else 30, lines * _LINE_PIXELS + 6)
    ticks = {"tickvals": list(range(len(bars))), "ticktext": [bar.tick for bar in bars]}
    unchanged = [
        {"text": "No change", "x": 0, "y": place, "xanchor": "left", "showarrow": False}
        for place, bar in enumerate(bars)
        if not any(bar.counts.values())
    ]
    return style.figure(
        traces or [{"type": "bar", "orientation": "h", "x": [0], "y": [0], "showlegend": False, "hoverinfo": "none"}],
        72 + row_pixels * len(bars),
        barmode="stack",
        bargap=1 - min(0.88, 24 / row_pixels),
        showlegend=True,
        annotations=unchanged,
        # Plotly would draw twice to find the margin for the labels itself.
        margin={
            "l": style.label_pixels(line for bar in bars for line in bar.tick.split("<br>")),
            "r": 10,
            "t": 30,
            "b": 26,
        },
        legend={"orientation": "h", "xref": "container", "yref": "container", "x": 0, "y": 1, "yanchor": "top"}
        | {"traceorder": "normal", "itemclick": False, "itemdoubleclick": False},
        xaxis={"title": {"text": unit, "standoff": 4, "font": {"size": 12}}, "range": [0, longest]}
        | {"showticklabels": False, "fixedrange": True, "automargin": False},
        yaxis=ticks | {"range": [len(bars) - 0.5, -0.5], "showgrid": False, "fixedrange": True, "automargin": False},
    )


def _wrapped(label: str) -> str:
    return "<br>".join(map(safe, textwrap.wrap(label, _TICK_CHARACTERS)))


def _counts(groups: Iterable[str], keys: Iterable[Hashable]) -> dict[str, Counter[Hashable]]:
    counts: dict[str, Counter[Hashable]] = {}
    for group, key in zip(groups, keys, strict=True):
        counts.setdefault(group, Counter())[key] += 1
    return counts


def _few(bars: Sequence[Bar]) -> list[Bar]:
    """Keeps the first bars, and adds up the rest in one."""
    if len(bars) <= _MOST_BARS:
        return list(bars)
    rest = bars[_MOST_BARS - 1 :]
    return [
        *bars[: _MOST_BARS - 1],
        Bar(f"{len(rest)} others", sum((Counter(bar.counts) for bar in rest), Counter())),
    ]


def _group_bars(counts: Mapping[str, Counter[Hashable]], column: str, at_risk: Sequence[Device] = ()) -> list[Bar]:
    """Returns a bar for each vendor or architecture, the longest first. A click on it sets that filter.

    A bar's label has a warning if one of its devices or defaults is in `at_risk`.
    """
    default = "Global default" if column == "vendor" else "Any architecture"
    signs = {getattr(device, column): "<b>⚠ New risk</b> · " for device in at_risk}
    bars = [
        Bar(
            signs.get(group, "") + (default if group == DEFAULT else _wrapped(group)),
            counts[group],
            style.click(**{FACETS.get(column, column): group}),
        )
        for group in sorted(counts, key=lambda group: -counts[group].total())
    ]
    return _few(bars)


def by_group(rows: pd.DataFrame, column: str, where: str, at_risk: Sequence[Device]) -> Figure:
    """Draws the outcomes of the changed entries of each vendor or architecture."""
    bars = _group_bars(_counts(rows[column].tolist(), speed.outcomes(rows)), column, at_risk)
    return stacked(bars, outcome_series(where), "Changed entries. Click a bar.")


def _kernel_bars(rows: pd.DataFrame, keys: Iterable[Hashable]) -> list[Bar]:
    counts = _counts(rows["kernel"].tolist(), keys)
    return [
        Bar(style.kernel_tick(kernel), counts[kernel], style.click(kernel=kernel))
        for kernel in catalog.ordered("kernel", counts)
    ]


def by_kernel(rows: pd.DataFrame, where: str) -> Figure:
    """Draws the outcomes of one device's changes, kernel by kernel."""
    return stacked(_kernel_bars(rows, speed.outcomes(rows)), outcome_series(where), "Precisions that change")


def _card_tick(card: str, risk: str) -> str:
    if not risk:
        return _wrapped(card)
    words = ("" if risk == exposure.GONE else "⚠ ") + exposure.LABELS[risk]
    colour = {exposure.NEW: f"; color: {style.RED}", exposure.GONE: f"; color: {style.GREEN}"}.get(risk, "")
    return f'{_wrapped(card)}<br><span style="font-size: 11px{colour}">{words}</span>'


def by_card(rows: pd.DataFrame, cards: Sequence[str], risks: Mapping[str, str], where: str) -> Figure:
    """Draws the outcomes of each card's changes, and says under its name whether a risk of wrong results is new."""
    counts = _counts(rows["card"].tolist(), speed.outcomes(rows))
    bars = [Bar(_card_tick(card, risks.get(card, "")), counts.get(card, {})) for card in cards]
    return stacked(bars, outcome_series(where), "Changes of parameters")


def by_release(rows: pd.DataFrame, where: str) -> Figure:
    """Draws the outcomes of a timeline's changes under the first release that has them, the newest first."""
    kinds = rows["change"].tolist()
    keys = [outcome if kind == "changed" else kind for kind, outcome in zip(kinds, speed.outcomes(rows), strict=True)]
    counts = _counts(rows["release"].tolist(), keys)
    bars = [Bar(_wrapped(release), counts[release]) for release in reversed(counts)]
    series = outcome_series(where) | {
        "added": Series("First listed", "rgba(86,180,233,0.4)"),
        "removed": Series("Removed", style.PINK),
    }
    return stacked(bars, series, "Changes, by release")


def change_counts(changes: pd.DataFrame, column: str, labels: list[str] | None = None) -> Figure:
    """Draws a stacked bar of added, changed and removed entries for each vendor or architecture, or for `labels`."""
    kinds = zip(changes["change"].tolist(), (changes["device"] == DEFAULT).tolist(), strict=True)
    counts = _counts(changes[column].tolist(), kinds)
    bars = [Bar(_wrapped(label), counts.get(label, {})) for label in labels] if labels else _group_bars(counts, column)
    return stacked(bars, _KINDS, "Entries")


def causes(rows: pd.DataFrame) -> Figure:
    """Draws a stacked bar per kernel that shows why an upgrade changes one device's parameters."""
    series = {cause: Series(cause.capitalize(), colour) for cause, colour in _CAUSES.items()}
    return stacked(_kernel_bars(rows, rows["cause"].tolist()), series, "Precisions that change")


def cards_by_kernel(rows: pd.DataFrame, cards: Sequence[str], kernels: Sequence[str]) -> Figure:
    """Draws a grid of cards and kernels. Each cell counts the precisions whose parameters an upgrade changes."""
    changed: dict[tuple[str, str], list[str]] = {}
    for row in rows.to_dict("records"):
        cause = f"{precision_words(row['precision']).capitalize()}: {row['cause']}"
        changed.setdefault((row["card"], row["kernel"]), []).append(cause)
    grid = [[changed.get((card, kernel), []) for kernel in kernels] for card in cards]
    return style.heatmap(
        [kernel_label(kernel) for kernel in kernels],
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
