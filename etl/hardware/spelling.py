"""When a typed name is short for a device's, and when it is another product's."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from etl.clblast.names import without_driver_marks

_WORD = re.compile(r"[^\W_]+")
_MAKERS = {"nvidia", "amd", "ati", "intel", "qualcomm", "arm", "apple", "mesa"}
# Words that no two products differ by.
_FILLER = _MAKERS | {
    "gpu",
    "cpu",
    "graphics",
    "processor",
    "series",
    "with",
    "design",
    "compute",
    "engine",
    "controller",
}
_FILLER |= {"rtx", "gtx", "rx", "arc", "core", "pascal"}
# The memory and the form of a board, and the core count and revision of a Mali. A driver's name has them, and people
# leave them out.
_BOARD = re.compile(r"\d+gb|hbm\d\w?|pcie|sxm\d|mc\d+|r\d+p\d+")
_CPU_EXTRAS = re.compile(r" \w{1,12}-Core Processor.*| with Radeon .*|^\d+th Gen ")


class _Word(NamedTuple):
    text: str
    is_filler: bool
    is_board: bool


@lru_cache(maxsize=65536)
def _words(name: str) -> tuple[_Word, ...]:
    texts = _WORD.findall(_CPU_EXTRAS.sub("", without_driver_marks(name)).casefold())
    return tuple(_Word(text, text in _FILLER, bool(_BOARD.fullmatch(text))) for text in texts)


def maker_in(name: str) -> str:
    """The maker that a name starts with, in lower case; empty if none."""
    words = _words(name)
    return words[0].text if words and words[0].text in _MAKERS else ""


def is_short_for(typed: str, name: str, *, without_board: bool = False) -> bool:
    """Whether `typed` is `name` with only its start and filler left out: `3080 ti`, but not `3080`, for the 3080 Ti.

    Case and spaces do not count. With `without_board`, a board's memory and form may be left out too.
    """
    given = [word for word in _words(typed) if word.text not in _MAKERS]
    if all(word.is_filler or word.is_board for word in given):
        return False
    letters = "".join(word.text for word in given)
    # How many of the letters the words so far can account for. 0 stays, as any start may be left out.
    reached = {0}
    for word in _words(name):
        matched = {count + len(word.text) for count in reached if letters.startswith(word.text, count)}
        is_optional = word.is_filler or (without_board and word.is_board)
        reached = matched | (reached if is_optional else {0})
    return len(letters) in reached


def meant_by(typed: str, names: Iterable[str]) -> list[str]:
    """The names that `typed` is short for; of those, only the closest fits."""
    maker = maker_in(typed)
    # Only a driver gives a Mali's revision, and then the name is whole.
    is_whole = bool(re.search(r"\br\d+p\d+\b", typed))
    fitting = [name for name in names if is_short_for(typed, name, without_board=not is_whole)]
    fitting = [name for name in fitting if not maker or maker_in(name) in ("", maker)]
    closest = [name for name in fitting if is_short_for(typed, name)] or fitting
    return [name for name in closest if typed.strip() in name] or closest  # 2070 SUPER is not 2070 Super


def shares_model(typed: str, name: str) -> bool:
    """Whether two names have a model's number in common, or one holds the other: a reason to ask "did you mean"."""
    given, own = ({word.text for word in _words(text) if not word.is_filler} for text in (typed, name))
    numbers = {word for word in given if any(map(str.isdigit, word)) and not _BOARD.fullmatch(word)}
    return bool(given) and (numbers <= own if numbers else given <= own)
