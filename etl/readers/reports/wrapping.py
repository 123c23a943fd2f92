"""Detects lines that a terminal or a mail program wrapped, which can turn an RTX 3080 Ti into an RTX 3080."""

import re

from etl.errors import InputError
from etl.readers.console import ConsoleLine

# Text is assumed never to be wrapped at fewer columns than this.
_NARROWEST = 50
_PROMPT = re.compile(r"[$#%~]\s|[$#%]$|(?:PS )?[A-Z]:\\|(?:\(\w+\) )?[\w.-]+@[\w.-]+|</?\w+>")
# Two lower-case words in a row indicate prose. Names have at most one, as in "with Max-Q Design".
_PROSE = re.compile(r"(?<!\S)(?!with )[a-z]++ (?!with\b)[a-z]++(?![\w(-])")


def wrapped_error(file: str, line: ConsoleLine) -> InputError:
    cause = (
        "this line seems to be wrapped or cut off, so the device's name is not certain. "
        "Save the output to a file, as in `clinfo > device.txt`, and give that file unchanged."
    )
    return InputError(file, cause, line.number)


def may_continue(following: ConsoleLine) -> bool:
    """Returns whether a line could be the rest of the line before it, rather than a shell prompt or prose."""
    text = following.text.strip()
    return bool(text) and not _PROMPT.match(text) and not _PROSE.search(text)


def overflows(line: ConsoleLine, following: ConsoleLine, width: int) -> bool:
    """Returns whether the next line's first word would not have fitted on this line."""
    first_word = following.text.split(maxsplit=1)[0]
    return line.width + 1 + len(first_word) > max(width, _NARROWEST)


def joint(line: ConsoleLine, following: ConsoleLine, width: int) -> str | None:
    """Returns the text to put between the halves of a wrapped line, or None if the break may be inside a word."""
    if line.text.endswith(" "):
        return ""
    if line.width >= width and not following.text.startswith(" "):
        return None
    return "" if line.text.endswith("-") else " "
