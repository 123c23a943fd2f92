"""The right side of the Outliers page, which explains the chosen entry and offers what to do about it."""

from functools import partial

import pandas as pd
import streamlit as st

from dashboard.charts import outliers as charts
from dashboard.charts.style import GREEN, GREY, RED
from dashboard.ui import columns, markup
from dashboard.ui.columns import Row, owner_of, to_measuring
from dashboard.ui.downloads import download
from dashboard.ui.figures import chart
from dashboard.ui.frame import Page
from dashboard.ui.markup import Cell, Fold
from dashboard.ui.sheets import Sheet
from dashboard.ui.text import caption, folds, plain
from etl import scoring
from etl.clblast.kernels import VARIANT, describe_parameter, table_label
from etl.clblast.lookup import defaults_above
from etl.records import KEY_COLUMNS, parse_parameters
from etl.wording import count, speed_change
from tunescope.core import catalog
from tunescope.core.answers import sentences
from tunescope.core.filters import Filters
from tunescope.tables import slow
from tunescope.tables.outliers import Outlier
from tunescope.timings.reference import References


def _heading(row: Row) -> None:
    markup.legend(
        f"The ringed dot: {catalog.label(owner_of(row))} · {table_label(row['kernel'], row['precision'])}", {}
    )


def _related_links(row: Row) -> None:
    words = "Explore its group" if owner_of(row).is_default else "Open the device"
    markup.sentence((words, columns.to_owner(row)), " · ", ("Explore this kernel", columns.to_kernel(row)))


def _times(page: Page, row: Row, where: str) -> None:
    """Draws a slow entry's time beside its default's, if the list compares them, and beside the proposal's."""
    now, proposed = row["reference_slowdown"], row["proposed_slowdown"]
    lengths = {"Its parameters now": (now, RED)}
    if "default_slowdown" in row:
        entries = catalog.tables(page.warehouse, page.version)[row["kernel"], row["precision"]].entries
        above = next(owner for owner in defaults_above(owner_of(row)) if owner in entries)
        lengths = {
            f"Its parameters now: {speed_change(row['default_slowdown'])} than the default": (now, RED),
            f"The {catalog.label(above)}": (now / row["default_slowdown"], GREY),
        }
    lengths[f"Proposed, from another entry: {speed_change(proposed / now)} than now"] = proposed, GREEN
    markup.bars(f"Time {where}. Shorter is better.", lengths)


def _patch_button(page: Page, rows: pd.DataFrame, references: References, is_main: bool = False) -> None:
    patch = partial(slow.patch, page.warehouse, page.version, rows, references)
    download("Download a patch for this entry", patch, "tunescope-entry.patch", is_main=is_main)


def slow_entry(page: Page, rows: pd.DataFrame, references: References) -> None:
    """Draws the one row of `rows`, from the list of slow entries, with the parameters that are proposed for it."""
    [row] = rows.to_dict("records")
    _heading(row)
    _times(page, row, references.where(rows))
    # A device's entry won on that device, so another device's time is only a reason to measure it again.
    is_default = owner_of(row).is_default
    if not is_default:
        markup.sentence(
            ("Measure it on this card", to_measuring(owner_of(row), (row["kernel"], row["precision"]))),
            " to see whether it is slow there too.",
        )
    users = sentences(count(row["devices"], "known device") if row["devices"] else "", row["inherited_by"])
    about = [f"It is used by {', and by '.join(users)}." if users else "", f"It was timed at {row['problem']}."]
    risk = Fold("The patch can break batched calls", slow.batch_cautions(rows), is_warning=True)
    now, proposed = parse_parameters(row["parameters"]), parse_parameters(row["proposed"])
    values = pd.DataFrame(
        [(name, now[name], proposed[name]) for name in sorted(now, key=lambda name: now[name] == proposed[name])],
        columns=["parameter", "now", "proposed"],
    )
    cells = {
        "parameter": lambda each: Cell(each["parameter"], hint=describe_parameter(row["kernel"], each["parameter"])),
        "proposed": lambda each: Cell(
            str(each["proposed"]), "number faint" if each["now"] == each["proposed"] else "number strong"
        ),
    }
    with st.expander("Patch and details", expanded=is_default or "entry" in page.link.query):
        _patch_button(page, rows, references, is_main=is_default)
        folds(risk)
        caption(*about)
        Sheet(page.link, list(values.columns), cells=cells, most_pixels=290).draw(values)
        _related_links(row)


def unusual_entry(page: Page, outlier: Outlier, measured: object, baseline: str, references: References) -> None:
    """Draws an unusual entry among its peers. It has a patch only if it is also known to be slow."""
    row: Row = dict(zip(KEY_COLUMNS, (*outlier.table.key, *outlier.owner), strict=True))
    _heading(row)
    markup.sentence(outlier.reason)
    if measured:
        st.success(plain(f"Measured: {measured}."), icon=":material/timer:")
    just_this = Filters({str(column): [value] for column, value in row.items()})
    if len(as_slow := slow.answer(page.warehouse, page.version, just_this, references).rows):
        _patch_button(page, as_slow, references)
    chart(charts.among_peers(outlier), "peers", is_wide=False)
    is_one_size = outlier.parameter in outlier.table.names
    is_cut = outlier.parameter != VARIANT and len(scoring.sizes(outlier.table)[0]) > charts.MOST_SIZES
    caption(
        f"{outlier.parameter}: {describe_parameter(row['kernel'], outlier.parameter)}" if is_one_size else "",
        outlier.wider_group_note(baseline),
        f"These are its {charts.MOST_SIZES} sizes that lie farthest from the peers." if is_cut else "",
        "There is no patch, because no faster parameters are known for it." if as_slow.empty else "",
    )
    _related_links(row)
