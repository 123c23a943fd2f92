"""What a diff changes where its file is not known. What its own lines leave open stays unknown."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from etl.clblast.kernels import SWITCHES, THRESHOLD
from etl.readers.cpp_tables import named_values
from etl.readers.patches import FileDiff, HunkLine
from etl.readers.table_lines import Line, read_line
from etl.records import Entry, parse_parameters
from tunescope.review.effect import UNKNOWN, Effect
from tunescope.review.malformed import malformed
from tunescope.review.placing import KnownTable, Place, Placer, known_tables


class _Step(NamedTuple):
    """A line of a hunk, what it says, and where in the table it stands."""

    source: HunkLine
    line: Line
    place: Place


def effect_of(placer: Placer, diff: FileDiff, kernel: str, precision: int) -> Effect:
    tables = known_tables(placer.warehouse, kernel, precision)
    names = {mark: _names(diff, mark, tables) for mark in "-+"}
    effect, old_end = Effect(), Place()
    placed = {"-": effect.before, "+": effect.after}
    for previous, hunk in zip([None, *diff.hunks], diff.hunks, strict=False):
        start = placer.start(hunk, tables, old_end, previous)
        steps = {mark: list(_walk(hunk.side(mark), start)) for mark in "-+"}
        unplaced: dict[str, list[Entry]] = {"-": [], "+": []}
        for mark in "-+":
            for source, line, place in steps[mark]:
                if line.kind != "entry":
                    continue
                try:
                    values = named_values(names[mark], line.detail) if names[mark] else f"{UNKNOWN}: {line.detail}"
                except ValueError as error:
                    if source.mark == "+":
                        effect.malformed.append(f"line {source.number}, {diff.path}: {error}")
                    continue
                entry = Entry(kernel, precision, *place, line.name, values)
                if UNKNOWN not in place and all(names.values()):
                    placed[mark].append(entry)
                elif source.mark != " ":
                    unplaced[mark].append(entry)
        effect.unplaced += _paired(unplaced["-"], unplaced["+"])
        old_end, new_end = (steps[mark][-1].place if steps[mark] else start for mark in "-+")
        if old_end != new_end and read_line(hunk.lines[-1].text).kind in ("entry", "architecture", "vendor"):
            effect.warnings.append(f"{diff.path}: a renamed group may also move entries that the patch does not show.")
    effect.malformed += malformed(diff, effect.after)
    return effect


def _walk(lines: Sequence[HunkLine], place: Place) -> Iterator[_Step]:
    for source in lines:
        line = read_line(source.text)
        if line.kind == "vendor":
            place = Place(line.name, line.detail)
        elif line.kind == "architecture":
            place = place._replace(architecture=line.name)
        yield _Step(source, line, place)


def _paired(removed: list[Entry], added: list[Entry]) -> Iterator[tuple[Entry | None, Entry | None]]:
    """Unplaced lines of one hunk: a removed and an added line of the same name are one change."""
    for owner in dict.fromkeys(entry.owner for entry in (*removed, *added)):
        old_entries = [entry for entry in removed if entry.owner == owner]
        new_entries = [entry for entry in added if entry.owner == owner]
        for old, new in zip_longest(old_entries, new_entries):
            if old != new:
                yield old, new


def _names(diff: FileDiff, mark: str, tables: Sequence[KnownTable]) -> tuple[str, ...]:
    """One side's parameter names: from its head if the patch shows it, else those of a known table that fit."""
    lines = [read_line(line.text) for hunk in diff.hunks for line in hunk.side(mark)]
    if head := next((line for line in lines if line.kind == "head"), None):
        return tuple(head.name.split())
    old_lines = [read_line(line.text) for hunk in diff.hunks for line in hunk.side("-")]
    value_lists = [line.detail for line in old_lines if line.kind == "entry"]
    value_lists = value_lists or [line.detail for line in lines if line.kind == "entry"]
    for table in tables:
        try:
            values = [parse_parameters(named_values(table.names, detail)) for detail in value_lists]
        except ValueError:
            continue
        # A size of 0 is padding, which shows that the patch's table had fewer parameters.
        if all(value or name in SWITCHES or name == THRESHOLD for row in values for name, value in row.items()):
            return table.names
    return ()
