"""Tells running out of memory from other failures, so that it is never taken for damage."""

import errno

OUT_OF_MEMORY = "This machine ran out of memory. Nothing stored is lost: free some memory, or give less at once."

# DuckDB, Arrow, their codecs and the system's loader each have their own class for it, or only words.
_SIGNS = (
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
    return any(sign in str(error).lower() for sign in _SIGNS)


def raise_if_out_of_memory(error: BaseException) -> None:
    if is_out_of_memory(error):
        raise MemoryError(OUT_OF_MEMORY) from error
