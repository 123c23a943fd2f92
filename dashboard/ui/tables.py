"""Tables that explain their columns, lead to each row's detail, and download whole."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import pandas as pd
import streamlit as st

from dashboard.ui.device_picker import device_query
from dashboard.ui.downloads import download_csv
from dashboard.ui.fitting import LINE, Fit, fit
from dashboard.ui.frame import go
from dashboard.ui.link import Query
from etl.clblast.kernels import KERNELS, describe_parameter
from etl.records import DEFAULT, DEVICE_COLUMNS, Device
from tunescope import catalog

Click = Callable[[pd.Series], None]

# Of a longer table, the browser gets the rows as they scroll into view.
_ROWS_AT_ONCE = 1000
_HEIGHT = 450
_LABELS = {"entry": "Device or default"}
_NOUNS = {"device": "device", "entry": "device", "card": "card", "kernel": "kernel"}
_HELP = {
    "kernel": "Click one to explore it.\n\n"
    + "\n".join(f"- **{name}**: {kernel.purpose}" for name, kernel in KERNELS.items()),
    "precision": "16 is half, 32 single, 64 double, 3232 complex single and 6464 complex double.",
    "architecture": "`default` where the driver reports none, and for a vendor's default.",
    "device": "Click one for what it gets. `default` is what unlisted devices get; a click shows its group.",
}


def _table_of(row: pd.Series) -> Query:
    return {name: [str(row[name])] for name in ("kernel", "precision") if name in row}


def _open_kernel(row: pd.Series) -> None:
    go("explore", _table_of(row))


def _open_device(row: pd.Series) -> None:
    device = Device(*row[DEVICE_COLUMNS])
    if device.device == DEFAULT:
        group = {name: [text] for name, text in zip(("vendor", "type"), device, strict=False) if text != DEFAULT}
        group |= {"architecture": [device.architecture]} if device.architecture != DEFAULT else {}
        go("explore", group | _table_of(row))
    else:
        go("device", device_query(device))


def _button(name: str, column: str, frame: pd.DataFrame, click: Click, **look: Any) -> Any:
    key = f"_click_{name}_{column}"
    return st.column_config.ButtonColumn(
        type="tertiary",
        alignment="left",
        key=key,
        on_click=lambda: click(frame.iloc[st.session_state[key]["row"]]),
        **look,
    )


def _label(column: str) -> str:
    return _LABELS.get(column) or (column.replace("_", " ").capitalize() if column.islower() else column)


def parameter_help(kernel: str, names: Iterable[str]) -> dict[str, dict[str, Any]]:
    return {name: {"label": name, "help": describe_parameter(kernel, name)} for name in names}


def _grid(rows: pd.DataFrame, config: Mapping[str, Any], row_pixels: int, height: int, **look: Any) -> None:
    most = height // row_pixels
    st.dataframe(
        rows,
        column_config=config,
        hide_index=True,
        row_height=row_pixels,
        height="content" if len(rows) <= most else LINE + most * row_pixels + 3,
        **look,
    )


def table(
    frame: pd.DataFrame,
    name: str,
    *,
    show: Iterable[str] | None = None,
    export: pd.DataFrame | None = None,
    columns: Mapping[str, Mapping[str, Any]] | None = None,
    clicks: Mapping[str, Click] | None = None,
    height: int = _HEIGHT,
    wrap: bool = True,
) -> None:
    """Shows the `show` columns of `frame`, and offers all of it, or `export`, as tunescope-<name>.csv.

    A column `entry` need not be in the frame: it names each row's device or default. Long texts wrap, unless many
    rows at a glance matter more.
    """
    shown = [column for column in frame.columns if column != "version"] if show is None else list(show)
    rows = catalog.with_labels(frame) if "entry" in shown else frame
    actions: dict[str, Click] = {"kernel": _open_kernel}
    if set(DEVICE_COLUMNS) <= set(frame.columns):
        actions |= {"device": _open_device, "entry": _open_device}
    actions |= clicks or {}
    looks = {
        column: {"label": _label(column), "help": _HELP.get(column), **(columns or {}).get(column, {})}
        for column in shown
    }
    labels = {column: str(look["label"]) for column, look in looks.items()}
    widths, row_pixels = fit(rows, labels, actions) if wrap else Fit({})
    config = {}
    for column, look in looks.items():
        look["width"] = widths.get(column)
        if column in actions:
            config[column] = _button(name, column, frame, actions[column], **look)
        elif column == "precision" or "format" in look:
            config[column] = st.column_config.NumberColumn(**{"format": "%d", **look})
        else:
            config[column] = st.column_config.Column(**look)
    _grid(rows[shown], config, row_pixels, height, lazy=len(frame) > _ROWS_AT_ONCE, placeholder="")
    with st.container(horizontal=True, vertical_alignment="center"):
        download_csv(frame if export is None else export, name)
        if linked := [noun for column, noun in _NOUNS.items() if column in actions and column in shown]:
            st.caption(f"Click a {' or a '.join(linked)} for its detail.", text_alignment="right")


def bare_table(frame: pd.DataFrame, name: str) -> None:
    """Any rows under their own column names, with no links."""
    widths, row_pixels = fit(frame, {column: column for column in frame.columns})
    config = {column: st.column_config.Column(width=width) for column, width in widths.items()}
    _grid(frame, config, row_pixels, _HEIGHT, lazy=True, placeholder="NULL")
    download_csv(frame, name)
