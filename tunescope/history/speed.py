"""Says whether a change of parameters is faster, slower or not timed, from the times of a reference."""

from collections import Counter

import pandas as pd

from etl.records import DEFAULT
from etl.wording import count, series
from tunescope.core import catalog
from tunescope.core.answers import sentences
from tunescope.timings.merged import NOISE
from tunescope.timings.reference import References

FASTER, SLOWER, WITHIN_NOISE = "faster", "slower", "within noise"
SAME_VALUES, NOT_TIMED = "same values", "not timed"
TIMED = (FASTER, SLOWER, WITHIN_NOISE)
WHY_NOT_TIMED = (
    "CLBlast's tables hold no times. A change is timed only if a reference ran both the old and the new parameters, "
    "and a reference applies only to its own vendor's devices. A threshold has no time of its own."
)
_OWN_ENTRIES = (
    "A device's own entry won when it was tuned on that device. It can be slower on the reference and still be "
    "faster there."
)


def outcome(speedup: float | None, before: str, after: str) -> str:
    """Classifies one change. `speedup` is the old time divided by the new one, and is None or NaN if unknown."""
    if before and before == after:
        return SAME_VALUES
    if speedup is None or speedup != speedup:
        return NOT_TIMED
    return FASTER if speedup > NOISE else SLOWER if speedup < 1 / NOISE else WITHIN_NOISE


def outcomes(rows: pd.DataFrame) -> list[str]:
    """Returns the `outcome` of each row of `with_speed`."""
    return list(map(outcome, rows["reference_speedup"].tolist(), rows["before"].tolist(), rows["after"].tolist()))


def _described(speedup: float | None, before: str, after: str, where: str) -> str:
    found = outcome(speedup, before, after)
    if speedup and found in (FASTER, SLOWER):
        return f"{max(speedup, 1 / speedup):.2f} times {found} {where}"
    return found if found == SAME_VALUES else f"{found} {where}"


def with_speed(
    rows: pd.DataFrame, references: References, before: str = "before", after: str = "after"
) -> pd.DataFrame:
    """Adds the columns `reference_speedup`, `on_reference` and `reference`, which compare two columns of parameters.

    They are empty where no reference applies, or where either column has no parameters.
    """
    speedups: list[float | None] = []
    words, names = [], []
    applying = references.of_rows(rows)
    places = {reference: reference.where for reference in set(applying) if reference}
    for reference, table, old, new in zip(
        applying, catalog.table_keys(rows), rows[before].tolist(), rows[after].tolist(), strict=True
    ):
        speedup, text, name = None, "", ""
        if reference and old and new:
            old_ms, new_ms = reference.ms(table, old), reference.ms(table, new)
            speedup = round(old_ms / new_ms, 3) if old_ms and new_ms else None
            text, name = _described(speedup, old, new, places[reference]), reference.name if speedup else ""
        speedups.append(speedup)
        words.append(text)
        names.append(name)
    return rows.assign(
        reference_speedup=pd.Series(speedups, rows.index, float),
        on_reference=pd.Series(words, rows.index, str),
        reference=pd.Series(names, rows.index, str),
    )


def caveats(rows: pd.DataFrame, references: References) -> list[str]:
    """Says how well the times in rows of `with_speed` apply to the rows' devices."""
    general = references.caveats(rows)
    is_own = rows["level_after"] == "device" if "level_after" in rows else rows["device"] != DEFAULT
    is_misleading = general and (rows.loc[is_own, "reference_speedup"] < 1 / NOISE).any()
    return [*general, _OWN_ENTRIES] if is_misleading else general


def in_words(rows: pd.DataFrame, where: str) -> str:
    """Counts the outcomes in a phrase, such as "2 faster and 1 slower on an H100, 6 not timed"."""
    counts = Counter(outcomes(rows))
    if counts[NOT_TIMED] == len(rows):
        return NOT_TIMED if len(rows) == 1 else "none timed"
    timed = [f"{counts[name]:,} {name}" for name in TIMED if counts[name]]
    parts = sentences(
        f"{series(timed)} {where}" if timed else "",
        f"{counts[SAME_VALUES]:,} with the same values" if counts[SAME_VALUES] else "",
        f"{counts[NOT_TIMED]:,} {NOT_TIMED}" if counts[NOT_TIMED] else "",
    )
    return ", ".join(parts)


def tally(rows: pd.DataFrame, where: str, noun: str, plural: str | None = None) -> str:
    """Returns a sentence that counts the rows and their outcomes, or "" if there are no rows."""
    return f"{count(len(rows), noun, plural)}: {in_words(rows, where)}." if len(rows) else ""
