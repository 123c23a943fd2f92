"""Holds the rules by which generated code derives a device's strings, as `etl.clblast.lookup.as_searched` does."""

from etl.clblast.names import ARCHITECTURE_RENAMES, DROPPED_FROM_NAME, NAME_LENGTH, VENDOR_RENAMES

RULES = {
    "vendor_renames": VENDOR_RENAMES,
    "architecture_renames": ARCHITECTURE_RENAMES,
    "dropped_from_name": DROPPED_FROM_NAME,
    "name_length": NAME_LENGTH,
}
