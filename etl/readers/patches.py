"""Unified diffs, as git writes them and as mail and web pages leave them."""

import email
import email.policy
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from etl.clblast.layout import table_at
from etl.errors import InputError
from etl.readers.cpp_source import STRING
from etl.readers.table_lines import LINE, read_line
from etl.readers.text import line_at

_MARKS = (" ", "+", "-")
_HUNK = r"@@ -(?P<old_start>\d{1,9})(?:,(?P<old_count>\d{1,9}))?\s+\+\d{1,9}(?:,(?P<new_count>\d{1,9}))?\s+@@"
_HUNK_START = re.compile(f"^{_HUNK}", re.MULTILINE)
_NAMES = r"^---\s+(?P<old>\S+)[^\n]*\n\+\+\+\s+(?P<new>\S+)"
_FILE_START = re.compile(rf"^diff --git\s+(?P<git_old>\S+)\s+(?P<git_new>\S+)|{_NAMES}", re.MULTILINE)
_RUN_TOGETHER = re.compile(rf" (?=diff --git |index [0-9a-f]+\.\.|--- [a/]|\+\+\+ [b/]|{_HUNK})")
_NO_HUNKS = re.compile(r"^(?:rename |copy |old mode|new file|deleted file|Binary files|GIT binary)", re.MULTILINE)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_WORD_MARKS = re.compile(r"\{\+.+?\+\}|\[-.+?-\]")
_PORCELAIN = re.compile(r"^~$", re.MULTILINE)
_WORD_DIFF = (
    "is a word diff, which does not show whole lines before and after. "
    "Make the patch again without --word-diff or --color-words"
)
_HEADING = re.compile(r"\s*(?:const DatabaseEntry \w+ = \{|namespace \w+ \{)?")
# A comment runs up to the next thing that only a new line can be: blank lines' marks, then a known opening.
_COMMENT = (
    r"//.*?(?=(?: [+-])* [+-]? ?(?:kDeviceType|//|#include |namespace \w+ \{|\} // namespace|const Data)|(?: [+-])*$)"
)
_PIECE = re.compile(rf" ?(?P<mark>[+-])?(?P<text>(?<=[+-])(?= [+-]|$)| ?(?:(?:{LINE})(?: {_COMMENT})?|{_COMMENT}))")


class HunkLine(NamedTuple):
    mark: str
    text: str
    # Its line in the patch.
    number: int


@dataclass(frozen=True)
class Hunk:
    old_start: int
    old_count: int
    lines: list[HunkLine]

    def side(self, mark: str) -> list[HunkLine]:
        """The lines of the old file ("-") or of the new one ("+")."""
        return [line for line in self.lines if line.mark in (" ", mark)]


@dataclass(frozen=True)
class FileDiff:
    path: str
    old_blob: str
    new_blob: str
    is_new: bool
    is_deleted: bool
    hunks: list[Hunk]


def _decoded_mail(text: str) -> str:
    if not re.search(r"^Content-Transfer-Encoding: *(?:quoted-printable|base64)", text, re.MULTILINE | re.IGNORECASE):
        return text
    parts = []
    for letter in filter(str.strip, re.split(r"^From \S+ .*\n", text, flags=re.MULTILINE)):
        for part in email.message_from_bytes(letter.encode(), policy=email.policy.compat32).walk():
            if isinstance(body := part.get_payload(decode=True), bytes) and part.get_content_type() != "text/html":
                parts.append(body.decode(errors="replace").replace("\r\n", "\n"))
    return "\n".join(parts)


def _repaired(text: str) -> str:
    text = _COLOUR.sub("", _decoded_mail(text)).replace("\xa0", " ")
    # A reply quotes every line, and a Markdown code block may indent it.
    if not _FILE_START.search(text) and (prefix := re.search(r"^([> \t]+)(?:diff --git |--- )", text, re.MULTILINE)):
        text = re.sub(rf"^(?:{prefix[1]}|{prefix[1].rstrip()}$)", "", text, flags=re.MULTILINE)
    return "\n".join(_RUN_TOGETHER.sub("\n", line) if _is_whole_diff(line) else line for line in text.split("\n"))


def _is_whole_diff(line: str) -> bool:
    """Whether a web page ran a diff together into this line."""
    return not line.startswith(_MARKS) and "diff --git " in line and " @@ -" in line


class _Counts(NamedTuple):
    """How many lines a hunk has of the old file and of the new one."""

    old: int = 0
    new: int = 0

    def plus(self, mark: str) -> "_Counts":
        return _Counts(self.old if mark == "+" else self.old + 1, self.new if mark == "-" else self.new + 1)


def _counts(lines: list[HunkLine]) -> _Counts:
    return _Counts(sum(line.mark != "+" for line in lines), sum(line.mark != "-" for line in lines))


def _by_lines(body: list[str], first: int, wanted: _Counts) -> list[HunkLine]:
    """A hunk's lines where its line breaks survived. One with no mark was wrapped, or lost its indentation."""
    keeps_spaces = 0 in wanted or any(line.startswith(" ") for line in body[: wanted.old + 1])
    lines: list[HunkLine] = []
    counted = _Counts()
    for number, line in enumerate(body, first):
        is_marked = line.startswith(_MARKS)
        if line.startswith("\\"):
            continue
        if keeps_spaces and line and not is_marked:
            if counted == wanted and not (lines and lines[-1].text.endswith(" ")):
                break
            if lines:
                lines[-1] = lines[-1]._replace(text=lines[-1].text + line)
            continue
        mark, text = (line[0], line[1:]) if is_marked else (" ", line)
        counted = counted.plus(mark)
        if counted.old > wanted.old or counted.new > wanted.new:
            break
        lines.append(HunkLine(mark, text, number))
    return lines


def _pieces(text: str, number: int, starts_in_vendor: bool) -> Iterator[HunkLine]:
    """Run together, `} },` closes an architecture, or is the two lines that close a vendor after that."""
    heading = _HEADING.match(text)
    position, after_architecture = heading.end() if heading else 0, dict.fromkeys("-+", starts_in_vendor)
    while (piece := _PIECE.match(text, position)) and piece.end() > position:
        mark, line, position = piece["mark"] or " ", piece["text"], piece.end()
        sides = "-+" if mark == " " else mark
        if piece["bracket"] == "} }," and after_architecture[sides[0]]:
            line, position = "}", piece.start("bracket") + 1
        after_architecture |= dict.fromkeys(sides, line.strip() == "} },")
        yield HunkLine(mark, line, number)


def _by_pieces(body: str, number: int, wanted: _Counts) -> list[HunkLine] | None:
    """A table hunk's lines, found by their grammar where the line breaks are lost."""
    for starts_in_vendor in (False, True):
        lines, counted = [], _Counts()
        for line in _pieces(" ".join(body.split()), number, starts_in_vendor):
            lines.append(line)
            counted = counted.plus(line.mark)
            if counted == wanted:
                return lines
        # Unchanged blank lines are lost too. They only occur above and below the table.
        has_blanks = any(read_line(line.text).kind == "other" or line.text.strip() == "};" for line in lines)
        if has_blanks and 0 < wanted.old - counted.old == wanted.new - counted.new <= 2:
            return lines
    return None


def _has_changes(lines: list[HunkLine]) -> bool:
    return any(line.mark != " " for line in lines)


def _has_word_marks(body: str, lines: list[HunkLine], wanted: _Counts) -> bool:
    """Whether a hunk is git's plain or porcelain word diff. `lines` is what it gave when read as an ordinary one."""
    # The porcelain form ends each line of the file with a line that is only "~", which reads as a wrapped end.
    if _PORCELAIN.search(body) and (_counts(lines) != wanted or any(line.text.endswith("~") for line in lines)):
        return True
    is_ordinary = _counts(lines) == wanted and _has_changes(lines)
    return not is_ordinary and bool(_WORD_MARKS.search(re.sub(STRING, "", body)))


def _hunk(text: str, start: re.Match[str], end: int, first: int, file: str, is_table: bool) -> Hunk:
    wanted = _Counts(int(start["old_count"] or 1), int(start["new_count"] or 1))
    body = text[start.end() : end]
    raw = body.removesuffix("\n").split("\n")[1:]
    lines = _by_lines(raw, first + 1, wanted)
    if _has_word_marks(body, lines, wanted):
        raise InputError(file, _WORD_DIFF, first)
    is_whole = _counts(lines) == wanted
    if is_table and (not is_whole or any(read_line(line.text).kind == "malformed" for line in lines)):
        pieces = _by_pieces(body, first, wanted)
        # Lines that are all marked and all there are taken as they are, so that a malformed one is seen.
        if pieces and (not is_whole or any(line and line[0] not in " +-\\" for line in raw[: len(lines)])):
            lines, is_whole = pieces, True
    # The coloured form has no marks at all, while an ordinary hunk lacks them only if it is cut off.
    if not _has_changes(lines) and (len(raw) >= max(wanted) or _WORD_MARKS.search(body)):
        raise InputError(file, _WORD_DIFF, first)
    ends_the_text = (
        end == len(text) and not text.endswith("\n") and bool(lines) and text.rstrip().endswith(lines[-1].text.rstrip())
    )
    if is_whole and ends_the_text and is_table:
        is_whole = read_line(lines[-1].text).kind != "malformed" and lines[-1].text.strip() not in ("", "{")
    if is_whole:
        return Hunk(int(start["old_start"]), wanted.old, lines)
    if end == len(text):
        how = "" if text.endswith("\n") else " in the middle of a line"
        raise InputError(
            file, f"the diff is cut off{how}: its last hunk is incomplete", line_at(text, len(text.rstrip()))
        )
    raise InputError(
        file, "this hunk is cut off or damaged: its lines do not add up to the counts in its header", first
    )


def _path(name: str) -> str:
    return re.sub(r"^[ab]/", "", name.strip('"'))


def _file_starts(text: str) -> Iterator[re.Match[str]]:
    previous = None
    for match in _FILE_START.finditer(text):
        # After "diff --git", the two names are part of the same header.
        continues_header = (
            match["old"]
            and previous
            and previous["git_old"]
            and not re.search(r"^@@", text[previous.end() : match.start()], re.MULTILINE)
        )
        if not continues_header:
            yield match
        previous = match


def is_table_path(path: str) -> bool:
    """Up to 1.2.0, two kernels had all of their tables in one file, straight in the folder."""
    return bool(table_at(path) or re.search(r"(?:^|/)database/kernels/[^/]+\.hpp$", path))


def _ends_inside_a_header(text: str) -> bool:
    _, _, last_line = text.rpartition("\n")
    if last_line.startswith("@"):
        return not _HUNK_START.match(last_line)
    return bool(last_line) and ("diff --git a/".startswith(last_line) or last_line.startswith("diff --git"))


def read_patch(text: str, file: str) -> list[FileDiff]:
    """The files of a patch or a series, in order."""
    text = _repaired(text)
    starts = list(_file_starts(text))
    if not starts:
        cause = "has hunks, but not the lines that name their file" if _HUNK_START.search(text) else "has no diff in it"
        raise InputError(file, f"{cause}. Expected the output of git diff or git format-patch")
    diffs, line, counted = [], 1, 0
    for start, end in zip(starts, [*(match.start() for match in starts[1:]), len(text)], strict=True):
        hunk_starts = list(_HUNK_START.finditer(text, start.start(), end))
        edges = [*(match.start() for match in hunk_starts), end]
        header = text[start.start() : edges[0]]
        if not hunk_starts and not _NO_HUNKS.search(header):
            raise InputError(file, "the diff is cut off: this file has no hunks", line_at(text, start.start()))
        names = re.search(_NAMES, header, re.MULTILINE)
        old, new = names.group("old", "new") if names else start.group("git_old", "git_new")
        path = _path(old if new == "/dev/null" else new)
        hunks = []
        for hunk_start, (position, hunk_end) in zip(hunk_starts, pairwise(edges), strict=True):
            line, counted = line + text.count("\n", counted, position), position
            hunks.append(_hunk(text, hunk_start, hunk_end, line, file, is_table_path(path)))
        blobs = re.search(r"^index ([0-9a-f]{4,})\.\.([0-9a-f]{4,})", header, re.MULTILINE)
        old_blob, new_blob = blobs.groups() if blobs else ("", "")
        diffs.append(FileDiff(path, old_blob, new_blob, old == "/dev/null", new == "/dev/null", hunks))
    if _ends_inside_a_header(text):
        raise InputError(file, "the diff is cut off in the middle of a line", line_at(text, len(text)))
    return diffs
