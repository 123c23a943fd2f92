"""Outliers: entries far from their default and their peers, and the checks that need no statistics."""

from dataclasses import replace

import pandas as pd
import streamlit as st

from dashboard.charts.outliers import MOST_SIZES, among_peers
from dashboard.ui import sidebar, uploads
from dashboard.ui.figures import chart
from dashboard.ui.frame import Page
from dashboard.ui.link import update
from dashboard.ui.tables import table
from dashboard.ui.text import caption, glossary, lead, method, plain
from etl import scoring
from etl.clblast.kernels import VARIANT, describe_kernel
from etl.errors import UnknownNameError
from etl.records import DEFAULT, DEVICE_COLUMNS
from etl.wording import excerpt
from tunescope import catalog
from tunescope.answers import filled
from tunescope.filters import Filters
from tunescope.tables import checks, outliers
from tunescope.tables.outliers import Outlier, Ranking

SHOW = ["all", "devices", "defaults"]
METHOD = f"""
Each size is measured from the chosen default in doublings, and so is the work-group size. The **score** adds two
things for the size that stands out most: how much farther it lies than the middle half of the entry's peers, and
how much farther than the middle 95% of all devices in its table. An entry is never its own peer. Switches have only
two values and are not scored.

An entry with fewer than {scoring.LEAST_PEERS} peers goes up a level, from architecture to vendor to global. Peers run
the same GEMM kernel (GEMMK) as the entry; where the default does not, the peers' median stands in for it.

A **default** is held against the devices that it stands for. It also counts when most of them chose the other GEMM
kernel: it then scores {scoring.VARIANT_SCORE:g} times their share.

The tables hold no timings. An outlier is worth a second tuning run; it is not known to be slow.
"""


def show(page: Page) -> None:
    filters = sidebar.filters(page, search=True)
    headline = st.container()
    with st.container(horizontal=True, gap="medium"):
        against = page.link.one("against", "Against the default of", outliers.BASELINES, "architecture", buttons=True)
        sensitivity = page.link.one("sensitivity", "Sensitivity", list(outliers.SENSITIVITIES), "normal", buttons=True)
        kind = page.link.one("show", "Show", SHOW, "all", buttons=True)

    if kind != "all":
        filters = filters.narrowed("device", [DEFAULT]) if kind == "defaults" else replace(filters, defaults=False)

    evidence = uploads.evidence(page.warehouse)
    answer = outliers.answer(page.warehouse, page.version, against, sensitivity, filters, evidence)
    rows, everything = answer.rows, catalog.entries(page.warehouse, page.version)
    with headline:
        lead(answer)
    findings = {name: checks.answer(page.warehouse, page.version, name, filters).rows for name in checks.CHECKS}
    labels = {name: f"{checks.CHECKS[name].title} ({len(entries)})" for name, entries in findings.items()}
    view = page.link.view({"ranked": f"Ranked ({len(rows)})", **labels})
    if view != "ranked":
        caption(checks.CHECKS[view].meaning)
        subject = DEVICE_COLUMNS if view == "names" else ["kernel", "precision", "entry"]
        if findings[view].empty:
            st.info("This check finds nothing among these entries.")
        else:
            table(findings[view], view, show=[*subject, "reason"])
    elif rows.empty:
        _nothing(filters, everything)
    else:
        _ranked(page, outliers.ranking(page.warehouse, page.version, against, sensitivity), rows, against)
    method(METHOD)


def _nothing(filters: Filters, everything: pd.DataFrame) -> None:
    advice = "No outliers here. Raise the sensitivity, or loosen a filter."
    st.info(plain(filters.to_loosen(everything) if filters.apply(everything).empty else advice))


def _address(outlier: Outlier) -> str:
    return "|".join(map(str, (outlier.table.kernel, outlier.table.precision, *outlier.owner)))


def _ranked(page: Page, ranking: Ranking, rows: pd.DataFrame, against: str) -> None:
    addresses = [_address(ranking.outliers[place]) for place in rows.index]

    def find(text: str) -> int | None:
        if text in addresses:
            return int(rows.index[addresses.index(text)])
        if not any(
            text.endswith("|".join(("", *owner))) for owner in catalog.device_labels(page.warehouse, page.version)
        ):
            raise UnknownNameError(f"Unknown entry {excerpt(text)}")
        return None  # a real entry that the filters now hide

    linked = [place for place in page.link.read("entry", find) if place is not None]
    place = linked[0] if linked else rows.index[0]
    chosen = ranking.outliers[place]
    page.link.pin("entry", _address(chosen))
    with st.container(border=True):
        kernel, precision = chosen.table.kernel, chosen.table.precision
        st.markdown(f"**{plain(f'{catalog.label(chosen.owner)}, {kernel} {precision}')}**: {plain(chosen.reason)}")
        if measured := str(rows.at[place, "measured"]):
            st.success(plain(f"Measured: {measured}."), icon=":material/timer:")
        chart(among_peers(chosen))
        key = [f"{kernel}: {describe_kernel(kernel)}"]
        if not chosen.owner.is_default and chosen.group.level != against:
            key.append(f"Its {against} has too few peers, so it is held against a wider group.")
        sizes, _ = scoring.sizes(chosen.table)
        if chosen.parameter != VARIANT and len(sizes) > MOST_SIZES:
            key.append(f"These are its {MOST_SIZES} sizes that lie farthest from the peers.")
        caption(" ".join(key))
    table(
        rows.assign(chart="Show", place=rows.index),
        "outliers",
        export=rows,
        show=["chart", "score", "kernel", "precision", "entry", *filled(rows, "measured"), "reason"],
        columns={"score": {"format": "%.1f"}},
        clicks={"chart": lambda row: update(entry=[_address(ranking.outliers[int(row["place"])])])},
    )
    glossary(kernel, chosen.table.names)
