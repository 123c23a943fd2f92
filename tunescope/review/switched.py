"""Rewrites a diff that has `#if 0` or `#if 1` in it as the diff of the lines that are compiled."""

from dataclasses import dataclass, field, replace

from etl.readers.cpp_conditions import Conditions, UnmatchedError
from etl.readers.patches import ADDED, CONTEXT, REMOVED, FileDiff, HunkLine
from etl.readers.table_lines import code_of, read_line
from etl.wording import count, excerpt

_ADVICE = "Load the history, or make the patch with git diff -U1000"


@dataclass
class Switched:
    # A line that is switched off is removed here, and one that is switched on is added. Blank lines stand for the
    # conditions and for lines that were off, so that the old lines keep their numbers.
    diff: FileDiff
    has_conditions: bool = False
    # The indexes of the hunks that are followed by lines which the patch switches off without showing them.
    off_after: set[int] = field(default_factory=set)
    malformed: list[str] = field(default_factory=list)
    # Messages about what is switched outside the hunks. They apply only if the rest of the file is not known.
    warnings: list[str] = field(default_factory=list)


class _Side:
    """Follows the conditions of the old file or of the new one. Lines above the first hunk are assumed to be on."""

    def __init__(self, mark: str, diff: FileDiff) -> None:
        self.mark, self.diff, self.conditions = mark, diff, Conditions()
        # The directives whose `#if` the patch does not show, and the messages about misplaced ones.
        self.unmatched: list[HunkLine] = []
        self.faults: list[str] = []

    def keeps(self, line: HunkLine) -> bool:
        if line.mark not in (CONTEXT, self.mark):
            return False
        try:
            return self.conditions.keeps(code_of(line.text), line.number, self.diff.patch_name)
        except UnmatchedError:
            self.unmatched.append(line)
        except ValueError as error:
            self.faults.append(f"line {line.number}, {self.diff.path}: {error}")
        return False

    @property
    def balance(self) -> int:
        """The number of `#if` lines less the number of `#endif` lines."""
        return self.conditions.depth - sum("endif" in code_of(line.text) for line in self.unmatched)


def _as_compiled(line: HunkLine, was_on: bool, is_on: bool) -> list[HunkLine]:
    if was_on:
        return [line._replace(mark=CONTEXT if is_on else REMOVED)]
    blank = [] if line.mark == ADDED else [HunkLine(CONTEXT, "", line.number)]
    return [*blank, line._replace(mark=ADDED)] if is_on else blank


def resolved(diff: FileDiff) -> Switched:
    """Follows the conditions in a diff. Raises InputError for one that is not 0 or 1."""
    if not any(read_line(line.text).kind == "condition" for hunk in diff.hunks for line in hunk.lines):
        return Switched(diff)
    old, new = _Side(REMOVED, diff), _Side(ADDED, diff)
    switched = Switched(replace(diff, hunks=[]), has_conditions=True)
    for index, hunk in enumerate(diff.hunks):
        lines = [each for line in hunk.lines for each in _as_compiled(line, old.keeps(line), new.keeps(line))]
        switched.diff.hunks.append(replace(hunk, lines=lines))
        undecided = old.conditions.undecided, new.conditions.undecided
        if undecided[0] != undecided[1] and (condition := undecided[1] or undecided[0]):
            raise condition.refusal(diff.patch_name)
        if old.conditions.is_on != new.conditions.is_on and hunk.lines:
            following = diff.hunks[index + 1 : index + 2]
            hidden = count(following[0].first_old_line - hunk.next_old_line, "line") if following else "lines"
            state = "on" if new.conditions.is_on else "off"
            where = f"line {hunk.lines[-1].number}, {diff.path}"
            switched.warnings.append(
                f"{where}: the patch switches {state} {hidden} that it does not show, so the list of entries may be "
                f"incomplete or approximate. {_ADVICE}"
            )
            if following and old.conditions.is_on:
                switched.off_after.add(index)
    for line in (new.unmatched or old.unmatched)[:1]:
        cause = f"{excerpt(line.text.strip())} belongs to an #if that the patch does not show"
        switched.warnings.append(f"line {line.number}, {diff.path}: {cause}, so the lines near it may be switched off")
    switched.malformed = new.faults
    if old.balance != new.balance:
        switched.malformed.append(f"{diff.path}: the patch leaves #if and #endif unbalanced")
    return switched
