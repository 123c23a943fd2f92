"""Checks the length of a device's vendor, type, architecture and name."""

from collections.abc import Iterable

from etl import limits
from etl.wording import excerpt


def too_long(strings: Iterable[str]) -> str:
    """Returns an error message if one of the strings is too long, or else ""."""
    for text in strings:
        if len(text) > limits.DEVICE_NAME_CHARACTERS:
            return f"{excerpt(text)} has over {limits.DEVICE_NAME_CHARACTERS} characters, the limit for a name"
    return ""
