"""Holds the rules by which generated code normalizes a device's vendor, architecture and name.

They are the same as in `etl.clblast.lookup.as_searched`.
"""

from etl.clblast.names import ARCHITECTURE_RENAMES, DROPPED_FROM_NAME, NAME_LENGTH, VENDOR_RENAMES

RULES = {
    "vendor_renames": VENDOR_RENAMES,
    "architecture_renames": ARCHITECTURE_RENAMES,
    "dropped_from_name": DROPPED_FROM_NAME,
    "name_length": NAME_LENGTH,
}
