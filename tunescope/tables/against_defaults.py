"""Places every entry against its default, by time or by the size of its parameters, for a picture of the outliers."""

import numpy as np
import pandas as pd

from etl import scoring
from etl.records import KEY_COLUMNS
from etl.storage.warehouse import Warehouse, remembered
from etl.wording import count
from tunescope.core import catalog
from tunescope.core.filters import Filters
from tunescope.tables import explore
from tunescope.tables.slow import SLOW
from tunescope.timings.merged import NOISE
from tunescope.timings.reference import References


def _timed_against_defaults(references: References, warehouse: Warehouse, version: str) -> pd.DataFrame:
    timed = references.entries(warehouse, version).dropna(subset="reference_slowdown")
    fallbacks = explore.with_fallback(warehouse, version, timed)["fallback"]
    of_default = references.with_slowdown(timed.assign(parameters=fallbacks))
    return timed.assign(doublings=np.log2(timed["reference_slowdown"] / of_default["reference_slowdown"]))


def by_time(warehouse: Warehouse, version: str, filters: Filters, references: References) -> pd.DataFrame:
    """Returns the timed entries with the column `doublings`: log2 of an entry's time over that of its default.

    Its default is the one that CLBlast would use without the entry. If that has no time, `doublings` is missing.
    """
    return filters.apply(references.cached(_timed_against_defaults, warehouse, version))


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


def is_slower_than_default(rows: pd.DataFrame) -> pd.Series:
    return rows["doublings"] > float(np.log2(NOISE))


def slow_sentence(timed: pd.DataFrame, where: str) -> str:
    """Counts the slow entries among the rows of `by_time`, and those of them that lose even to their default."""
    slow = timed[timed["reference_slowdown"] > SLOW]
    vendors = f"{timed['vendor'].iloc[0]} " if timed["vendor"].nunique() == 1 else ""
    entries = count(len(timed), f"{vendors}entry", f"{vendors}entries")
    sentence = f"{len(slow):,} of {entries} are over {SLOW}× slower than the best {where}"
    worse = int(is_slower_than_default(slow).sum())
    return f"{sentence}, and {worse:,} of those are slower than their default." if worse else f"{sentence}."
