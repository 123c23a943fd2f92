"""How much memory a value keeps."""

import gc
import io
import sys
from types import FunctionType, MethodType, ModuleType

import numpy as np
import pandas as pd
import pyarrow as pa

from etl.warehouse import Warehouse

# Through these, a walk would reach what belongs to the whole server.
_SHARED = (type, ModuleType, FunctionType, MethodType, Warehouse)


def _size_and_parts(item: object) -> tuple[int, list[object]]:
    if isinstance(item, np.ndarray):  # getsizeof leaves out a buffer that it does not own
        return max(item.nbytes, sys.getsizeof(item)), []
    if isinstance(item, pd.DataFrame | pd.Series | pa.Array | pa.ChunkedArray | pa.Table):
        return sys.getsizeof(item), []
    if isinstance(item, io.BytesIO):  # getsizeof counts the content only while nothing else shares it
        return object.__sizeof__(item), [] if item.closed else [item.getvalue()]
    if isinstance(item, dict):  # the collector does not list keys that are text
        return sys.getsizeof(item), [*list(item), *gc.get_referents(item)]
    return sys.getsizeof(item), gc.get_referents(item)


def footprint(value: object) -> int:
    """The bytes of a value and of all that it refers to, each object once."""
    seen: dict[int, object] = {}
    pending, total = [value], 0
    while pending:
        item = pending.pop()
        if id(item) not in seen and not isinstance(item, _SHARED):
            seen[id(item)] = item
            size, parts = _size_and_parts(item)
            total += size
            pending += parts
    return total
