"""Draws the page "Runs", which compares measured timings with the parameters that CLBlast ships."""

from functools import partial

import pandas as pd
import streamlit as st

from dashboard.charts import runs as charts
from dashboard.ui import markup, places, sidebar
from dashboard.ui.columns import device_query
from dashboard.ui.downloads import download_csv
from dashboard.ui.figures import chart, grid
from dashboard.ui.frame import Page
from dashboard.ui.inputs import uploads
from dashboard.ui.link import among
from dashboard.ui.sheets import Parameters, Sheet
from dashboard.ui.text import caption, glossary, lead, method, plain
from dashboard.views import own_library
from etl.wording import count, listing
from tunescope.identify.drivers import same_product_and_driver
from tunescope.timings import readiness, spread, stored, summary
from tunescope.timings.merged import Measurement, Tuning
from tunescope.timings.stored import RunOfDevice

VIEWS = {"kernels": "All kernels", "kernel": "One kernel", "noise": "Against another run"}
METHOD = """
A tuner times a kernel in stages, which are merged here as CLBlast's merge script merges them. A configuration that
was timed more than once keeps its lowest time. Xdot's two stages each tune half of its parameters, so their times
are added. Different problem sizes are kept apart. A failure or a time of 0.000 cannot win.

**Ships** is this run's time for the parameters that the chosen CLBlast version uses on this device. It is empty if
the run did not try them. The GemmRoutine tuner gives scores instead of times, so it has no speedup.

A run of `tunescope measure` times whole BLAS calls. Its best is the winner that it confirmed, or else the
parameters that the device already had. Until you choose a version, it is compared with the CLBlast that it measured.

The lowest of many noisy timings tends to be too low, and the tuner rounds to 0.001 ms. Look at a second run before
you trust a speedup of a few percent.
"""


def _choices(page: Page) -> dict[str, RunOfDevice]:
    own = [RunOfDevice(tuning.run.name, tuning.device) for tuning in uploads.uploaded()]
    return summary.labels([*own, *stored.contents(page.warehouse)])


def _find_run(choices: dict[str, RunOfDevice], text: str) -> str:
    """Returns the label of the run that a link names. A run's name without a device means its first device."""
    named = (label for label, part in choices.items() if part.run == text)
    return next(named, None) or among("Run", list(choices))(text)


def _version(page: Page) -> str | None:
    """Returns the version that the visitor chose, or None to compare each run with its default baseline."""
    return page.version if own_library.is_version_chosen(page) else None


def _tuning(page: Page, part: RunOfDevice) -> Tuning:
    """Returns the measurements of an uploaded run, or else reads those of a stored run."""
    own = (tuning for tuning in uploads.uploaded() if (tuning.run.name, tuning.device) == part)
    return next(own, None) or stored.stored_tuning(page.warehouse, part)


def show(page: Page) -> None:
    choices = _choices(page)
    left, right = st.columns(2, gap="medium")
    with right:
        uploads.uploader(page.warehouse)
    has_failed = uploads.show_error(page.warehouse)
    uploads.show_list()
    find, resets = partial(_find_run, choices), ["table", "other", "upload"]
    with left:
        name = page.link.one("run", "Run", list(choices), next(iter(choices)), find=find, resets=resets)
    is_chosen = page.link.query.get("run") in ([name], [choices[name].run])
    if (has_failed or page.missing_uploads) and not is_chosen:
        return  # The visitor's upload is missing, and showing another run instead would mislead.
    run, device, measurements = tuning = _tuning(page, choices[name])
    uploads.mention(page, run.name)
    if not uploads.uploaded() and not is_chosen:
        caption("This is an example. Choose another run, or upload your own.")
    if run.skipped:
        files = listing([f"{file}: {reason}" for file, reason in run.skipped], 5, "; ")
        st.warning(plain(f"{count(len(run.skipped), 'file')} gave no timings. {files}"))
    if run.warnings:
        st.warning(plain(f"In this run, {listing(run.warnings, 5, '; ')}."))
    everything = summary.summary(page.warehouse, _version(page), measurements)
    filters = sidebar.filters(page, sidebar.TABLE_FACETS, rows=everything)
    answer = summary.answer(page.warehouse, _version(page), filters.apply(everything), run.notes)
    if answer.rows.empty:
        st.info(plain(filters.to_loosen(everything)))
        return

    lead(answer)
    own_library.offer_sidebar_version(page, answer.rows["shipped_version"].iloc[0])
    caption(*answer.notes)
    shown = [measurements[place] for place in answer.rows.index]
    is_from_tuners = not all(measurement.is_whole_call for measurement in measurements)
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        view = page.link.view(VIEWS | ({"ready": "Ready to submit?"} if is_from_tuners else {}))
        markup.sentence(("Open in My device", places.to("device", device_query(device))))
    if view == "kernels":
        _kernels(page, answer.rows, shown)
    elif view == "kernel":
        _kernel(page, shown)
    elif view == "noise":
        others = {
            label: part
            for label, part in choices.items()
            if label != name and same_product_and_driver(part.device, device)
        }
        _noise(page, shown, others)
    else:
        _ready(page, tuning)
    method(METHOD)


def _names(measurements: list[Measurement]) -> dict[str, Measurement]:
    """Maps a unique menu label to each measurement."""
    names: dict[str, Measurement] = {}
    for measurement in measurements:
        plain_name = f"{measurement.kernel} {measurement.precision}"
        options = [plain_name, f"{plain_name} ({measurement.arguments})", f"{plain_name} ({len(names) + 1})"]
        names[min(options, key=lambda name: name in names)] = measurement
    return names


def _kernels(page: Page, rows: pd.DataFrame, measurements: list[Measurement]) -> None:
    speedups = summary.best_speedups(rows)
    if (speedups["speedup"] > 1).any():
        chart(charts.speedups(speedups))
    Sheet(
        page.link,
        ["precision", "best_ms", "shipped_ms", "speedup"],
        Parameters("best_parameters", "shipped_parameters", is_change=True, notes=["warning", "problem"]),
        labels={"problem": "At", "speedup": "Speedup"},
        leads={"kernel": lambda row: page.link.here(view=["kernel"], table=[row["name"]])},
    ).draw(rows.assign(name=list(_names(measurements))))
    caption("Each row has the best parameters. A marked value differs from what ships, which is shown below it.")
    download_csv(rows, "runs")


def _choose_table(page: Page, measurements: list[Measurement]) -> Measurement:
    names = _names(measurements)
    return names[
        page.link.one("table", "Kernel and precision", list(names), next(iter(names)), resets=["part"], width=320)
    ]


def _kernel(page: Page, measurements: list[Measurement]) -> None:
    with st.container(horizontal=True):
        measurement = _choose_table(page, measurements)
        if not measurement.parts:
            st.info("Every configuration failed, or has a time of zero.")
            return
        parts = {", ".join(part.names): part for part in measurement.parts}
        part = (
            parts[page.link.one("part", "Stage", list(parts), next(iter(parts)), width=140)]
            if len(parts) > 1
            else measurement.parts[0]
        )
        percent = page.link.number("percent", "Fastest percent", 100, most=100, width=160) or 100
    shipped = part.time_of(summary.baseline(page.warehouse, _version(page), measurement).parameters)
    fastest = spread.fastest(part, percent)
    left, right = st.columns(2, gap="medium")
    with left:
        share = f"{spread.near_best(part):,} of {len(part.times):,} configurations"
        near = f"At {measurement.problem}, {share} are within {spread.NEAR_BEST - 1:.0%} of the best."
        key = near if measurement.is_timed else "These are scores, not times."
        caption(key if shipped else f"{key} What ships was not measured.")
        chart(charts.spread(part.times, shipped, "Time in ms" if measurement.is_timed else "Score"), is_wide=False)
    with right:
        caption(f"Which parameters matter among the fastest {len(fastest):,}.")
        if len(explained := spread.importance(fastest)):
            chart(charts.importance(measurement.kernel, explained), "importance", is_wide=False)
        else:
            st.info("These configurations are too alike to tell. Raise the percent.")
    if not measurement.is_timed:
        fastest = fastest.drop(columns="slowdown").rename(columns={"time_ms": "score"})
    grid(fastest)
    download_csv(fastest, "configurations")
    glossary(measurement.kernel, part.names)


def _noise(page: Page, measurements: list[Measurement], others: dict[str, RunOfDevice]) -> None:
    if not others:
        st.info("There is no second run of this device. Upload one to see how much is noise.")
        return
    controls = st.container(horizontal=True)
    with controls:
        other = _tuning(page, others[page.link.one("other", "Second run", list(others), next(iter(others)))])
    uploads.mention(page, other.run.name)
    comparison = spread.compare_runs(measurements, other.measurements)
    if comparison.rows.empty:
        st.info(comparison.verdict)
        return
    with controls:
        measurement = _choose_table(page, list(comparison.times))
    caption(comparison.verdict)
    chart(charts.repeatability(comparison.times[measurement], measurement.run, other.run.name), is_wide=False)
    Sheet(page.link, list(comparison.rows.columns)).draw(comparison.rows)
    download_csv(comparison.rows, "noise")


def _ready(page: Page, tuning: Tuning) -> None:
    findings = readiness.readiness(tuning)
    say = st.error if (findings["severity"] == readiness.BLOCKS).any() else st.success
    say(plain(readiness.verdict(findings)))
    if len(findings):
        Sheet(page.link, list(findings.columns)).draw(findings)
        download_csv(findings, "readiness")
