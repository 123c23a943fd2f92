"""What one file's diff does to the entries."""

from dataclasses import dataclass, field

from etl.records import Entry

# Stands for a vendor, a type or an architecture that a patch leaves open, and precedes values that have no names.
UNKNOWN = "unknown"


def lacks_names(parameters: str) -> bool:
    return parameters.startswith(f"{UNKNOWN}: ")


@dataclass
class Effect:
    # The entries that the diff shows before and after; the whole tables if `is_whole`.
    before: list[Entry] = field(default_factory=list)
    after: list[Entry] = field(default_factory=list)
    is_whole: bool = False
    # Changes whose vendor, architecture or parameter names could not be told, as (before, after) pairs.
    unplaced: list[tuple[Entry | None, Entry | None]] = field(default_factory=list)
    malformed: list[str] = field(default_factory=list)
    # What the diff may do beyond the entries above.
    warnings: list[str] = field(default_factory=list)
