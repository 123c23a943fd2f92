"""The Coverage page shows which devices and architectures lack tuned entries, and what to tune next."""

from collections.abc import Sequence
from functools import partial

import pandas as pd
import streamlit as st

from dashboard.charts import levels as charts
from dashboard.ui import markup, places, sidebar
from dashboard.ui.columns import Row, sentence_case, to_owner
from dashboard.ui.downloads import download_csv
from dashboard.ui.figures import chart
from dashboard.ui.frame import Page
from dashboard.ui.link import among
from dashboard.ui.markup import Cell, Fold
from dashboard.ui.places import PageAddress
from dashboard.ui.sheets import Sheet
from dashboard.ui.text import caption, finding, first_sentence, method, plain
from etl.clblast.names import precision_words
from etl.records import LEVELS
from etl.wording import series
from tunescope.core import catalog
from tunescope.core.filters import Filters
from tunescope.tables import coverage

VIEWS = {"map": "Overview", "next": "Tune next", "gpus": "NVIDIA", "half": "Half precision"}
MOST_MAP_ROWS, _MOST_BARS, _MAP_PIXELS = 250, 9, 440
METHOD = """
CLBlast has a table for each kernel and precision. A device is **tuned** in a table if it has its own entry there, and
an architecture if it has its own default. Each cell of the map shows which entry CLBlast's lookup finds. In an
architecture's row, that is for a device that is not listed. A row named "other" stands for a vendor's devices whose
driver reports no architecture, and counts as tuned where the vendor has a default.

The TVM compiler has a **tag** for each NVIDIA GPU that it knows. A tag matches a CLBlast device if the architecture
and the name are the same, ignoring case, punctuation and a leading "NVIDIA", or through a short list of aliases. A
laptop GPU does not match the desktop GPU with the same number. CLBlast uses a matched entry only if your driver spells
the name as the tables do.

The hardware features were found by compiling one operation per target with LLVM. Image handles cannot be tested that
way, so they come from LLVM's NVPTXSubtarget.cpp of mid-2023, and apply only to the CUDA driver interface.
"""
_HALF = Fold(
    "Tuning will not help",
    [
        "CLBlast needs the OpenCL extension cl_khr_fp16 for half precision. The NVIDIA driver that we measured "
        "(580, on an H100) does not offer it, and the tuner refused that precision there.",
        "The arithmetic is in the hardware, but OpenCL cannot reach it unless clinfo lists that extension.",
    ],
)
_UNTUNABLE = Fold(
    "Some gaps cannot be filled",
    [
        "This counts every kernel and precision, also those that a device's driver lacks, such as half precision on "
        'NVIDIA. "Tune next" counts only what can be tuned.',
        f"{coverage.JETSONS} They come last in the table, and the totals leave them out.",
    ],
)
_LEVEL_LABELS = {
    "device_level": "Tuned for the device",
    "architecture_level": "Tuned for its architecture",
    "vendor_level": "Falls back to vendor default",
    "global_level": "Falls back to global default",
    "none_level": "No entry",
}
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
    filters = sidebar.filters(page, rows=groups, also_cleared=["level"])
    with (controls := st.container(horizontal=True, gap="medium")):
        view = page.link.view(VIEWS, resets=["rows", "sort"])
    notes: Sequence[str] = ()
    if view == "map":
        with controls:
            by = page.link.one(
                "by",
                "Chart by",
                ["vendor", *coverage.GROUPINGS],
                "architecture" if filters.chosen else "vendor",
                format_func="Chart by {}".format,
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
                placeholder="Whatever it gets",
                format_func=lambda level: f"Gets {coverage.LEVEL_WORDS[level]}",
                label_visibility="collapsed",
                width=300,
            )
        notes = _gpus(page, filters.narrowed("level", levels))
    elif view == "next":
        notes = _next(page, filters)
    else:
        _half(page, filters)
    method(METHOD, notes)


def _nothing_matches(page: Page, why: str) -> None:
    st.info(plain(why))
    cleared = dict.fromkeys(["vendor", "type", "architecture", "kernel", "precision", "level"])
    markup.sentence(("Show everything", page.link.here(**cleared)))


def _name_cell(row: Row) -> Cell:
    return Cell(row["name"], "name")


def _tuned_cell(row: Row) -> Cell:
    return Cell(f"{row['tuned_percent']:.0f}%", "number" if row["tuned_percent"] else "number slower")


def _count_cell(column: str, tables: int, row: Row) -> Cell:
    return Cell(f"{row[column]} of {tables}" if row[column] else "", "number")


def _map(page: Page, filters: Filters, by: str) -> None:
    owner = "architecture" if by == "vendor" else by
    everything = coverage.coverage(page.warehouse, page.version, owner)
    rows = filters.apply(everything)
    if rows.empty:
        _nothing_matches(page, filters.to_loosen(everything))
        return
    shares = coverage.tuned_shares(page.warehouse, page.version, rows, owner)
    finding(shares.verdict, _UNTUNABLE)
    if by == "vendor":
        markup.sentence("Next: ", ("see what to tune first", page.link.here(view=["next"], rows=None, sort=None)), ".")
        chart(charts.tuned_by_vendor(shares.vendors, shares.tables), is_wide=False)
    else:
        _cells(rows, len(shares.owners), by)
    levels = [column for column in _LEVEL_LABELS if column in shares.owners]
    counts = {column: partial(_count_cell, column, shares.tables) for column in levels}
    Sheet(
        page.link,
        ["name", "tuned_percent", *levels],
        labels={"name": owner.capitalize(), "tuned_percent": "Tuned", **_LEVEL_LABELS},
        leads={"name": to_owner if by == "device" else partial(_to_map, page)},
        cells={"name": _name_cell, "tuned_percent": _tuned_cell} | counts,
        is_ranked=True,
    ).draw(shares.owners)
    caption("The last columns count pairs of a kernel and a precision, by where their parameters come from.")
    download_csv(rows, "coverage")


def _to_map(page: Page, row: Row) -> PageAddress:
    group = {"vendor": [row["vendor"]], "type": [row["device_type"]], "architecture": [row["architecture"]]}
    return page.link.here(by=["architecture"], **group)


def _cells(rows: pd.DataFrame, owners: int, by: str) -> None:
    place = markup.colour_key(charts.colour_key(rows["level"].unique(), usual=by))
    drawn = charts.coverage_map(coverage.by_generation(rows).head(MOST_MAP_ROWS * len(rows) // owners), usual=by)
    # A tall map scrolls in its place, so that the table starts on the first screen.
    is_tall = drawn.layout.height > _MAP_PIXELS
    with place.container(height=_MAP_PIXELS if is_tall else "content", border=False):
        chart(drawn)
    precisions = list(map(precision_words, catalog.ordered("precision", rows["precision"].unique())))
    caption(
        "Scroll the map for more rows." if is_tall else "",
        f"Within a kernel, the precisions from left to right are {series(precisions)}." if precisions[1:] else "",
        f"The map shows the first {MOST_MAP_ROWS} rows, and the table has all." if owners > MOST_MAP_ROWS else "",
    )


def _gpus(page: Page, filters: Filters) -> Sequence[str]:
    answer = coverage.filtered_targets(page.warehouse, page.version, filters)
    rows = answer.rows.iloc[::-1]
    if rows.empty:
        _nothing_matches(page, "This list has only NVIDIA's GPUs, and none matches the filters.")
        return ()
    verdict, rest = first_sentence(answer.verdict)
    finding(
        verdict, Fold("The sources disagree", answer.cautions[:20], is_warning=True), Fold("One kernel only", [rest])
    )
    with markup.colour_key(charts.colour_key(rows["level"].unique())):
        chart(charts.gpus_by_level(rows), is_wide=False)
    Sheet(
        page.link,
        ["tag", "architecture", "family", "level", *_HARDWARE],
        labels={"tag": "GPU", "level": "Gets"},
        leads={"tag": lambda row: places.to("device", {"device": [row["tag"]]})},
        cells={"level": lambda row: Cell(sentence_case(coverage.LEVEL_WORDS[row["level"]]), "short")},
    ).draw(rows)
    download_csv(rows, "targets")
    return answer.notes


def _next(page: Page, filters: Filters) -> Sequence[str]:
    answer = coverage.what_next(page.warehouse, page.version, filters)
    if answer.rows.empty:
        _nothing_matches(page, answer.verdict)
        return ()
    rows = answer.rows.assign(name=coverage.group_labels(answer.rows))
    by_name = {row["architecture"]: row for row in rows.to_dict("records")}
    chosen, *_ = [*page.link.known("of", "Architecture", list(by_name)), *by_name]
    finding(answer.verdict, Fold("Jetsons come last", [] if rows["has_opencl"].all() else [coverage.JETSONS]))
    left, right = st.columns([3, 2], gap="medium")
    with left:
        chart(charts.missing_defaults(rows.head(_MOST_BARS), chosen), is_wide=False)
    with right:
        row = by_name[chosen]
        markup.sentence(f"To tune {row['name']}, run this on a card such as {row['examples']}:")
        commands = f"# Build CLBlast with cmake -DTUNERS=ON.\n{row['commands']}"
        st.code(commands, language="bash", height=170 if commands.count("\n") > 5 else "content")
        markup.sentence("Then check the results on ", ("Runs", places.to("runs", {"view": ["ready"]})), ".")
    Sheet(
        page.link,
        ["name", "rank", "missing_tables", "gpus", "examples"],
        labels={"name": "Architecture", "missing_tables": "Missing defaults", "examples": "Such as"},
        leads={"name": lambda row: page.link.here(of=[row["architecture"]])},
        is_chosen=lambda row: row["architecture"] == chosen,
        cells={
            "name": _name_cell,
            "examples": lambda row: Cell(row["examples"] + ("" if row["has_opencl"] else " (no OpenCL driver)")),
        },
        look="nowrap",
    ).draw(rows)
    download_csv(answer.rows, "tune-next")
    return answer.notes


def _half(page: Page, filters: Filters) -> None:
    half = coverage.half_precision(page.warehouse, page.version)
    finding(half.sentence, _HALF)
    chart(charts.tuned_by_precision(half.tuned_devices), is_wide=False)
    if (devices := filters.apply(half.devices)).empty:
        _nothing_matches(page, "None of these devices matches the filters.")
        return
    Sheet(page.link, ["device", "architecture", "half_entries", "other_entries"]).draw(devices)
    download_csv(devices, "half-precision")
