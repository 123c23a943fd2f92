"""The Coverage page shows which devices and architectures lack tuned entries, and what to tune next."""

import streamlit as st

from dashboard.charts import levels as charts
from dashboard.ui import markup, places, sidebar
from dashboard.ui.downloads import download_csv
from dashboard.ui.figures import chart, grid
from dashboard.ui.frame import Page
from dashboard.ui.link import among
from dashboard.ui.sheets import Sheet
from dashboard.ui.text import caption, finding, lead, method, plain
from etl.hardware.families import architecture_label
from etl.records import LEVELS
from tunescope.core.filters import Filters
from tunescope.tables import coverage

VIEWS = {"map": "Map", "gpus": "TVM's GPUs", "next": "Tune next", "half": "Half precision"}
MOST_MAP_ROWS = 250
METHOD = """
Each cell shows which entry CLBlast's lookup finds. In an architecture's row, that is for a device that is not listed.

The TVM compiler has a **tag** for each NVIDIA GPU that it knows. A tag matches a CLBlast device if the architecture
and the name are the same, ignoring case, punctuation and a leading "NVIDIA", or through a short list of aliases. A
laptop GPU does not match the desktop GPU with the same number. CLBlast uses a matched entry only if your driver spells
the name as the tables do.

The hardware features were found by compiling one operation per target with LLVM. Image handles cannot be tested that
way, so they come from LLVM's NVPTXSubtarget.cpp of mid-2023, and apply only to the CUDA driver interface.
"""
HALF = """
**Running the tuner will not help, unless `clinfo` shows `cl_khr_fp16` for your driver.** CLBlast's OpenCL back end
needs that extension for precision 16, and the NVIDIA driver that we measured (580, on an H100) does not offer it: the
tuner refused that precision there. The arithmetic is in the hardware, but OpenCL cannot reach it.
"""
_HARDWARE = [
    "has_fp16",
    "has_bf16",
    "has_f64_atomics",
    "has_image_handles",
    "min_ptx",
    "max_threads",
    "shared_bytes",
    "registers",
]


def show(page: Page) -> None:
    groups = coverage.coverage(page.warehouse, page.version, "architecture")
    filters = sidebar.filters(page, rows=groups)
    with (controls := st.container(horizontal=True, gap="medium")):
        view = page.link.view(VIEWS, resets=["rows"])
    if view == "map":
        with controls:
            by = page.link.one(
                "by",
                "A row per",
                coverage.GROUPINGS,
                "architecture",
                format_func="A row per {}".format,
                label_visibility="collapsed",
                width=220,
            )
        _map(page, filters, by)
    elif view == "gpus":
        with controls:
            levels = page.link.many(
                "level",
                "Level",
                LEVELS,
                among("Level", LEVELS),
                placeholder="Any level",
                label_visibility="collapsed",
                width=300,
            )
        _gpus(page, filters.narrowed("level", levels))
    elif view == "next":
        _next(page, filters)
    else:
        half = coverage.half_precision(page.warehouse, page.version)
        finding(half.sentence)
        st.markdown(HALF)
        Sheet(page.link, list(half.devices.columns)).draw(devices := filters.apply(half.devices))
        download_csv(devices, "half-precision")
    method(METHOD)


def _map(page: Page, filters: Filters, by: str) -> None:
    everything = coverage.coverage(page.warehouse, page.version, by)
    rows = filters.apply(everything)
    if rows.empty:
        st.info(plain(filters.to_loosen(everything)))
        return
    shown = coverage.by_generation(rows)
    counts = coverage.level_counts(shown)
    finding(coverage.own_share(rows, by))
    caption("Each cell is one table. Within a kernel, the precisions run from left to right: 16, 32, 64, 3232, 6464.")
    markup.colour_key(charts.colour_key(rows["level"].unique()))
    if len(counts) > MOST_MAP_ROWS:
        caption(f"The map shows the first {MOST_MAP_ROWS} rows; the table has all. Narrow the filters for the others.")
    chart(charts.coverage_map(shown.head(MOST_MAP_ROWS * len(rows) // len(counts))))
    grid(counts)
    download_csv(rows, "coverage")


def _gpus(page: Page, filters: Filters) -> None:
    answer = coverage.filtered_targets(page.warehouse, page.version, filters)
    rows = answer.rows
    if rows.empty:
        st.info("TVM knows only NVIDIA GPUs, and none matches. Loosen the vendor, type, architecture or level filter.")
        return
    finding(answer.verdict)
    for disagreement in answer.cautions[:5]:
        st.warning(plain(disagreement))
    chart(charts.gpus_by_level(rows))
    leads = {"tag": lambda row: places.to("device", {"device": [row["tag"]]})}
    grid(rows.iloc[::-1], ["tag", "architecture", "family", "level", *_HARDWARE], leads=leads)
    download_csv(rows.iloc[::-1], "targets")
    caption("Click a tag to open it in My device.", *answer.notes)


def _next(page: Page, filters: Filters) -> None:
    answer = coverage.what_next(page.warehouse, page.version, filters)
    rows = answer.rows
    if rows.empty:
        st.info(answer.verdict)
        return
    lead(answer)
    commands = dict(zip(rows["architecture"], rows["commands"], strict=True))
    chosen, *_ = [*page.link.known("of", "Architecture", list(commands)), *commands]
    left, right = st.columns([3, 2], gap="medium")
    with left:
        Sheet(
            page.link,
            ["rank", "architecture", "family", "gpus", "missing_tables"],
            leads={"architecture": lambda row: page.link.here(of=[row["architecture"]])},
            is_chosen=lambda row: row["architecture"] == chosen,
        ).draw(rows)
        download_csv(rows, "tune-next")
    with right:
        row = rows[rows["architecture"] == chosen].iloc[0]
        finding(f"To tune {architecture_label(chosen)}, run these commands. Use a card such as {row['examples']}.")
        st.code(commands[chosen], language="bash", height=340 if commands[chosen].count("\n") > 14 else "content")
        st.caption("Build CLBlast with `-DTUNERS=ON`. The Runs page then says whether the results are ready to submit.")
    caption(*answer.notes)
