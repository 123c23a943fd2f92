"""Parses single lines of a table file, since a patch shows only lines and not whole tables."""

import re
from functools import lru_cache
from typing import NamedTuple

from etl.clblast.names import TYPE_CONSTANTS
from etl.readers.cpp_conditions import is_directive
from etl.readers.cpp_source import STRING, string_bytes, string_value, without_comments
from etl.records import DEFAULT

# A pattern for each kind of line. A space in a pattern matches any amount of white space.
_KINDS = {
    "entry": rf"\{{ (?:Name \{{ (?P<name>{STRING}) \}}|kDeviceNameDefault) , "
    r"Params \{(?P<values>[^{}]*)\} \}(?: ,)?",
    "architecture": rf"\{{ (?P<architecture_name>{STRING}) , \{{",
    "vendor": rf"(?P<type>{'|'.join(TYPE_CONSTANTS)}) , (?P<vendor_name>{STRING}) , \{{",
    "head": rf"(?P<kernel>{STRING}) , Precision::(?P<precision>\w+) , \{{(?P<names>[^{{}}]*)\}} , \{{",
    "other": rf"const DatabaseEntry \w+ = \{{|namespace \w+ \{{|#include {STRING}",
    "condition": r"# (?:else|endif|(?:if|elif)(?:n?def)? !?\w++(?:\(\w++\))?)",
    "bracket": r"\} \} ,|\} ;|\}(?: ,)?|\{",
}
LINE = "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _KINDS.items()).replace(" ", r"\s*+")
_LINE = re.compile(LINE)
# The longest line that is read. CLBlast's lines have about 160 characters. The limit matters because a vendor's or
# architecture's name is copied into every entry under it.
LINE_CHARACTERS = 1000


class Line(NamedTuple):
    # One of the kinds above; "blank" for a comment or nothing, and "malformed" for anything else.
    kind: str
    # Depending on the kind: the device, architecture or vendor, a head's parameter names, or the brackets.
    name: str = ""
    # An entry's values, a vendor's device type, or a head's kernel and precision.
    detail: str = ""
    # The length of an entry's name in bytes, including its padding.
    width: int = 0

    @property
    def is_entry(self) -> bool:
        return self.kind == "entry"

    @property
    def is_malformed(self) -> bool:
        return self.kind == "malformed"


def code_of(text: str) -> str:
    """Returns a line without its comments. Code beyond `LINE_CHARACTERS` is replaced by an ellipsis."""
    return _uncommented(text if len(text) <= LINE_CHARACTERS else text[:LINE_CHARACTERS] + "…")


@lru_cache(maxsize=65536)
def _uncommented(text: str) -> str:
    return without_comments(text).strip()


def read_line(text: str) -> Line:
    return _read_code(code_of(text))


@lru_cache(maxsize=65536)
def _read_code(code: str) -> Line:
    if is_directive(code):
        return Line("condition")
    if not (match := _LINE.fullmatch(code)):
        return Line("malformed" if code else "blank")
    if match["entry"]:
        name = string_value(match["name"]).rstrip() if match["name"] else DEFAULT
        values = ",".join(value.strip() for value in match["values"].split(","))
        return Line("entry", name, values, len(string_bytes(match["name"] or "")))
    if match["architecture"]:
        return Line("architecture", string_value(match["architecture_name"]) or DEFAULT)
    if match["vendor"]:
        return Line("vendor", string_value(match["vendor_name"]), TYPE_CONSTANTS[match["type"]])
    if match["head"]:
        names = " ".join(map(string_value, re.findall(STRING, match["names"])))
        return Line("head", names, f"{string_value(match['kernel'])} {match['precision']}")
    return Line("bracket", "".join(code.split())) if match["bracket"] else Line("other")
