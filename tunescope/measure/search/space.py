"""The configurations that a search may try. Here a configuration is its values, in the order of the sorted names."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache
from itertools import combinations, product

import numpy as np

from etl.clblast.calls import Form
from etl.clblast.constraints import broken_constraints
from etl.clblast.distance import steps
from etl.clblast.kernels import VARIANT
from etl.clblast.table import Table
from etl.clblast.tuners import implied_parameters
from etl.clblast.wrong_results import affected_routines
from etl.records import Parameters, format_parameters, parse_parameters

Values = tuple[int, ...]


def is_safe(kernel: str, parameters: Parameters, forms: Collection[Form] = ()) -> bool:
    """Whether no routine is known to go wrong with it in any version: in these forms, or in any if none is given."""
    return not affected_routines(kernel, parameters, has_gemm_fix=False, forms=forms)


class Space:
    """Any combination of the values that occur in some examples, as far as `allows` agrees."""

    def __init__(self, kernel: str, names: Sequence[str], examples: Iterable[Values], allows: Callable[[Values], bool]):
        self.kernel, self.names, self.allows = kernel, list(names), cache(allows)
        self._choices = [sorted(set(column)) for column in zip(*examples, strict=True)]
        self._neighbours: dict[Values, list[Values]] = {}

    def text(self, values: Values) -> str:
        return format_parameters(dict(zip(self.names, values, strict=True)))

    def values(self, text: str) -> Values | None:
        return in_order(self.kernel, self.names, text)

    def nearest(self, values: Values) -> Values | None:
        """What to try for a seed."""
        return values if self.allows(values) else None

    def _changed(self, values: Values) -> Iterator[Values]:
        for places in combinations(range(len(self._choices)), min(2, len(values))):
            for replacements in product(*(self._choices[place] for place in places)):
                changed = list(values)
                for place, value in zip(places, replacements, strict=True):
                    changed[place] = value
                yield tuple(changed)

    def neighbours(self, values: Values) -> list[Values]:
        """Those that differ in up to two parameters, since constraints tie many parameters in pairs."""
        if values not in self._neighbours:
            self._neighbours[values] = list(filter(self.allows, dict.fromkeys(self._changed(values))))
        return self._neighbours[values]


class ListedSpace(Space):
    """Only the listed configurations. A seed outside them is moved to the nearest."""

    def __init__(self, kernel: str, names: Sequence[str], listed: Sequence[Values]) -> None:
        super().__init__(kernel, names, listed, frozenset(listed).__contains__)
        self._listed = np.array(listed)

    def nearest(self, values: Values) -> Values | None:
        if VARIANT in self.names and values[self.names.index(VARIANT)] not in self._choices[self.names.index(VARIANT)]:
            return None  # it is for the other kernel, and says nothing about this one
        return tuple(self._listed[steps(self.names, self._listed, values).sum(axis=-1).argmin()].tolist())


def in_order(kernel: str, names: Sequence[str], text: str) -> Values | None:
    """The values for these names; None if the text is for a version of CLBlast with other parameters."""
    given, implied = parse_parameters(text), implied_parameters(kernel, {})
    parameters = implied | given
    if not set(names) <= parameters.keys():
        return None
    if any(name not in names and implied.get(name) != value for name, value in given.items()):
        return None
    return tuple(parameters[name] for name in names)


def open_space(
    kernel: str,
    names: Sequence[str],
    tables: Iterable[Table],
    fits: Callable[[Parameters], bool],
    forms: Collection[Form] = (),
) -> Space:
    """Every valid combination of the values that won somewhere, in any precision."""

    def allows(values: Values) -> bool:
        parameters = dict(zip(names, values, strict=True))
        return not broken_constraints(kernel, parameters) and is_safe(kernel, parameters, forms) and fits(parameters)

    shipped = {text for table in tables if table.kernel == kernel for text in table.entries.values()}
    examples = (in_order(kernel, names, text) for text in shipped if is_safe(kernel, parse_parameters(text), forms))
    return Space(kernel, names, filter(None, examples), allows)
