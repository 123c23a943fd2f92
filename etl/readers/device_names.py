"""The limit on a device's four strings, wherever they come from."""

from collections.abc import Iterable

from etl import limits
from etl.wording import excerpt


def too_long(strings: Iterable[str]) -> str:
    """What is wrong, if one of the strings is beyond the limit; otherwise empty."""
    for text in strings:
        if len(text) > limits.DEVICE_NAME_CHARACTERS:
            return f"{excerpt(text)} has over {limits.DEVICE_NAME_CHARACTERS} characters, the limit for a name"
    return ""
