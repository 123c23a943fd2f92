"""Draws the page "Runs", which compares measured timings with the parameters that CLBlast ships."""

from collections.abc import Iterable
from functools import partial

import pandas as pd
import streamlit as st

from dashboard.charts import runs as charts
from dashboard.ui import markup, places, session, sidebar
from dashboard.ui.columns import Row, device_query, sentence_case
from dashboard.ui.downloads import download_csv
from dashboard.ui.figures import chart
from dashboard.ui.frame import Page
from dashboard.ui.inputs import uploads
from dashboard.ui.link import among
from dashboard.ui.markup import Cell, Fold
from dashboard.ui.sheets import Parameters, Sheet
from dashboard.ui.text import caption, finding, glossary, method, plain, risk_fold
from dashboard.views import own_library
from etl.clblast.kernels import table_label
from etl.ingest.run_files import Run
from etl.records import parse_parameters
from etl.wording import speed_change
from tunescope.core import catalog
from tunescope.identify.drivers import same_product_and_driver
from tunescope.timings import readiness, report, spread, stored, summary
from tunescope.timings.merged import Measurement, Tuning
from tunescope.timings.report import Caveat, Report
from tunescope.timings.stored import RunOfDevice

VIEWS = {"kernels": "Gains", "kernel": "One kernel", "noise": "Noise"}
_MOST_PARAMETERS = 11
METHOD = f"""
A tuner times a kernel in stages, which are merged here as CLBlast's merge script merges them. A configuration that
was timed more than once keeps its lowest time. Xdot's two stages each tune half of its parameters, so their times
are added. Different problem sizes are kept apart. A failure or a time of 0.000 cannot win.

**Before** is this run's time for the parameters that the chosen CLBlast version uses on this device. It is empty if
the run did not try them. A bar is a kernel's largest gain over all its precisions and sizes. A call counts as slower
above {summary.SLOWER - 1:.0%}. CLBlast runs XgemmDirect only below a size that it sets for each device, so a gain above
that size is left out. The tuner of that size (GemmRoutine) gives scores instead of times.

A run of `tunescope measure` times whole BLAS calls. Its best is the winner that it confirmed, or else the
parameters that the device already had. Until you choose a version, it is compared with the CLBlast that it measured.

CLBlast's tuners round their times to 0.001 ms.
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
    find, resets = partial(_find_run, choices), ["table", "other", "upload"]
    with left:
        name = page.link.one("run", "Run", list(choices), next(iter(choices)), find=find, resets=resets)
    run = choices[name].run
    is_chosen = page.link.query.get("run") in ([name], [run])
    uploads.show_one(page.warehouse, run)
    # If the visitor's upload is missing, showing another run instead would mislead.
    if is_chosen or not (has_failed or page.missing_uploads):
        _run(page, choices, name, is_example=not (is_chosen or uploads.uploaded()))
    uploads.show_list(without=run)


def _run(page: Page, choices: dict[str, RunOfDevice], name: str, is_example: bool) -> None:
    run, device, measurements = tuning = _tuning(page, choices[name])
    uploads.mention(page, run.name)
    everything = report.rows_of(page.warehouse, _version(page), measurements)
    filters = sidebar.filters(page, sidebar.TABLE_FACETS, rows=everything)
    rows = filters.apply(everything)
    if rows.empty:
        st.info(plain(filters.to_loosen(everything)))
        markup.sentence(("Show all kernels", page.link.here(kernel=None, precision=None)))
        return
    shown = [measurements[place] for place in rows.index]
    is_from_tuners = not all(measurement.is_whole_call for measurement in measurements)
    view = page.link.view(VIEWS | ({"ready": "Ready to submit?"} if is_from_tuners else {}), resets=["sort"])
    summed_up = _report(page, run, rows.assign(name=list(_names(shown))))
    caption("This is an example." if is_example and view != "kernels" else "")
    if view == "kernels":
        _kernels(page, summed_up, choices[name], is_example)
        download_csv(rows, "runs")
    elif view == "kernel":
        _kernel(page, shown, summed_up)
    elif view == "noise":
        others = {
            label: part
            for label, part in choices.items()
            if label != name and same_product_and_driver(part.device, device)
        }
        _noise(page, shown, others)
    else:
        _ready(page, tuning)
    if _version(page) is None:
        own_library.offer_sidebar_version(page, rows["shipped_version"].iloc[0])
    method(METHOD, summed_up.notes)


def _report(page: Page, run: Run, rows: pd.DataFrame) -> Report:
    # An upload can change under the same name, so the key is what the run holds.
    key = _version(page), str([rows.to_numpy().tolist(), run.notes, run.skipped, run.warnings])
    return session.kept("run", page.warehouse, key, partial(report.report, page.warehouse, _version(page), run, rows))


def _folds(caveats: Iterable[Caveat]) -> list[Fold]:
    return [Fold(caveat.title, caveat.sentences, is_warning=caveat.is_bad_news) for caveat in caveats]


def _names(measurements: list[Measurement]) -> dict[str, Measurement]:
    """Maps a unique name, as links spell it, to each measurement."""
    names: dict[str, Measurement] = {}
    for measurement in measurements:
        plain_name = f"{measurement.kernel} {measurement.precision}"
        options = [plain_name, f"{plain_name} ({measurement.arguments})", f"{plain_name} ({len(names) + 1})"]
        names[min(options, key=lambda name: name in names)] = measurement
    return names


def _result_cell(row: Row) -> Cell:
    text, has_gain = sentence_case(row["result"]), bool(pd.notna(row["gain"]))
    if row["is_bad_news"]:
        return Cell(text, "measured slower" if has_gain else "slower")
    return Cell(text, "measured" if has_gain else "faint")


def _table_cell(row: Row) -> Cell:
    return Cell(row["table"], "name")


def _changes_cell(row: Row) -> Cell:
    if row["warning"]:
        return Cell(f"⚠ Can give wrong results. {row['changes']}", "slow", hint=row["warning"])
    return Cell(row["changes"], "faint")


def _reference_fold(page: Page, part: RunOfDevice) -> Fold:
    """Says why other pages show other gains for this device, if its reference is another run."""
    own = [each for each in uploads.references(page).known if same_product_and_driver(each.device, part.device)]
    if not own or any(each.name == part.run for each in own):
        return Fold("", [])
    gain = speed_change(1 / report.largest_gain(page.warehouse, page.version, own[0]))
    other = own[0].name, page.link.here(run=[own[0].name], table=None, other=None, upload=None)
    advice = ". Trust the run whose matrix sizes are nearest yours."
    return Fold(
        f"Gains depend on matrix size: another run found up to {gain}",
        [["The other pages quote that run, ", other, advice]],
    )


def _kernels(page: Page, shown: Report, part: RunOfDevice, is_example: bool) -> None:
    finding(shown.verdict, risk_fold(shown.warnings), *_folds(shown.caveats), _reference_fold(page, part))
    if is_example:
        to_measuring = places.to("device", {"view": ["measure"]})
        markup.sentence("This is an example. Next: ", ("make your own run", to_measuring), ", and upload it above.")
    elif shown.table["gain"].max() > 1:
        to_code = places.to("device", device_query(part.device) | {"view": ["code"]})
        markup.sentence("Next: ", ("get the code", to_code), " that applies this device's fastest known parameters.")
    else:
        markup.sentence("Next: ", ("open this device", places.to("device", device_query(part.device))), ".")
    # If the winners of a tuner run are what ships, they were probably merged, and an older release shows their gain.
    oldest = catalog.versions(page.warehouse).query("kind == 'release'")["version"].iloc[0]
    if (
        shown.table["gain"].max() == 1
        and (shown.table["method"] != summary.WHOLE_CALLS).all()
        and page.version != oldest
    ):
        markup.sentence((f"Show the gain over CLBlast {oldest}", page.link.here(version=[oldest])))
    chart(charts.speedups(shown.table), is_wide=False)
    Sheet(
        page.link,
        ["table", "result", "shipped_ms", "best_ms", "problem", "changes"],
        labels={"shipped_ms": "Before, ms", "problem": "Size", "changes": "Parameters that change"},
        leads={"table": lambda row: page.link.here(view=["kernel"], table=[row["name"]], part=None, sort=None)},
        cells={"table": _table_cell, "result": _result_cell, "changes": _changes_cell},
        sort_by={"result": "gain"},
        look="nowrap",
    ).draw(shown.table)


def _choose_table(page: Page, measurements: list[Measurement]) -> str:
    """Draws the choice of a measurement, and returns its name among `_names`."""
    names = _names(measurements)
    labels: dict[str, str] = {}
    for name, one in names.items():
        label = f"{table_label(*one.table)}, {one.problem}"
        labels[name] = f"{label} ({len(labels) + 1})" if label in labels.values() else label
    return page.link.one(
        "table",
        "Kernel and precision",
        list(names),
        next(iter(names)),
        resets=["part"],
        format_func=labels.get,
        width=540,
    )


def _kernel(page: Page, measurements: list[Measurement], shown: Report) -> None:
    with (controls := st.container(horizontal=True)):
        name = _choose_table(page, measurements)
    measurement, row = _names(measurements)[name], shown.table[shown.table["name"] == name]
    if not measurement.parts:
        finding("No set of parameters worked for this kernel.", *_folds(shown.caveats))
        markup.sentence(("Show all kernels", page.link.here(view=None, table=None)))
        return
    with controls:
        parts = {", ".join(part.names): part for part in measurement.parts}
        part = measurement.parts[0]
        if len(parts) > 1:
            part = parts[page.link.one("part", "Stage", list(parts), next(iter(parts)), width=140)]
        percent = page.link.number("percent", "Fastest percent", 100, most=100, width=160) or 100
    shipped = part.time_of(parse_parameters(row["shipped_parameters"].iloc[0]))
    fastest = spread.fastest(part, percent)
    trials = "These are single trials. A winner must also be faster when it is timed again, and give right results."
    finding(
        spread.finding(measurement, part, shipped),
        risk_fold([warning for warning in row["warning"] if warning]),
        Fold("The fastest trial may be luck", [trials] if measurement.is_whole_call else []),
    )
    left, right = st.columns(2, gap="medium")
    with left:
        chart(charts.spread(part.times, shipped, "Time in ms" if measurement.is_timed else "Score"), is_wide=False)
    with right:
        if len(explained := spread.importance(fastest)):
            chart(charts.importance(measurement.kernel, explained.head(_MOST_PARAMETERS)), "importance", is_wide=False)
        else:
            caption("These sets of parameters are too alike to tell which parameter matters.")
    if row["best_parameters"].iloc[0]:
        changed = Parameters("best_parameters", "shipped_parameters", is_change=True)
        Sheet(page.link, ["precision", "best_ms"], changed).draw(row)
        caption("Those are the best parameters, with what ships struck out. Below is every set that was timed.")
    if not measurement.is_timed:
        fastest = fastest.drop(columns="slowdown").rename(columns={"time_ms": "score"})
    Sheet(page.link, ["rank", *fastest.columns]).draw(fastest.assign(rank=range(1, len(fastest) + 1)))
    download_csv(fastest, "configurations")
    glossary(measurement.kernel, part.names)


def _noise(page: Page, measurements: list[Measurement], others: dict[str, RunOfDevice]) -> None:
    if not others:
        st.info("There is no second run of this device. Upload one above, to see how much of a gain is noise.")
        if repeated := [parts[0] for parts in stored.runs_by_device(page.warehouse).values() if len(parts) > 1]:
            example = page.link.here(run=[repeated[0].run], table=None, other=None, upload=None)
            markup.sentence((f"Show it for {repeated[0].device.device}", example))
        return
    with (controls := st.container(horizontal=True)):
        other = _tuning(page, others[page.link.one("other", "Second run", list(others), next(iter(others)), width=360)])
    uploads.mention(page, other.run.name)
    comparison = spread.compare_runs(measurements, other.measurements)
    if comparison.rows.empty:
        st.info(comparison.verdict)
        return
    names = _names(list(comparison.times))
    with controls:
        name = _choose_table(page, list(comparison.times))
    finding(comparison.verdict)
    chart(charts.repeatability(comparison.times[names[name]], names[name].run, other.run.name), is_wide=False)
    Sheet(
        page.link,
        ["table", *comparison.rows.columns.drop(["kernel", "precision"])],
        labels={"problem": "Size", "other_best_ms": "Second run, ms", "winner_slowdown_in_other": "Winner there"},
        leads={"table": lambda row: page.link.here(table=[row["name"]])},
        is_chosen=lambda row: row["name"] == name,
        cells={"table": _table_cell},
        look="nowrap",
    ).draw(comparison.rows.assign(name=list(names)))
    download_csv(comparison.rows, "noise")


def _finding_in_words(text: str) -> str:
    """Names a finding's kernel in words. One that starts with a file's name keeps that name's case."""
    worded = report.kernels_in_words(text)
    return worded if worded.split()[:1] == text.split()[:1] else sentence_case(worded)


def _ready(page: Page, tuning: Tuning) -> None:
    findings = readiness.readiness(tuning)
    finding(readiness.headline(findings), *_folds(report.file_caveats(tuning.run)))
    st.markdown(f"To submit, attach the JSON files to [CLBlast's issue for tuning results]({readiness.SUBMIT_TO}).")
    chart(charts.completeness(readiness.completeness(tuning)), is_wide=False)
    if len(findings):
        cells = {
            "finding": lambda row: Cell(_finding_in_words(row["finding"]), "name"),
            "command": lambda row: Cell(row["command"], "short"),
            "severity": lambda row: Cell(row["severity"], "slower" if row["severity"] == readiness.BLOCKS else ""),
        }
        Sheet(page.link, ["finding", "severity", "command"], cells=cells).draw(findings)
        download_csv(findings, "readiness")
