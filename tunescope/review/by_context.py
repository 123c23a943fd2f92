"""What a diff changes where its file is not known. What its own lines leave open stays unknown."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

from etl.clblast.kernels import SWITCHES, THRESHOLD
from etl.readers.cpp_tables import named_values
from etl.readers.patches import FileDiff, HunkLine
from etl.readers.table_lines import Line, read_line
from etl.records import Device, Entry, parse_parameters
from tunescope.review.effect import UNKNOWN, Effect
from tunescope.review.malformed import malformed
from tunescope.review.placing import KnownTable, Place, Placer, known_tables


def effect_of(placer: Placer, diff: FileDiff, kernel: str, precision: int) -> Effect:
    tables, effect, end = known_tables(placer.warehouse, kernel, precision), Effect(), Place()
    names = {mark: _names(diff, mark, tables) for mark in "-+"}
    for previous, hunk in zip([None, *diff.hunks], diff.hunks, strict=False):
        start = placer.start(hunk, tables, end, previous)
        old, new = (list(_walk(hunk.side(mark), start)) for mark in "-+")
        loose: dict[str, list[Entry]] = {"-": [], "+": []}
        for mark, lines, placed in (("-", old, effect.before), ("+", new, effect.after)):
            for source, line, place in (step for step in lines if step[1].kind == "entry"):
                try:
                    values = named_values(names[mark], line.detail) if names[mark] else f"{UNKNOWN}: {line.detail}"
                except ValueError as error:
                    effect.malformed += [f"line {source.number}, {diff.path}: {error}"] * (source.mark == "+")
                    continue
                entry = Entry(kernel, precision, *place, line.name, values)
                if UNKNOWN not in place and all(names.values()):
                    placed.append(entry)
                elif source.mark != " ":
                    loose[mark].append(entry)
        effect.unplaced += _paired(loose["-"], loose["+"])
        end, new_end = (lines[-1][2] if lines else start for lines in (old, new))
        if end != new_end and read_line(hunk.lines[-1].text).kind in ("entry", "architecture", "vendor"):
            effect.warnings.append(f"{diff.path}: a renamed group may also move entries that the patch does not show.")
    effect.malformed += malformed(diff, effect.after)
    return effect


def _walk(lines: Sequence[HunkLine], place: Place) -> Iterator[tuple[HunkLine, Line, Place]]:
    for source in lines:
        line = read_line(source.text)
        if line.kind == "vendor":
            place = Place(line.name, line.detail)
        elif line.kind == "architecture":
            place = place._replace(architecture=line.name)
        yield source, line, place


def _paired(removed: list[Entry], added: list[Entry]) -> Iterator[tuple[Entry | None, Entry | None]]:
    """Unplaced lines of one hunk: a removed and an added one of the same name are one change."""
    by_owner: dict[Device, tuple[list[Entry], list[Entry]]] = {}
    for side, entries in enumerate((removed, added)):
        for entry in entries:
            by_owner.setdefault(entry.owner, ([], []))[side].append(entry)
    for old, new in by_owner.values():
        yield from (pair for pair in zip_longest(old, new) if pair[0] != pair[1])


def _names(diff: FileDiff, mark: str, tables: Sequence[KnownTable]) -> tuple[str, ...]:
    """One side's parameter names: from its head if the patch shows it, else those of a known table that fit."""
    lines = [read_line(line.text) for hunk in diff.hunks for line in hunk.side(mark)]
    if head := next((line for line in lines if line.kind == "head"), None):
        return tuple(head.name.split())
    old_lines = [read_line(line.text) for hunk in diff.hunks for line in hunk.side("-")]
    old = [line.detail for line in old_lines if line.kind == "entry"]
    old = old or [line.detail for line in lines if line.kind == "entry"]
    for table in tables:
        try:
            values = [parse_parameters(named_values(table.names, detail)) for detail in old]
        except ValueError:
            continue
        # A size of 0 is padding, which shows that the patch's table had fewer parameters.
        if all(value or name in SWITCHES or name == THRESHOLD for row in values for name, value in row.items()):
            return table.names
    return ()
