"""Finds a diff's exact effect when the original file is known, by applying the hunks and parsing the result."""

from collections.abc import Iterable, Sequence

from etl import limits
from etl.errors import InputError
from etl.readers.cpp_tables import has_table, read_tables
from etl.readers.patches import ADDED, CONTEXT, FileDiff, Hunk
from etl.records import Entry
from etl.storage.warehouse import Warehouse
from tunescope.review.effect import Effect

# Applying a diff means parsing its whole file, so many small diffs of one huge file would be very slow. Each character
# of a diff therefore allows this many characters of file to be parsed. Diffs beyond that budget are placed by context.
_ALLOWANCE_PER_CHARACTER = 100
_FIRST_ALLOWANCE = 5 * limits.MB


def _squeezed(text: str) -> str:
    return "".join(text.split())


def apply(base: str, hunks: Sequence[Hunk]) -> str | None:
    """Returns the patched text, or None if a hunk does not fit. White space is ignored, because pasting can lose it."""
    old, position = base.split("\n"), 0
    new: list[str] = []
    for hunk in hunks:
        start = hunk.first_old_line - 1
        new += old[position:start]
        position = max(position, start)
        for line in hunk.lines:
            if line.mark == ADDED:
                new.append(line.text)
            elif _squeezed(line.text):
                while position < len(old) and not old[position].strip():
                    new.append(old[position])
                    position += 1
                if position >= len(old) or _squeezed(old[position]) != _squeezed(line.text):
                    return None
                if line.mark == CONTEXT:
                    new.append(old[position])
                position += 1
    return "\n".join(new + old[position:])


class KnownFiles:
    """The full text of table files by git blob id, from the loaded history and from earlier patches of a series."""

    def __init__(self, warehouse: Warehouse, blobs: Iterable[str]) -> None:
        wanted = sorted(set(filter(None, blobs)))
        files = warehouse.query(
            """SELECT prefix, any_value(content) AS content
            FROM table_files JOIN (SELECT unnest(?::VARCHAR[]) AS prefix) ON starts_with(blob_id, prefix)
            GROUP BY prefix HAVING count(DISTINCT blob_id) = 1""",
            wanted,
        )
        self.texts: dict[str, str] = dict(zip(files["prefix"].tolist(), files["content"].tolist(), strict=True))
        self._allowance = _FIRST_ALLOWANCE

    def _old_text(self, diff: FileDiff) -> str | None:
        if diff.is_deleted:
            return "\n".join(line.text for hunk in diff.hunks for line in hunk.lines)
        return "" if diff.is_new else self.texts.get(diff.old_blob)

    def _fits_budget(self, diff: FileDiff, base: str) -> bool:
        """Returns whether the original file `base` is small enough to parse for this diff.

        Each diff adds to a shared allowance of characters, in proportion to its length. Each parsed file is deducted
        from it.
        """
        characters = sum(len(line.text) for hunk in diff.hunks for line in hunk.lines)
        self._allowance += _ALLOWANCE_PER_CHARACTER * characters
        if len(base) > self._allowance:
            return False
        self._allowance -= len(base)
        return True

    def effect(self, diff: FileDiff) -> Effect | InputError | None:
        """Returns the diff's effect on the whole file, or the error if the patched file is not a valid table.

        Returns None if the original file is unknown, unreadable or too large to parse, or if the hunks do not apply to
        it.
        """
        base = self._old_text(diff)
        if base is None or not self._fits_budget(diff, base) or (patched := apply(base, diff.hunks)) is None:
            return None
        try:
            before: list[Entry] = read_tables(base, diff.path) if has_table(base) else []
        except InputError:
            return None
        try:
            after = [] if diff.is_deleted else read_tables(patched, diff.path)
        except InputError as error:
            return error
        self.texts.setdefault(diff.new_blob, patched)
        return Effect(before, after, is_whole=True)
