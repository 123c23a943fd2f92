"""The Outliers page lists entries that are slow on a reference, far from their peers, or caught by a check."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd
import streamlit as st

from dashboard.charts import outliers as charts
from dashboard.ui import columns, markup, sidebar
from dashboard.ui.columns import Row, owner_of, sentence_case
from dashboard.ui.downloads import download, download_csv
from dashboard.ui.figures import chart
from dashboard.ui.frame import Page
from dashboard.ui.inputs import uploads
from dashboard.ui.markup import Cell, HtmlRow, HtmlTable
from dashboard.ui.sheets import Sheet, value_cell
from dashboard.ui.text import caption, finding, glossary, lead, method, plain
from etl import scoring
from etl.clblast.kernels import VARIANT, describe_kernel, describe_parameter
from etl.errors import UnknownNameError
from etl.records import DEFAULT, DEVICE_COLUMNS, KEY_COLUMNS, parse_parameters
from etl.wording import count, excerpt
from tunescope.core import catalog
from tunescope.core.answers import filled, sentences
from tunescope.core.filters import Filters
from tunescope.tables import checks, outliers, slow
from tunescope.timings.reference import References

LISTS = {
    "slow": "Slow on the reference",
    "ranked": "Unusual among their peers",
    "odd": "Unusual against slow, in one chart",
    **{name: check.title for name, check in checks.CHECKS.items()},
}
SHOW = {"all": "Devices and defaults", "devices": "Devices only", "defaults": "Defaults only"}
METHOD = f"""
An entry is **slow** if it takes over {slow.SLOW} times as long as the fastest shipped configuration on a reference, one
device on which they were all timed. The list is ranked by the time lost, summed over the known devices that use the
entry. The **proposal** is the fastest configuration there that fits those devices' known limits and triggers no known
wrong-result bug.

An entry's **peers** are the other devices under the same default that use the same GEMM kernel (GEMMK). With fewer
than {scoring.LEAST_PEERS} peers, the group widens from architecture to vendor to all devices.

Each size, including the work-group size, is measured in doublings from the default. If the default uses the other GEMM
kernel, the peers' median replaces it. A size's **score** is how far it lies beyond the middle half of the peers, plus
how far it lies beyond the middle 95% of all devices in the table. An entry has the score of its most unusual size.
Switches have only two values and are not scored.

A **default** is compared with the devices that it covers. If most of them use the other GEMM kernel, it scores
{scoring.VARIANT_SCORE:g} times the share that do.
"""


def show(page: Page) -> None:
    filters, references = sidebar.filters(page, search=True), sidebar.references(page)
    entries = filters.apply(catalog.entries(page.warehouse, page.version))
    is_about_scores = page.link.query.keys() & {"entry", "against", "sensitivity"}
    with (controls := st.container(horizontal=True)):
        first = "slow" if slow.has_reference(entries, references) and not is_about_scores else "ranked"
        view = page.link.one(
            "view", "List", list(LISTS), first, resets=["entry", "rows"], format_func=LISTS.get, width=290
        )
        kind = page.link.one("show", "Show", list(SHOW), "all", resets=["entry"], format_func=SHOW.get, width=200)
    if kind != "all":
        filters = filters.narrowed("device", [DEFAULT]) if kind == "defaults" else replace(filters, defaults=False)

    if filters.apply(entries).empty:
        st.info(plain(filters.to_loosen(catalog.entries(page.warehouse, page.version))))
    elif view == "slow":
        _slow(page, filters, references)
    elif view == "ranked":
        with controls:
            against = page.link.one("against", "Against the default of", outliers.BASELINES, "architecture", width=190)
            sensitivity = page.link.one("sensitivity", "Sensitivity", list(outliers.SENSITIVITIES), "normal", width=130)
        _unusual(page, against, sensitivity, filters, references)
    elif view == "odd":
        _odd_against_slow(page, filters, references)
    else:
        _check(page, view, filters, references)
    method(METHOD)


def _suggest_other_lists(page: Page, filters: Filters, references: References) -> None:
    """Draws links to the other lists that have entries for these filters, for when this list is empty."""
    links = []
    for name in ("wrong-results", "constraints"):
        if found := len(filters.apply(checks.checks(page.warehouse, page.version)[name])):
            links.append((f"{checks.CHECKS[name].title}: {found:,}", page.link.here(view=[name])))
    for against in outliers.BASELINES:
        if found := len(filters.apply(outliers.ranking(page.warehouse, page.version, against, "high").rows)):
            there = page.link.here(view=["ranked"], against=[against], sensitivity=["high"])
            links.append((f"Unusual against the {against} default, at high sensitivity: {found:,}", there))
    for other in [] if references.asked else references.known[:1]:
        if found := len(slow.answer(page.warehouse, page.version, filters, references.named(other.name)).rows):
            there = page.link.here(view=["slow"], reference=[other.name])
            links.append((f"Slow {other.where}, which may say nothing about another vendor: {found:,}", there))
    st.markdown("These lists have entries for the same filters:" if links else "Loosen a filter to see others.")
    for link in links:
        markup.sentence(link)


def _entry_key(row: Row) -> str:
    """Returns the text that identifies an entry in the page's URL."""
    return "|".join(str(row[column]) for column in KEY_COLUMNS)


def _choose_row(page: Page, view: str, rows: pd.DataFrame, figures: Sequence[str], labels: dict[str, str]) -> int:
    """Draws the list, and returns the index of the chosen row."""
    keys = [_entry_key(row) for row in rows[KEY_COLUMNS].to_dict("records")]

    def find(text: str) -> str:
        if text not in keys:
            raise UnknownNameError(f"This list lacks the entry {excerpt(text.replace('|', ' '), 120)}")
        return text

    chosen, *_ = [*page.link.read("entry", find), keys[0]]
    page.link.pin("entry", chosen)
    Sheet(
        page.link,
        ["entry", "table", *figures],
        labels={"table": "Kernel"} | labels,
        leads={"entry": lambda row: page.link.here(view=[view], entry=[_entry_key(row)])},
        is_chosen=lambda row: _entry_key(row) == chosen,
        most_pixels=440,
    ).draw(rows.assign(table=[f"{kernel} {precision}" for kernel, precision in catalog.table_keys(rows)]))
    return int(rows.index[keys.index(chosen)])


def _about(row: Row) -> None:
    title = f"{catalog.label(owner_of(row))}, {row['kernel']} {row['precision']}"
    st.markdown(f"**{plain(title)}**: {plain(row['reason'])}")


def _related_links(row: Row) -> None:
    words = "Explore its group" if owner_of(row).is_default else "Open the device"
    markup.sentence((words, columns.to_owner(row)), " · ", (f"Explore {row['kernel']}", columns.to_kernel(row)))


def _proposal(row: Row, where: str) -> HtmlTable:
    now, proposed = parse_parameters(row["parameters"]), parse_parameters(row["proposed"])
    times = (value_cell("reference_slowdown", row[column]) for column in ("reference_slowdown", "proposed_slowdown"))
    lines = [
        HtmlRow(
            [
                Cell(sentence_case(where), "short"),
                *times,
                Cell(f"at {row['problem']}", "rest clipped", hint=row["problem"]),
            ]
        )
    ]
    for name in sorted(now, key=lambda name: now[name] == proposed[name]):
        look, meaning = (
            "number faint" if now[name] == proposed[name] else "number differs",
            describe_parameter(row["kernel"], name),
        )
        values = Cell(str(now[name]), "number"), Cell(str(proposed[name]), look)
        lines.append(HtmlRow([Cell(name), *values, Cell(meaning, "rest clipped", hint=meaning)]))
    return HtmlTable([Cell(), Cell("Now", "number"), Cell("Proposed", "number"), Cell(look="rest")], lines, "tight")


def _slow(page: Page, filters: Filters, references: References) -> None:
    answer = slow.answer(page.warehouse, page.version, filters, references)
    rows, where = answer.rows, references.where(answer.rows)
    lead(answer)
    if rows.empty:
        _suggest_other_lists(page, filters, references)
        return
    caption("The entries that lose the most time, over all devices that use them, come first.", *answer.notes)
    left, right = st.columns([11, 10], gap="medium")
    with left:
        labels = {"reference_slowdown": sentence_case(where), "devices": "Devices"}
        row = rows.loc[[_choose_row(page, "slow", rows, list(labels), labels)]].to_dict("records")[0]
        with st.container(horizontal=True):
            download_csv(rows, "slow")
            label = "Download all as a patch"
            download(label, lambda: slow.patch(page.warehouse, page.version, rows, references), "tunescope-slow.patch")
    with right:
        _about(row)
        users = sentences(count(row["devices"], "known device") if row["devices"] else "", row["inherited_by"])
        caption(f"It is used by {', and by '.join(users)}." if users else "")
        markup.draw([_proposal(row, where)])
        _related_links(row)


def _unusual(page: Page, against: str, sensitivity: str, filters: Filters, references: References) -> None:
    answer = outliers.answer(
        page.warehouse, page.version, against, sensitivity, filters, uploads.evidence(page), references
    )
    rows, least = answer.rows, outliers.SENSITIVITIES[sensitivity]
    lead(answer)
    if rows.empty:
        _suggest_other_lists(page, filters, references)
        return
    caption(
        "The score is how many doublings a size lies beyond similar devices, plus how many beyond nearly all devices. "
        f"0 is typical, and this list starts at {least:g}."
    )
    left, right = st.columns([11, 10], gap="medium")
    with left:
        labels = {"reference_slowdown": sentence_case(references.where(rows))}
        place = _choose_row(page, "ranked", rows, ["score", *filled(rows, "reference_slowdown")], labels)
        download_csv(rows, "outliers")
        caption(*answer.notes)
    chosen = outliers.ranking(page.warehouse, page.version, against, sensitivity).outliers[place]
    row, kernel = rows.loc[[place]].to_dict("records")[0], chosen.table.kernel
    with right:
        _about(row)
        if row["measured"]:
            st.success(plain(f"Measured: {row['measured']}."), icon=":material/timer:")
        chart(charts.among_peers(chosen), is_wide=False)
        sizes, _ = scoring.sizes(chosen.table)
        is_cut = chosen.parameter != VARIANT and len(sizes) > charts.MOST_SIZES
        caption(
            f"{kernel}: {describe_kernel(kernel)}",
            chosen.wider_group_note(against),
            f"These are its {charts.MOST_SIZES} sizes that lie farthest from the peers." if is_cut else "",
        )
        _related_links(row)
    glossary(kernel, chosen.table.names)


def _odd_against_slow(page: Page, filters: Filters, references: References) -> None:
    oddness = slow.oddness(page.warehouse, page.version, filters, references)
    finding(oddness.sentence)
    if len(rows := oddness.rows):
        chart(
            charts.odd_against_slow(rows, outliers.SENSITIVITIES["normal"], slow.SLOW, references.where(rows)),
            is_wide=False,
        )
        caption("The score is against the architecture's default, at normal sensitivity.", *references.caveats(rows))
        download_csv(rows, "odd-against-slow")


def _check(page: Page, name: str, filters: Filters, references: References) -> None:
    answer = checks.answer(page.warehouse, page.version, name, filters, references)
    finding(" ".join([checks.finding(name, answer.rows), *answer.notes]))
    if len(answer.rows):
        subject = DEVICE_COLUMNS if name == "names" else ["kernel", "precision", "entry"]
        Sheet(page.link, [*subject, "reason"]).draw(answer.rows)
        download_csv(answer.rows, name)
