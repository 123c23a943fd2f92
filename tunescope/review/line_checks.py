"""Checks the changed lines of a diff, for those that are malformed and those that a person has to check by hand."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate, zip_longest

from etl.clblast.layout import VALUES
from etl.clblast.names import NAME_LENGTH
from etl.readers.cpp_source import STRING, hides_next_line
from etl.readers.patches import ADDED, CONTEXT, REMOVED, FileDiff, Hunk, HunkLine
from etl.readers.table_lines import code_of, read_line
from etl.records import Entry
from etl.wording import excerpt

_GROUPING = ("vendor", "architecture", "bracket")


def overfull(diff: FileDiff) -> Iterator[str]:
    """Yields a message for each added entry whose name or values are too long for CLBlast's arrays.

    The table reader accepts such entries, so exactly placed diffs need this check too.
    """
    for hunk in diff.hunks:
        most_values = max([VALUES, *(read_line(line.text).detail.count(",") + 1 for line in hunk.side(REMOVED))])
        for source in hunk.lines:
            if source.mark != ADDED or not (line := read_line(source.text)).is_entry:
                continue
            where = f"line {source.number}, {diff.path}"
            if line.width > NAME_LENGTH:
                yield f"{where}: the name has {line.width} bytes with its padding, and only {NAME_LENGTH} compile"
            if len(line.detail.strip(",").split(",")) > most_values:
                yield f"{where}: the entry has more than {most_values} values"


def _fault(text: str, following: str) -> str:
    line = read_line(text)
    if not line.is_entry:
        return f"{excerpt(text.strip())} is not a line of a table" if line.is_malformed else ""
    if not line.name:
        return f"a device name must have 1 to {NAME_LENGTH} characters"
    if read_line(following).is_entry and not code_of(text).endswith(","):
        return "the entry lacks the comma at its end"
    return ""


def _braces_opened(line: HunkLine) -> int:
    if read_line(line.text).is_malformed:  # it is reported separately
        return 0
    code = re.sub(STRING, "", code_of(line.text))
    return code.count("{") - code.count("}")


def is_self_contained(hunk: Hunk) -> bool:
    """Returns whether each side of a hunk closes just the blocks that it opens."""
    for mark in (REMOVED, ADDED):
        depths = [0, *accumulate(map(_braces_opened, hunk.side(mark)))]
        if min(depths) or depths[-1]:
            return False
    return True


def malformed(diff: FileDiff, after: Sequence[Entry], counts_braces: bool = True) -> Iterator[str]:
    """Yields a message for each change that would not compile, or that would hide an entry from the lookup.

    `after` holds the entries after the patch whose vendor and architecture are known.
    """
    yield from overfull(diff)
    balance = 0
    for hunk in diff.hunks:
        new = hunk.side(ADDED)
        for line, following in zip_longest(new, new[1:]):
            if line.mark == ADDED and (fault := _fault(line.text, following.text if following else "")):
                yield f"line {line.number}, {diff.path}: {fault}"
        balance += sum(_braces_opened(line) for line in hunk.lines if line.mark == ADDED)
        balance -= sum(_braces_opened(line) for line in hunk.lines if line.mark == REMOVED)
    if balance and counts_braces:
        yield f"{diff.path}: the patch leaves the braces unbalanced"
    for owner, times in Counter(entry.owner for entry in after).items():
        if times > 1:
            yield f"{diff.path}: {excerpt(owner.device)} is listed twice"


def _code(line: HunkLine) -> str:
    return "".join(code_of(line.text).split())


def _without_counterpart(lines: Sequence[HunkLine]) -> list[HunkLine]:
    """Returns the lines that really change the code, with the added ones before the removed ones.

    A line that only moves, or changes only in its spacing or comment, is left out.
    """
    added, removed = (Counter(_code(line) for line in lines if line.mark == mark) for mark in (ADDED, REMOVED))
    changed = [line for line in lines if hides_next_line(line.text) or added[_code(line)] != removed[_code(line)]]
    return sorted(changed, key=lambda line: line.mark != ADDED)


def _unexplained(hunk: Hunk, is_exact: bool) -> list[HunkLine]:
    """Returns the changed lines of a hunk whose effect does not appear as a changed entry."""
    changed = _without_counterpart([line for line in hunk.lines if line.mark != CONTEXT])
    # Vendor, architecture and bracket lines normally change together with entries. If they change alone, they move
    # entries to another group, which can be seen only in the whole file.
    explains_groups = is_exact or any(read_line(line.text).is_entry for line in changed)
    explained = {"entry", "blank", *(_GROUPING if explains_groups else ())}
    if is_exact:
        explained.add("malformed")  # the whole file parsed, so such a line is part of a longer statement
    return [line for line in changed if read_line(line.text).kind not in explained or hides_next_line(line.text)]


def unjudged(diff: FileDiff, is_exact: bool) -> Iterator[str]:
    """Yields a message if the diff has a change that the review cannot judge. It names the first such line only."""
    if not diff.hunks:
        yield f"{diff.path} is renamed, or changed in a way that shows no lines"
    elif not diff.is_new and not diff.is_deleted:
        lines = [line for hunk in diff.hunks for line in _unexplained(hunk, is_exact)]
        if lines:
            number, text = lines[0].number, excerpt(lines[0].text.strip())
            yield f"line {number}, {diff.path}: {text} is not an entry, and may affect entries outside the patch"
