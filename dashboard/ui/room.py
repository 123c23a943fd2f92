"""The one limit on all that visitors keep: their sessions' state, and the uploaded files that Streamlit holds.

Streamlit drops a session only some time after its visitor has left, and only when yet another visitor leaves. So a
thread here empties it.
"""

import gc
import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from weakref import WeakSet

import pyarrow as pa
import streamlit as st
from streamlit import runtime
from streamlit.runtime.memory_uploaded_file_manager import MemoryUploadedFileManager
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.runtime.state import SafeSessionState
from streamlit.runtime.uploaded_file_manager import UploadedFileRec

from dashboard.ui.footprint import footprint
from etl import limits

# The type of an uploaded file whose content there was no room for. Streamlit itself could only show a status code.
TURNED_AWAY = "application/x-turned-away"

_log = logging.getLogger(__name__)
_KEY = "_visitor"
_SWEEP_SECONDS = 2


@dataclass(eq=False)
class Visitor:
    session_id: str
    state: SafeSessionState
    state_bytes: int = 0
    # A page may have added to the state, or cached something on a value in it.
    needs_measuring: bool = False
    left_at: float | None = None


_visitors: WeakSet[Visitor] = WeakSet()
_lock = threading.RLock()
_needs_collecting = threading.Event()


def _uploads() -> MemoryUploadedFileManager | None:
    """None where no server runs, as under AppTest."""
    manager = runtime.get_instance().uploaded_file_mgr if runtime.exists() else None
    return manager if isinstance(manager, MemoryUploadedFileManager) else None


def _values(state: SafeSessionState) -> dict[str, object]:
    return {key: value for key, value in state.filtered_state.items() if key != _KEY}


@contextmanager
def _state_if_free(visitor: Visitor) -> Iterator[SafeSessionState | None]:
    """Streamlit locks a state for the whole of a callback, which may itself be waiting for a worker or for room."""
    state = visitor.state
    is_free = state._lock.acquire(blocking=False)
    try:
        yield state if is_free else None
    finally:
        if is_free:
            state._lock.release()


def _bytes_by_session() -> dict[str, int]:
    uploads = _uploads()
    stored = uploads.file_storage.copy() if uploads else {}
    sizes = {session: sum(len(file.data) for file in files.copy().values()) for session, files in stored.items()}
    for visitor in _visitors:
        sizes[visitor.session_id] = sizes.get(visitor.session_id, 0) + visitor.state_bytes
    return sizes


def used_bytes() -> int:
    with _lock:
        return sum(_bytes_by_session().values())


def _fits(session_id: str, more_bytes: int) -> bool:
    sizes = _bytes_by_session()
    keeps_little = sizes.get(session_id, 0) + more_bytes <= limits.KEPT_LITTLE_BYTES
    return sum(sizes.values()) + more_bytes <= limits.KEPT_BYTES - (0 if keeps_little else limits.KEPT_RESERVE_BYTES)


def _make_room(session_id: str, more_bytes: int) -> bool:
    """Those who have left give way at once, though they might have come back."""
    if more_bytes <= 0 or _fits(session_id, more_bytes):
        return True
    _empty_departed(after_seconds=0, spared=session_id)
    return _fits(session_id, more_bytes)


def _empty(visitor: Visitor) -> None:
    with _state_if_free(visitor) as state:
        if state is None:
            return
        for key in state.filtered_state:
            with suppress(KeyError):
                del state[key]
    _visitors.discard(visitor)
    if visitor.state_bytes > limits.KEPT_LITTLE_BYTES:
        _needs_collecting.set()
    server = runtime.get_instance()
    server.uploaded_file_mgr.remove_session_files(visitor.session_id)
    # Download buttons and grids refer to what they show.
    server.media_file_mgr.clear_session_refs(visitor.session_id)
    server.media_file_mgr.remove_orphaned_files()
    server.dataframe_source_mgr.clear_all_for_session(visitor.session_id)


def _empty_departed(after_seconds: float, spared: str = "") -> None:
    now = time.monotonic()
    for visitor in list(_visitors) if _uploads() else []:
        if visitor.session_id == spared or runtime.get_instance().is_active_session(visitor.session_id):
            visitor.left_at = None
            continue
        visitor.left_at = visitor.left_at or now
        if now - visitor.left_at >= after_seconds:
            _empty(visitor)


def _measure(visitor: Visitor) -> None:
    with _state_if_free(visitor) as state:
        if state is None:
            return
        values, before = _values(state), visitor.state_bytes
        visitor.needs_measuring = False
    size = footprint(values)
    with _lock:
        if visitor.state_bytes == before:  # otherwise `put` has a newer figure
            visitor.state_bytes = size


def _sweep() -> None:
    with _lock:
        _empty_departed(st.get_option("server.disconnectedSessionTTL"))
        changed = [visitor for visitor in _visitors if visitor.needs_measuring]
    for visitor in changed:
        _measure(visitor)
    if _needs_collecting.is_set():
        _needs_collecting.clear()
        gc.collect()
        pa.default_memory_pool().release_unused()


def _keep_sweeping() -> None:
    while True:
        time.sleep(_SWEEP_SECONDS)
        try:
            _sweep()
        except Exception:
            _log.exception("Could not free what visitors left")


@cache
def _watch(uploads: MemoryUploadedFileManager) -> None:
    add_file = uploads.add_file

    def add_if_there_is_room(session_id: str, file: UploadedFileRec) -> None:
        with _lock:
            has_room = _make_room(session_id, len(file.data))
            add_file(session_id, file if has_room else file._replace(type=TURNED_AWAY, data=b""))

    uploads.add_file = add_if_there_is_room  # type: ignore[method-assign]
    threading.Thread(target=_keep_sweeping, daemon=True).start()


def enter() -> Visitor:
    """The visitor whose page is being drawn. From the first call on, what they keep counts."""
    context = get_script_run_ctx()
    assert context
    visitor: Visitor = st.session_state.setdefault(_KEY, Visitor(context.session_id, context.session_state))
    visitor.state, visitor.needs_measuring = context.session_state, True
    with _lock:
        _visitors.add(visitor)
        if uploads := _uploads():
            _watch(uploads)
    return visitor


def put(key: str, value: object) -> bool:
    """Sets a key of the visitor's session, if there is room for the value in place of the old one."""
    visitor = enter()
    size = footprint(_values(visitor.state) | {key: value})
    with _lock:
        if not _make_room(visitor.session_id, size - visitor.state_bytes):
            return False
        visitor.state_bytes = size
    st.session_state[key] = value
    return True


def drop(key: str) -> None:
    visitor = enter()
    st.session_state.pop(key, None)
    visitor.state_bytes = footprint(_values(visitor.state))


def drop_upload(file_id: str) -> None:
    if uploads := _uploads():
        uploads.remove_file(enter().session_id, file_id)
