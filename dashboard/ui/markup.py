"""Prose, links and tables in HTML. All text is escaped here, and nowhere else."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Literal, NamedTuple

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from dashboard.ui import terms
from dashboard.ui.places import PageAddress
from etl.wording import one_line

# Plain text, or a link's text and target.
Words = str | tuple[str, PageAddress]


class Cell(NamedTuple):
    text: str = ""
    # CSS classes from page.css.
    look: str = ""
    to: PageAddress | None = None
    hint: str = ""
    # The value that this one replaces.
    replaced: str = ""
    span: int = 1
    # The colour of a line under the cell, which ties a column to a chart.
    colour: str = ""


class HtmlRow(NamedTuple):
    cells: Sequence[Cell]
    look: str = ""


class HtmlTable(NamedTuple):
    header: Sequence[Cell]
    lines: Sequence[HtmlRow]
    look: str = ""
    title: Cell | None = None


class Fold(NamedTuple):
    """A few words that open on a click, to show the paragraphs behind them. Without paragraphs, it is not drawn."""

    title: str
    paragraphs: Sequence[str | Sequence[Words]]
    is_warning: bool = False


def text(words: str) -> str:
    return escape(one_line(words))


def _attributes(**values: str) -> str:
    return "".join(f' {name.strip("_").replace("_", "-")}="{text(value)}"' for name, value in values.items() if value)


def anchor(words: str, place: PageAddress, is_current: bool = False) -> str:
    current = ' aria-current="page"' if is_current else ""
    return f'<a class="ts-link" href="{escape(place.href)}"{current}>{text(words)}</a>'


def _cell(tag: str, cell: Cell) -> str:
    if not (cell.to or cell.hint or cell.replaced or cell.span > 1 or cell.colour):  # most cells
        return f'<{tag} class="{cell.look}">{text(cell.text)}</{tag}>'
    content = anchor(cell.text, cell.to) if cell.to and cell.text else text(cell.text)
    replaced = f"<s>{text(cell.replaced)}</s>" if cell.replaced else ""
    attributes = _attributes(class_=cell.look, data_hint=cell.hint, colspan=str(cell.span) if cell.span > 1 else "")
    attributes += _attributes(style=f"box-shadow: inset 0 -3px {cell.colour}" if cell.colour else "")
    return f"<{tag}{attributes}>{content}{replaced}</{tag}>"


def _table(table: HtmlTable) -> str:
    header = "".join(_cell("th", cell) for cell in table.header)
    lines = (
        f"<tr{_attributes(class_=line.look)}>{''.join(_cell('td', cell) for cell in line.cells)}</tr>"
        for line in table.lines
    )
    title = _cell("caption", table.title) if table.title else ""
    body = f"{title}<thead><tr>{header}</tr></thead><tbody>{''.join(lines)}</tbody>"
    return f"<table{_attributes(class_=table.look)}>{body}</table>"


def draw(tables: Iterable[HtmlTable], most_pixels: int | None = None) -> None:
    height = _attributes(style=f"max-height: {most_pixels}px" if most_pixels else "")
    st.html(f'<div class="ts-sheet"{height}>{"".join(map(_table, tables))}</div>')


def _prose(words: str) -> str:
    return "".join(
        f'<dfn tabindex="0" data-hint="{text(meaning)}">{text(part)}</dfn>' if meaning else text(part)
        for part, meaning in terms.split(words)
    )


def _words(parts: str | Iterable[Words]) -> str:
    pieces = [parts] if isinstance(parts, str) else parts
    return "".join(_prose(part) if isinstance(part, str) else anchor(*part) for part in pieces)


def sentence(*parts: Words, look: str = "") -> None:
    st.html(f"<div{_attributes(class_=look)}>{_words(parts)}</div>", width="content")


def _fold(fold: Fold) -> str:
    body = "".join(f"<p>{_words(parts)}</p>" for parts in fold.paragraphs if parts)
    look, sign = (' class="warning"', "⚠ ") if fold.is_warning else ("", "")
    return f'<details name="fold"{look}><summary>{sign}{text(fold.title)}</summary><div>{body}</div></details>'


def verdict(words: str | Iterable[Words], folds: Iterable[Fold]) -> None:
    """Draws a page's answer in bold, and below it one line of folds. Either can be empty."""
    shown = "".join(_fold(fold) for fold in folds if any(fold.paragraphs))
    heading = f'<p class="ts-verdict">{_words(words)}</p>' if words else ""
    if heading or shown:
        st.html(heading + (f'<div class="ts-folds">{shown}</div>' if shown else ""))


def paragraphs(*sentences: Iterable[Words]) -> None:
    st.html("".join(f"<p>{_words(parts)}</p>" for parts in sentences))


def switch(label: str, places: Mapping[str, PageAddress], current: str) -> None:
    """Draws a line of links of which one is the current choice."""
    links = "".join(anchor(words, place, words == current) for words, place in places.items())
    st.html(f'<div class="ts-switch">{_prose(label)}{links}</div>')


def _swatches(colours: Mapping[str, str]) -> str:
    return "".join(f'<span><i style="background: {colour}"></i>{text(name)}</span>' for name, colour in colours.items())


def legend(title: str, colours: Mapping[str, str]) -> None:
    """Draws a heading, and below it what each colour stands for."""
    heading = f"<b>{_prose(title)}</b>" if title else ""
    st.html(f'<div class="ts-legend">{heading}{_swatches(colours)}</div>')


def bars(title: str, lengths: Mapping[str, tuple[float, str]]) -> None:
    """Draws a few bars, each under its label. `lengths` maps each label to the bar's length and colour."""
    longest = max(length for length, _ in lengths.values())
    rows = "".join(
        f'<div>{text(label)}<i style="width: {length / longest:.0%}; background: {colour}"></i></div>'
        for label, (length, colour) in lengths.items()
    )
    st.html(f'<div class="ts-bars"><div class="ts-caption">{text(title)}</div>{rows}</div>')


def colour_key(colours: Mapping[str, str]) -> DeltaGenerator:
    """Draws a colour legend, and returns the place for its chart. The legend stays in view while that scrolls."""
    place = st.container(key="with_colour_key")
    place.html(f'<div class="ts-legend">{_swatches(colours)}</div>')
    return place


def with_details(widths: Sequence[int], gap: Literal["small", "medium"]) -> tuple[DeltaGenerator, DeltaGenerator]:
    """Returns the places for a chart or a list, and beside it for the details of what is chosen there."""
    left, right = st.container(key="with_details").columns(widths, gap=gap)
    return left, right.container(key="details")
