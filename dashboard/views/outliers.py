"""Outliers: entries far from their default and their peers, and the checks that need no statistics."""

import pandas as pd
import streamlit as st

from dashboard.charts.outliers import MOST_SIZES, among_peers
from dashboard.ui import sidebar, uploads
from dashboard.ui.figures import chart
from dashboard.ui.frame import Page
from dashboard.ui.link import update
from dashboard.ui.tables import table
from dashboard.ui.text import caption, finding, glossary, method, plain
from etl.clblast.kernels import VARIANT, describe_kernel
from etl.errors import UnknownNameError
from etl.records import DEFAULT, DEVICE_COLUMNS
from etl.wording import count, excerpt
from tunescope import catalog
from tunescope.filters import Filters
from tunescope.tables import checks, outliers, scoring
from tunescope.tables.outliers import Outlier, Ranking
from tunescope.timings.measurements import with_measured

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

    def narrow(rows: pd.DataFrame) -> pd.DataFrame:
        rows = filters.apply(rows)
        return rows if kind == "all" else rows[(rows["device"] == DEFAULT) == (kind == "defaults")]

    ranking = outliers.ranking(page.warehouse, page.version, against, sensitivity)
    rows, everything = narrow(ranking.rows), catalog.entries(page.warehouse, page.version)
    with headline:
        finding(_finding(rows, narrow(everything)))
    findings = {name: narrow(found) for name, found in checks.checks(page.warehouse, page.version).items()}
    labels = {name: f"{checks.CHECKS[name][0]} ({len(found)})" for name, found in findings.items()}
    view = page.link.view({"ranked": f"Ranked ({len(rows)})", **labels})
    if view != "ranked":
        caption(checks.CHECKS[view][1])
        subject = DEVICE_COLUMNS if view == "names" else ["kernel", "precision", "entry"]
        if findings[view].empty:
            st.info("This check finds nothing among these entries.")
        else:
            table(findings[view], view, show=[*subject, "reason"])
    elif rows.empty:
        _nothing(filters, everything)
    else:
        _ranked(page, ranking, rows, against)
    method(METHOD)


def _finding(rows: pd.DataFrame, among: pd.DataFrame) -> str:
    defaults, all_defaults = int((rows["device"] == DEFAULT).sum()), int(among["is_default"].sum())
    devices, all_devices = len(rows) - defaults, len(among) - all_defaults
    parts = [f"{devices:,} of {all_devices:,} device entries ({devices / all_devices:.1%})"] if all_devices else []
    parts += [f"{defaults:,} of {count(all_defaults, 'default')}"] if all_defaults else []
    return f"{' and '.join(parts) or 'No entries'} lie unusually far from their peers. Unusual does not mean slow."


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
        if tuple(text.split("|", 5)[2:]) not in catalog.device_labels(page.warehouse, page.version):
            raise UnknownNameError(f"Unknown entry {excerpt(text)}")
        return None  # a real entry that the filters now hide

    linked = [place for place in page.link.read("entry", find) if place is not None]
    place = linked[0] if linked else rows.index[0]
    chosen = ranking.outliers[place]
    page.link.pin("entry", _address(chosen))
    rows = with_measured(uploads.evidence(page.warehouse), rows)
    with st.container(border=True):
        kernel, precision = chosen.table.kernel, chosen.table.precision
        st.markdown(f"**{plain(f'{catalog.label(chosen.owner)}, {kernel} {precision}')}**: {plain(chosen.reason)}")
        if measured := rows.at[place, "measured"]:
            st.success(plain(f"Measured: {measured}."), icon=":material/timer:")
        chart(among_peers(chosen))
        went_up = chosen.owner.device != DEFAULT and chosen.group.level != against
        why = f" Its {against} has too few peers, so it is held against a wider group." * went_up
        is_cut = chosen.parameter != VARIANT and len(scoring.sizes(chosen.table)[0]) > MOST_SIZES
        cut = f" These are its {MOST_SIZES} sizes that lie farthest from the peers." * is_cut
        caption(f"{kernel}: {describe_kernel(kernel)}{why}{cut}")
    table(
        rows.assign(chart="Show"),
        "outliers",
        export=rows,
        show=["chart", "score", "kernel", "precision", "entry", *["measured"] * bool(rows["measured"].any()), "reason"],
        columns={"score": {"format": "%.1f"}},
        clicks={"chart": lambda row: update(entry=[_address(ranking.outliers[row.name])])},
    )
    glossary(kernel, chosen.table.names)
