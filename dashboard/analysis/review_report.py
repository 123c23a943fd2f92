"""A review in reading order, for the page, the terminal and a pull request alike."""

import re
from typing import NamedTuple

import pandas as pd

from dashboard.analysis import changes
from dashboard.analysis.catalog import with_labels
from dashboard.analysis.review import Review
from etl.wording import code_span, listing

_MOST_MARKDOWN_ROWS = 60


class Section(NamedTuple):
    name: str
    title: str
    rows: pd.DataFrame
    columns: list[str]


def verdict(review: Review) -> str:
    moved = review.moved_defaults
    counts = {
        "malformed lines": len(review.malformed),
        "broken constraints": len(review.broken),
        "existing defaults moved": int((moved["change"] != "added").sum()),
        "new defaults": int((moved["change"] == "added").sum()),
        "new outliers": len(review.new_outliers),
        "added entries that a loaded version already has": len(review.already_there),
        "near-identical names": len(review.similar_names),
        "changes that cannot be placed": len(review.unplaced),
    }
    found = "; ".join(f"{name}: {number:,}" for name, number in counts.items() if number)
    if review.fails:
        return f"Do not merge this as it is ({found})."
    if review.changes.empty and len(review.tags):
        first = review.tags.iloc[0]
        more = f" It changes {len(review.tags) - 1} more tags." * (len(review.tags) > 1)
        return (
            f"The TVM tag {first['device']} ({first['architecture']}) is {first['change']}. {first['in_clblast']}{more}"
        )
    if review.changes.empty:
        return "This patch changes no entry of CLBlast's tables."
    return f"No check fails, but look at these ({found})." if found else "No check fails, and no default moves."


def notes(review: Review) -> list[str]:
    found = [changes.tally(review.changes)] if len(review.changes) else []
    if len(there := review.already_there):
        found.append(
            f"{there['version'].iloc[0]} already has {len(there):,} of the added entries, "
            f"{(there['difference'] != 'none').sum():,} with other values: the patch is merged, or out of date."
        )
    if review.exact_files or review.context_files:
        found.append(
            f"Table files placed exactly, from history: {review.exact_files}; by their hunks' context: "
            f"{review.context_files}. What the patch does not show is taken from {review.version}."
        )
    if review.passed_over:
        found.append(f"Passed over, as they are no tables: {listing(review.passed_over, 20)}.")
    return found + review.warnings


def sections(review: Review) -> list[Section]:
    """Those that have rows, the most important first."""
    table, device = ["kernel", "precision"], ["vendor", "architecture", "device"]
    found = [
        Section("malformed", "Malformed", pd.DataFrame({"problem": review.malformed}), ["problem"]),
        Section(
            "defaults",
            "Defaults that move",
            with_labels(review.moved_defaults),
            ["change", *table, "entry", "difference", "inherited_by"],
        ),
        Section("devices", "Devices that gain entries", review.new_devices, [*device, "entries", "is_new"]),
        Section("outliers", "New outliers", with_labels(review.new_outliers), ["score", *table, "entry", "reason"]),
        Section("constraints", "Broken constraints", with_labels(review.broken), [*table, "entry", "reason"]),
        Section(
            "already", "Added, but already listed", with_labels(review.already_there), [*table, "entry", "difference"]
        ),
        Section("tags", "TVM tags", review.tags, ["change", "device", "architecture", "after", "in_clblast"]),
        Section("names", "Names that nearly match", review.similar_names, [*device, "similar_to", "in_architecture"]),
        Section(
            "unplaced", "Changes that cannot be placed", review.unplaced, ["change", *table, *device, "before", "after"]
        ),
    ]
    return [section for section in found if len(section.rows)]


def _code(value: object) -> str:
    """Text that GitHub leaves alone: no markup, mention, link or end of a table cell."""
    text = " ".join(str(value).lower().split() if isinstance(value, bool) else str(value).split())
    if re.fullmatch(r"(?!.*www\.)[A-Za-z0-9 ,.;()=×→–'-]*(?:: [A-Za-z0-9 ,.;()'-]*)*", text, re.IGNORECASE):
        return text
    return code_span(text).replace("|", "\\|")


def markdown(review: Review) -> str:
    lines = [
        "## Tunescope review",
        "",
        f"**{_code(verdict(review))}**",
        "",
        *(f"- {_code(note)}" for note in notes(review)),
    ]
    for section in sections(review):
        lines += ["", f"### {section.title} ({len(section.rows):,})", ""]
        lines.append("| " + " | ".join(column.replace("_", " ").capitalize() for column in section.columns) + " |")
        lines.append("|---" * len(section.columns) + "|")
        shown = section.rows[section.columns].head(_MOST_MARKDOWN_ROWS).astype(object)
        lines += ["| " + " | ".join(map(_code, row)) + " |" for row in shown.to_numpy().tolist()]
        if more := len(section.rows) - len(shown):
            lines += ["", f"{more:,} more rows do not fit a comment; the Patch review page has them."]
    return "\n".join(
        [*lines, "", "The tables hold no timings, so none of this says that anything is faster or slower.", ""]
    )
