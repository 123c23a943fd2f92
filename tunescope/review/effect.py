"""Defines `Effect`, which records what the diff of one file does to that file's entries."""

from dataclasses import dataclass, field

from etl.records import Entry

# Replaces a vendor, type or architecture that a patch does not reveal. It also prefixes values with unknown names.
UNKNOWN = "unknown"


def lacks_names(parameters: str) -> bool:
    """Returns whether these are bare values, whose parameter names could not be determined."""
    return parameters.startswith(f"{UNKNOWN}: ")


@dataclass
class Effect:
    # The entries that the diff shows before and after. If `is_whole`, these are all entries of the file.
    before: list[Entry] = field(default_factory=list)
    after: list[Entry] = field(default_factory=list)
    is_whole: bool = False
    # Changes whose vendor, architecture or parameter names could not be determined, as (before, after) pairs.
    unplaced: list[tuple[Entry | None, Entry | None]] = field(default_factory=list)
    malformed: list[str] = field(default_factory=list)
    # Messages about changes that may affect other entries than those above.
    warnings: list[str] = field(default_factory=list)
