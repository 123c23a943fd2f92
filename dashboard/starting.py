"""What the first visitor sees while the server still imports the pages."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st


@contextmanager
def starting() -> Iterator[None]:
    # Always there, so that what follows keeps its place from one run to the next.
    notice = st.empty()
    if "dashboard.menu" in sys.modules:
        yield
        return
    with notice.container():
        st.caption("Tunescope is starting.")
        # The browser fetches Plotly when it meets the first chart. With this blank one, it does so meanwhile.
        blank: dict[str, object] = {"xaxis": {"visible": False}, "yaxis": {"visible": False}, "template": {}}
        blank |= {"paper_bgcolor": "rgba(0,0,0,0)", "plot_bgcolor": "rgba(0,0,0,0)"}
        st.plotly_chart({"data": [{"type": "bar"}], "layout": blank}, theme=None, config={"staticPlot": True})
    # Imports make many objects and little garbage, and every later collection would go through them again.
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
    notice.empty()
