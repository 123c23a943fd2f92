"""Stores each visitor's values in memory, with one approximate size limit for all visitors together.

The values are not in `st.session_state`, because Streamlit cannot limit its size, and frees it only long after the
visitor has left.
"""

import pickle
import threading
from typing import Any, NamedTuple
from uuid import uuid4

import streamlit as st
from cachetools import TTLCache

from etl import limits


class _Stored(NamedTuple):
    value: Any
    size: int


_Values = dict[str, _Stored]


class _ByteCounter:
    """A file that only counts what is written to it."""

    size = 0

    def write(self, data: Any) -> None:
        self.size += memoryview(data).nbytes


def _pickled_size(value: object) -> int:
    counter = _ByteCounter()
    pickle.dump(value, counter, pickle.HIGHEST_PROTOCOL)
    return counter.size


def _total_size(values: _Values) -> int:
    return sum(stored.size for stored in values.values())


_lock = threading.RLock()
_connected: dict[str, _Values] = {}
# A visitor who lost the connection may come back, for as long as Streamlit keeps their session.
_disconnected: TTLCache[str, _Values] = TTLCache(
    limits.KEPT_BYTES, st.get_option("server.disconnectedSessionTTL"), getsizeof=_total_size
)


def _on_disconnect(visitor: str) -> None:
    with _lock:
        if values := _connected.pop(visitor, None):
            _disconnected[visitor] = values


@st.cache_resource(scope="session", on_release=_on_disconnect, show_spinner=False)
def _watch_connection(visitor: str) -> str:
    """Arranges for `_on_disconnect` to be called when the visitor's connection closes.

    This works because Streamlit then releases the session's cached resources, of which the result is one.
    """
    return visitor


def _own_values() -> _Values:
    visitor = st.session_state.setdefault("_visitor", uuid4().hex)
    with _lock:
        values = _connected.setdefault(visitor, _disconnected.pop(visitor, {}))
    _watch_connection(visitor)  # last, so that no visitor counts as connected without being watched
    return values


def refresh() -> None:
    """Marks the current visitor as connected, and frees the values of those who left too long ago to come back."""
    _own_values()
    with _lock:
        _disconnected.expire()


def get(key: str) -> Any:
    stored = _own_values().get(key)
    return stored.value if stored else None


def put(key: str, value: object) -> bool:
    """Stores a value for the current visitor. If it does not fit, keeps the old value and returns False."""
    values, size = _own_values(), _pickled_size(value)
    with _lock:
        growth = size - (values[key].size if key in values else 0)
        may_use_reserve = _total_size(values) + growth <= limits.KEPT_LITTLE_BYTES
        limit = limits.KEPT_BYTES - (0 if may_use_reserve else limits.KEPT_RESERVE_BYTES)
        free = limit - sum(map(_total_size, list(_connected.values())))
        if growth > max(free, 0):
            return False
        # Visitors who are connected take priority over those who might come back.
        while _disconnected.currsize > max(free - growth, 0):
            _disconnected.popitem()
        values[key] = _Stored(value, size)
    return True


def remove(key: str) -> None:
    values = _own_values()
    with _lock:
        values.pop(key, None)
