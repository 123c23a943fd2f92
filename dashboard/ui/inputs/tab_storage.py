"""Keeps text in the browser's sessionStorage, so that it survives a reload, which starts a new server session."""

import zlib
from collections.abc import Callable

import streamlit as st

# A browser refuses to store more than a few million characters.
_MOST_CHARACTERS = 2_000_000
_SCRIPT = """export default ({ data, setTriggerValue }) => {
  if (data.text !== null) sessionStorage.setItem(data.name, data.text);
  else if (sessionStorage.getItem(data.name)) setTriggerValue("found", sessionStorage.getItem(data.name));
}"""


def _key(name: str) -> str:
    return f"tab_storage_{zlib.crc32(name.encode())}"


def _mount(name: str, text: str | None, found: Callable[[], None]) -> None:
    component = st.components.v2.component("tab_storage", js=_SCRIPT)
    component(key=_key(name), data={"name": f"tunescope {name}", "text": text}, on_found_change=found)


def store(name: str, text: str) -> None:
    if len(text) <= _MOST_CHARACTERS:
        _mount(name, text, lambda: None)


def recall(name: str, then: Callable[[str], None]) -> None:
    """If the browser tab has text saved under `name`, fetches it and calls `then` with it before the next run."""
    _mount(name, None, lambda: then(str(st.session_state[_key(name)].found)))
