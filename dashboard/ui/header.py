"""The top of every page: the menu, the title, and "Copy link"."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from dashboard.ui import markup, places
from dashboard.ui.link import Link
from etl.wording import series

_STYLE = f"<style>{Path(__file__).with_name('page.css').read_text(encoding='utf-8')}</style>"
_SCRIPT = f"<script>{Path(__file__).with_name('page.js').read_text(encoding='utf-8')}</script>"
_NAME = '<span class="ts-name">Tunescope</span>'
_PURPOSE = "Is CLBlast tuned for your device, and what does it cost if not?"


class Heading(NamedTuple):
    # This is also the page's path in the URL.
    name: str
    title: str
    question: str


def prepare() -> DeltaGenerator:
    """Sends the styles and the script, and returns the place for the header's `html`."""
    st.html(_STYLE)
    st.sidebar.html(f'{_NAME}<div class="ts-purpose">{_PURPOSE}</div>')
    place = st.container(key="header", gap=None)
    place.html(_SCRIPT, unsafe_allow_javascript=True)
    return place


def _menu(groups: Mapping[str, Sequence[Heading]], link: Link) -> str:
    def entry(heading: Heading) -> str:
        return markup.anchor(heading.title, places.as_left(heading.name), heading.name == link.page)

    parts = (f"<div><small>{group}</small>{''.join(map(entry, own))}</div>" for group, own in groups.items())
    return f'<nav class="ts-menu">{_NAME}{"".join(parts)}</nav>'


def _share(link: Link) -> str:
    about = "This link opens the page as it is now, at this version."
    if link.uploads:
        about = f"A link cannot carry what you uploaded, so send that too: {series(link.uploads)}."
    return (
        f'<div class="ts-share" data-href="{markup.text(link.lasting().href)}"><button>Copy link</button>'
        f"<div><b>Copied. </b>{markup.text(about)}<code></code></div></div>"
    )


def html(groups: Mapping[str, Sequence[Heading]], heading: Heading, link: Link) -> str:
    """Returns the header. Call it after the page is drawn, because its links depend on the page's state."""
    title = f"<h1>{heading.title}</h1><span>{heading.question}</span>"
    return f'{_menu(groups, link)}<div class="ts-title">{title}{_share(link)}</div>'
