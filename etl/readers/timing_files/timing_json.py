"""Parses the JSON that tuners write, which may be huge, have unescaped strings or be unfinished."""

import gc
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, NamedTuple

from etl.errors import ForeignFileError, InputError
from etl.readers.timing_files.stage import PRECISION

_TEXT_LINE = re.compile(r'^(?P<key>[ \t]*+"\w++": )"(?P<text>.*)"(?P<end>[ \t]*+,?[ \t]*+)$', re.MULTILINE)
_NOT_A_NUMBER = re.compile(r'("time":\s*)-?(?:nan|inf|1\.#)[\w()#]*', re.IGNORECASE)
_TIMING_FIELD = re.compile(r'"(?:kernel_family|sections|tune_params_keys|tunescope_run)"\s*+:|"cache"\s*+:\s*+\{')
# What closes the results and the document, for each format that is still of use when it breaks off.
_ENDINGS = {'"tune_params_keys"': "}}", '"kernel_family"': "]}"}

# Matches the start of a JSON object, or of a list of objects or numbers. Two numbers are required, because one number
# in brackets may be a log's time stamp.
_START_OF_RECORDS = re.compile(r'\ufeff?\s*+(?:(?:\[\s*+)*+\{\s*+["}]|(?:\[\s*+)++(?:-?[\d.]++[\s\]]*+,[\s\[]*+){2})')

# A file's format is detected from this many bytes or characters. Every format has a telltale field far earlier.
START = 1 << 20
NOT_TIMINGS = "is JSON, but not a tuner file, a Kernel Tuner cache or CLBlast's database"
UNESCAPED = "is not valid JSON (an unescaped string, or a time that is no number), so the merge script skips it"
UNFINISHED = "is unfinished: the tuner was interrupted"
CUT_OFF = "is cut off inside a result"


class Result(NamedTuple):
    """One timed configuration from a tuner file. `values` is comma-separated, in the order of `names`."""

    kernel: str
    names: tuple[str, ...]
    values: str
    precision: object
    time: object


@lru_cache(maxsize=256)
def _sorted_names(keys: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(sorted(key for key in keys if key != PRECISION))


def _compact(item: dict[str, Any]) -> object:
    """Converts a JSON object that holds one timing to a `Result`, and returns any other object unchanged.

    It runs during parsing, because results take five times the memory as dictionaries.
    """
    parameters = item.get("parameters")
    if not isinstance(parameters, dict) or "time" not in item:
        return item
    names = _sorted_names(tuple(parameters))
    values = ",".join([str(parameters[name]).removesuffix(".0") for name in names])
    return Result(str(item.get("kernel", "")), names, values, parameters.get(PRECISION), item["time"])


def _without_last_result(text: str) -> Iterator[str]:
    """Yields a tuner file or a cache that breaks off, closed after what may be its last whole result."""
    ending = next((ending for field, ending in _ENDINGS.items() if field in text[:START]), None)
    end = len(text)
    # The last brace may close only the parameters inside a result, so the one before it is tried too.
    for _ in range(2):
        end = text.rfind("}", 0, end)
        if ending and end > 0:
            yield text[: end + 1] + ending


def _repairs(text: str) -> Iterator[tuple[str, list[str]]]:
    """Yields (text, remarks): first the text as it is, then each attempt to repair it."""
    yield text, []
    escaped = _TEXT_LINE.sub(
        lambda line: line["key"] + json.dumps(line["text"], ensure_ascii=False) + line["end"], text
    )
    escaped = _NOT_A_NUMBER.sub(r"\1NaN", escaped)
    remarks = [UNESCAPED] if escaped != text else []
    if remarks:
        yield escaped, remarks
    if '"best_time"' not in text:  # a finished tuner file that ends early was cut off, and is refused
        body = escaped.rstrip().removesuffix(",")
        for ending in ("}}", "]}", "}") if body.endswith(("}", "]")) else ():
            yield body + ending, [*remarks, UNFINISHED]
        for whole_results in _without_last_result(escaped):
            yield whole_results, [*remarks, CUT_OFF]


def parse(text: str, file: str) -> tuple[Any, list[str]]:
    """Returns the document, with each result as a `Result`, and a remark for each repair that it needed."""
    if len(text) > START and not has_timing_fields(text[:START]):
        raise ForeignFileError(file, NOT_TIMINGS)
    first_error: json.JSONDecodeError | None = None
    for attempt, remarks in _repairs(text):
        try:
            document = json.loads(attempt, object_hook=_compact)
        except json.JSONDecodeError as error:
            first_error = first_error or error
            if first_error.msg == "Extra data":  # the document is whole, and no repair removes what follows it
                break
        except (RecursionError, ValueError):
            raise InputError(file, "is JSON that is nested too deeply, or has too long a number") from None
        else:
            is_partial = UNFINISHED in remarks or CUT_OFF in remarks
            if not is_partial or "sections" not in document:
                return document, remarks
    assert first_error
    is_at_the_end = "}" not in text[first_error.pos :]
    raise InputError(
        file, "is cut off" if is_at_the_end else f"is not valid JSON: {first_error.msg}", first_error.lineno
    )


@contextmanager
def no_collection() -> Iterator[None]:
    """Pauses the garbage collector.

    Parsing creates millions of lists, and checking them for cycles doubles its time.
    """
    if not gc.isenabled():  # whoever turned it off also turns it on again
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def has_timing_fields(start: str) -> bool:
    """Returns whether the text has a field that marks a timing format, without parsing it."""
    return _TIMING_FIELD.search(start) is not None


def is_foreign_json(data: bytes) -> bool:
    """Returns whether a file is large JSON without timings. Parsing it could take thirty times its size in memory."""
    start = data[:START].decode(errors="replace") if len(data) > START else ""
    return _START_OF_RECORDS.match(start) is not None and not has_timing_fields(start)


def is_json(text: str) -> bool:
    """Returns whether the text starts like a JSON object or list."""
    return re.match(r'\s*(\{|\[\s*[\]\[{"\d])', text) is not None
