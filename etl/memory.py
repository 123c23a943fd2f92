"""Recognizes out-of-memory errors, so that they are not mistaken for a damaged file."""

import errno

OUT_OF_MEMORY = "This machine ran out of memory. Nothing stored is lost: free some memory, or load fewer files at once."

# DuckDB, Arrow, their codecs and the dynamic loader share no exception class for this, so their messages are matched.
_MESSAGES = (
    "out of memory",
    "bad_alloc",
    "cannot allocate memory",
    "not enough memory",
    "failed to map segment",
    "can't start new thread",
    "failed to launch worker thread",
    "resource temporarily unavailable",
)


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, MemoryError):
        return True
    if isinstance(error, OSError) and error.errno:
        return error.errno == errno.ENOMEM
    return any(message in str(error).lower() for message in _MESSAGES)


def raise_if_out_of_memory(error: BaseException) -> None:
    if is_out_of_memory(error):
        raise MemoryError(OUT_OF_MEMORY) from error
