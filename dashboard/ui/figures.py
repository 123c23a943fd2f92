"""Charts on a page."""

import streamlit as st
from plotly.graph_objects import Figure


def chart(figure: Figure) -> None:
    st.plotly_chart(figure, theme=None, config={"displayModeBar": False}, height=figure.layout.height)
