"""Chooses which of a device's candidates and current entries go into generated code."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import pandas as pd

from etl.clblast.kernels import table_label
from etl.wording import count, series
from tunescope.devices.candidates import INFERRED, MEASURED, MEASURED_ELSEWHERE, OWN_ENTRY
from tunescope.devices.snippets import CURRENT, worth_overriding

_GUESSED = "guessed"
_KINDS = {
    MEASURED: "measured",
    OWN_ENTRY: "tuned under another spelling",
    MEASURED_ELSEWHERE: _GUESSED,
    INFERRED: _GUESSED,
    CURRENT: "unchanged",
}


@dataclass(frozen=True, eq=False)
class Selection:
    """The rows that generated code will apply, and what the user should know about them."""

    rows: pd.DataFrame

    def __len__(self) -> int:
        return len(self.rows)

    def only_measured(self) -> "Selection":
        """Keeps what was timed on the device, which includes its own entries under another spelling."""
        return Selection(self.rows[self.rows["evidence"].isin([MEASURED, OWN_ENTRY])])

    @property
    def has_guesses(self) -> bool:
        """Whether any row would change the device's parameters without having been timed on it."""
        return not self.rows["evidence"].isin([MEASURED, OWN_ENTRY, CURRENT]).all()

    @property
    def has_conflict(self) -> bool:
        """Whether two rows are for the same kernel and precision, so that one would replace the other."""
        return bool(self.rows.duplicated(["kernel", "precision"]).any())


def verdict(selections: Collection[Selection], whose: str) -> str:
    """Says how many sets of parameters the code for these selections applies, and how many of them are guesses."""
    kinds = Counter(_KINDS[evidence] for each in selections for evidence in each.rows["evidence"])
    parts = [f"{number:,} {kind}" for kind, number in kinds.most_common()]
    if len(kinds) == 1:
        parts = [f"{'all ' if kinds.total() > 1 else ''}{next(iter(kinds))}"]
    return f"This code applies {count(kinds.total(), 'set')} of parameters to {whose}: {series(parts)}."


def options(candidates: pd.DataFrame, current: pd.DataFrame) -> pd.DataFrame:
    """Returns the rows of `suggest` and then those of `lookup`, indexed by names such as "Xgemm 32 #1".

    A table has a ranking for each measured problem. The names in its later rankings therefore include the problem.
    """
    rows = pd.concat([candidates, current.assign(rank=0, evidence=CURRENT)], ignore_index=True)
    names: list[str] = []
    for row in rows.to_dict("records"):
        name = f"{row['kernel']} {row['precision']} " + (f"#{row['rank']}" if row["rank"] else "current")
        names.append(f"{name} at {row['problem']}" if name in names else name)
    return rows.set_axis(names)


def option_label(name: str) -> str:
    """Words a name of `options` for people, as in "Large matrix multiply (Xgemm), single: #1"."""
    kernel, precision, rest = name.split(" ", 2)
    return f"{table_label(kernel, int(precision))}: {rest}"


def select(candidates: pd.DataFrame, current: pd.DataFrame, picked: Sequence[str] = ()) -> Selection:
    """Returns the rows of `options` that are named in `picked`, or by default those that `suggest --code` applies."""
    return Selection(options(candidates, current).loc[list(picked)] if picked else worth_overriding(candidates))
