"""Compare: where devices differ, and whether that is unusual."""

from contextlib import suppress
from itertools import takewhile

import pandas as pd
import streamlit as st

from dashboard.charts import compare as charts
from dashboard.ui import sidebar, uploads
from dashboard.ui.figures import chart
from dashboard.ui.frame import Page
from dashboard.ui.link import update
from dashboard.ui.tables import table
from dashboard.ui.text import caption, finding, method, plain
from etl.clblast.kernels import describe_parameter
from etl.clblast.names import same_product
from etl.errors import UnknownNameError
from etl.records import DEFAULT, DEVICE_COLUMNS, Device
from tunescope import catalog, resolve
from tunescope.devices import hardware
from tunescope.filters import Filters
from tunescope.tables import compare as comparing
from tunescope.tables.compare import Comparison

EXAMPLE = ("NVIDIA GeForce RTX 2070 SUPER", "NVIDIA GeForce RTX 2070 Super")
METHOD = f"""
A **step** is one doubling of a size or one flip of a switch. The map shows how many parameters differ, and its
colour the mean steps per parameter; with more than two devices, for the farthest pair. A star marks entries that
run different GEMM kernels (GEMMK). There only the tile, work-group and vector sizes compare, and each other
parameter counts one step.

A gap is **ordinary** when it lies among the middle 90% of pairs of its kind that share at least
{comparing.LEAST_SHARED} tables. Neighbours are ranked by mean steps over all shared tables.

The tables hold no timings. Tuning is noisy, and two runs on one card often pick different winners, so different
parameters do not show that either is slower.
"""


def show(page: Page) -> None:
    filters = sidebar.filters(page)
    devices = _choose(page, filters)
    if len(devices) < 2:
        st.info("Choose at least two devices or defaults.")
        if devices:
            _neighbours(page, devices)
        return

    result = comparing.compare(page.warehouse, page.version, devices, filters)
    if result.parameters.empty:
        st.info("None of these devices has an entry here. Loosen the kernel or the precision filter.")
        return
    times = comparing.measured(page.warehouse, page.version, result, uploads.evidence(page.warehouse))
    finding(comparing.finding(result))
    notes = []
    if len(devices) == 2 and DEFAULT not in (devices[0].device, devices[1].device) and same_product(*devices):
        notes.append(
            "By their names these are one product, tuned twice. CLBlast matches names exactly, so your driver's "
            "spelling decides which you get, and tuning runs often pick different winners."
        )
    notes.append("Timings are under Measured." if len(times) else "No timings are loaded to say which is faster.")
    st.markdown(" ".join(notes))
    if not result.tables.empty:
        context = comparing.context(page.warehouse, page.version, *devices[:2])
        row = st.container(horizontal=True, gap="medium")
        with row.container():
            chart(charts.difference_map(result.tables))
            caption(
                "The text counts the parameters that differ; the colour shows how far, in doublings and flips."
                + " A star marks different GEMM kernels." * bool(result.tables["other_kernel"].any())
            )
        if context:
            with row.container(width=330):
                caption(("For the first two devices. " if len(devices) > 2 else "") + context.sentence)
                chart(charts.gap_in_context(context))

    missing = f"Not listed for all ({len(result.missing.drop_duplicates(['kernel', 'precision']))})"
    views = {"parameters": "Side by side", "missing": missing, "neighbours": "Nearest neighbours"}
    view = page.link.view(views | {"measured": f"Measured ({len(times)})", "hardware": "Hardware"})
    if view == "parameters":
        _side_by_side(page, result)
    elif view == "neighbours":
        _neighbours(page, devices)
    elif view == "hardware":
        caption("From TVM's tags and LLVM's NVPTX back end, which know only NVIDIA's GPUs.")
        facts = hardware.facts(page.warehouse, result.devices)
        table(facts, "hardware", columns={name: {"label": name} for name in result.devices.values()})
    elif view == "measured":
        _measured(times)
    elif result.missing.empty:
        st.info("These devices are listed in the same tables.")
    else:
        table(result.missing, "not-listed")
    method(METHOD)


def _choose(page: Page, filters: Filters) -> list[Device]:
    labels = catalog.device_labels(page.warehouse, page.version)
    by_label = {label: device for device, label in labels.items()}
    offered = catalog.owners(filters.apply(pd.DataFrame(list(labels), columns=DEVICE_COLUMNS)))

    def find(text: str) -> str:
        return labels[resolve.device(page.warehouse, page.version, text)]

    example = list(by_label)[:2]
    with suppress(UnknownNameError):
        example = [labels[resolve.pick("device", name, {one: [one.device] for one in labels})] for name in EXAMPLE]
    if example[0] == example[-1]:  # a version with only one of the two spellings
        example = list(dict.fromkeys([example[0], *by_label]))[:2]
    chosen = page.link.many(
        "device",
        "Devices or defaults",
        [labels[device] for device in offered],
        find,
        example,
        max_selections=comparing.MOST_DEVICES,
        select_all=False,
        help="The vendor, type and architecture filters narrow this list. They never drop what you have chosen.",
    )
    return [by_label[label] for label in chosen]


def _side_by_side(page: Page, result: Comparison) -> None:
    rows = pd.concat([result.parameters, result.defaults], axis=1)
    rows["meaning"] = [describe_parameter(*pair) for pair in zip(rows["kernel"], rows["parameter"], strict=True)]
    differences = page.link.toggle("differences", "Differences only", True)
    if differences:
        rows = rows[rows["differs"]]
    shown = [column for column in rows.columns if column != "differs" or not differences]
    # Words that all names start with would push the last column out of sight.
    words = [name.split(" ") for name in result.devices.values()]
    same = min(
        sum(1 for _ in takewhile(lambda column: len(set(column)) == 1, zip(*words, strict=False))),
        min(map(len, words)) - 2,
    )
    labels = {" ".join(name): " ".join(name[max(same, 0) :]) for name in words} | {
        name: name for name in result.defaults
    }
    columns = {name: {"label": label, "help": plain(name), "format": "%d"} for name, label in labels.items()}
    narrow = {"kernel": lambda row: update(kernel=[row["kernel"]], precision=[str(row["precision"])])}
    table(rows, "comparison", show=shown, columns=columns, clicks=narrow, wrap=False)


def _measured(times: pd.DataFrame) -> None:
    if times.empty:
        st.info(
            "No run has timed these entries on these devices, so whether the differences matter is not known. "
            "Tuner results for one of them, uploaded on the Runs page, would show it here."
        )
        return
    look = {
        "time_ms": {"label": "Measured, ms", "format": "%.3f"},
        "slowdown": {"label": "Of the run's best", "format": "%.2f×"},
    }
    table(times, "measured", columns=look)


def _neighbours(page: Page, devices: list[Device]) -> None:
    labels = catalog.device_labels(page.warehouse, page.version)
    chosen = {labels[device]: device for device in devices}
    near = page.link.one("near", "Nearest to", list(chosen), next(iter(chosen)))
    found = comparing.neighbours(page.warehouse, page.version, chosen[near])
    if found.empty:
        st.info(plain(f"No other device shares enough tables with {near}."))
        return
    caption("Nearest first. Click a device to compare it with this one.")
    table(
        found,
        "neighbours",
        columns={
            "steps": {"label": "Steps per parameter", "format": "%.2f"},
            "identical": {"label": "Identical entries"},
            "shared": {"label": "Shared entries"},
        },
        clicks={
            "device": lambda row: update(device=[near, labels[Device(*row[DEVICE_COLUMNS])]], near=None, view=None)
        },
    )
