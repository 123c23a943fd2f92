"""Chooses which of a device's candidates and current entries go into generated code."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from etl.wording import count
from tunescope.devices.candidates import MEASURED
from tunescope.devices.snippets import CURRENT, worth_overriding


@dataclass(frozen=True, eq=False)
class Selection:
    """The rows that generated code will apply, and what the user should know about them."""

    rows: pd.DataFrame

    def __len__(self) -> int:
        return len(self.rows)

    def only_measured(self) -> "Selection":
        return Selection(self.rows[self.rows["evidence"] == MEASURED])

    @property
    def has_guesses(self) -> bool:
        """Whether any row would change the device's parameters without having been timed on it."""
        return not self.rows["evidence"].isin([MEASURED, CURRENT]).all()

    @property
    def has_conflict(self) -> bool:
        """Whether two rows are for the same kernel and precision, so that one would replace the other."""
        return bool(self.rows.duplicated(["kernel", "precision"]).any())

    @property
    def summary(self) -> str:
        """Counts the rows by their evidence, as in "3 entries: 2 measured, 1 inferred."."""
        kinds = ", ".join(f"{number} {kind}" for kind, number in self.rows["evidence"].value_counts().items())
        return f"{count(len(self), 'entry', 'entries')}: {kinds}."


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


def select(candidates: pd.DataFrame, current: pd.DataFrame, picked: Sequence[str] = ()) -> Selection:
    """Returns the rows of `options` that are named in `picked`, or by default those that `suggest --code` applies."""
    return Selection(options(candidates, current).loc[list(picked)] if picked else worth_overriding(candidates))
