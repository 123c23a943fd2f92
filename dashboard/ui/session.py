"""Keeps a visitor's input, and answers that are slow to compute, from one click to the next."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

from streamlit.typing import UploadedFile

from dashboard.ui import visitor_store
from etl import limits
from etl.errors import LimitError
from etl.storage.warehouse import Warehouse
from tunescope.api import guarded

T = TypeVar("T")


def begin() -> None:
    """Marks the visitor as connected, and prepares the process that reads uploads. Call it before drawing a page."""
    visitor_store.refresh()
    guarded.prepare()


def kept(kind: str, warehouse: Warehouse, question: Hashable, work: Callable[[], T], most: int = 2) -> T:
    """Returns the cached answer to `question`, or else calls `work` and caches its result.

    Each visitor's last `most` answers of each `kind` are kept if they fit in memory. They are not reused after the
    warehouse changes.
    """
    slot, key = f"_kept_{kind}", (warehouse.fingerprint, question)
    answers: dict[Hashable, T] = held(slot) or {}
    if key in answers:
        answers[key] = answers.pop(key)  # the most recently used comes last
        return answers[key]
    answer = work()
    if not visitor_store.put(slot, dict([*answers.items(), (key, answer)][-most:])):
        visitor_store.put(slot, {key: answer})
    return answer


def hold(key: str, value: object) -> None:
    """Stores the visitor's input, or removes it if `value` is None. Raises LimitError if it does not fit."""
    if value is None:
        visitor_store.remove(key)
    elif not visitor_store.put(key, value):
        raise LimitError(
            "Your input",
            f"there is no room for it. All visitors together may keep {limits.KEPT_BYTES // limits.MB:,} MB on this "
            "server. Remove an earlier upload, upload less, or try again later.",
        )


def held(key: str) -> Any:
    """Returns what `hold` stored for this visitor, or None."""
    return visitor_store.get(key)


def take_uploads(files: Sequence[UploadedFile]) -> list[tuple[str, bytes]]:
    """Returns the name and content of each uploaded file."""
    return [(file.name, file.getvalue()) for file in files]
