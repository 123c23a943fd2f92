"""Handles C++ comments and string literals for the readers of tables, patches and TVM tags."""

import re

STRING = r'"(?:[^"\\\n]++|\\.)*+"'
# Also matches an unclosed string. Otherwise a search would restart at each escaped quote in it, in quadratic time.
STRING_OR_ITS_START = f"{STRING}?"

_IGNORED = re.compile(rf"((?:[^\"/]++|{STRING_OR_ITS_START})++)|//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_ESCAPE = re.compile(rb"\\([0-7]{1,3}|x[0-9a-fA-F]{1,2}|.)", re.DOTALL)
_CONTROLS = {b"n": b"\n", b"t": b"\t", b"r": b"\r"}


def without_comments(text: str) -> str:
    """Returns the text with its comments blanked out. Line numbers do not change."""
    return _IGNORED.sub(lambda match: match[1] or " " + "\n" * match[0].count("\n"), text)


def hides_next_line(line: str) -> bool:
    """Returns whether a line leaves a comment open, or ends in a backslash that joins the next line to it."""
    return line.rstrip().endswith("\\") or not without_comments(f"{line}\n;").endswith(";")


def without_strings(text: str) -> str:
    return re.sub(STRING_OR_ITS_START, "", text)


def _unescape(match: re.Match[bytes]) -> bytes:
    code = match[1]
    if code[0] in b"01234567":
        return bytes([int(code, 8) & 0xFF])
    if code.startswith(b"x") and len(code) > 1:
        return bytes([int(code.removeprefix(b"x"), 16)])
    return _CONTROLS.get(code, code)


def string_bytes(literals: str) -> bytes:
    return b"".join(_ESCAPE.sub(_unescape, piece[1:-1].encode()) for piece in re.findall(STRING, literals))


def string_value(literals: str) -> str:
    """Returns the value of a string literal. Adjacent literals are concatenated, as in C++."""
    if literals.count('"') == 2 and "\\" not in literals:
        return literals[1:-1]
    return string_bytes(literals).decode(errors="replace")
