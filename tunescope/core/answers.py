"""Defines `Answer`, the result that most questions return to the dashboard, the command line and the Python API."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True)
class Answer:
    """The rows that answer a question, and the sentences that explain them.

    The dashboard, the command line and the Python API all show these fields in the same order.
    """

    # The rows have the same columns as the CSV output.
    rows: pd.DataFrame
    # Warnings of wrong results. They are shown before everything else.
    warnings: Sequence[str] = ()
    verdict: str = ""
    # Signs that the device was misidentified, or cannot run these parameters.
    cautions: Sequence[str] = ()
    notes: Sequence[str] = ()
    # The columns to show in a terminal. If this is empty, all are shown.
    brief: Sequence[str] = ()
    # Generated code that applies the rows, if the user requested it.
    code: str | None = None


def filled(rows: pd.DataFrame, *columns: str) -> list[str]:
    """Returns the names of the given columns that have at least one value that is neither missing nor empty."""
    return [column for column in columns if (rows[column].notna() & (rows[column] != "")).any()]


def stacked(parts: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Concatenates the frames.

    Empty frames are skipped, because their untyped columns would change the column types of the result.
    """
    return pd.concat([part for part in parts if len(part)] or parts, ignore_index=True)


def sentences(*texts: str) -> list[str]:
    """Returns the texts that are not empty."""
    return [text for text in texts if text]
