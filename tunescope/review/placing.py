"""Which vendor and architecture a hunk starts in, told from the devices and tables that are known."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple, TypeVar

from etl.clblast.layout import HEAD_LINES, body_lines
from etl.readers.patches import ADDED, CONTEXT, REMOVED, FileDiff, Hunk, HunkLine
from etl.readers.table_lines import Line, read_line
from etl.records import DEFAULT, GLOBAL_DEFAULT, Device, parse_parameters
from etl.storage.warehouse import Warehouse, remembered
from tunescope.core import catalog
from tunescope.review.effect import UNKNOWN

# The lines that every vendor has, in order.
_VENDOR_CYCLE = ("{", "vendor", "architecture", "entry", "}},", "}", "},")
_BODY = ("entry", "architecture", "vendor", "bracket")
# A name that is known in more places says nothing about where a hunk is. CLBlast's commonest has about ten.
_MOST_HOMES = 32

T = TypeVar("T")
# What two lines must share to count as alike.
_Likeness = tuple[str, ...]


class Place(NamedTuple):
    vendor: str = UNKNOWN
    device_type: str = UNKNOWN
    architecture: str = UNKNOWN

    @classmethod
    def of(cls, owner: Device) -> "Place":
        return cls(owner.vendor, owner.device_type, owner.architecture)

    @property
    def vendor_block(self) -> "Place":
        """The same vendor and device type, with the architecture left open."""
        return Place(self.vendor, self.device_type)


def _squeezed(name: str) -> str:
    return " ".join(name.split())


@remembered(1)
def _known_owners(warehouse: Warehouse) -> list[Device]:
    return catalog.owners(warehouse.query("SELECT DISTINCT vendor, device_type, architecture, device FROM entries"))


def _likeness(line: Line, with_values: bool) -> _Likeness:
    if not line.is_entry:
        return line.kind, line.name, line.detail
    return _squeezed(line.name), line.detail.rstrip("0,") if with_values else ""


class _LineIndex:
    """The lines of one table, for finding a hunk among them."""

    def __init__(self, lines: Sequence[tuple[Line, Device]], with_values: bool) -> None:
        self.likenesses = [_likeness(line, with_values) for line, _ in lines]
        self.places = [Place.of(owner) for _, owner in lines]
        self.positions: dict[_Likeness, list[int]] = {}
        for position, likeness in enumerate(self.likenesses):
            self.positions.setdefault(likeness, []).append(position)

    def places_of(self, wanted: list[_Likeness]) -> Iterator[Place]:
        """Where each run of just these lines starts."""
        if not wanted or not all(likeness in self.positions for likeness in wanted):
            return
        rarest = min(wanted, key=lambda likeness: len(self.positions[likeness]))
        offset = wanted.index(rarest)
        for start in (position - offset for position in self.positions[rarest] if position >= offset):
            if self.likenesses[start : start + len(wanted)] == wanted:
                yield self.places[start]


@dataclass(frozen=True)
class KnownTable:
    entries: dict[Device, str]

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(parse_parameters(next(iter(self.entries.values()))))

    @cached_property
    def lines(self) -> list[tuple[Line, Device]]:
        return [(read_line(text), owner) for text, owner in body_lines(self.entries)]

    @cached_property
    def by_names(self) -> _LineIndex:
        return _LineIndex(self.lines, with_values=False)

    @cached_property
    def by_values(self) -> _LineIndex:
        return _LineIndex(self.lines, with_values=True)

    def has_at_its_number(self, hunk: Hunk) -> bool:
        """Whether the old side of a hunk stands in this table's file just where the hunk's header says."""
        likenesses = self.by_values.likenesses
        for position, source in enumerate(hunk.side(REMOVED), hunk.old_start - HEAD_LINES - 1):
            line = read_line(source.text)
            if 0 <= position < len(likenesses):
                if likenesses[position] != _likeness(line, with_values=True):
                    return False
            elif line.kind in ("entry", "architecture", "vendor"):
                return False
        return True


def numbered_alike(diff: FileDiff, tables: Sequence[KnownTable]) -> list[KnownTable]:
    """The tables that have every old line of a diff at its number. Without an entry, those lines say too little."""
    if not any(read_line(source.text).is_entry for hunk in diff.hunks for source in hunk.side(REMOVED)):
        return []
    return [table for table in tables if all(map(table.has_at_its_number, diff.hunks))]


def place_of_removal(hunk: Hunk, tables: Sequence[KnownTable], numbered: Sequence[KnownTable]) -> Place | None:
    """For a hunk of only removed lines: by its line number, or by values that only the global default has had.

    Both can agree by chance in a table that is not loaded. Ordinary tuning patches have so many other hunks that
    some would be misplaced, but seldom a bare removal, where not knowing may hide a lost global default.
    """
    position = hunk.old_start - HEAD_LINES - 1
    places = {table.by_values.places[position] for table in numbered if 0 <= position < len(table.lines)}
    if len(places) == 1:
        return min(places)
    wanted = [_likeness(read_line(source.text), with_values=True) for source in hunk.lines]
    places = {place for table in tables for place in table.by_values.places_of(wanted)}
    return min(places) if places == {Place.of(GLOBAL_DEFAULT)} else None


@remembered(200)
def known_tables(warehouse: Warehouse, kernel: str, precision: int) -> list[KnownTable]:
    """Every state that one table has had, newest first."""
    rows = warehouse.query(
        "SELECT entries.* FROM entries JOIN versions USING (version) WHERE kernel = ? AND precision = ? "
        "ORDER BY kind = 'added', position DESC",
        kernel,
        precision,
    )
    by_version: dict[str, dict[Device, str]] = {}
    for version, owner, text in zip(
        rows["version"].tolist(), catalog.owners(rows), rows["parameters"].tolist(), strict=True
    ):
        by_version.setdefault(version, {})[owner] = text
    # Most versions leave a given table as it was.
    distinct = {frozenset(entries.items()): entries for entries in by_version.values()}
    return [KnownTable(entries) for entries in distinct.values()]


def _step_in_cycle(source: HunkLine) -> int | None:
    line = read_line(source.text)
    step = line.name if line.kind == "bracket" else line.kind
    return _VENDOR_CYCLE.index(step) if step in _VENDOR_CYCLE else None


def _stays_in_vendor(previous: Hunk, hunk: Hunk) -> bool:
    """Whether the lines between two hunks are too few to hold the start of another vendor."""
    above, below = previous.side(REMOVED), hunk.side(REMOVED)
    if not above or not below:
        return False
    last, first = _step_in_cycle(above[-1]), _step_in_cycle(below[0])
    if last is None or first is None:
        return False
    # The fewest lines that lead on to a vendor's line, that line itself, and the fewest from there to the hunk.
    vendor, size = _VENDOR_CYCLE.index("vendor"), len(_VENDOR_CYCLE)
    fewest = (vendor - last - 1) % size + 1 + (first - vendor - 1) % size
    return hunk.old_start - (previous.old_start + previous.old_count) < fewest


def _telling(known: Mapping[str, set[T]], name: str) -> set[T]:
    """Where a name is known, unless that is too many places to tell anything."""
    homes = known.get(name, set())
    return homes if len(homes) <= _MOST_HOMES else set()


def _agreed(places: set[Place]) -> Place:
    """What all of the places have in common."""
    if len(places) == 1:
        return min(places)
    blocks = {place.vendor_block for place in places}
    return min(blocks) if len(blocks) == 1 else Place()


def _common(clues: Sequence[set[Place]]) -> set[Place]:
    """The places that every clue allows. An empty clue is a name that we do not know, and rules nothing out."""
    telling = [clue for clue in clues if clue]
    return set.intersection(*telling) if telling else set()


class Placer:
    """Places the diffs of one patch. It learns from each, so that a series can build on its earlier patches."""

    def __init__(self, warehouse: Warehouse) -> None:
        self.warehouse = warehouse
        self.by_name: dict[str, set[Device]] = {}
        self.by_architecture: dict[str, set[Place]] = {}
        self.learn(_known_owners(warehouse))

    def learn(self, owners: Sequence[Device]) -> None:
        for owner in owners:
            if not owner.is_default:
                self.by_name.setdefault(_squeezed(owner.device), set()).add(owner)
            if owner.architecture != DEFAULT:
                self.by_architecture.setdefault(owner.architecture, set()).add(Place.of(owner).vendor_block)

    def _homes(self, entry: Line) -> set[Place]:
        """The places where a device of this name is known."""
        return {Place.of(owner) for owner in _telling(self.by_name, _squeezed(entry.name))}

    def _vendor_blocks(self, lines: Sequence[Line]) -> set[Place]:
        """The vendors and device types that have every known device and architecture among the lines."""
        clues = [_telling(self.by_architecture, line.name) for line in lines if line.kind == "architecture"]
        clues += [{home.vendor_block for home in self._homes(line)} for line in lines if line.is_entry]
        return _common(clues)

    def _by_names(self, lines: Sequence[Line]) -> set[Place]:
        """The places that fit every known device and architecture before the hunk's first vendor line."""
        lines = list(takewhile(lambda line: line.kind != "vendor", lines))
        blocks = self._vendor_blocks(lines)
        leading_entries = takewhile(lambda line: line.is_entry, lines)
        homes = _common([self._homes(line) for line in leading_entries])
        places = {place for place in homes if place.vendor_block in blocks}
        # Architectures are sorted, so that of the leading entries comes before the next one named.
        following = next((line.name for line in lines if line.kind == "architecture"), None)
        places = {place for place in places if following is None or place.architecture < following}
        return places or blocks

    @staticmethod
    def _by_likeness(lines: Sequence[Line], tables: Sequence[KnownTable], with_values: bool) -> set[Place]:
        """The places where a known version of the table has just these lines."""
        wanted = [_likeness(line, with_values) for line in lines]
        indexes = (table.by_values if with_values else table.by_names for table in tables)
        return {place for index in indexes for place in index.places_of(wanted)}

    def start(self, hunk: Hunk, tables: Sequence[KnownTable], before: Place, previous: Hunk | None) -> Place:
        """Where a hunk starts, given where the previous one ended."""
        old = [line for source in hunk.side(REMOVED) if (line := read_line(source.text)).kind in _BODY]
        named = self._by_names(old) or self._by_names([read_line(source.text) for source in hunk.side(ADDED)])
        if previous and _stays_in_vendor(previous, hunk) and before.vendor != UNKNOWN:
            named = {place for place in named if place.vendor_block == before.vendor_block} or {before.vendor_block}
        by_names = _agreed(named)
        leading_entries = takewhile(lambda line: read_line(line.text).is_entry, hunk.lines)
        needs_architecture = any(line.mark != CONTEXT for line in leading_entries)
        if by_names.vendor != UNKNOWN and (by_names.architecture != UNKNOWN or not needs_architecture):
            return by_names
        for with_values in (True, False):
            alike = self._by_likeness(old, tables, with_values)
            if named:
                alike = {place for place in alike if place in named or place.vendor_block in named}
            by_likeness = _agreed(alike)
            # Lines without names look alike under several vendors, so the hunk before has to agree. A default
            # alone could be any: a newer table may have its values elsewhere.
            is_backed = len(old) > 1 and by_likeness.vendor_block == before.vendor_block
            if by_likeness.vendor != UNKNOWN and (named or is_backed):
                return by_likeness
        return by_names

    def _respelled(self, source: HunkLine) -> HunkLine:
        line = read_line(source.text)
        spellings = {owner.device for owner in _telling(self.by_name, line.name)} if line.is_entry else set()
        if len(spellings) != 1 or line.name in spellings or "  " in source.text.strip():
            return source
        return source._replace(text=source.text.replace(line.name, min(spellings), 1))

    def respelled(self, diff: FileDiff) -> FileDiff:
        """Gives known names back the runs of spaces that a web page collapsed."""
        return replace(diff, hunks=[replace(hunk, lines=list(map(self._respelled, hunk.lines))) for hunk in diff.hunks])
