"""Changed lines of a table file whose effect no row of the review shows, and which must not pass as harmless."""

from collections import Counter
from collections.abc import Iterator, Sequence

from etl.readers.cpp_source import hides_next_line
from etl.readers.patches import ADDED, CONTEXT, REMOVED, FileDiff, Hunk, HunkLine
from etl.readers.table_lines import code_of, read_line
from etl.wording import excerpt

_GROUPING = ("vendor", "architecture", "bracket")


def _code(line: HunkLine) -> str:
    return "".join(code_of(line.text).split())


def _without_counterpart(lines: Sequence[HunkLine]) -> list[HunkLine]:
    """The added lines, then the removed ones, but for those that only change their spacing or their comment."""
    added, removed = (Counter(_code(line) for line in lines if line.mark == mark) for mark in (ADDED, REMOVED))
    changed = [line for line in lines if hides_next_line(line.text) or added[_code(line)] != removed[_code(line)]]
    return sorted(changed, key=lambda line: line.mark != ADDED)


def _unexplained(hunk: Hunk, is_exact: bool) -> list[HunkLine]:
    changed = _without_counterpart([line for line in hunk.lines if line.mark != CONTEXT])
    # A group's lines come and go with its entries. Alone, they move entries that only the whole file shows.
    explains_groups = is_exact or any(read_line(line.text).is_entry for line in changed)
    explained = {"entry", "blank", *(_GROUPING if explains_groups else ())}
    if is_exact:
        explained.add("malformed")  # the file was read whole, so it is a piece of a longer statement
    return [line for line in changed if read_line(line.text).kind not in explained or hides_next_line(line.text)]


def unjudged(diff: FileDiff, is_exact: bool) -> Iterator[str]:
    """At most one message for a file, which names its first such line."""
    if not diff.hunks:
        yield f"{diff.path} is renamed, or changed in a way that shows no lines"
    elif not diff.is_new and not diff.is_deleted:
        lines = [line for hunk in diff.hunks for line in _unexplained(hunk, is_exact)]
        if lines:
            number, text = lines[0].number, excerpt(lines[0].text.strip())
            yield f"line {number}, {diff.path}: {text} is no entry, and can affect entries that the patch does not show"
