"""From rows of entries or suggestions to generated code."""

from collections.abc import Sequence

import pandas as pd

from etl.records import Device
from tunescope.codegen import FORMS as FORMS
from tunescope.codegen import DeviceOverrides, Override, for_device

CURRENT = "what the device gets now"


def overrides_of(rows: pd.DataFrame) -> list[Override]:
    """For rows with a kernel, a precision and parameters, and perhaps the other fields of an override."""
    return [
        Override(
            row["kernel"],
            int(row["precision"]),
            row["parameters"],
            _text(row.get("evidence", CURRENT)),
            _text(row.get("warning")),
            # What a device gets now was not chosen for the problem at which it was timed.
            _text(row.get("problem")) if row.get("evidence", CURRENT) != CURRENT else "",
            _text(row.get("slower_at")),
            # A version's entries may be applied to any other version, unless the library itself reported them.
            replaces=row["parameters"] if row.get("is_from_library") is True else _text(row.get("replaces")),
            driver=_text(row.get("driver")),
            library_version=_text(row.get("library_version")),
        )
        for row in rows.to_dict("records")
        if _text(row["parameters"])
    ]


def _text(cell: object) -> str:
    """Empty for a missing value."""
    return cell if isinstance(cell, str) else ""


def snippet(form: str, rows: pd.DataFrame, device: Device, version: str = "", assumed: Sequence[str] = ()) -> str:
    """Code that applies the rows to one device."""
    return for_device(form, DeviceOverrides(device, overrides_of(rows), assumed), version)


def worth_overriding(suggestions: pd.DataFrame) -> pd.DataFrame:
    """Each table's first candidate at its most relevant problem, unless the device already gets it.

    A problem whose first candidate is held back, for being slower at a larger one, gives way to the next.
    """
    winners = suggestions[(suggestions["rank"] == 1) & ~suggestions["is_held_back"]]
    first = winners.drop_duplicates(["kernel", "precision"])
    return first[~first["is_current"]]
