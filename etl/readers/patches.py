"""Reads unified diffs, including those that a mail program or a web page has mangled.

The input is untrusted, so every regular expression here must run in linear time.
"""

import email.parser
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

from etl.clblast.layout import table_at
from etl.errors import InputError, LimitError
from etl.readers.cpp_source import without_strings
from etl.readers.table_lines import LINE, read_line
from etl.readers.text import line_at

# What a hunk's line starts with.
CONTEXT, ADDED, REMOVED = " ", "+", "-"
_MARKS = (CONTEXT, ADDED, REMOVED)
_NO_FILE = "/dev/null"
# Paths are limited in length, because each finding about a file repeats its path.
PATH_CHARACTERS = 1000

_HUNK = r"@@ -(?P<old_start>\d{1,9})(?:,(?P<old_count>\d{1,9}))?\s++\+\d{1,9}(?:,(?P<new_count>\d{1,9}))?\s++@@"
_HUNK_START = re.compile(f"^{_HUNK}", re.MULTILINE)
_NAMES = r"^---\s++(?P<old>\S++)[^\n]*+\n\+\+\+\s++(?P<new>\S++)"
_FILE_START = re.compile(rf"^diff --git\s++(?P<git_old>\S++)\s++(?P<git_new>\S++)|{_NAMES}", re.MULTILINE)
_BLOBS = re.compile(r"^index ([0-9a-f]{4,}+)\.\.([0-9a-f]{4,}+)", re.MULTILINE)
_NO_HUNKS = re.compile(r"^(?:rename |copy |old mode|new file|deleted file|Binary files|GIT binary)", re.MULTILINE)

_ENCODED = re.compile(r"^Content-Transfer-Encoding: *+(?:quoted-printable|base64)", re.MULTILINE | re.IGNORECASE)
_BOUNDARY = re.compile(r'boundary=(?:"([^"\n]{1,70})"|([^\s";]{1,70}))', re.IGNORECASE)
_LETTER_START = re.compile(r"From \S++ ")
_COLOUR = re.compile(r"\x1b\[[\d;]*+m")
_QUOTED_START = re.compile(r"^([> \t]++)(?:diff --git |--- )", re.MULTILINE)
_RUN_TOGETHER = re.compile(rf" (?=diff --git |index [0-9a-f]++\.\.|--- [a/]|\+\+\+ [b/]|{_HUNK})")

_WORD_MARKS = re.compile(r"\{\+(?:(?!\{\+).)+?\+\}|\[-(?:(?!\[-).)+?-\]")
_WORD_DIFF = (
    "is a word diff, which does not show whole lines before and after. "
    "Make the patch again without --word-diff or --color-words"
)

_HEADING = re.compile(r"\s*+(?:const DatabaseEntry \w++ = \{|namespace \w++ \{)?")
# Without line breaks, a comment is assumed to end before text that can only start a new line: the +/- marks of any
# blank lines, followed by one of these openings.
_OPENING = r"kDeviceType|//|#include |#if|#el|#endif|namespace \w++ \{|\} // namespace|const Data"
_COMMENT_END = rf"(?: [+-])*(?: [+-]? ?(?:{_OPENING})|$)"
# If a comment does not end before a run of marks, it cannot end inside it, so the run is skipped in one step.
_COMMENT = rf"//(?:(?!{_COMMENT_END})(?:(?: [+-])++|.))*+"
_PIECE = re.compile(rf" ?(?P<mark>[+-])?(?P<text>(?<=[+-])(?= [+-]|$)| ?(?:(?:{LINE})(?: {_COMMENT})?|{_COMMENT}))")
# Unchanged blank lines disappear with the line breaks. A table file has at most this many in a row.
_MOST_LOST_BLANKS = 2


class HunkLine(NamedTuple):
    mark: str
    text: str
    # The line number in the patch.
    number: int


@dataclass(frozen=True)
class Hunk:
    old_start: int
    old_count: int
    lines: list[HunkLine]

    @property
    def first_old_line(self) -> int:
        """The number of the first old line. Without old lines, `old_start` is the line that the hunk follows."""
        return self.old_start if self.old_count else self.old_start + 1

    @property
    def next_old_line(self) -> int:
        return self.first_old_line + self.old_count

    def side(self, mark: str) -> list[HunkLine]:
        """Returns the lines of the old file (`REMOVED`) or of the new one (`ADDED`)."""
        return [line for line in self.lines if line.mark in (CONTEXT, mark)]


@dataclass(frozen=True)
class FileDiff:
    path: str
    old_blob: str
    new_blob: str
    is_new: bool
    is_deleted: bool
    hunks: list[Hunk]
    # The name of the patch that holds this diff, for messages.
    patch_name: str = ""

    @property
    def lacks_context(self) -> bool:
        """Whether this changes part of a file and shows no unchanged line, as the output of `git diff -U0` does."""
        is_whole = self.is_new or self.is_deleted
        return not is_whole and not any(line.mark == CONTEXT for hunk in self.hunks for line in hunk.lines)


def _mail_parts(text: str) -> Iterator[str]:
    """Yields each message and attachment with its headers. The `email` package takes quadratic time on nested parts."""
    boundaries = {f"--{quoted or bare}" for quoted, bare in _BOUNDARY.findall(text)}
    dividers = boundaries | {f"{boundary}--" for boundary in boundaries}
    lines: list[str] = []
    for line in text.split("\n"):
        if _LETTER_START.match(line) or line.rstrip() in dividers:
            yield "\n".join([*lines, ""])
            lines = []
        else:
            lines.append(line)
    yield "\n".join(lines)


def _body(part: str, may_be_forwarded: bool = True) -> str:
    message = email.parser.BytesHeaderParser().parsebytes(part.encode())
    payload = message.get_payload(decode=True)
    if not isinstance(payload, bytes) or message.get_content_type() == "text/html":
        return ""
    body = payload.decode(errors="replace").replace("\r\n", "\n")
    if may_be_forwarded and message.get_content_type() == "message/rfc822":
        return _body(body, may_be_forwarded=False)
    return body


def _decoded_mail(text: str) -> str:
    return "\n".join(filter(str.strip, map(_body, _mail_parts(text)))) if _ENCODED.search(text) else text


def _unquoted(text: str) -> list[str]:
    """Returns the lines without the prefix that a quoted reply or an indented code block adds."""
    lines = text.split("\n")
    if _FILE_START.search(text) or not (start := _QUOTED_START.search(text)):
        return lines
    prefix, empty_line = start[1], start[1].rstrip()
    return ["" if line == empty_line else line.removeprefix(prefix) for line in lines]


def _is_whole_diff(line: str) -> bool:
    """Returns whether this line is a whole diff whose line breaks a web page removed."""
    return not line.startswith(_MARKS) and "diff --git " in line and " @@ -" in line


def _repaired(text: str) -> str:
    lines = _unquoted(_COLOUR.sub("", _decoded_mail(text)).replace("\xa0", " "))
    return "\n".join(_RUN_TOGETHER.sub("\n", line) if _is_whole_diff(line) else line for line in lines)


class _Counts(NamedTuple):
    """How many lines a hunk has of the old file and of the new one."""

    old: int = 0
    new: int = 0

    def plus(self, mark: str) -> "_Counts":
        return _Counts(self.old if mark == ADDED else self.old + 1, self.new if mark == REMOVED else self.new + 1)


def _counts(lines: list[HunkLine]) -> _Counts:
    return _Counts(sum(line.mark != ADDED for line in lines), sum(line.mark != REMOVED for line in lines))


@dataclass(frozen=True)
class _RawHunk:
    """A hunk's header, and all text from there to the next header."""

    old_start: int
    wanted: _Counts
    # The header's line in the patch.
    number: int
    # The text after the header's closing @@, including the rest of that line.
    body: str
    ends_the_patch: bool

    @property
    def body_lines(self) -> list[str]:
        _heading, *lines = self.body.removesuffix("\n").split("\n")
        return lines


def _by_lines(raw: _RawHunk) -> list[HunkLine]:
    """Reads a hunk that still has its line breaks. A line without a mark was wrapped or lost its leading space."""
    body, wanted = raw.body_lines, raw.wanted
    keeps_spaces = not wanted.old or not wanted.new or any(line.startswith(CONTEXT) for line in body[: wanted.old + 1])
    # The mark, the wrapped fragments and the number of each line.
    wrapped: list[tuple[str, list[str], int]] = []
    fragments: list[str] = []
    counted = _Counts()
    for number, line in enumerate(body, raw.number + 1):
        is_marked = line.startswith(_MARKS)
        if line.startswith("\\"):  # "\ No newline at end of file"
            continue
        if keeps_spaces and line and not is_marked:
            if counted == wanted and not (fragments and fragments[-1].endswith(" ")):
                break
            fragments.append(line)
            continue
        mark = line[0] if is_marked else CONTEXT
        counted = counted.plus(mark)
        if counted.old > wanted.old or counted.new > wanted.new:
            break
        fragments = [line.removeprefix(mark)]
        wrapped.append((mark, fragments, number))
    return [HunkLine(mark, "".join(fragments), number) for mark, fragments, number in wrapped]


def _pieces(text: str, number: int, starts_in_vendor: bool) -> Iterator[HunkLine]:
    """Splits table text that lost its line breaks into lines.

    `} },` is ambiguous. It is normally one line that closes an architecture, but straight after such a line it is the
    two lines that close a vendor.
    """
    heading = _HEADING.match(text)
    position = heading.end() if heading else 0
    after_architecture = dict.fromkeys((REMOVED, ADDED), starts_in_vendor)
    while (piece := _PIECE.match(text, position)) and piece.end() > position:
        mark, line, position = piece["mark"] or CONTEXT, piece["text"], piece.end()
        if piece["bracket"] == "} }," and after_architecture[ADDED if mark == ADDED else REMOVED]:
            line, position = "}", piece.start("bracket") + 1
        for side in (REMOVED, ADDED):
            if mark in (CONTEXT, side):
                after_architecture[side] = line.strip() == "} },"
        yield HunkLine(mark, line, number)


def _by_pieces(raw: _RawHunk) -> list[HunkLine] | None:
    """Rebuilds the lines of a table hunk that lost its line breaks. Returns None if they do not fit the header."""
    for starts_in_vendor in (False, True):
        lines, counted = [], _Counts()
        for line in _pieces(" ".join(raw.body.split()), raw.number, starts_in_vendor):
            lines.append(line)
            counted = counted.plus(line.mark)
            if counted == raw.wanted:
                return lines
        # Blank lines only occur above and below the table.
        has_blanks = any(read_line(line.text).kind == "other" or line.text.strip() == "};" for line in lines)
        lost = raw.wanted.old - counted.old
        if has_blanks and lost == raw.wanted.new - counted.new and 0 < lost <= _MOST_LOST_BLANKS:
            return lines
    return None


def _rebuilt_table_lines(raw: _RawHunk, lines: list[HunkLine]) -> list[HunkLine] | None:
    """Returns the hunk's lines rebuilt from the table grammar, or None if `lines` look intact or rebuilding fails."""
    if _counts(lines) != raw.wanted:
        return _by_pieces(raw)
    # If every line is present and marked, keep the lines as they are, so that a malformed one is reported.
    lost_marks = any(line and not line.startswith((*_MARKS, "\\")) for line in raw.body_lines[: len(lines)])
    return _by_pieces(raw) if lost_marks and any(read_line(line.text).is_malformed for line in lines) else None


def _has_changes(lines: list[HunkLine]) -> bool:
    return any(line.mark != CONTEXT for line in lines)


def _is_marked_word_diff(raw: _RawHunk, lines: list[HunkLine]) -> bool:
    """Returns whether a hunk is git's plain or porcelain word diff. `lines` is the hunk read as an ordinary diff."""
    adds_up = _counts(lines) == raw.wanted
    # The porcelain form puts a "~" line after each line. `_by_lines` joins all but the last to the line before.
    if "~" in raw.body_lines and (not adds_up or len(lines) == 1 or any(line.text.endswith("~") for line in lines)):
        return True
    if adds_up and _has_changes(lines):
        return False
    return bool(_WORD_MARKS.search(without_strings(raw.body)))


def _is_unmarked_word_diff(raw: _RawHunk, lines: list[HunkLine]) -> bool:
    """Returns whether a hunk is a --color-words diff, which marks no line as changed.

    An ordinary hunk has no changed lines only if it is truncated.
    """
    return not _has_changes(lines) and (len(raw.body_lines) >= max(raw.wanted) or bool(_WORD_MARKS.search(raw.body)))


def _ends_inside_a_table_line(raw: _RawHunk, lines: list[HunkLine]) -> bool:
    if not raw.ends_the_patch or raw.body.endswith("\n") or not lines:
        return False
    last = lines[-1].text.strip()
    return raw.body.rstrip().endswith(last) and (read_line(last).is_malformed or last in ("", "{"))


def _cut_off(raw: _RawHunk, file: str) -> InputError:
    if not raw.ends_the_patch:
        cause = "this hunk is cut off or damaged: its lines do not add up to the counts in its header"
        return InputError(file, cause, raw.number)
    where = "" if raw.body.endswith("\n") else " in the middle of a line"
    last_line = raw.number + raw.body.rstrip().count("\n")
    return InputError(file, f"the diff is cut off{where}: its last hunk is incomplete", last_line)


def _hunk(raw: _RawHunk, file: str, is_table: bool) -> Hunk:
    lines = _by_lines(raw)
    if _is_marked_word_diff(raw, lines):
        raise InputError(file, _WORD_DIFF, raw.number)
    is_whole = _counts(lines) == raw.wanted
    if is_table and (rebuilt := _rebuilt_table_lines(raw, lines)):
        lines, is_whole = rebuilt, True
    if _is_unmarked_word_diff(raw, lines):
        raise InputError(file, _WORD_DIFF, raw.number)
    if not is_whole or (is_table and _ends_inside_a_table_line(raw, lines)):
        raise _cut_off(raw, file)
    return Hunk(raw.old_start, raw.wanted.old, lines)


def _raw_hunks(text: str, number: int, ends_the_patch: bool) -> Iterator[_RawHunk]:
    """Yields the hunks in one file's part of the patch, which starts on line `number`."""
    headers, position = list(_HUNK_START.finditer(text)), 0
    for header, following in zip_longest(headers, headers[1:]):
        number, position = number + text.count("\n", position, header.start()), header.start()
        yield _RawHunk(
            old_start=int(header["old_start"]),
            wanted=_Counts(int(header["old_count"] or 1), int(header["new_count"] or 1)),
            number=number,
            body=text[header.end() : following.start() if following else len(text)],
            ends_the_patch=ends_the_patch and not following,
        )


def is_table_path(path: str) -> bool:
    """Returns whether a path is a table file. Up to 1.2.0, two kernels had theirs directly in database/kernels."""
    return bool(table_at(path) or re.search(r"(?:^|/)database/kernels/[^/]+\.hpp$", path))


def _file_diff(start: re.Match[str], end: int, number: int, file: str) -> FileDiff:
    """Reads the diff of one file. `start` matched its header, on line `number` of the patch."""
    text = start.string[start.start() : end]
    first_hunk = _HUNK_START.search(text)
    header = text[: first_hunk.start()] if first_hunk else text
    if not first_hunk and not _NO_HUNKS.search(header):
        raise InputError(file, "the diff is cut off: this file has no hunks", number)
    names = re.search(_NAMES, header, re.MULTILINE) or start
    old, new = names.group("old", "new") if names["old"] else start.group("git_old", "git_new")
    path = re.sub(r"^[ab]/", "", (old if new == _NO_FILE else new).strip('"'))
    if len(path) > PATH_CHARACTERS:
        raise LimitError(file, f"names a file beyond the limit of {PATH_CHARACTERS:,} characters for a path", number)
    blobs = _BLOBS.search(header)
    old_blob, new_blob = blobs.groups() if blobs else ("", "")
    is_table = is_table_path(path)
    hunks = [_hunk(raw, file, is_table) for raw in _raw_hunks(text, number, end == len(start.string))]
    return FileDiff(
        path, old_blob, new_blob, is_new=old == _NO_FILE, is_deleted=new == _NO_FILE, hunks=hunks, patch_name=file
    )


def _file_starts(text: str) -> Iterator[re.Match[str]]:
    previous = None
    for match in _FILE_START.finditer(text):
        # After "diff --git", the two names are part of the same header.
        continues_header = (
            match["old"] and previous and previous["git_old"] and "\n@@" not in text[previous.end() : match.start()]
        )
        if not continues_header:
            yield match
        previous = match


def _ends_inside_a_header(text: str) -> bool:
    _, _, last_line = text.rpartition("\n")
    if last_line.startswith("@"):
        return not _HUNK_START.match(last_line)
    return bool(last_line) and ("diff --git a/".startswith(last_line) or last_line.startswith("diff --git"))


def read_patch(text: str, file: str) -> list[FileDiff]:
    """Returns the diff of each file in a patch or a series of patches, in order."""
    text = _repaired(text)
    starts = list(_file_starts(text))
    if not starts:
        cause = "has hunks, but not the lines that name their file" if _HUNK_START.search(text) else "has no diff in it"
        raise InputError(file, f"{cause}. Expected the output of git diff or git format-patch")
    diffs, number = [], line_at(text, starts[0].start())
    for start, following in zip_longest(starts, starts[1:]):
        end = following.start() if following else len(text)
        diffs.append(_file_diff(start, end, number, file))
        number += text.count("\n", start.start(), end)
    if _ends_inside_a_header(text):
        raise InputError(file, "the diff is cut off in the middle of a line", line_at(text, len(text)))
    return diffs
