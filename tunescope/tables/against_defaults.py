"""Places every entry against its default or against the best, for a picture of the outliers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from etl import scoring
from etl.records import DEFAULT, KEY_COLUMNS
from etl.storage.warehouse import Warehouse, remembered
from etl.wording import count
from tunescope.core import catalog
from tunescope.core.answers import sentences
from tunescope.core.filters import Filters
from tunescope.tables import explore, slow
from tunescope.timings.reference import References

# An entry is worse than its default if it takes more than this many times as long.
WORSE = 1.5


class Timed(NamedTuple):
    """Entries by their time on a reference. The column `doublings` is log2 of that time over the one compared with."""

    sentence: str
    everything: pd.DataFrame
    # The outliers, each with faster parameters, in the columns of `slow.COLUMNS` and any others that the CSV has.
    outliers: pd.DataFrame
    # What makes an entry an outlier, such as "over 2× slower than the best".
    rule: str
    notes: Sequence[str]


def _timed_against_defaults(references: References, warehouse: Warehouse, version: str) -> pd.DataFrame:
    timed = references.entries(warehouse, version).dropna(subset="reference_slowdown")
    fallbacks = explore.with_fallback(warehouse, version, timed)["fallback"]
    of_default = references.with_slowdown(timed.assign(parameters=fallbacks))
    return timed.assign(doublings=np.log2(timed["reference_slowdown"] / of_default["reference_slowdown"]))


def _is_worse(rows: pd.DataFrame) -> pd.Series:
    return rows["doublings"] > float(np.log2(WORSE))


def _worse_than_default(references: References, warehouse: Warehouse, version: str) -> pd.DataFrame:
    timed = references.cached(_timed_against_defaults, warehouse, version)
    rows = placed(slow.with_proposals(warehouse, version, timed[_is_worse(timed)], references), timed)
    rows = rows.assign(default_slowdown=(2 ** rows.pop("doublings")).round(3))
    return rows.sort_values("device", key=lambda names: names == DEFAULT, kind="stable")


def _sentence(number: int, timed: pd.DataFrame, rule: str, references: References) -> str:
    vendors = f"{timed['vendor'].iloc[0]} " if timed["vendor"].nunique() == 1 else ""
    entries = count(len(timed), f"{vendors}entry", f"{vendors}entries")
    if not number:
        return f"Of {entries}, none is {rule} {references.where(timed)}."
    verb, subject = ("is", "it is") if number == 1 else ("are", "they are")
    return f"{number:,} of {entries} {verb} worth checking again: on our test card, {subject} {rule}."


def against_default(warehouse: Warehouse, version: str, filters: Filters, references: References) -> Timed:
    """Compares each timed entry with the default that CLBlast would use without it. Devices come before defaults."""
    timed = filters.apply(references.cached(_timed_against_defaults, warehouse, version))
    compared = timed.dropna(subset="doublings")
    rows = filters.apply(references.cached(_worse_than_default, warehouse, version)).reset_index(drop=True)
    worse, alone = int(_is_worse(compared).sum()), len(timed) - len(compared)
    rule = f"over {WORSE - 1:.0%} slower than the default"
    notes = sentences(
        *slow.batch_cautions(rows),
        slow.left_out(worse - len(rows)),
        f"{count(alone, 'other entry has', 'other entries have')} no timed default to compare with." if alone else "",
    )
    if compared.empty:
        return Timed("None of these entries has a timed default to compare with.", compared, rows, rule, notes)
    return Timed(_sentence(worse, compared, rule, references), compared, rows, rule, notes)


def against_best(warehouse: Warehouse, version: str, filters: Filters, references: References) -> Timed:
    """Compares each timed entry with the fastest parameters that CLBlast ships for any device."""
    answer = slow.answer(warehouse, version, filters, references)
    timed = filters.apply(references.entries(warehouse, version)).dropna(subset="reference_slowdown")
    rule, number = f"over {slow.SLOW}× slower than the best", int((timed["reference_slowdown"] > slow.SLOW).sum())
    return Timed(
        _sentence(number, timed, rule, references) if len(timed) else answer.verdict,
        timed.assign(doublings=np.log2(timed["reference_slowdown"])),
        answer.rows,
        rule,
        [*answer.cautions, *answer.notes],
    )


@remembered(6)
def _farthest_sizes(warehouse: Warehouse, version: str, baseline: str) -> pd.DataFrame:
    rows = []
    for key, table in catalog.tables(warehouse, version).items():
        owners, (_, values) = list(table.entries), scoring.sizes(table)
        for scores in scoring.score_table(table, baseline):
            apart = values[scores.rows] - scores.reference
            # The size with the highest score, or else the farthest one.
            columns = np.where(scores.excess.any(axis=1), scores.excess.argmax(axis=1), np.abs(apart).argmax(axis=1))
            doublings = apart[np.arange(len(apart)), columns].tolist()
            rows += [(*key, *owners[row], value) for row, value in zip(scores.rows, doublings, strict=True)]
    found = pd.DataFrame(rows, columns=[*KEY_COLUMNS, "doublings"]).astype({"precision": int, "doublings": float})
    return catalog.entries(warehouse, version).merge(found, on=KEY_COLUMNS)


def by_size(warehouse: Warehouse, version: str, filters: Filters, baseline: str) -> pd.DataFrame:
    """Returns the scored entries with the column `doublings`: how far their most unusual size is from the default's."""
    return filters.apply(_farthest_sizes(warehouse, version, baseline))


def placed(listed: pd.DataFrame, everything: pd.DataFrame) -> pd.DataFrame:
    """Adds the column `doublings` of `everything` to the listed entries."""
    found = listed[KEY_COLUMNS].merge(everything[[*KEY_COLUMNS, "doublings"]], "left", on=KEY_COLUMNS)
    return listed.assign(doublings=found["doublings"].to_numpy())
