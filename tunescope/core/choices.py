"""The values that flags and keywords can take. It imports nothing heavy, so that `tunescope --help` is quick."""

from typing import Literal, get_args

from etl.errors import UnknownNameError
from etl.wording import excerpt

Baseline = Literal["architecture", "vendor", "global"]
Sensitivity = Literal["low", "normal", "high"]
Check = Literal["slow", "wrong-results", "constraints", "thresholds", "names", "gemmk-bug"]
Grouping = Literal["architecture", "device"]
Layout = Literal["row", "column"]
Transpose = Literal["NN", "NT", "TN", "TT"]
CodeForm = Literal["cpp", "c", "python", "table", "json", "preload"]

# Each column that can be filtered, and its name in a link or a flag. Each narrows the choices of those after it.
FACETS = {
    "vendor": "vendor",
    "device_type": "type",
    "architecture": "architecture",
    "device": "device",
    "kernel": "kernel",
    "precision": "precision",
}


def require(keyword: str, value: str | None, choices: object) -> None:
    """Refuses a value that is not one of a Literal's."""
    if value is not None and value not in get_args(choices):
        raise UnknownNameError(f"Unknown {keyword} {excerpt(str(value))}. Known: {'; '.join(get_args(choices))}")
