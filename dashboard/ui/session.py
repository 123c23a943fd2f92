"""Slow answers about a visitor's own input, kept in that visitor's session."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import streamlit as st
from cachetools import LRUCache

from etl.warehouse import Warehouse

T = TypeVar("T")


def kept(kind: str, warehouse: Warehouse, question: Hashable, work: Callable[[], T], most: int = 2) -> T:
    """The last `most` answers of a kind stay until the data changes. An error is not kept."""
    answers: LRUCache[Hashable, T] = st.session_state.setdefault(f"_kept_{kind}", LRUCache(most))
    key = warehouse.fingerprint, question
    if key not in answers:
        answers[key] = work()
    return answers[key]


def hold(key: str, value: object) -> None:
    """Keeps what a visitor gave under a key of their session. None lets it go."""
    if value is None:
        st.session_state.pop(key, None)
    else:
        st.session_state[key] = value


def held(key: str) -> Any:
    return st.session_state.get(key)
