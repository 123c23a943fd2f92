"""What was timed: sizes, layout and transposes. Times compare only within one problem."""

import re
from functools import lru_cache
from math import inf, log2, prod
from typing import NamedTuple

# The m, n and k of a GEMM call.
Size = tuple[int, int, int]

_SIZE = re.compile(r"[1-9][0-9]{0,17}")
# What every tuner passes for alpha and beta, which says nothing about the problem.
_USUAL_SCALARS = {f"{name}={value}" for name in ("alpha", "beta") for value in ("2", "2+0.5i")}


class Problem(NamedTuple):
    """A size is None, and a text is empty, where the kernel has none or the file does not say."""

    m: int | None = None
    n: int | None = None
    k: int | None = None
    # "row" or "column". CLBlast's tuners launch bare kernels, which have neither a layout nor transposes.
    layout: str = ""
    # N or T for each matrix: NT means that only B is transposed.
    transpose: str = ""
    # Any further arguments, as NAME=value pairs.
    other: str = ""

    @property
    def sizes(self) -> dict[str, int]:
        return {name: size for name, size in (("m", self.m), ("n", self.n), ("k", self.k)) if size}

    @property
    def elements(self) -> int:
        return prod(self.sizes.values())

    def __str__(self) -> str:
        words = [f"{name}={size}" for name, size in self.sizes.items()]
        words += [f"{self.layout}-major" if self.layout else "", self.transpose, self.other]
        return " ".join(filter(None, words)) or "size not given"

    def doublings_from(self, size: Size) -> float:
        """How far it lies from a call of this size. A vector is held against all m·n elements of the result."""
        m, n, k = size
        if not self.sizes:
            return inf
        wanted = {"n": m * n} if list(self.sizes) == ["n"] else {"m": m, "n": n, "k": k}
        return sum(abs(log2(own / wanted[name])) for name, own in self.sizes.items()) / len(self.sizes)


@lru_cache(maxsize=4096)
def problem_of(arguments: str) -> Problem:
    """The problem in a stage's arguments, such as `alpha=2 k=64 layout=row m=64 n=64 transpose=NT`."""
    pairs = (word.partition("=") for word in arguments.split() if word not in _USUAL_SCALARS)
    given = {name: value for name, _, value in pairs if value}
    # Kernel Tuner gives the size of the result: a vector's, or a matrix's.
    if grid := re.fullmatch(rf"(?:({_SIZE.pattern})x)?({_SIZE.pattern})", given.get("problem_size", "")):
        del given["problem_size"]
        given |= {name: size for name, size in zip("mn", grid.groups(), strict=True) if size}
    m, n, k = (int(given.pop(name)) if _SIZE.fullmatch(given.get(name, "")) else None for name in "mnk")
    layout, transpose = given.pop("layout", ""), given.pop("transpose", "")
    return Problem(m, n, k, layout, transpose, " ".join(f"{name}={value}" for name, value in given.items()))
