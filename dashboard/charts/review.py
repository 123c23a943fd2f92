"""The chart of the Patch review page."""

from collections import Counter

import pandas as pd
from plotly.graph_objects import Figure

from dashboard.charts import style
from dashboard.charts.changes import Bar, outcome_series, stacked
from tunescope.history import speed
from tunescope.history.kinds import KINDS


def by_kind(effects: pd.DataFrame, where: str) -> Figure:
    """Draws the outcomes of each kind of change. A click on a bar shows its rows."""
    bars = [
        Bar(kind.title, Counter(speed.outcomes(rows)), style.click(show=kind.name))
        for kind in KINDS
        if len(rows := kind.of(effects))
    ]
    return stacked(bars, outcome_series(where), "Speed only, against what they got before")
