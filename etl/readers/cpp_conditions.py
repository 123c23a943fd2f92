"""Follows the preprocessor's `#if 0` and `#if 1`, with which forks switch lines of a table off and on."""

import re
from typing import NamedTuple

from etl.errors import InputError
from etl.wording import excerpt

_DIRECTIVE = re.compile(r"#\s*+(?P<word>if|ifdef|ifndef|elif|elifdef|elifndef|else|endif)\b(?P<condition>.*)")
_CONSTANT = re.compile(r"[\s(]*+([01])[\s)]*+")


class UnmatchedError(ValueError):
    """An `#else`, `#elif` or `#endif` that no `#if` comes before."""


class Directive(NamedTuple):
    text: str
    line: int

    def refusal(self, file: str) -> InputError:
        cause = f"the condition {excerpt(self.text)} depends on how CLBlast is built, so the entries are not known"
        return InputError(file, f"{cause}. Only #if 0 and #if 1 are read.", self.line)


class _Block(NamedTuple):
    """The state inside one `#if`, with that of the blocks around it taken into account."""

    opening: Directive
    is_on: bool
    # Whether no later branch can be on: an earlier one was, or the whole block is inside one that is off.
    is_settled: bool
    # The condition that decides whether these lines are compiled, if it is not a constant.
    undecided: Directive | None
    has_else: bool = False


def is_directive(code: str) -> bool:
    """Returns whether a line without comments or indentation is `#if`, `#else`, `#endif` or one of their kin."""
    return _DIRECTIVE.match(code) is not None


class Conditions:
    """Tracks whether lines are compiled, as it is given a file's lines one by one."""

    def __init__(self) -> None:
        self._blocks: list[_Block] = []

    @property
    def is_on(self) -> bool:
        return not self._blocks or self._blocks[-1].is_on

    @property
    def undecided(self) -> Directive | None:
        """The condition that the current line depends on, if its value is not known."""
        return self._blocks[-1].undecided if self._blocks and self.is_on else None

    @property
    def depth(self) -> int:
        return len(self._blocks)

    @property
    def innermost(self) -> Directive:
        return self._blocks[-1].opening

    def _branch(self, block: _Block, directive: Directive, word: str, condition: str) -> _Block:
        if block.has_else:
            raise ValueError(f"{excerpt(directive.text)} comes after the #else of its block")
        block = block._replace(has_else=word == "else")
        if block.is_settled:
            return block._replace(is_on=False)
        constant = _CONSTANT.fullmatch(condition) if word in ("if", "elif") else None
        if word == "else" or constant:
            is_on = constant is None or constant[1] == "1"
            return block._replace(is_on=is_on, is_settled=is_on)
        return block._replace(is_on=True, undecided=block.undecided or directive)

    def _accept_include_guard(self, code: str) -> None:
        """`#ifndef NAME` is true if `#define NAME` follows it, as it does in a header that guards itself."""
        if (guard := self.undecided) and guard == self.innermost:
            words = code.removeprefix("#").split()
            if words[:1] == ["define"] and guard.text.removeprefix("#").split() == ["ifndef", *words[1:2]]:
                self._blocks[-1] = self._blocks[-1]._replace(is_settled=True, undecided=None)

    def keeps(self, code: str, line: int, file: str) -> bool:
        """Takes the next line, without comments or indentation. Returns whether it is compiled and is no condition.

        Raises InputError for code that depends on another condition than 0 or 1, and ValueError for a misplaced
        directive.
        """
        if not (match := _DIRECTIVE.match(code)):
            if code.startswith("#"):
                self._accept_include_guard(code)
            elif code and self.undecided:
                raise self.undecided.refusal(file)
            return self.is_on
        directive, word = Directive(code, line), match["word"]
        if word.startswith("if"):
            block = _Block(directive, is_on=False, is_settled=not self.is_on, undecided=self.undecided)
        elif self._blocks:
            block = self._blocks.pop()
        else:
            raise UnmatchedError(f"{excerpt(code)} has no #if before it")
        if word != "endif":
            self._blocks.append(self._branch(block, directive, word, match["condition"]))
        return False


def compiled_lines(code: str, file: str) -> str:
    """Blanks out the conditions in a text without comments, and the lines that they switch off."""
    if not re.search(r"#\s*+(?:if|el|endif)", code):
        return code
    conditions, lines = Conditions(), []
    for number, line in enumerate(code.split("\n"), 1):
        try:
            lines.append(line if conditions.keeps(line.strip(), number, file) else "")
        except ValueError as error:
            raise InputError(file, str(error), number) from None
    if conditions.depth:
        raise InputError(file, f"{excerpt(conditions.innermost.text)} has no #endif", conditions.innermost.line)
    return "\n".join(lines)
