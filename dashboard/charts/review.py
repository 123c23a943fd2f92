"""The chart of the Patch review page."""

from collections import Counter

import pandas as pd
from plotly.graph_objects import Figure

from dashboard.charts import style
from dashboard.charts.changes import Bar, outcome_series, stacked
from tunescope.history import exposure, speed
from tunescope.history.kinds import KINDS


def _risk_line(rows: pd.DataFrame) -> str:
    """Returns a second line for a bar's label, if some of its changes can give wrong results."""
    risky = sum(status not in ("", exposure.GONE) for status in rows["risk"].tolist())
    return f"<br><b>⚠ {risky:,} can give wrong results</b>" if risky else ""


def by_kind(effects: pd.DataFrame, where: str) -> Figure:
    """Draws the outcomes of each kind of change. A click on a bar shows its rows."""
    bars = [
        Bar(kind.title + _risk_line(rows), Counter(speed.outcomes(rows)), style.click(show=kind.name))
        for kind in KINDS
        if len(rows := kind.of(effects))
    ]
    return stacked(bars, outcome_series(where), "Number of changes, by their speed")
