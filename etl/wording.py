"""Pieces of sentences, for messages and findings alike."""

import re

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")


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
    return _CONTROL.sub(lambda match: repr(match[0]).strip("'"), text)


def printable(text: str) -> str:
    """The same for text of several lines."""
    return "\n".join(map(one_line, text.split("\n")))
