"""Converts rows of entries or suggestions into overrides, and into code that applies them."""

from collections.abc import Sequence

import pandas as pd

from etl.records import Device
from tunescope.codegen import FORMS as FORMS
from tunescope.codegen import DeviceOverrides, Override, for_device

CURRENT = "what the device gets now"


def overrides_of(rows: pd.DataFrame) -> list[Override]:
    """Returns an override for each row that has parameters.

    The columns kernel, precision and parameters are required. The other fields of an override are optional.
    """
    return [
        Override(
            row["kernel"],
            int(row["precision"]),
            row["parameters"],
            _text(row.get("evidence", CURRENT)),
            _text(row.get("warning")),
            # The problem is left out for current parameters, because they were not chosen for it.
            _text(row.get("problem")) if row.get("evidence", CURRENT) != CURRENT else "",
            _text(row.get("slower_at")),
            # Parameters that the library reported replace themselves. A table's entry may be applied to any
            # version, so what it replaces is unknown.
            replaces=row["parameters"] if row.get("is_from_library") is True else _text(row.get("replaces")),
            driver=_text(row.get("driver")),
            library_version=_text(row.get("library_version")),
        )
        for row in rows.to_dict("records")
        if _text(row["parameters"])
    ]


def _text(cell: object) -> str:
    """Returns the cell's text, or "" for a missing value."""
    return cell if isinstance(cell, str) else ""


def snippet(form: str, rows: pd.DataFrame, device: Device, version: str = "", assumed: Sequence[str] = ()) -> str:
    """Returns code that applies the rows to one device."""
    return for_device(form, DeviceOverrides(device, overrides_of(rows), assumed), version)


def worth_overriding(suggestions: pd.DataFrame) -> pd.DataFrame:
    """Returns the suggestions that generated code applies by default, at most one for each table.

    That is the first candidate for the most relevant problem, unless the device already uses it. If that candidate is
    held back because it is slower at a larger problem, the next problem's first candidate is used.
    """
    winners = suggestions[(suggestions["rank"] == 1) & ~suggestions["is_held_back"]]
    first = winners.drop_duplicates(["kernel", "precision"])
    return first[~first["is_current"]]
