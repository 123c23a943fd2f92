"""Compare: where devices differ, and whether that is unusual."""

from collections.abc import Iterable

import pandas as pd
import streamlit as st

from dashboard.charts import compare as charts
from dashboard.ui import sidebar, uploads
from dashboard.ui.device_lists import choose_devices
from dashboard.ui.figures import chart
from dashboard.ui.frame import Page
from dashboard.ui.link import update
from dashboard.ui.tables import table
from dashboard.ui.text import caption, lead, method, plain
from etl.clblast.kernels import describe_parameter
from etl.clblast.lookup import as_searched
from etl.records import DEVICE_COLUMNS, Device
from tunescope import catalog
from tunescope.answers import filled
from tunescope.devices import hardware
from tunescope.devices.identify import Identity
from tunescope.filters import Filters
from tunescope.tables import compare as comparing
from tunescope.tables import likeness
from tunescope.tables.compare import Comparison

EXAMPLE = ("NVIDIA GeForce RTX 2070 SUPER", "NVIDIA GeForce RTX 2070 Super")
METHOD = f"""
A **step** is one doubling of a size or one flip of a switch. The map shows how many parameters differ, and its
colour the mean steps per parameter; with more than two devices, for the farthest pair. A star marks entries that
run different GEMM kernels (GEMMK). There only the tile, work-group and vector sizes compare, and each other
parameter counts one step.

A gap is **ordinary** when it lies among the middle 90% of pairs of its kind that share at least
{likeness.LEAST_SHARED} tables. Neighbours are ranked by mean steps over all shared tables.

The tables hold no timings. Tuning is noisy, and two runs on one card often pick different winners, so different
parameters do not show that either is slower.
"""


def show(page: Page) -> None:
    filters = sidebar.filters(page)
    identities = _choose(page, filters)
    devices = [as_searched(identity.device) for identity in identities]
    if len(devices) < 2:
        st.info("Choose at least two devices or defaults.")
        if devices:
            _neighbours(page, devices)
        return

    answer = comparing.answer(page.warehouse, page.version, identities, filters)
    result = answer.comparison
    if result.parameters.empty:
        st.info("None of these devices has an entry here. Loosen the kernel or the precision filter.")
        return
    times = comparing.measured(page.warehouse, page.version, result, uploads.evidence(page.warehouse))
    lead(answer)
    timings = "Timings are under Measured." if len(times) else "No timings are loaded to say which is faster."
    st.markdown(" ".join([*answer.notes, timings]))
    if not result.tables.empty:
        _map(answer)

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


def _map(answer: comparing.Compared) -> None:
    tables = answer.comparison.tables
    row = st.container(horizontal=True, gap="medium")
    with row.container():
        chart(charts.difference_map(tables))
        key = ["The text counts the parameters that differ; the colour shows how far, in doublings and flips."]
        if tables["other_kernel"].any():
            key.append("A star marks different GEMM kernels.")
        if tables["is_inherited"].any():
            key.append("In brackets: a device has no entry there, and gets a default.")
        caption(" ".join(key))
    if answer.context:
        with row.container(width=330):
            subject = "For the first two devices. " if len(answer.comparison.devices) > 2 else ""
            caption(subject + answer.context.sentence)
            chart(charts.gap_in_context(answer.context))


def _choose(page: Page, filters: Filters) -> list[Identity]:
    labels = catalog.device_labels(page.warehouse, page.version)
    chosen = choose_devices(
        page,
        "device",
        "Devices or defaults",
        labels,
        catalog.owners(filters.apply(pd.DataFrame(list(labels), columns=DEVICE_COLUMNS))),
        EXAMPLE,
        max_selections=comparing.MOST_DEVICES,
        help="Type any card's name, listed or not. The vendor, type and architecture filters narrow the list; they "
        "never drop what you have chosen.",
    )
    return list(chosen.values())


def _short_names(names: Iterable[str]) -> dict[str, str]:
    """Words that all names start with would push the last column out of sight. Two words stay."""
    words = {name: name.split(" ") for name in names}
    while all(len(own) > 2 for own in words.values()) and len({own[0] for own in words.values()}) == 1:
        words = {name: rest for name, (_, *rest) in words.items()}
    return {name: " ".join(own) for name, own in words.items()}


def _side_by_side(page: Page, result: Comparison) -> None:
    rows = pd.concat([result.parameters, result.defaults], axis=1)
    rows["meaning"] = [describe_parameter(*pair) for pair in zip(rows["kernel"], rows["parameter"], strict=True)]
    shown = ["kernel", "precision", "parameter"]
    if page.link.toggle("differences", "Differences only", True):
        rows = rows[rows["differs"]]
    else:
        shown.append("differs")
    shown += [*result.devices.values(), *filled(rows, "inherited"), *result.defaults.columns, "meaning"]
    labels = _short_names(result.devices.values()) | {name: name for name in result.defaults.columns}
    columns = {name: {"label": label, "help": plain(name), "format": "%d"} for name, label in labels.items()}
    narrow = {"kernel": lambda row: update(kernel=[row["kernel"]], precision=[str(row["precision"])])}
    # The download keeps the columns that it always had in their places.
    added = ["inherited", "warning"]
    export = rows[[*rows.columns.drop(added), *added]]
    table(rows, "comparison", show=shown, export=export, columns=columns, clicks=narrow, wrap=False)


def _measured(times: pd.DataFrame) -> None:
    if times.empty:
        st.info(
            "No run has timed these entries on these devices, so whether the differences matter is not known. "
            "Measure one of them, as My device explains, to see it here."
        )
        return
    look = {
        "time_ms": {"label": "Measured, ms", "format": "%.3f"},
        "slowdown": {"label": "Of the run's best", "format": "%.2f×"},
    }
    table(times, "measured", columns=look)


def _neighbours(page: Page, devices: list[Device]) -> None:
    labels = catalog.device_labels(page.warehouse, page.version)
    chosen = {labels.get(device, device.device): device for device in devices}
    near = page.link.one("near", "Nearest to", list(chosen), next(iter(chosen)))
    nearest = likeness.neighbours(page.warehouse, page.version, chosen[near])
    if nearest.empty:
        st.info(plain(f"No other device shares enough tables with {near}."))
        return
    caption("Nearest first. Click a device to compare it with this one.")
    table(
        nearest,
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
