"""Builds Plotly figures. Nothing here imports Streamlit."""
