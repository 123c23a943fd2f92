"""Coverage: what is missing, and what to tune next."""

import streamlit as st

from dashboard.charts import levels as charts
from dashboard.ui import markup, places, sidebar
from dashboard.ui.downloads import download_csv
from dashboard.ui.figures import chart
from dashboard.ui.frame import Page
from dashboard.ui.grids import grid
from dashboard.ui.link import among
from dashboard.ui.sheets import Sheet
from dashboard.ui.text import caption, finding, lead, method, plain
from etl.clblast.kernels import MAIN_TABLE
from etl.hardware.families import architecture_label
from etl.records import LEVELS
from tunescope.core.filters import Filters
from tunescope.identify import capabilities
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
    main_kernel, main_precision = MAIN_TABLE
    kernel, *kernels = filters.chosen.get("kernel", [main_kernel])
    precision, *precisions = filters.chosen.get("precision", [main_precision])
    if kernels or precisions:
        st.caption("This view shows one table: the first kernel and the first precision that you chose.")
    everything = coverage.targets(page.warehouse, page.version, kernel, precision)
    rows = filters.apply(everything.assign(vendor=capabilities.VENDOR, device_type="GPU"))[everything.columns]
    if rows.empty:
        st.info("TVM knows only NVIDIA GPUs, and none of these. Loosen the vendor, type, architecture or level filter.")
        return
    finding(coverage.levels_of_targets(rows, kernel, precision))
    for row in rows[rows["disagreement"] != ""].head(5).itertuples():
        st.warning(plain(f"The sources disagree: TVM has {row.tag} as {row.architecture}, and {row.disagreement}."))
    chart(charts.gpus_by_level(rows))
    leads = {"tag": lambda row: places.to("device", {"device": [row["tag"]]})}
    grid(rows.iloc[::-1], ["tag", "architecture", "family", "level", *_HARDWARE], leads=leads)
    download_csv(rows.iloc[::-1], "targets")
    features = capabilities.features(page.warehouse)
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
        finding(f"To tune {architecture_label(chosen)}, run these. Use a card such as {row['examples']}.")
        st.code(commands[chosen], language="bash", height=340 if commands[chosen].count("\n") > 14 else "content")
        st.caption("Build CLBlast with `-DTUNERS=ON`. The Runs page then says whether the results are ready to submit.")
    caption(*answer.notes)
