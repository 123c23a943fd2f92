"""Runs: measured timings against what the library ships."""

import pandas as pd
import streamlit as st

from dashboard.charts import runs as charts
from dashboard.ui import sidebar, uploads
from dashboard.ui.device_picker import device_query
from dashboard.ui.figures import chart
from dashboard.ui.frame import Page, go
from dashboard.ui.link import update
from dashboard.ui.tables import parameter_help, table
from dashboard.ui.text import caption, finding, glossary, method, plain
from etl.clblast.names import same_product
from etl.wording import count, listing
from tunescope.timings import runs
from tunescope.timings.measurements import Measurement, Tuning, stored_tunings
from tunescope.timings.readiness import BLOCKS, readiness

VIEWS = {"kernels": "All kernels", "kernel": "One kernel", "noise": "Against another run", "ready": "Ready to submit?"}
METHOD = """
Stages merge as CLBlast's merge script merges them: those of one kernel compete and a configuration keeps its least
time, while Xdot's two stages each supply half of the entry and their times add up. Other arguments stay apart. A
time of 0.000 or a failure is no winner.

**Ships** is the time that this run measured for the entry that the chosen version gives this device. It is empty
where the run did not try that configuration. GemmRoutine has scores, not times, and so no speedup.

The best of many noisy timings flatters itself, and the tuner rounds to 0.001 ms. Look at a second run before you
trust a speedup of a few percent.
"""


def show(page: Page) -> None:
    uploads.uploader(page.warehouse)
    choices = runs.labelled([*uploads.uploaded(), *stored_tunings(page.warehouse)])
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = page.link.one("run", "Run", list(choices), next(iter(choices)), resets=["table", "other"])
        run, device, measurements = choices[name]
        st.button("Open in My device", on_click=go, args=("device", device_query(device)))
    if any(upload.run is run for upload in uploads.uploaded()):
        caption("This run is your upload. A link shows it to no one else; tunescope add keeps a run for everyone.")
    if run.skipped:
        files = listing([f"{file}: {reason}" for file, reason in run.skipped], 5, "; ")
        st.warning(plain(f"{count(len(run.skipped), 'file')} gave no timings. {files}"))
    everything = runs.summary(page.warehouse, page.version, measurements)
    filters = sidebar.filters(page, sidebar.TABLE_FACETS, rows=everything)
    rows = filters.apply(everything)
    if rows.empty:
        st.info(plain(filters.to_loosen(everything)))
        return

    finding(runs.finding(page.version, rows))
    shown = [measurements[place] for place in rows.index]
    view = page.link.view(VIEWS)
    if view == "kernels":
        _kernels(rows, shown)
    elif view == "kernel":
        _kernel(page, shown)
    elif view == "noise":
        others = {key: one for key, one in choices.items() if key != name and same_product(one.device, device)}
        _noise(page, shown, others)
    else:
        _ready(choices[name])
    method(METHOD)


def _names(measurements: list[Measurement]) -> dict[str, Measurement]:
    names: dict[str, Measurement] = {}
    for one in measurements:
        plain_name = f"{one.kernel} {one.precision}"
        options = [plain_name, f"{plain_name} ({one.arguments})", f"{plain_name} ({len(names) + 1})"]
        names[min(options, key=lambda name: name in names)] = one
    return names


def _kernels(rows: pd.DataFrame, measurements: list[Measurement]) -> None:
    known = rows.dropna(subset="speedup").drop_duplicates(["kernel", "precision"])
    if (known["speedup"] > 1).any():
        chart(charts.speedups(known))
    names = dict(zip(rows.index, _names(measurements), strict=True))
    apart = ["arguments"] * bool(rows.duplicated(["kernel", "precision"]).any())
    table(
        rows,
        "runs",
        show=[
            *("kernel", "precision", *apart, "best_ms", "shipped_ms", "speedup", "shipped_level"),
            *("within_5_percent", "configurations", "best_parameters"),
        ],
        columns={
            "best_ms": {"label": "Best, ms", "format": "%.3f"},
            "shipped_ms": {"label": "Ships, ms", "format": "%.3f"},
            "speedup": {"format": "%.2f×"},
            "shipped_level": {"label": "Level"},
            "within_5_percent": {"label": "Within 5%"},
            "configurations": {"label": "Tried"},
        },
        clicks={"kernel": lambda row: update(view=["kernel"], table=[names[row.name]])},
    )


def _choose_table(page: Page, measurements: list[Measurement]) -> Measurement:
    names = _names(measurements)
    return names[
        page.link.one("table", "Kernel and precision", list(names), next(iter(names)), resets=["part"], width=320)
    ]


def _kernel(page: Page, measurements: list[Measurement]) -> None:
    with st.container(horizontal=True):
        one = _choose_table(page, measurements)
        if not one.parts:
            st.info("Every configuration failed, or has a time of zero.")
            return
        parts = {", ".join(part.names): part for part in one.parts}
        part = (
            parts[page.link.one("part", "Stage", list(parts), next(iter(parts)), width=140)]
            if len(parts) > 1
            else one.parts[0]
        )
        percent = page.link.number("percent", "Fastest percent", 100, most=100, width=160) or 100
    shipped = part.time_of(runs.shipped(page.warehouse, page.version, one)[1])
    fastest = runs.fastest(part, percent)
    left, right = st.columns(2, gap="medium")
    with left:
        near = f"{runs.near_best(part):,} of {len(part.times):,} configurations are within 5% of the best."
        caption(
            (near if one.is_timed else "These are scores, not times.") + " What ships was not measured." * (not shipped)
        )
        chart(charts.spread(part.times, shipped, "Time in ms" if one.is_timed else "Score"))
    with right:
        caption(f"Which parameters matter among the fastest {len(fastest):,}.")
        if len(found := runs.importance(fastest)):
            chart(charts.importance(one.kernel, found))
        else:
            st.info("These do not differ enough to tell. Raise the percent.")
    if not one.is_timed:
        fastest = fastest.drop(columns="slowdown").rename(columns={"time_ms": "score"})
    look = {"time_ms": {"label": "Time, ms", "format": "%.3f"}, "slowdown": {"format": "%.2f×"}}
    table(fastest, "configurations", columns=parameter_help(one.kernel, part.names) | look)
    glossary(one.kernel, part.names)


def _noise(page: Page, measurements: list[Measurement], others: dict[str, Tuning]) -> None:
    if not others:
        st.info("There is no second run of this device. Upload one to see how much is noise.")
        return
    controls = st.container(horizontal=True)
    with controls:
        other = others[page.link.one("other", "Second run", list(others), next(iter(others)))]
    rows = runs.noise(measurements, other.measurements)
    if rows.empty:
        st.info("These runs share no kernel with the same arguments. Loosen a filter, or choose another run.")
        return
    twins = {one: runs.counterpart(one, other.measurements) for one in measurements if one.is_timed}
    paired = {one: pairs for one, twin in twins.items() if twin and len(pairs := runs.paired_times(one, twin))}
    with controls:
        one = _choose_table(page, list(paired))
    caption(
        f"The winner changed in {int((~rows['same_winner']).sum())} of {count(len(rows), 'table')}. The same "
        f"configuration typically moved by {rows['median_change_percent'].median():.1f}% between the runs."
    )
    chart(charts.repeatability(paired[one], one.run, other.run.name))
    table(
        rows,
        "noise",
        columns={
            "best_ms": {"label": "Best, ms", "format": "%.3f"},
            "other_best_ms": {"label": "Second run's best, ms", "format": "%.3f"},
            "winner_slowdown_in_other": {"label": "Winner in the second run", "format": "%.2f× its best"},
            "median_change_percent": {"label": "Median change", "format": "%.1f%%"},
        },
    )


def _ready(tuning: Tuning) -> None:
    found = readiness(tuning)
    if blocking := int((found["severity"] == BLOCKS).sum()):
        st.error(f"Not yet: CLBlast's merge script would stumble over {count(blocking, 'thing')}.")
    else:
        gaps = f" The set is partial ({count(len(found), 'gap')}), which is common." if len(found) else ""
        st.success(f"Nothing here is known to stop CLBlast's merge script.{gaps}")
    if len(found):
        table(found, "readiness")
