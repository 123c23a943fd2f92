"""A review in reading order, for the page, the terminal and a pull request alike."""

import re
from typing import NamedTuple

import pandas as pd

from etl.wording import code_span, count, listing
from tunescope.catalog import with_labels
from tunescope.history import changes
from tunescope.review.review import Review

_MOST_MARKDOWN_ROWS = 60


class Section(NamedTuple):
    name: str
    title: str
    rows: pd.DataFrame
    # `entry` stands for the device or default in words.
    columns: list[str]

    @property
    def shown(self) -> pd.DataFrame:
        return (with_labels(self.rows) if "entry" in self.columns else self.rows)[self.columns]


def _first(rows: pd.DataFrame) -> str:
    return "".join(
        f"{row.entry}, {row.kernel} {row.precision}: {row.reason}" for row in with_labels(rows[:1]).itertuples()
    )


def concerns(review: Review) -> list[str]:
    """What to look at before merging, the gravest first."""
    faults = [
        (len(review.malformed), "Malformed", "".join(review.malformed[:1])),
        (len(review.broken), "Breaks a constraint", _first(review.broken)),
        (len(review.too_large), "Beyond the GPU's limits", _first(review.too_large)),
        (len(review.unseen_values), "A value that no release has", _first(review.unseen_values)),
    ]
    found = [
        f"{title}: {first}{f' (and {number - 1:,} more)' * (number > 1)}." for number, title, first in faults if number
    ]
    if len(there := review.already_there):
        found.append(
            f"{there['version'].iloc[0]} already has {len(there):,} of the added entries, "
            f"{(there['difference'] != 'none').sum():,} with other values: the patch is merged, or out of date."
        )
    new = int((review.moved_defaults["change"] == "added").sum())
    counts = [
        (len(review.moved_defaults) - new, "moved default", ", which devices outside the patch inherit"),
        (new, "new default", ", which unlisted devices get"),
        (len(review.new_outliers), "new outlier", ", worth a second tuning run"),
        (len(review.similar_names), "near-identical name", ", which may be one product listed twice"),
        (len(review.unplaced), "change", " that cannot be placed"),
    ]
    return found + [f"{count(number, noun)}{remark}." for number, noun, remark in counts if number]


def verdict(review: Review) -> str:
    if review.fails:
        return "Do not merge this as it is."
    if len(review.too_large):
        return "No constraint is broken, but part of this would not run on its GPU."
    if review.changes.empty and len(review.tags):
        first = review.tags.iloc[0]
        more = f" It changes {len(review.tags) - 1} more tags." * (len(review.tags) > 1)
        return (
            f"The TVM tag {first['device']} ({first['architecture']}) is {first['change']}. {first['in_clblast']}{more}"
        )
    if review.changes.empty:
        return "This patch changes no entry of CLBlast's tables."
    return (
        "No check fails, but look at these before merging."
        if concerns(review)
        else "No check fails, and no default moves."
    )


def notes(review: Review) -> list[str]:
    found = [changes.tally(review.changes)] if len(review.changes) else []
    ways = {"exactly": review.exact_files, "by context": review.context_files}
    if placed := [f"{count(number, 'table file')} placed {way}" for way, number in ways.items() if number]:
        found.append(f"{' and '.join(placed)}. What the patch does not show is taken from {review.version}.")
    if review.passed_over:
        found.append(f"Passed over, as they are no tables: {listing(review.passed_over, 20)}.")
    return found + review.warnings


def sections(review: Review) -> list[Section]:
    """Those that have rows, the most important first."""
    table, device = ["kernel", "precision"], ["vendor", "architecture", "device"]
    found = [
        Section("malformed", "Malformed", pd.DataFrame({"problem": review.malformed}), ["problem"]),
        Section("constraints", "Broken constraints", review.broken, [*table, "entry", "reason"]),
        Section("limits", "Beyond the GPU's limits", review.too_large, [*table, "entry", "reason"]),
        Section(
            "defaults",
            "Defaults that move",
            review.moved_defaults,
            ["change", *table, "entry", "difference", "inherited_by"],
        ),
        Section("devices", "Devices that gain entries", review.new_devices, [*device, "entries", "is_new"]),
        Section("outliers", "New outliers", review.new_outliers, ["score", *table, "entry", "reason"]),
        Section("values", "Values that no release has", review.unseen_values, [*table, "entry", "reason"]),
        Section("already", "Added, but already listed", review.already_there, [*table, "entry", "difference"]),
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
        *(f"- {_code(note)}" for note in (*concerns(review), *notes(review))),
    ]
    for section in sections(review):
        lines += ["", f"### {section.title} ({len(section.rows):,})", ""]
        lines.append("| " + " | ".join(column.replace("_", " ").capitalize() for column in section.columns) + " |")
        lines.append("|---" * len(section.columns) + "|")
        shown = section.shown.head(_MOST_MARKDOWN_ROWS).astype(object)
        lines += ["| " + " | ".join(map(_code, row)) + " |" for row in shown.to_numpy().tolist()]
        if more := len(section.rows) - len(shown):
            lines += ["", f"{more:,} more rows do not fit a comment; the Patch review page has them."]
    return "\n".join(
        [*lines, "", "The tables hold no timings, so none of this says that anything is faster or slower.", ""]
    )
