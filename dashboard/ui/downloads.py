"""Download buttons. A file is only made when its button is clicked."""

from collections.abc import Callable
from functools import partial

import pandas as pd
import streamlit as st

from etl.wording import count
from tunescope.core.export import to_download


def download(label: str, make: Callable[[], str | bytes], file_name: str, is_main: bool = False) -> None:
    st.download_button(
        label,
        make,
        file_name,
        key=f"_download_{file_name}",
        on_click="ignore",
        icon=":material/download:",
        type="primary" if is_main else "tertiary",
    )


def download_csv(frame: pd.DataFrame, name: str, label: str = "Download CSV") -> None:
    """Offers all rows and columns of an answer, even if the page shows only some of them."""
    download(f"{label} ({count(len(frame), 'row')})", partial(to_download, frame), f"tunescope-{name}.csv")
