"""What would not compile, or not be found, as far as the hunks of a diff show."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from etl.clblast.layout import VALUES
from etl.clblast.names import NAME_LENGTH
from etl.readers.cpp_source import STRING
from etl.readers.patches import ADDED, REMOVED, FileDiff, HunkLine
from etl.readers.table_lines import code_of, read_line
from etl.records import Entry
from etl.wording import excerpt


def overfull(diff: FileDiff) -> Iterator[str]:
    """A message per added entry that does not fit CLBlast's arrays. Reading a whole table does not mind those."""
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
    if read_line(line.text).is_malformed:  # it is reported on its own
        return 0
    code = re.sub(STRING, "", code_of(line.text))
    return code.count("{") - code.count("}")


def malformed(diff: FileDiff, after: Sequence[Entry]) -> Iterator[str]:
    """A message per fault. `after` holds the placed entries of the new side."""
    yield from overfull(diff)
    balance = 0
    for hunk in diff.hunks:
        new = hunk.side(ADDED)
        for line, following in zip_longest(new, new[1:]):
            if line.mark == ADDED and (fault := _fault(line.text, following.text if following else "")):
                yield f"line {line.number}, {diff.path}: {fault}"
        balance += sum(_braces_opened(line) for line in hunk.lines if line.mark == ADDED)
        balance -= sum(_braces_opened(line) for line in hunk.lines if line.mark == REMOVED)
    if balance:
        yield f"{diff.path}: the patch leaves the braces unbalanced"
    for owner, times in Counter(entry.owner for entry in after).items():
        if times > 1:
            yield f"{diff.path}: {excerpt(owner.device)} is listed twice"
