"""Coverage: what is missing, and what to tune next."""

import pandas as pd
import streamlit as st

from dashboard.charts import levels as charts
from dashboard.ui import sidebar
from dashboard.ui.figures import chart
from dashboard.ui.frame import Page, go
from dashboard.ui.link import update
from dashboard.ui.tables import table
from dashboard.ui.text import caption, finding, lead, method, plain
from etl.clblast.families import architecture_label
from etl.records import DEFAULT
from etl.wording import count
from tunescope.devices import hardware
from tunescope.filters import Filters
from tunescope.tables import coverage

VIEWS = {"map": "Map", "gpus": "TVM's GPUs", "next": "Tune next", "half": "Half precision"}
MOST_MAP_ROWS = 250
METHOD = """
Each cell runs CLBlast's lookup: for a listed device, or for an unlisted one of an architecture.

TVM's tags are joined by architecture, then by name without case, punctuation and a leading "NVIDIA", and by a short
list of aliases. Nothing is matched loosely: a laptop part is not its desktop namesake. A tag counts as listed under
the name in the tables, which your driver may spell otherwise.

The features come from compiling one operation per target with LLVM. Image handles cannot be probed that way; they
are stated in LLVM's NVPTXSubtarget.cpp of mid-2023, and hold for the CUDA driver interface only.
"""
HALF = """
**Running the tuner will not help, unless `clinfo` shows `cl_khr_fp16` for your driver.** CLBlast's OpenCL back end
needs that extension for precision 16, and the NVIDIA driver that we measured (580, on an H100) does not offer it: the
tuner refused that precision there. The arithmetic is in the hardware, but OpenCL cannot reach it.
"""
_FLAGS = {"has_fp16": "Half", "has_bf16": "Bf16", "has_f64_atomics": "F64 atom.", "has_image_handles": "Images"}


def show(page: Page) -> None:
    groups = coverage.coverage(page.warehouse, page.version, "architecture")
    filters = sidebar.filters(page, rows=groups)
    view = page.link.view(VIEWS)
    if view == "map":
        _map(page, filters)
    elif view == "gpus":
        _gpus(page, filters)
    elif view == "next":
        _next(page, filters)
    else:
        half = coverage.half_precision(page.warehouse, page.version)
        finding(half.sentence)
        st.markdown(HALF)
        table(filters.apply(half.devices), "half-precision")
    method(METHOD)


def _map(page: Page, filters: Filters) -> None:
    headline = st.container()
    by = page.link.one("by", "A row per", coverage.GROUPINGS, "architecture", buttons=True)
    everything = coverage.coverage(page.warehouse, page.version, by)
    rows = filters.apply(everything)
    if rows.empty:
        st.info(plain(filters.to_loosen(everything)))
        return
    counts = coverage.level_counts(rows)
    own = (rows["level"] == by) | ((rows["architecture"] == DEFAULT) & (rows["level"] == "vendor") & (by != "device"))
    with headline:
        what = "the device's own entry" if by == "device" else "the group's own default"
        noun = count(len(counts), "device" if by == "device" else "architecture group")
        rest = "" if own.all() else "; the rest fall to a wider default"
        finding(f"Across {noun}, {own.mean():.0%} of the lookups find {what}{rest}.")
    if len(counts) > MOST_MAP_ROWS:
        caption(f"The map shows the first {MOST_MAP_ROWS} rows; the table has all. Narrow the filters for the others.")
    chart(charts.coverage_map(rows.head(MOST_MAP_ROWS * len(rows) // len(counts))))
    caption("Within a kernel, the precisions run from left to right: 16, 32, 64, 3232, 6464.")
    table(counts, "coverage", export=rows)


def _gpus(page: Page, filters: Filters) -> None:
    (kernel, *kernels), (precision, *precisions) = (
        filters.chosen.get("kernel", ["Xgemm"]),
        filters.chosen.get("precision", [32]),
    )
    if kernels or precisions:
        st.caption("This view shows one table: the first kernel and the first precision that you chose.")
    everything = coverage.targets(page.warehouse, page.version, kernel, precision)
    rows = filters.apply(everything.assign(vendor=hardware.VENDOR, device_type="GPU"))[everything.columns]
    if rows.empty:
        st.info("TVM knows only NVIDIA GPUs, and none of these. Loosen the vendor, type or architecture filter.")
        return
    levels = rows["level"].value_counts()
    parts = [
        f"{number} get {'their own entry' if level == 'device' else f'the {level} default'}"
        for level, number in levels.items()
        if level != "none"
    ]
    finding(
        f"Of the {count(len(rows), 'GPU')} that TVM knows here, for {kernel} {precision}: "
        f"{', '.join(parts) or 'none has an entry'}."
    )
    for row in rows[rows["disagreement"] != ""].head(5).itertuples():
        st.warning(plain(f"The sources disagree: TVM has {row.tag} as {row.architecture}, and {row.disagreement}."))
    chart(charts.gpus_by_level(rows))
    labels = _FLAGS | {"min_ptx": "PTX", "max_threads": "Threads", "shared_bytes": "Memory"}
    table(
        rows.iloc[::-1],
        "targets",
        show=["tag", "architecture", "family", "level", *labels, "registers"],
        columns={name: {"label": label} for name, label in labels.items()},
        clicks={"tag": lambda row: go("device", {"device": [row["tag"]]})},
    )
    features = hardware.features(page.warehouse)
    default = ", ".join(features.loc[features["is_default_target"], "target"])
    sources = ", ".join([*rows["source"].unique(), features["source"].iloc[0]])
    caption(f"Click a tag to open it in My device. From {sources}, whose default target is {default}.")


def _next(page: Page, filters: Filters) -> None:
    answer = coverage.what_next(page.warehouse, page.version, filters)
    rows = answer.rows
    if rows.empty:
        st.info(answer.verdict)
        return
    lead(answer)
    caption(" ".join(answer.notes))
    table(
        rows,
        "tune-next",
        show=["rank", "architecture", "family", "gpus", "missing_tables", "examples", "kernels"],
        columns={
            "gpus": {"label": "GPUs"},
            "kernels": {"label": "Kernels (precisions)"},
        },
        clicks={"architecture": lambda row: update(of=[row["architecture"]])},
    )
    _commands(page, rows)


def _commands(page: Page, rows: pd.DataFrame) -> None:
    commands = dict(zip(rows["architecture"], rows["commands"], strict=True))
    chosen = page.link.one(
        "of", "Commands to run on", list(commands), next(iter(commands)), format_func=architecture_label
    )
    st.code(commands[chosen], language="bash", height=200 if commands[chosen].count("\n") > 7 else "content")
    st.caption("Build CLBlast with `-DTUNERS=ON`. The Runs page then says whether the results are ready to submit.")
