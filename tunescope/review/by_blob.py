"""Exact placing: where the patched file is known, the hunks are applied to it and the result is read."""

from collections.abc import Iterable, Sequence

from etl.errors import InputError
from etl.readers.cpp_tables import has_table, read_tables
from etl.readers.patches import FileDiff, Hunk
from etl.records import Entry
from etl.warehouse import Warehouse
from tunescope.review.effect import Effect


def _squeezed(text: str) -> str:
    return "".join(text.split())


def apply(base: str, hunks: Sequence[Hunk]) -> str | None:
    """The patched text, or None if a hunk does not fit. White space is ignored, since copies lose it."""
    old, new, place = base.split("\n"), [], 0
    for hunk in hunks:
        start = hunk.old_start - (hunk.old_count > 0)
        new += old[place:start]
        place = max(place, start)
        for line in hunk.lines:
            if line.mark == "+":
                new.append(line.text)
            elif _squeezed(line.text):
                while place < len(old) and not old[place].strip():
                    new.append(old[place])
                    place += 1
                if place >= len(old) or _squeezed(old[place]) != _squeezed(line.text):
                    return None
                new += [old[place]] * (line.mark == " ")
                place += 1
    return "\n".join(new + old[place:])


class KnownFiles:
    """Table files by blob id: those of the loaded history, and those that earlier patches of a series made."""

    def __init__(self, warehouse: Warehouse, blobs: Iterable[str]) -> None:
        wanted = sorted(set(filter(None, blobs)))
        found = warehouse.query(
            """SELECT prefix, any_value(content) AS content
            FROM table_files JOIN (SELECT unnest(?::VARCHAR[]) AS prefix) ON starts_with(blob_id, prefix)
            GROUP BY prefix HAVING count(DISTINCT blob_id) = 1""",
            wanted,
        )
        self.texts = dict(zip(found["prefix"], found["content"], strict=True))

    def effect(self, diff: FileDiff) -> Effect | InputError | None:
        """None where the file is not known or the hunks do not fit it; an error where the result is no valid table."""
        if diff.is_deleted:
            base: str | None = "\n".join(line.text for hunk in diff.hunks for line in hunk.lines)
        else:
            base = "" if diff.is_new else self.texts.get(diff.old_blob)
        if base is None or (patched := apply(base, diff.hunks)) is None:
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
