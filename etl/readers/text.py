"""Bytes to text, however an editor, a shell or a spreadsheet saved them."""

import io
import re

import chardet

from etl import limits
from etl.errors import ForeignFileError, InputError, LimitError, WorkbookError
from etl.readers.archives import is_archive, is_workbook

_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_CONFLICT = re.compile(r"^(?:<{7}|>{7})(?: |$)", re.MULTILINE)


def encoding_of(data: bytes) -> str:
    """chardet names no encoding for text with many control characters, such as a coloured log."""
    return chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=len(data) + 1)["encoding"] or "utf-8"


def _tidied(text: str) -> str:
    """Undoes what a copy through Windows, a web page or a chat does. Every line keeps its number."""
    text = re.sub(r"(?<!\r)\r++\n|\r", "\n", text) if "\r" in text else text
    if text.startswith("```"):
        text = re.sub(r"\A```\w*|^```\s*\Z", "", text, flags=re.MULTILINE)
    return text.replace("\xa0", " ")


def preview(data: bytes, size: int = 65536) -> str:
    """The start of a file as text, for telling what it is. Never fails."""
    start = data[:size]
    return _tidied(start.decode(encoding_of(start), errors="replace"))


def decode(data: bytes, file: str, encoding: str = "") -> str:
    """The text of a file, with `\\n` ending its lines."""
    encoding = encoding or encoding_of(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        cause = f"is not a text file, or is cut off: byte {error.start} is not {encoding}"
        raise InputError(file, f"{cause}. If it is text, save it as UTF-8.") from None
    if "\0" in text:
        raise InputError(file, "is not a text file: it has a NUL byte", line_at(text, text.index("\0")))
    return _tidied(text)


def pasted(data: bytes, file: str) -> str:
    """The text of a patch or a device report."""
    if len(data) > limits.TEXT_BYTES:
        raise LimitError(file, f"is beyond the limit of {limits.TEXT_BYTES // limits.MB} MB for text")
    if is_workbook(io.BytesIO(data)):
        raise WorkbookError(file)
    if is_archive(data[:512]):
        raise ForeignFileError(file, "is compressed or an archive. Unpack it, and give the text.")
    return decode(data, file)


def line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def refuse_conflicts(text: str, file: str) -> None:
    if ("<<<<<<<" in text or ">>>>>>>" in text) and (marker := _CONFLICT.search(text)):
        raise InputError(file, "has an unresolved merge conflict", line_at(text, marker.start()))
