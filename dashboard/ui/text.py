"""Shows text on a page. Text from files and links is escaped, so that Streamlit does not read it as Markdown."""

import re
from collections.abc import Iterable, Sequence

import streamlit as st

from dashboard.ui import markup
from dashboard.ui.markup import Fold, Words
from etl.clblast.kernels import describe_kernel, describe_parameter
from etl.wording import code_span
from tunescope.core import risks
from tunescope.core.answers import Answer

# Words that no Markdown extension turns into a link, an emoji, a formula or a colour.
_HARMLESS = re.compile(r"(?!.*(?:www\.|--))[\w()\[\],.;'’\"%×=+?…–/-]*:?", re.IGNORECASE)


def _word(word: str) -> str:
    if _HARMLESS.fullmatch(word):
        return re.sub(r"(?<![^\W_])_|_(?![^\W_])|^[+=-]|[\[\]]", r"\\\g<0>", word)
    # A sign such as the @ in a processor's name is harmless where it starts a word, once it is escaped.
    if word[0] in "@&#*<>|~" and _HARMLESS.fullmatch(word[1:]):
        return f"\\{word[0]}{_word(word[1:])}"
    return code_span(word)


def plain(text: str) -> str:
    """Returns Markdown that shows `text` literally.

    Escaping does not stop Streamlit from making links and emoji, so words that could become one are formatted as code.
    """
    return re.sub(r"^(\d+)([.)] )", r"\1\\\2", " ".join(map(_word, text.split())))


def first_sentence(text: str) -> tuple[str, str]:
    """Splits text into its first sentence and the rest."""
    first, *rest = re.split(r"(?<=\.) (?=[A-Z0-9'])", text, maxsplit=1)
    return first, "".join(rest)


def finding(text: str | Sequence[Words], *folds: Fold) -> None:
    """Draws a page's answer, which should be one sentence, and below it the caveats that could overturn it."""
    markup.verdict(text, folds)


def folds(*shown: Fold) -> None:
    """Draws a line of folds that has no answer above it."""
    markup.verdict("", shown)


def risk_fold(warnings: Sequence[str]) -> Fold:
    return Fold(f"CLBlast bug: {risks.headline(warnings).lower()}", warnings, is_warning=True)


def reference_fold(where: str, caveats: Sequence[str]) -> Fold:
    """Says that times are another device's. `where` is a phrase such as "on an H100"."""
    how = f"Each time was taken {where}, whoever the parameters are for. So the times compare parameters, not devices."
    return Fold(f"Timed {where}. Your card may differ.", [how, *caveats] if caveats else [])


def lead(answer: Answer, *more: Fold, cautions: str = "Check this") -> None:
    """Draws the first sentence of an answer's verdict, and folds its warnings, its cautions and the other sentences."""
    first, rest = first_sentence(answer.verdict)
    finding(first, risk_fold(answer.warnings), Fold(cautions, answer.cautions), *more, Fold("More", [rest]))


def caption(*texts: str) -> None:
    if text := " ".join(filter(None, texts)):
        markup.sentence(text, look="ts-caption")


def method(text: str, notes: Iterable[str] = ()) -> None:
    """Draws the collapsed section "How this is worked out": first this answer's `notes`, then `text` as Markdown."""
    _folded("How this is worked out", "\n\n".join([*map(plain, filter(None, notes)), text]))


def glossary(kernel: str, names: Iterable[str]) -> None:
    lines = [f"- **{plain(name)}**: {describe_parameter(kernel, name)}" for name in names]
    _folded(plain(f"What {kernel} and its parameters mean"), "\n".join([describe_kernel(kernel), "", *lines]))


def _folded(title: str, markdown: str) -> None:
    """Draws an expander whose text is sent to the browser only while it is open."""
    expander = st.expander(title, on_change="rerun")
    if expander.open:
        expander.markdown(markdown)
