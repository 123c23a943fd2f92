"""Sums up a `Review` for the top of the Patch review page: one sentence, and the caveats that open below it."""

from collections.abc import Sequence
from typing import NamedTuple

from etl.wording import count, series
from tunescope.core import risks
from tunescope.core.answers import sentences
from tunescope.history import exposure, speed
from tunescope.review import report
from tunescope.review.review import Review


class Caveat(NamedTuple):
    title: str
    sentences: Sequence[str]
    is_warning: bool = False


def _failures(review: Review) -> list[str]:
    return sentences(
        "leaves a table without its global default" if review.without_global_default else "",
        "has malformed lines" if review.malformed else "",
        "breaks a constraint" if len(review.broken) else "",
    )


def headline(review: Review) -> str:
    """Says whether the patch can be merged, and how many of its changes are faster or slower."""
    if review.fails:
        return f"Do not merge this patch as it is: it {series(_failures(review))}."
    if len(review.too_large):
        return f"Look before merging: {count(len(review.too_large), 'entry', 'entries')} would not run on the GPU."
    if review.unjudged and review.risky.empty:
        return "Look before merging: part of this patch must be checked by hand."
    if review.changes.empty and len(review.tags):
        return f"This patch changes no entry of CLBlast's tables, only {count(len(review.tags), 'TVM tag')}."
    if review.changes.empty:
        return "This patch changes no entry of CLBlast's tables."
    changes = count(len(review.changes), "change")
    if len(review.risky):
        return f"Look before merging: {len(review.risky):,} of {changes} can give wrong results."
    return f"No check fails on {changes}: {speed.in_words(review.effects, review.where)}."


def _risks(review: Review) -> Caveat:
    statuses = [status for status in review.changes["risk"].tolist() if status]
    if not statuses:
        return Caveat("", ())
    calls = f"{risks.headline(review.affected_calls)}: {series(review.affected_calls)}." if len(review.risky) else ""
    lines = sentences(calls, report.risk_statuses(review), *report.warnings(review), report.assumed_fix(review))
    return Caveat(exposure.title(statuses, "entry", "entries"), lines, is_warning=len(review.risky) > 0)


def caveats(review: Review) -> list[Caveat]:
    """Returns what could overturn the headline. A caveat that does not apply has no sentences."""
    warnings = report.warnings(review)
    concerns = [line for line in report.concerns(review) if line not in warnings]
    is_serious = review.fails or bool(len(review.too_large) or review.unjudged)
    return [
        _risks(review),
        Caveat(f"{count(len(concerns), 'other thing' if warnings else 'thing')} to check", concerns, is_serious),
        Caveat(f"Assumes that it patches {review.version}", sentences(report.approximation(review))),
    ]
