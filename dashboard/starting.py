"""Shows the first visitor a notice while the server is still importing the pages."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st


@contextmanager
def starting() -> Iterator[None]:
    # The placeholder is always drawn, so that later elements have the same position in every run.
    notice = st.empty()
    if "dashboard.menu" in sys.modules:
        yield
        return
    with notice.container():
        st.caption("Tunescope is starting.")
        # The browser loads Plotly only for its first chart. This blank chart makes it do so during the imports.
        blank: dict[str, object] = {"xaxis": {"visible": False}, "yaxis": {"visible": False}, "template": {}}
        blank |= {"paper_bgcolor": "rgba(0,0,0,0)", "plot_bgcolor": "rgba(0,0,0,0)"}
        st.plotly_chart({"data": [{"type": "bar"}], "layout": blank}, theme=None, config={"staticPlot": True})
    # Imports create many objects that stay alive. Freezing them keeps the garbage collector from scanning them.
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
    notice.empty()
