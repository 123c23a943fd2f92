"""The Compare page shows where devices' parameters differ, what that costs, and whether it is unusual."""

from collections.abc import Sequence

import pandas as pd
import streamlit as st

from dashboard.charts import compare as charts
from dashboard.ui import markup, places, sidebar
from dashboard.ui.columns import owner_of, sentence_case, to_measuring
from dashboard.ui.downloads import download_csv
from dashboard.ui.figures import chart
from dashboard.ui.frame import Page
from dashboard.ui.inputs import device_lists, uploads
from dashboard.ui.markup import Fold
from dashboard.ui.sheets import Parameters, Sheet
from dashboard.ui.tabs import view_with_more
from dashboard.ui.text import caption, finding, first_sentence, method, reference_fold, risk_fold
from dashboard.views import compare_overview
from etl.clblast.lookup import as_searched
from etl.records import Device
from tunescope.core import catalog
from tunescope.core.answers import filled
from tunescope.core.filters import Filters
from tunescope.devices.lookup import warnings_for
from tunescope.identify import capabilities
from tunescope.identify.drivers import same_product_and_driver
from tunescope.identify.matching import Identity
from tunescope.tables import compare as comparing
from tunescope.tables import compare_summary, likeness
from tunescope.tables.compare import Compared, Comparison
from tunescope.tables.compare_summary import Summary
from tunescope.timings.merged import NOISE
from tunescope.timings.reference import References

VIEWS = {"overview": "Which is faster", "parameters": "All values"}
MORE_VIEWS = {
    "distance": "How far apart",
    "missing": "Missing entries",
    "neighbours": "Similar devices",
    "measured": "Timed on themselves",
    "hardware": "Hardware",
}
EXAMPLE = ["NVIDIA GeForce RTX 2070 SUPER", "NVIDIA GeForce RTX 2070 Super"]
METHOD = f"""
Each device is shown with the parameters that CLBlast uses for it: its own entry, or else a default. A **reference**
is one device on which every shipped configuration was timed, at the largest size at which CLBlast runs its kernel.
Times there that differ by {NOISE - 1:.0%} or less count as **noise**, and read "about equal". With more than two
devices, a bar compares the fastest with the slowest. Devices that tie share the bar.

A **step** is one doubling of a size or one flip of a switch. The **distance** is the mean number of steps per
parameter. With more than two devices, it is that of the farthest pair. If two devices use different GEMM kernels
(GEMMK), only the tile, work-group and vector sizes are compared, and every other parameter counts as one step.

A pair is **ordinary** if its share of differing entries is within the middle 90% of similar pairs, such as those of one
architecture. Only pairs with at least {likeness.LEAST_SHARED} tables in common are counted.
"""


def show(page: Page) -> None:
    filters, references = sidebar.filters(page, sidebar.TABLE_FACETS), sidebar.references(page)
    labels = catalog.device_labels(page.warehouse, page.version)
    identities = device_lists.side_by_side(page, labels, EXAMPLE, comparing.MOST_DEVICES)
    devices = [as_searched(identity.device) for identity in identities]
    if len(devices) < 2:
        finding(f"Add {'another device' if devices else 'two devices'} above, to see whose parameters are faster.")
        if devices:
            _neighbours(page, devices)
        else:
            markup.sentence(("Show an example", page.link.here(device=None)))
        return

    answer = comparing.answer(page.warehouse, page.version, identities, filters, references)
    result = answer.comparison
    if result.tables.empty:
        finding(
            "None of these devices has an entry for this kernel and precision.",
            *_folds(page, answer, references),
            risk_fold(answer.warnings),
        )
        markup.sentence(("Show all kernels and precisions", page.link.here(kernel=None, precision=None)))
        return
    summary = compare_summary.summarise(answer, compare_overview.wanted_table(page))
    is_example = list(result.devices.values()) == EXAMPLE
    if is_example:
        markup.sentence("This example has a desktop card and its laptop version. Next: type your own card above.")
    view = view_with_more(page.link, VIEWS, "More", MORE_VIEWS, "overview")
    shown = filters.narrowed("precision", [summary.chosen[1]]) if view == "overview" else filters
    folds = [*_folds(page, answer, references), _risk_fold(page, identities, shown, answer.warnings)]
    finding(first_sentence(summary.sentence)[0], *folds)
    if view == "overview":
        if not (is_example or devices[0].is_default):
            _next_step(summary, devices[0])
        compare_overview.show(page, summary)
        _downloads(answer, only_differences=True)
    elif view == "parameters":
        _all_values(page, answer)
    elif view == "distance":
        _distance(answer)
    elif view == "neighbours":
        _neighbours(page, devices)
    elif view == "hardware":
        caption("From TVM's tags and LLVM's NVPTX back end, which know only NVIDIA's GPUs.")
        _rows(
            page,
            capabilities.facts(page.warehouse, result.devices),
            "hardware",
            {name: name for name in result.devices.values()},
        )
    elif view == "measured":
        _measured(page, result)
    elif result.missing.empty:
        st.info("These devices are listed in the same tables.")
    else:
        _rows(page, result.missing, "not-listed", {})
    method(METHOD, [answer.verdict, answer.cost.verdict if answer.cost.reference else ""])


def _next_step(summary: Summary, own: Device) -> None:
    """Draws what to do next. Only a measurement tells whether a device gains from the other's parameters."""
    link = f"measure {summary.names[0]}", to_measuring(own, summary.chosen)
    markup.sentence("Next: ", link, ". That tries other cards' parameters, and gives code for the fastest.")


def _folds(page: Page, answer: Compared, references: References) -> list[Fold]:
    """Returns the caveats that could overturn the verdict."""
    cost = answer.cost
    if cost.reference:
        timing = reference_fold(cost.reference.where, cost.notes)
        is_own = same_product_and_driver(next(iter(answer.comparison.devices)), cost.reference.device)
        ending = ", the same as yours" if is_own else ". Yours may differ."
        timing = timing._replace(title=f"Test card: {cost.reference.short_name}{ending}")
    else:
        others = [
            [(f"Show the times {other.where} anyway", page.link.here(reference=[other.name]))]
            for other in references.known[:1]
        ]
        timing = Fold("Not timed, so which is faster is not known", [cost.verdict, *others] if cost.verdict else [])
    return [
        timing,
        Fold("Why such similar names?", answer.notes),
        Fold("Not listed, so defaults are shown", answer.cautions),
    ]


def _risk_fold(page: Page, identities: list[Identity], shown: Filters, warnings: Sequence[str]) -> Fold:
    """Returns the warnings of wrong results. They stand out only if they apply to the precision that is shown."""
    if warnings and warnings_for(page.warehouse, page.version, [identity.report for identity in identities], shown):
        return risk_fold(warnings)
    return Fold("Other precisions can give wrong results", warnings)


def _rows(page: Page, rows: pd.DataFrame, name: str, labels: dict[str, str]) -> None:
    Sheet(page.link, list(rows.columns), labels=labels).draw(rows)
    download_csv(rows, name)


def _downloads(answer: Compared, only_differences: bool) -> None:
    with st.container(horizontal=True):
        download_csv(answer.with_defaults(only_differences), "comparison")
        if answer.cost.reference:
            download_csv(answer.timings(only_differences).rows, "comparison-times", "Download the times")


def _all_values(page: Page, answer: Compared) -> None:
    only_differences = page.link.toggle("differences", "Differences only", True)
    rows = answer.timings(only_differences).rows
    first = rows.groupby(["kernel", "precision"], sort=False)["parameters"].transform("first")
    inherited = (rows["level"] + " default").where(rows["level"] != "device", "")
    labels = {"inherited": "Gets the"}
    if answer.cost.reference:
        labels["reference_slowdown"] = sentence_case(answer.cost.reference.where)
    shown = ["device", "precision", *filled(rows, "reference_slowdown")]
    sheet = Sheet(page.link, shown, Parameters("parameters", "first", notes=["inherited"]), labels)
    sheet.draw(rows.assign(first=first, inherited=inherited))
    caption("A marked value differs from the first device's.")
    _downloads(answer, only_differences)


def _distance(answer: Compared) -> None:
    tables = answer.comparison.tables
    left, right = st.columns([2, 1], gap="medium")
    with left:
        chart(charts.difference_map(tables))
        caption(
            "The text counts the parameters that differ; the colour shows by how much.",
            "A star marks different GEMM kernels." if tables["other_kernel"].any() else "",
            "In brackets: a device has no entry there, and gets a default." if tables["is_inherited"].any() else "",
        )
    if answer.context:
        with right:
            caption("For the first two devices." if len(answer.comparison.devices) > 2 else "", answer.context.sentence)
            chart(charts.gap_in_context(answer.context), "context", is_wide=False)


def _measured(page: Page, result: Comparison) -> None:
    times = comparing.measured(page.warehouse, page.version, result, uploads.evidence(page))
    if times.empty:
        measure = to_measuring(next(iter(result.devices)))
        markup.sentence("These entries were never timed on these devices. ", ("Measure one", measure))
    else:
        _rows(page, times, "measured", {})


def _neighbours(page: Page, devices: list[Device]) -> None:
    labels = catalog.device_labels(page.warehouse, page.version)
    chosen = {labels.get(device, device.device): device for device in devices}
    near = page.link.one("near", "Nearest to", list(chosen), next(iter(chosen)))
    nearest = likeness.neighbours(page.warehouse, page.version, chosen[near])
    if nearest.empty:
        markup.sentence(
            f"{near} has too few entries of its own to find similar devices. ",
            ("See its parameters", places.to("device", {"device": [near]})),
        )
        return
    caption("Nearest first. Click a device to compare it with this one.")
    leads = {"device": lambda row: page.link.here(device=[near, labels[owner_of(row)]], near=None, view=None)}
    Sheet(page.link, ["device", "architecture", "steps", "identical", "shared"], leads=leads).draw(nearest)
    download_csv(nearest, "neighbours")
