"""Which loaded version fills in what a patch does not show, and how far it can be trusted."""

from typing import NamedTuple

import pandas as pd

from etl.records import KEY_COLUMNS
from etl.storage.warehouse import Warehouse
from tunescope.core import catalog
from tunescope.review.series import Series

# A version that came just after a patch has all that it adds, and is still a good guide to the other devices.
# So an entry that is missing or different counts this many times as much as one that is already there.
_MISFIT_WEIGHT = 3

_FITS = """
WITH counted AS (
    SELECT
        version,
        count(*) FILTER (parameters = patch.before) AS as_before,
        count(*) FILTER (patch.before != '' AND parameters IN (patch.before, patch.after)) AS recognised,
        count(*) FILTER (patch.before = '') AS already_added,
        count(*) FILTER (patch.before IS NULL AND is_whole) AS strangers
    FROM entries
    JOIN touched USING (kernel, precision)
    LEFT JOIN patch USING (kernel, precision, vendor, device_type, architecture, device)
    GROUP BY version
)
SELECT
    version,
    kind,
    position,
    coalesce(as_before, 0) AS as_before,
    coalesce(recognised, 0) AS recognised,
    coalesce(already_added, 0) AS already_added,
    coalesce(strangers, 0) AS strangers
FROM versions LEFT JOIN counted USING (version)
"""


class Base(NamedTuple):
    version: str
    # Whether the patch is known to be made from these very tables. If not, who inherits a default is approximate.
    is_exact: bool
    # Whether the patched library is known to have 1.6.3's fix for wrong GEMM results.
    has_gemm_fix: bool


class _Fit(NamedTuple):
    """How one version's tables compare with a patch's old side, in counts of entries."""

    version: str
    kind: str
    position: int
    # Of those that the old side shows: with the same values, and with those of either side.
    as_before: int
    recognised: int
    # Those that the patch adds, and those that a wholly known table lacks.
    already_added: int
    strangers: int

    def is_perfect(self, shown: int) -> bool:
        return self.as_before == shown and not self.already_added and not self.strangers

    def rank(self) -> tuple[int, int, int, int]:
        """The lowest is best. Of equals, the newest wins, unless they all come after the patch."""
        misfit = _MISFIT_WEIGHT * (self.strangers - self.recognised) + self.already_added
        return misfit, self.already_added, -self.as_before, self.position if self.already_added else -self.position


def _fits(warehouse: Warehouse, series: Series) -> list[_Fit]:
    entries = [
        (*table, *owner, before, series.last[table][owner])
        for table, shown in series.first.items()
        for owner, before in shown.items()
    ]
    tables = [(*table, table in series.whole) for table in series.first]
    counts = warehouse.query(
        _FITS,
        patch=pd.DataFrame(entries, columns=[*KEY_COLUMNS, "before", "after"]),
        touched=pd.DataFrame(tables, columns=["kernel", "precision", "is_whole"]),
    )
    return [_Fit(*fields) for fields in zip(*(counts[column].tolist() for column in _Fit._fields), strict=True)]


def _best(fits: list[_Fit]) -> str:
    """What a user added may be a part of a version, so it must know more of the patch than any other."""
    to_beat = max(fit.as_before for fit in fits if fit.kind != "added")
    return min((fit for fit in fits if fit.kind != "added" or fit.as_before > to_beat), key=_Fit.rank).version


def choose_base(warehouse: Warehouse, series: Series, chosen: str | None) -> Base:
    """The version that the user chose, or else the one whose tables fit the patch best."""
    if not series.first:
        has_fix = chosen is not None and catalog.has_gemm_fix(warehouse, chosen)
        return Base(chosen or catalog.newest_release(warehouse), is_exact=False, has_gemm_fix=has_fix)
    fits = _fits(warehouse, series)
    shown = sum(1 for entries in series.first.values() for parameters in entries.values() if parameters)
    perfect = [fit.version for fit in fits if fit.is_perfect(shown)]
    if chosen:
        return Base(chosen, chosen in perfect, catalog.has_gemm_fix(warehouse, chosen))
    best = _best(fits)
    is_exact = best in perfect and not series.context_files
    # Tables that stayed the same across the fix do not tell on which side of it the checkout is.
    return Base(best, is_exact, is_exact and all(catalog.has_gemm_fix(warehouse, version) for version in perfect))
