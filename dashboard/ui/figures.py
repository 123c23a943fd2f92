"""Charts on a page."""

import streamlit as st
from plotly.graph_objects import Figure


def chart(figure: Figure, name: str = "chart", *, is_wide: bool = True) -> None:
    """On a phone, a wide chart scrolls sideways. Two charts on one page need two names."""
    key = f"wide_{name}" if is_wide else f"narrow_{name}"
    st.plotly_chart(figure, theme=None, key=key, config={"displayModeBar": False}, height=figure.layout.height)
