"""Pieces of sentences, for messages and findings alike."""

import re
from collections.abc import Callable

# Takes each warning and each line of progress.
Reporter = Callable[[str], None]

# With the marks that end a line in some editors, and those that reverse the text after them.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
# GitHub's runner obeys `::` at the start of a line, and `##[` anywhere in one. Azure's also obeys `##vso[`.
_CI_COMMAND = re.compile(r"^[^\S\n]*:(?=:)|#(?=#(?:vso)?\[)", re.MULTILINE | re.IGNORECASE)


def excerpt(text: str, length: int = 60) -> str:
    """Quote a piece of input for a message, on one line and of bounded length."""
    return repr(text if len(text) <= length else text[:length] + "…")


def listing(items: list[str], most: int = 8, separator: str = ", ") -> str:
    """Join names for a message, counting those that do not fit."""
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return separator.join(items[:most]) + more


def series(items: list[str]) -> str:
    """All of the items, as in a sentence: `a, b and c`."""
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def code_span(text: str) -> str:
    """Markdown that shows one line of text as code, whatever backticks it holds."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}"


def one_line(text: str) -> str:
    """With its control characters spelled out, so that text from a file cannot steer a terminal or forge a line."""
    return text if text.isprintable() else _CONTROL.sub(lambda match: repr(match[0]).strip("'"), text)


def printable(text: str) -> str:
    """The same for text of several lines, of which none is left as a command to a CI runner."""
    lines = "\n".join(map(one_line, text.split("\n")))
    if "::" not in lines and "##" not in lines:  # far quicker than the pattern, on a CSV of millions of cells
        return lines
    return _CI_COMMAND.sub(lambda match: f"{match[0][:-1]}\\x{ord(match[0][-1]):02x}", lines)
