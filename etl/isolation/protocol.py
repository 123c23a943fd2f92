"""The messages between the server and a child process.

A request is (function, arguments, ResourceLimits). Its reply is (CallStatus, value).
"""

import sys
from enum import Enum, auto
from typing import NamedTuple


class ResourceLimits(NamedTuple):
    seconds: float
    memory_bytes: int
    # The size of the pickled result.
    result_bytes: int = sys.maxsize


class CallStatus(Enum):
    RETURNED = auto()  # the value is the function's result
    USER_ERROR = auto()  # the value is a TunescopeError
    BUG = auto()  # the value is the traceback of any other exception
    TIMED_OUT = auto()
    OUT_OF_MEMORY = auto()
    RESULT_TOO_LARGE = auto()
    CRASHED = auto()
