"""Shows rows of parameters before and after, for the Changes and Patch review pages: their verdict and their table."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import pandas as pd

from dashboard.ui import places
from dashboard.ui.columns import Lead, Row
from dashboard.ui.frame import Page
from dashboard.ui.markup import Cell, Fold, Words
from dashboard.ui.sheets import Parameters, Sheet
from dashboard.ui.text import caption, finding, first_sentence, reference_fold
from etl.clblast.kernels import describe_kernel
from etl.wording import speed_change
from tunescope.core.answers import filled
from tunescope.core.filters import Filters
from tunescope.history import exposure, speed
from tunescope.history.changes import Changes
from tunescope.timings.reference import References

RISK_LABEL = "Risk of wrong results"
# CSS classes for each outcome, in the order in which a table lists them.
LOOKS = {
    speed.SLOWER: "reference slower",
    speed.FASTER: "reference faster",
    speed.WITHIN_NOISE: "reference",
    speed.NOT_TIMED: "faint",
    speed.SAME_VALUES: "faint",
}
# With more, a cell only counts the parameters that change.
_MOST_DIFFERENCES = 2
_SORT_BY = {"on_reference": "reference_speedup"}
_UNCOUNTED = Cell("not counted", "short faint", hint="The vendor's driver probably lacks this precision.")


def risk_fold(answer: Changes) -> Fold:
    return Fold(answer.risks.title, [*answer.risks.sentences, *answer.warnings], is_warning=answer.risks.remain)


def timing_fold(rows: pd.DataFrame, where: str, caveats: Sequence[str], *offers: Words) -> Fold:
    """Returns a fold that says whose times these are, and why some rows have none. `offers` are links that help."""
    fold = reference_fold(where, caveats)
    if speed.NOT_TIMED not in speed.outcomes(rows):
        return fold
    measure = ("Measure your own device", places.to("device", {"view": ["measure"]}))
    links = [[offer] for offer in (*offers, measure)]
    return Fold(fold.title if caveats else "Why not timed?", [*fold.paragraphs, speed.WHY_NOT_TIMED, *links])


def lead(
    page: Page, answer: Changes, counted: pd.DataFrame, references: References, *more: Fold, headline: str = ""
) -> None:
    """Draws an answer's verdict, or else `headline`, and its folds. `counted` holds the rows that it is about."""
    first, rest = first_sentence(answer.verdict)
    offers = [
        (f"Show the times {reference.where} for every vendor", page.link.here(reference=[reference.name]))
        for reference in references.known[:1]
        if not references.asked and (counted["on_reference"] == "").any()
    ]
    timing = timing_fold(counted, answer.where, answer.caveats, *offers)
    finding(headline or first, risk_fold(answer), Fold("Check the device", [rest, *answer.cautions]), timing, *more)


def notable_first(rows: pd.DataFrame) -> pd.DataFrame:
    """Sorts new risks of wrong results first, then slower and faster changes by size, and uncounted rows last."""
    order = list(LOOKS)
    risks = rows["risk"].tolist() if "risk" in rows else [""] * len(rows)
    is_counted = rows["is_tuned_precision"].tolist() if "is_tuned_precision" in rows else [True] * len(rows)
    factors = [max(speedup, 1 / speedup) for speedup in rows["reference_speedup"].fillna(1).tolist()]
    keys = [
        (not counts, risk not in (exposure.NEW, exposure.PERHAPS_NEW), order.index(outcome), -factor)
        for counts, risk, outcome, factor in zip(is_counted, risks, speed.outcomes(rows), factors, strict=True)
    ]
    return rows.iloc[sorted(range(len(keys)), key=keys.__getitem__)]


def risk_cell(row: Row) -> Cell:
    if not row["risk"]:
        return Cell()
    look = {exposure.NEW: "slower", exposure.PERHAPS_NEW: "slower", exposure.GONE: "faster"}.get(row["risk"], "")
    sign = "" if row["risk"] == exposure.GONE else "⚠ "
    return Cell(f"{sign}{row['risk']}", f"short {look}", hint=row.get("warning", ""))


def _time_cell(row: Row) -> Cell:
    if not row.get("is_tuned_precision", True):
        return _UNCOUNTED
    outcome = speed.outcome(row["reference_speedup"], row["before"], row["after"])
    words = speed_change(1 / row["reference_speedup"]) if outcome in (speed.FASTER, speed.SLOWER) else outcome
    return Cell(words, f"short {LOOKS[outcome]}")


def _difference_cell(to_values: Lead, row: Row) -> Cell:
    """Says which values change. The cell links to the table with a column for each parameter."""
    moved = row["difference"].split(", ")
    if not (row["before"] and row["after"]):
        return Cell("see values", "short", to=to_values(row), hint=row["after"] or row["before"])
    if len(moved) > _MOST_DIFFERENCES:
        return Cell(f"{len(moved)} values", "short", to_values(row), row["difference"])
    return Cell(row["difference"] or "nothing", to=to_values(row), hint=row["after"])


def _heirs_cell(row: Row) -> Cell:
    listed = re.search(r", and (\d+) listed with", row["inherited_by"])
    words = f"{listed[1]} listed, and unlisted" if listed else "unlisted devices"
    return Cell(words, "short", hint=row["inherited_by"])


def _outcome_columns(rows: pd.DataFrame) -> list[str]:
    counted = rows[rows["is_tuned_precision"]] if "is_tuned_precision" in rows else rows
    return ["on_reference", *(filled(counted if len(counted) else rows, "risk") if "risk" in rows else [])]


def _labels(rows: pd.DataFrame, where: str) -> dict[str, str]:
    time = f"New against old, {where}" if rows["reference_speedup"].notna().any() else "Time"
    return {"on_reference": time, "risk": RISK_LABEL, "difference": "What changes", "inherited_by": "Inherited by"}


def listed(
    page: Page,
    rows: pd.DataFrame,
    where: str,
    columns: Sequence[str],
    details: Sequence[str] = (),
    leads: Mapping[str, Lead] | None = None,
    *,
    to_values: Lead,
) -> None:
    """Draws a line per change: `columns`, its time, its risk, the values that change, and `details`."""
    cells: dict[str, Callable[[Row], Cell]] = {
        "table": lambda row: Cell(row["table"], "long", hint=describe_kernel(row["kernel"])),
        "on_reference": _time_cell,
        "risk": risk_cell,
        "difference": partial(_difference_cell, to_values),
        "inherited_by": _heirs_cell,
    }
    shown = [*columns, *_outcome_columns(rows), "difference", *details]
    labels = _labels(rows, where)
    Sheet(page.link, shown, None, labels, leads or {}, sort_by=_SORT_BY, cells=cells, is_ranked=True).draw(rows)


def by_parameter(
    page: Page,
    rows: pd.DataFrame,
    where: str,
    columns: Sequence[str],
    details: Sequence[str] = (),
    leads: Mapping[str, Lead] | None = None,
) -> None:
    """Draws a table per kernel, with a column for each parameter. `details` follow the values as sentences."""
    parameters = Parameters("after", "before", is_change=True, notes=details)
    cells = {"on_reference": _time_cell, "risk": risk_cell}
    shown = [*columns, *_outcome_columns(rows)]
    labels = _labels(rows, where) | {"risk": "Risk"}  # up to 16 parameters need the room
    Sheet(page.link, shown, parameters, labels, leads or {}, sort_by=_SORT_BY, cells=cells).draw(rows)
    caption("A marked value is new, and the value that its devices used before is below it.")


def table(
    page: Page,
    rows: pd.DataFrame,
    where: str,
    columns: Sequence[str],
    details: Sequence[str],
    filters: Filters,
    leads: Mapping[str, Lead] | None = None,
) -> None:
    """Draws the rows with `by_parameter` if the filters choose one kernel, and otherwise with `listed`."""
    if filters.only("kernel"):
        shown = ["precision" if column == "table" else column for column in columns]
        by_parameter(page, rows, where, shown, details, leads)
    else:
        listed(page, rows, where, columns, details, leads, to_values=partial(_to_kernel, page))


def _to_kernel(page: Page, row: Row) -> places.PageAddress:
    return page.link.here(kernel=[row["kernel"]], rows=None)
