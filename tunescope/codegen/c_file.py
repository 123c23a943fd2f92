"""Wraps a C or C++ function in a file that works both as a header and as a source file."""

import hashlib
from collections.abc import Sequence

from tunescope.codegen.template import fill


def write(heading: Sequence[str], function: str, body: str) -> str:
    """Returns the file's text. `body` must define `function`, with the macro TUNING_FUNCTION before its return type."""
    # Seven digits fit in a symbol's value on every platform.
    checksum = hashlib.sha256("\n".join([*heading, body]).encode()).hexdigest()[:7].upper()
    linkage = fill("linkage.c", function=function, checksum=checksum)
    return fill("file.c", heading=heading, checksum=checksum, linkage=linkage, body=body)
