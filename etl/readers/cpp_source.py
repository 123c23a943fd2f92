"""The lexical side of C++ that several readers share: comments and string literals."""

import re

STRING = r'"(?:[^"\\\n]++|\\.)*+"'
# Takes an unclosed string in one step. Otherwise a search starts again at each escaped quote inside it.
STRING_OR_ITS_START = f"{STRING}?"

_IGNORED = re.compile(rf"((?:[^\"/]++|{STRING_OR_ITS_START})++)|//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_ESCAPE = re.compile(rb"\\([0-7]{1,3}|x[0-9a-fA-F]{1,2}|.)", re.DOTALL)
_CONTROLS = {b"n": b"\n", b"t": b"\t", b"r": b"\r"}


def without_comments(text: str) -> str:
    """The text with its comments blanked; every line keeps its number."""
    return _IGNORED.sub(lambda match: match[1] or " " + "\n" * match[0].count("\n"), text)


def hides_next_line(line: str) -> bool:
    """Whether a line leaves a comment open, or joins the next line to itself."""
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
    """The value of one string literal, or of adjacent ones, which a formatter makes of a long one."""
    if literals.count('"') == 2 and "\\" not in literals:
        return literals[1:-1]
    return string_bytes(literals).decode(errors="replace")
