"""Tables that explain their columns, lead to each row's detail, and download whole."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st
from plotly.graph_objects import Figure

from dashboard.analysis import catalog
from dashboard.export import to_download
from dashboard.ui.device_picker import device_query
from dashboard.ui.frame import go
from dashboard.ui.link import Query
from dashboard.ui.text import folded, plain
from etl.clblast.kernels import KERNELS, describe_kernel, describe_parameter
from etl.records import DEFAULT, DEVICE_COLUMNS, Device
from etl.wording import count

Click = Callable[[pd.Series], None]

_ROW_PIXELS = 33
# Of a longer table, the browser gets the rows as they scroll into view.
_ROWS_AT_ONCE = 1000
# What a window of 1280 pixels leaves for a table.
_TABLE_PIXELS = 935
_HELP = {
    "kernel": "Click one to explore it.\n\n"
    + "\n".join(f"- **{name}**: {one.purpose}" for name, one in KERNELS.items()),
    "precision": "16 is half, 32 single, 64 double, 3232 complex single and 6464 complex double.",
    "architecture": "`default` where the driver reports none, and for a vendor's default.",
    "device": "Click one for what it gets. `default` is what unlisted devices get; a click shows its group.",
}


def _table_of(row: pd.Series) -> Query:
    return {name: [str(row[name])] for name in ("kernel", "precision") if name in row}


def _open_kernel(row: pd.Series) -> None:
    go("explore", _table_of(row))


def open_device(row: pd.Series) -> None:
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


def parameter_help(kernel: str, names: Iterable[str]) -> dict[str, dict[str, Any]]:
    return {name: {"label": name, "help": describe_parameter(kernel, name)} for name in names}


def table(
    frame: pd.DataFrame,
    name: str,
    *,
    show: Iterable[str] | None = None,
    export: pd.DataFrame | None = None,
    columns: Mapping[str, Mapping[str, Any]] | None = None,
    clicks: Mapping[str, Click] | None = None,
    most_rows: int = 12,
    row_lines: int = 1,
) -> None:
    """Shows the `show` columns of `frame`, and offers all of it, or `export`, as tunescope-<name>.csv."""
    shown = [column for column in frame.columns if column != "version"] if show is None else list(show)
    actions: dict[str, Click] = {"kernel": _open_kernel}
    if set(DEVICE_COLUMNS) <= set(frame.columns):
        actions["device"] = open_device
    actions |= clicks or {}
    config = {}
    for column in shown:
        label = column.replace("_", " ").capitalize() if column.islower() else column
        look = {"label": label, "help": _HELP.get(column), **(columns or {}).get(column, {})}
        if column in actions:
            config[column] = _button(name, column, frame, actions[column], **look)
        elif column == "precision" or "format" in look:
            config[column] = st.column_config.NumberColumn(**{"format": "%d", **look})
        else:
            config[column] = st.column_config.Column(**look)
    row_pixels = _ROW_PIXELS + 19 * (row_lines - 1)
    st.dataframe(
        frame[shown],
        column_config=config,
        hide_index=True,
        lazy=len(frame) > _ROWS_AT_ONCE,
        placeholder="",
        row_height=row_pixels,
        height="content" if len(frame) <= most_rows else _ROW_PIXELS + most_rows * row_pixels + 3,
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        download(frame if export is None else export, name)
        nouns = {"device": "device", "entry": "device", "kernel": "kernel"}
        if linked := [noun for column, noun in nouns.items() if column in actions and column in shown]:
            st.caption(f"Click a {' or a '.join(linked)} for its detail.", text_alignment="right")


def labelled_table(frame: pd.DataFrame, name: str, show: Sequence[str], most_rows: int = 7) -> None:
    """Entries with long texts beside them. One column, `entry`, names the device or default, and the texts wrap."""
    widths = {"change": 75, "score": 55, "kernel": 105, "precision": 70, "entry": 235}
    texts = [column for column in show if column not in widths]
    room = _TABLE_PIXELS - sum(widths.get(column, 0) for column in show)
    columns: dict[str, dict[str, Any]] = {column: {"width": widths.get(column, room // len(texts))} for column in show}
    columns["entry"]["label"] = "Device or default"
    columns.get("score", {})["format"] = "%.1f"
    longest = max(frame[column].str.len().quantile(0.9) for column in texts)
    table(
        frame.assign(entry=[catalog.label(owner) for owner in catalog.owners(frame)]),
        name,
        export=frame.drop(columns="entry", errors="ignore"),
        show=show,
        columns=columns,
        clicks={"entry": open_device},
        most_rows=most_rows,
        row_lines=1 if 7 * longest < room // len(texts) else 3 if len(texts) == 1 else 4,
    )


def download(frame: pd.DataFrame, name: str) -> None:
    st.download_button(
        f"Download CSV ({count(len(frame), 'row')})",
        partial(to_download, frame),
        file_name=f"tunescope-{name}.csv",
        mime="text/csv",
        key=f"_download_{name}",
        on_click="ignore",
        icon=":material/download:",
        type="tertiary",
    )


def glossary(kernel: str, names: Iterable[str]) -> None:
    lines = [f"- **{plain(name)}**: {describe_parameter(kernel, name)}" for name in names]
    folded(plain(f"What {kernel} and its parameters mean"), "\n".join([describe_kernel(kernel), "", *lines]))


def chart(figure: Figure) -> None:
    st.plotly_chart(figure, theme=None, config={"displayModeBar": False}, height=figure.layout.height)
