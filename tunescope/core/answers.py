"""What every question returns, and every face presents."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True)
class Answer:
    """Rows, and what to say about them. A page, a command and a method show these in the same order."""

    # With the columns of the CSV.
    rows: pd.DataFrame
    # Risks of wrong results, which come before all else.
    warnings: Sequence[str] = ()
    verdict: str = ""
    # What may make the verdict hold for another device than the user's, or keep it from running.
    cautions: Sequence[str] = ()
    notes: Sequence[str] = ()
    # The columns that are worth a terminal's width; all if empty.
    brief: Sequence[str] = ()
    # What applies the rows, where that was asked for.
    code: str | None = None


def filled(rows: pd.DataFrame, *columns: str) -> list[str]:
    """Those of the columns that have something in them."""
    return [column for column in columns if (rows[column].notna() & (rows[column] != "")).any()]


def stacked(parts: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The rows of all parts. Empty ones are left out, since their columns have no types and would undo the others'."""
    return pd.concat([part for part in parts if len(part)] or parts, ignore_index=True)


def sentences(*texts: str) -> list[str]:
    """Those of the texts that say something."""
    return [text for text in texts if text]
