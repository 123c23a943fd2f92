"""Shows the first visitors a notice while the server is still importing the pages."""

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

# Plotly uses NumPy without waiting for its import to end, so no visitor may draw a chart while another imports.
_one_at_a_time = threading.Lock()
_has_started = threading.Event()


@contextmanager
def starting() -> Iterator[None]:
    # The placeholder is always drawn, so that later elements have the same position in every run.
    notice = st.empty()
    if _has_started.is_set():
        yield
        return
    place = notice.container()
    place.caption("Tunescope is starting.")
    with _one_at_a_time:
        # The browser loads Plotly only for its first chart. This blank chart makes it do so during the imports.
        blank: dict[str, object] = {"xaxis": {"visible": False}, "yaxis": {"visible": False}, "template": {}}
        blank |= {"paper_bgcolor": "rgba(0,0,0,0)", "plot_bgcolor": "rgba(0,0,0,0)"}
        place.plotly_chart({"data": [{"type": "bar"}], "layout": blank}, theme=None, config={"staticPlot": True})
        # Imports create many objects that stay alive. Freezing them keeps the garbage collector from scanning them.
        gc.disable()
        try:
            yield
        finally:
            gc.freeze()
            gc.enable()
        _has_started.set()
    notice.empty()
