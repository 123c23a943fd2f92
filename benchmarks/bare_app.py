"""The baseline: a bare Streamlit page with one filter, one chart and one table over the same rows."""

from pathlib import Path

import pandas as pd
import plotly.graph_objects as go
import streamlit as st


@st.cache_resource
def entries() -> pd.DataFrame:
    return pd.read_csv(max((Path(__file__).parent.parent / "data" / "releases").glob("*.csv")))


st.set_page_config(layout="wide")
st.title("Bare")
rows = entries()
if vendors := st.sidebar.multiselect("Vendor", sorted(rows["vendor"].unique())):
    rows = rows[rows["vendor"].isin(vendors)]
counts = rows["kernel"].value_counts()
st.plotly_chart(go.Figure(go.Bar(x=counts.index, y=counts.to_numpy())))
st.dataframe(rows)
