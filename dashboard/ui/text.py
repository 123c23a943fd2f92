"""Shows text on a page. Text from files and links is escaped, so that Streamlit does not read it as Markdown."""

import re
from collections.abc import Iterable, Sequence

import streamlit as st

from etl.clblast.kernels import describe_kernel, describe_parameter
from etl.wording import code_span
from tunescope.core.answers import Answer

# Words that no Markdown extension turns into a link, an emoji, a formula or a colour.
_HARMLESS = re.compile(r"(?!.*(?:www\.|--))[\w()\[\],.;'’\"%×=+?…–/-]*:?", re.IGNORECASE)


def _word(word: str) -> str:
    if _HARMLESS.fullmatch(word):
        return re.sub(r"(?<![^\W_])_|_(?![^\W_])|^[+=-]|[\[\]]", r"\\\g<0>", word)
    return code_span(word)


def plain(text: str) -> str:
    """Returns Markdown that shows `text` literally.

    Escaping does not stop Streamlit from making links and emoji, so words that could become one are formatted as code.
    """
    return re.sub(r"^(\d+)([.)] )", r"\1\\\2", " ".join(map(_word, text.split())))


def finding(text: str) -> None:
    """Draws a page's answer, with its first sentence in bold."""
    first, *rest = re.split(r"(?<=\.) (?=[A-Z0-9'])", text, maxsplit=1)
    st.markdown(" ".join([f"**{plain(first)}**", *map(plain, rest)]))


def _paragraphs(texts: Sequence[str]) -> str:
    return "  \n".join(map(plain, texts))


def lead(answer: Answer) -> None:
    """Draws the top of an answer: warnings about wrong results, the verdict, and the caveats."""
    if answer.warnings:
        st.warning(_paragraphs(answer.warnings), icon=":material/warning:")
    if answer.verdict:
        finding(answer.verdict)
    if answer.cautions:
        st.info(_paragraphs(answer.cautions))


def caption(*texts: str) -> None:
    if text := " ".join(filter(None, texts)):
        st.caption(plain(text))


def method(text: str) -> None:
    """Draws the collapsed section "How this is worked out". `text` is Markdown, and is not escaped."""
    _folded("How this is worked out", text)


def glossary(kernel: str, names: Iterable[str]) -> None:
    lines = [f"- **{plain(name)}**: {describe_parameter(kernel, name)}" for name in names]
    _folded(plain(f"What {kernel} and its parameters mean"), "\n".join([describe_kernel(kernel), "", *lines]))


def _folded(title: str, markdown: str) -> None:
    """Draws an expander whose text is sent to the browser only while it is open."""
    expander = st.expander(title, on_change="rerun")
    if expander.open:
        expander.markdown(markdown)
