"""What a visitor gave, and slow answers about it, kept in that visitor's session and within the server's limit."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from dashboard.ui import room
from etl import limits
from etl.errors import LimitError
from etl.warehouse import Warehouse
from tunescope import guarded

T = TypeVar("T")


def begin() -> None:
    """For the start of every page. From here on, all that the visitor's widgets hold counts, and is freed."""
    room.enter()
    guarded.prepare()


def _no_room(name: str) -> LimitError:
    return LimitError(
        name,
        f"there is no room for it. All visitors together may keep {limits.KEPT_BYTES // limits.MB:,} MB on this "
        "server. Remove something that you gave earlier, give less, or try again later.",
    )


def kept(kind: str, warehouse: Warehouse, question: Hashable, work: Callable[[], T], most: int = 2) -> T:
    """The last `most` answers of a kind stay until the data changes, if there is room. An error is not kept."""
    slot, key = f"_kept_{kind}", (warehouse.fingerprint, question)
    answers: dict[Hashable, T] = held(slot) or {}
    if key in answers:
        answers[key] = answers.pop(key)  # the most recently used comes last
        return answers[key]
    answer = work()
    if not room.put(slot, dict([*answers.items(), (key, answer)][-most:])):
        room.put(slot, {key: answer})
    return answer


def hold(key: str, value: object) -> None:
    """Keeps what a visitor gave under a key of their session. None lets it go. Without room, the old value stays."""
    if value is None:
        room.drop(key)
    elif not room.put(key, value):
        raise _no_room("What you gave")


def held(key: str) -> Any:
    room.enter()
    return st.session_state.get(key)


def take_uploads(files: Sequence[UploadedFile]) -> list[tuple[str, bytes]]:
    """The names and contents of uploaded files. Streamlit's copies go, so give their uploader a new key."""
    taken = [(file.name, file.getvalue()) for file in files]
    for file in files:
        room.drop_upload(file.file_id)
        file.truncate(0)  # the widget's value, which would count against what is read from it
    if turned_away := [file.name for file in files if file.type == room.TURNED_AWAY]:
        raise _no_room(turned_away[0])
    return taken
