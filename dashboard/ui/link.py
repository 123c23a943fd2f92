"""Widgets whose state is the page's URL.

Streamlit's own binding writes labels into the URL, leaves defaults out and drops unknown values in
silence. Here a link holds values, "copy link" pins the defaults too, and anything unknown is reported.
"""

import base64
import re
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar
from urllib.parse import urlencode

import streamlit as st

from etl.errors import UnknownNameError
from etl.wording import excerpt
from tunescope import resolve

T = TypeVar("T")
Query = dict[str, list[str]]
# What else a widget's change does to the URL: the names to take out, or each name's new values.
Resets = Sequence[str] | Mapping[str, Sequence[str] | None]

# Every name that a link may hold. Links are shared and kept, so a name is never taken away.
NAMES = frozenset(
    {
        *("version", "vendor", "type", "architecture", "device", "kernel", "precision", "search", "defaults"),
        *("view", "by", "differences", "near", "against", "sensitivity", "show", "entry"),
        *("routine", "threads", "local", "shape", "lacks", "apple", "m", "n", "k", "top", "pick", "form", "measured"),
        *("run", "table", "part", "percent", "other", "from", "of", "patch", "all", "base", "example", "q"),
        *("card", "assumed", "platform"),
    }
)
_STREAMLIT_NAMES = frozenset({"embed", "embed_options"})
# Proxies refuse a request line above 8 kB.
_MOST_PACKED, _MOST_UNPACKED = 6000, 200_000
_QUERY, _DRAWN = "_query", "_drawn"


def in_browser() -> Query:
    return {name: st.query_params.get_all(name) for name in st.query_params}


def current() -> Query:
    """The URL as this visitor's last run left it, which a quick second click may be ahead of the browser's."""
    query: Query = st.session_state.setdefault(_QUERY, {})
    return query


def rewrite(query: Query) -> None:
    st.session_state[_QUERY] = query
    st.query_params.from_dict(query)


def update(**changes: Sequence[str] | None) -> None:
    """Changes the URL, from a callback. None takes a name out."""
    rewrite({name: list(values) for name, values in (current() | changes).items() if values is not None})


def pack(text: str) -> str | None:
    """Long text in a form for a link; None if it does not fit one."""
    if len(text) > _MOST_UNPACKED:
        return None
    packed = base64.urlsafe_b64encode(zlib.compress(text.encode(), 9)).decode().rstrip("=")
    return packed if len(packed) <= _MOST_PACKED else None


def unpack(packed: str) -> str:
    with suppress(ValueError, zlib.error):
        stream = zlib.decompressobj()
        text = stream.decompress(base64.urlsafe_b64decode(packed + "=="), 4 * _MOST_UNPACKED).decode()
        if stream.eof:
            return text
    raise UnknownNameError("The text that it carries is cut off or damaged")


def _texts(value: object) -> list[str]:
    if isinstance(value, list):
        return [str(item) for item in value] or [""]
    return ["" if value is None else str(value).lower() if isinstance(value, bool) else str(value)]


class Link:
    """One run's view of the URL."""

    def __init__(self, page: str = "") -> None:
        self.page, self.widgets = page, set[tuple[str, str]]()
        # Taken out, so that after an interrupted run no widget counts as drawn.
        self.on_screen = st.session_state.pop(_DRAWN, ())
        self.query = in_browser()
        st.session_state[_QUERY] = self.query
        self.pinned: Query = {}
        self.problems = [
            f"Unknown setting {excerpt(name)}." for name in self.query if name not in NAMES | _STREAMLIT_NAMES
        ]

    def finish(self) -> None:
        st.session_state[_DRAWN] = self.widgets

    def address(self) -> str:
        """A link to what this run shows, whatever the defaults become."""
        return f"{st.context.url or ''}?{urlencode(self.pinned, doseq=True)}"

    def read(self, name: str, find: Callable[[str], T]) -> list[T]:
        """The values under a name. One that `find` does not know is reported and left out."""
        values = []
        for text in filter(None, self.query.get(name, [])):
            try:
                values.append(find(text))
            except UnknownNameError as error:
                self.problems.append(f"{error}.")
        return list(dict.fromkeys(values))

    def known(self, name: str, options: Sequence[T]) -> list[T]:
        """Values that have no widget, and only travel with the link."""
        values: list[T] = self.read(name, lambda text: resolve.value(name, text, options))
        self.pin(name, values)
        return values

    def assume(self, query: Query) -> None:
        """Goes on as if the link held these values too. The next change writes them to the URL."""
        self.query.update(query)

    def pin(self, name: str, value: object, default: object = None) -> None:
        assert name in NAMES, name
        if _texts(value) != [""] or default:
            self.pinned[name] = _texts(value)

    def _bind(self, name: str, value: object, default: object, resets: Resets = ()) -> dict[str, Any]:
        def changed() -> None:
            texts = _texts(st.session_state[name])
            others = resets if isinstance(resets, Mapping) else dict.fromkeys(resets)
            update(**{**others, name: None if texts == [""] and not default else texts})

        self.pin(name, value, default)
        self.widgets.add((self.page, name))
        # A new widget shows only a value that is set now. Setting it again later would overwrite what is being typed.
        if (self.page, name) not in self.on_screen or st.session_state.get(name) != value:
            st.session_state[name] = value
        return {"key": name, "on_change": changed}

    def one(
        self,
        name: str,
        label: str,
        options: Sequence[T],
        default: T,
        *,
        find: Callable[[str], T] | None = None,
        buttons: bool = False,
        resets: Resets = (),
        **look: Any,
    ) -> T:
        """One of `options`, as a list or as buttons. Buttons read their labels as Markdown."""
        value = [default, *self.read(name, find or (lambda text: resolve.value(name, text, options)))][-1]
        bound = self._bind(name, value, default, resets)
        if buttons:
            st.segmented_control(label, options, required=True, **bound, **look)
        else:
            st.selectbox(label, options, **bound, **look)
        return value

    def view(self, labels: Mapping[str, str], default: str | None = None, resets: Sequence[str] = ()) -> str:
        """Which part of a page shows. Only that part is worked out."""
        return self.one(
            "view",
            "View",
            list(labels),
            default or next(iter(labels)),
            buttons=True,
            resets=resets,
            format_func=labels.get,
            label_visibility="collapsed",
        )

    def many(
        self,
        name: str,
        label: str,
        options: Sequence[T],
        find: Callable[[str], T],
        default: Sequence[T] = (),
        **look: Any,
    ) -> list[T]:
        """Some of `options`. A chosen value stays on offer when other filters would hide it."""
        values = self.read(name, find) if name in self.query else list(default)
        if len(values) > (most := look.get("max_selections", len(values))):
            self.problems.append(f"It names {len(values)} of '{name}', and only the first {most} fit.")
            values = values[:most]
        st.multiselect(label, list(dict.fromkeys([*options, *values])), **self._bind(name, values, default), **look)
        return values

    def text(
        self,
        name: str,
        label: str,
        default: str = "",
        widget: Callable[..., object] = st.text_input,
        resets: Resets = (),
        **look: Any,
    ) -> str:
        value = self.query.get(name, [default])[-1]
        widget(label, **self._bind(name, value, default, resets), **look)
        return value

    def number(self, name: str, label: str, default: int | None, most: int = 10**12, **look: Any) -> int | None:
        def find(text: str) -> int:
            if not re.fullmatch(r"[0-9]{1,15}", text) or not 1 <= int(text) <= most:
                raise UnknownNameError(f"'{name}' must be a number from 1 to {most:,}, not {excerpt(text)}")
            return int(text)

        value = [default, *self.read(name, find)][-1]
        st.number_input(label, 1, most, "min" if default else None, **self._bind(name, value, default), **look)
        return value

    def toggle(self, name: str, label: str, default: bool, **look: Any) -> bool:
        spelled = {True: ["true", "1", "yes", "on"], False: ["false", "0", "no", "off"]}
        value = [default, *self.read(name, lambda text: resolve.pick(f"value of '{name}'", text, spelled))][-1]
        st.toggle(label, **self._bind(name, value, default), **look)
        return value
