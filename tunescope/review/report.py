"""Turns a `Review` into sentences and tables, for the dashboard, the terminal and a pull request."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd
from tabulate import tabulate

from etl.clblast.kernels import kernel_label, table_phrase
from etl.clblast.names import precision_words
from etl.clblast.wrong_results import FIXED_IN
from etl.records import DEFAULT
from etl.wording import count, listing, one_line, series
from tunescope.core import catalog
from tunescope.core.answers import Answer, filled, sentences
from tunescope.core.export import to_table
from tunescope.history import changes, exposure, kinds, speed
from tunescope.history.kinds import Kind
from tunescope.review import github_text
from tunescope.review.effect import UNKNOWN
from tunescope.review.review import Review

_MOST_MARKDOWN_ROWS = 60
# A terminal's table pads every row to its longest cell, and a list of inheriting devices can be very long.
_CELL_CHARACTERS = 2000
_SENTENCE_COLUMNS = ("warning", "problem", "reason", "inherited_by", "got_before", "in_clblast", "on_reference")
_RISK_WORDS = {
    exposure.NEW: "new for {}",
    exposure.PERHAPS_NEW: "perhaps new for {} whose earlier values are unknown",
    exposure.NOT_NEW: "not new for {} whose devices had it before",
    exposure.PARTLY_GONE: "partly gone for {}",
    exposure.GONE: "gone for {}",
}


class Section(NamedTuple):
    """One titled table of the report."""

    name: str
    title: str
    rows: pd.DataFrame
    # The columns to show. `entry` is not in `rows`; it is the label of the device or default.
    columns: list[str]

    @property
    def shown(self) -> pd.DataFrame:
        return (catalog.with_labels(self.rows) if "entry" in self.columns else self.rows)[self.columns]


def _and_more(total: int) -> str:
    return f" (and {total - 1:,} more)" if total > 1 else ""


def _first_entry(rows: pd.DataFrame) -> str:
    first = catalog.with_labels(rows.head(1)).iloc[0]
    return f"{first['entry']}, {table_phrase(first['kernel'], first['precision'])}"


def warnings(review: Review) -> list[str]:
    """Returns a list with one warning about the most serious risk of wrong results, or an empty list if there is none.

    The warning also counts the other risky entries.
    """
    risky = review.risky
    if risky.empty:
        return []
    return [one_line(f"{_first_entry(risky)}{_and_more(len(risky))}: {risky['warning'].iloc[0]}")]


def _faults(review: Review) -> Iterator[str]:
    """Yields one line for each kind of fault, which describes its first occurrence."""
    yield from warnings(review)
    if tables := [table_phrase(*key) for key in review.without_global_default]:
        yield (
            f"No global default is left for {listing(tables)}. CLBlast then fails on any device "
            "whose vendor has no default there. Put the default back."
        )
    if review.malformed:
        yield f"Malformed: {review.malformed[0]}{_and_more(len(review.malformed))}."
    for title, rows in (
        ("Breaks a constraint", review.broken),
        ("Beyond the GPU's limits", review.too_large),
        ("A value that no release has", review.unseen_values),
    ):
        if len(rows):
            yield f"{title}: {_first_entry(rows)}: {rows['reason'].iloc[0]}{_and_more(len(rows))}."


def _may_remove_global_default(review: Review) -> bool:
    rows = review.unplaced
    return bool(((rows["change"] == "removed") & (rows["device"] == DEFAULT) & (rows["vendor"] == UNKNOWN)).any())


def concerns(review: Review) -> list[str]:
    """Returns what to look at before merging, the most serious first."""
    lines = list(_faults(review))
    if review.unjudged:
        lines.append(f"Check by hand: {review.unjudged[0]}{_and_more(len(review.unjudged))}.")
    if _may_remove_global_default(review):
        lines.append(
            "A default is removed, and the patch does not show which one, so it may be the global one. "
            "Make the patch again with more context, as in git diff -U10."
        )
    if len(listed := review.already_there):
        lines.append(
            f"{listed['version'].iloc[0]} already has {len(listed):,} of the added entries, "
            f"{(listed['difference'] != 'none').sum():,} with other values: the patch is merged, or out of date."
        )
    new_defaults = int((review.moved_defaults["change"] == "added").sum())
    counts = [
        (len(review.moved_defaults) - new_defaults, "moved default", ", which devices outside the patch inherit"),
        (new_defaults, "new default", ", which unlisted devices get"),
        (len(review.new_outliers), "new outlier", ", worth a second tuning run"),
        (len(review.similar_names), "near-identical name", ", which may be one product listed twice"),
        (len(review.unplaced), "change", " that cannot be placed"),
    ]
    lines += [f"{count(number, noun)}{remark}." for number, noun, remark in counts if number]
    return [one_line(line) for line in lines]


def _tag_verdict(tags: pd.DataFrame) -> str:
    first = tags.iloc[0]
    more = f" It changes {count(len(tags) - 1, 'more tag')}." if len(tags) > 1 else ""
    return f"The TVM tag {first['device']} ({first['architecture']}) is {first['change']}. {first['in_clblast']}{more}"


def _outcome(review: Review) -> str:
    if review.fails:
        return "Do not merge this as it is."
    if len(review.too_large):
        return "No constraint is broken, but part of this would not run on its GPU."
    if review.changes.empty and not review.unjudged:
        return _tag_verdict(review.tags) if len(review.tags) else "This patch changes no entry of CLBlast's tables."
    if len(review.risky):
        return "Look at these before merging."
    if concerns(review):
        return "No check fails, but look at these before merging."
    return "No check fails, and no default moves."


def verdict(review: Review) -> str:
    """Returns the conclusion in up to three sentences. Any risk of wrong results comes first."""
    parts = [_outcome(review)]
    if len(review.risky):
        entries = count(len(review.risky), "entry", "entries")
        is_removed = review.risky["change"] == "removed"
        how = "removed" if is_removed.all() else "written or removed" if is_removed.any() else "written"
        routines = ", ".join(review.affected_calls)
        parts.insert(0, f"May give wrong results: {entries} {how} here can break {routines}.")
    if review.heirs_are_approximate:
        parts.append(
            f"The lists of devices that inherit a default are approximate, as they come from {review.version}."
        )
    return one_line(" ".join(parts))


def speeds(review: Review) -> list[str]:
    """Returns a sentence for each kind of change, which counts how many are faster, slower and not timed."""
    tallies = (speed.tally(kind.of(review.effects), review.where, kind.noun, kind.plural) for kind in kinds.KINDS)
    return [one_line(line) for line in sentences(*tallies, *review.caveats)]


def risk_statuses(review: Review) -> str:
    """Says for how many entries a risk of wrong results is new, was there before or is gone."""
    found = Counter(review.changes["risk"].tolist())
    parts = [words.format(count(found[key], "entry", "entries")) for key, words in _RISK_WORDS.items() if found[key]]
    return f"The risk of wrong results is {series(parts)}." if parts else ""


def approximation(review: Review) -> str:
    """Says that inheriting devices and previous values are not known exactly, or returns "" if they are."""
    if review.is_exact or not (review.heirs_are_approximate or len(review.new_devices)):
        return ""
    remedy = (
        "No loaded commit is known to have the files that it was made from."
        if review.has_history
        else "For exact answers, load the repository's history."
    )
    return (
        f"The patch may be made from other tables than those of {review.version}, so inheriting devices and previous "
        f"values are approximate. {remedy}"
    )


def assumed_fix(review: Review) -> str:
    """Says that the warnings assume a CLBlast without the fix for wrong GEMM results, or returns "" if they do not."""
    if review.risky.empty or review.has_gemm_fix:
        return ""
    return (
        f"The patched CLBlast is not known to be {FIXED_IN} or later, so it is assumed to lack that release's fix. "
        "If you know its release, choose that as the version."
    )


def how_it_was_read(review: Review) -> list[str]:
    """Returns notes on what the patch holds and how it was placed."""
    lines = [changes.tally(review.changes)] if len(review.changes) else []
    ways = {"exactly": review.exact_files, "by context": review.context_files}
    if placed := [f"{count(number, 'table file')} placed {way}" for way, number in ways.items() if number]:
        lines.append(f"{' and '.join(placed)}. What the patch does not show is taken from {review.version}.")
    if review.passed_over:
        lines.append(f"Passed over, as they are not tables: {listing(review.passed_over, 20)}.")
    return [one_line(line) for line in lines + review.warnings]


def notes(review: Review) -> list[str]:
    """Returns notes on how the patch was read, and on what remains uncertain."""
    doubt = approximation(review)
    command = " The command is tunescope add PATH --history." if doubt and not review.has_history else ""
    return [*how_it_was_read(review), *map(one_line, sentences(doubt + command, assumed_fix(review)))]


def _changes_section(review: Review, kind: Kind) -> Section:
    rows = kind.of(review.moved_defaults if kind.is_default else review.changes)
    if kind.changes == ("added",):
        rows, columns = rows.rename(columns={"after": "parameters"}), ["parameters", "got_before"]
    else:
        rows, columns = rows.assign(difference=review.effects["difference"].loc[rows.index]), ["difference"]
    first = ["change"] if len(kind.changes) > 1 else []
    last = filled(rows, "on_reference", "inherited_by")
    return Section(kind.name, kind.title, rows, [*first, "kernel", "precision", "entry", *columns, *last])


def sections(review: Review, listed: Sequence[kinds.Kind] = kinds.KINDS) -> list[Section]:
    """Returns the sections that have rows, the most important first.

    `listed` are the kinds of change that get a section of their own.
    """
    table = ["kernel", "precision"]
    device = ["vendor", "architecture", "device"]
    entry = [*table, "entry"]
    lacking = pd.DataFrame(review.without_global_default, columns=table)
    clashing = review.already_there[review.already_there["difference"] != "none"]
    every_section = [
        Section("wrong", "May give wrong results", review.risky, ["change", *entry, "risk", "warning"]),
        Section("global", "Tables left without a global default", lacking, table),
        Section("malformed", "Malformed", pd.DataFrame({"problem": review.malformed}), ["problem"]),
        Section("unjudged", "To check by hand", pd.DataFrame({"problem": review.unjudged}), ["problem"]),
        Section("constraints", "Broken constraints", review.broken, [*entry, "reason"]),
        Section("limits", "Beyond the GPU's limits", review.too_large, [*entry, "reason"]),
        *(_changes_section(review, kind) for kind in listed if kind.is_default),
        Section("devices", "Devices that gain entries", review.new_devices, [*device, "entries", "is_new"]),
        *(_changes_section(review, kind) for kind in listed if not kind.is_default),
        Section("outliers", "New outliers", review.new_outliers, ["score", *entry, "reason"]),
        Section("values", "Values that no release has", review.unseen_values, [*entry, "reason"]),
        Section("already", "Added, but already listed with other values", clashing, [*entry, "difference"]),
        Section("tags", "TVM tags", review.tags, ["change", "device", "architecture", "after", "in_clblast"]),
        Section("names", "Names that nearly match", review.similar_names, [*device, "similar_to", "in_architecture"]),
        Section(
            "unplaced", "Changes that cannot be placed", review.unplaced, ["change", *table, *device, "before", "after"]
        ),
    ]
    return [section for section in every_section if len(section.rows)]


def _findings(review: Review) -> list[str]:
    return [*concerns(review), *sentences(risk_statuses(review)), *speeds(review), *notes(review)]


def _overview(review: Review) -> list[str]:
    return [verdict(review), *_findings(review)]


def remarks(review: Review) -> list[str]:
    """Returns the lines that accompany the rows: the verdict, concerns and notes, then each malformed or invalid entry.

    Control characters in them are escaped.
    """
    broken = [
        f"{catalog.label(entry.owner)}, {table_phrase(*entry.table)}: {reason}"
        for entry, reason in zip(catalog.entries_of(review.broken), review.broken["reason"].tolist(), strict=True)
    ]
    return [*_overview(review), *map(one_line, [*review.malformed, *broken])]


def _shortened(heirs: str) -> str:
    return heirs if len(heirs) <= _CELL_CHARACTERS else f"{heirs[:_CELL_CHARACTERS]}... (the CSV has all)"


def _readable(rows: pd.DataFrame) -> pd.DataFrame:
    """Names kernels and precisions in words, and shortens long lists of devices."""
    wordings: dict[str, Callable[[Any], str]] = {
        "kernel": kernel_label,
        "precision": precision_words,
        "inherited_by": _shortened,
    }
    return rows.assign(**{column: rows[column].map(word) for column, word in wordings.items() if column in rows})


def text(review: Review) -> str:
    """Returns the whole report as text for a terminal."""
    tables = [f"\n{section.title}\n{to_table(_readable(section.shown))}" for section in sections(review)]
    return "\n".join(_overview(review)) + "\n" + "".join(tables)


def _markdown_cell(column: str, value: object) -> str:
    words = str(value).lower() if isinstance(value, bool) else str(value)
    return (github_text.prose if column in _SENTENCE_COLUMNS else github_text.name)(words).replace("|", "\\|")


def _markdown_section(section: Section) -> str:
    shown = _readable(section.shown.head(_MOST_MARKDOWN_ROWS))
    cells = [list(map(_markdown_cell, section.columns, row)) for row in shown.astype(object).to_numpy().tolist()]
    header = [column.replace("_", " ").capitalize().replace("clblast", "CLBlast") for column in section.columns]
    # The columns are not aligned, because the padding could make the table too long for a GitHub comment.
    table = tabulate(cells, header, tablefmt="github", disable_numparse=True, stralign=None)
    blocks = [f"### {section.title} ({len(section.rows):,})", table]
    if left_out := len(section.rows) - len(shown):
        blocks.append(f"{left_out:,} more rows do not fit a comment; the Patch review page has them.")
    return "\n\n".join(blocks)


def markdown(review: Review) -> str:
    """Returns the whole report as Markdown for a pull request."""
    blocks = [
        "## Tunescope review",
        f"**{github_text.prose(verdict(review))}**",
        "\n".join(f"- {github_text.prose(line)}" for line in _findings(review)),
        *map(_markdown_section, sections(review)),
        "Nothing here was timed on the devices that the patch names.",
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


@dataclass(frozen=True)
class ReviewAnswer(Answer):
    text: str = ""
    markdown: str = ""
    # Whether `review --check` exits with 1.
    fails: bool = False


def answer(review: Review, is_check: bool) -> ReviewAnswer:
    risks = warnings(review)
    notes = [remark for remark in remarks(review) if remark not in risks]
    return ReviewAnswer(
        review.rows, risks, notes=notes, text=text(review), markdown=markdown(review), fails=is_check and review.fails
    )
