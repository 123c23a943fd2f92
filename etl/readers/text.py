"""Bytes to text, however an editor, a shell or a spreadsheet saved them."""

import codecs
import re

from etl import limits
from etl.errors import InputError, LimitError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_CONFLICT = re.compile(r"^(?:<{7}|>{7})(?: |$)", re.MULTILINE)


def _encoding(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    head = data[:200]
    for encoding, high_bytes in (("utf-16-le", head[1::2]), ("utf-16-be", head[::2])):
        if high_bytes.count(0) > 0.8 * len(high_bytes):
            return encoding
    return "utf-8"


def _tidied(text: str) -> str:
    """Undoes what a copy through Windows, a web page or a chat does. Every line keeps its number."""
    text = re.sub(r"\r+\n|\r", "\n", text) if "\r" in text else text
    if text.startswith("```"):
        text = re.sub(r"\A```\w*|^```\s*\Z", "", text, flags=re.MULTILINE)
    return text.replace("\xa0", " ")


def preview(data: bytes, size: int = 65536) -> str:
    """The start of a file as text, for telling what it is. Never fails."""
    return _tidied(data[:size].decode(_encoding(data), errors="replace"))


def decode(data: bytes, file: str) -> str:
    """The text of a file, with `\\n` ending its lines."""
    encoding = _encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        if encoding != "utf-8":
            raise InputError(file, f"is cut off or damaged at byte {error.start}: not valid {encoding}") from None
        text = data.decode("cp1252", errors="replace")
    if "\0" in text:
        raise InputError(file, "is not a text file: it has a NUL byte", line_at(text, text.index("\0")))
    return _tidied(text)


def pasted(data: bytes, file: str) -> str:
    """The text of a patch or a device report."""
    if len(data) > limits.TEXT_BYTES:
        raise LimitError(file, f"is beyond the limit of {limits.TEXT_BYTES // limits.MB} MB for text")
    return decode(data, file)


def line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def refuse_conflicts(text: str, file: str) -> None:
    if ("<<<<<<<" in text or ">>>>>>>" in text) and (marker := _CONFLICT.search(text)):
        raise InputError(file, "has an unresolved merge conflict", line_at(text, marker.start()))
