"""Chooses what to time next: first what won on similar devices, then what a model of the times so far expects."""

from collections.abc import Collection, Mapping, Sequence
from typing import Protocol

from tunescope.measure.search.model import most_promising
from tunescope.measure.search.seeds import Seeds
from tunescope.measure.search.space import Space, Values

# The first trials follow the order of the seeds, since a model needs some times before it has an opinion.
_ORDERED_TRIALS = 5
# Up to here the model chooses only among the winners of similar devices. They are good and far apart, so the search
# sees several regions before it settles in one.
_BORROWED_TRIALS = 15
# From then on it also chooses among the neighbours of this many of the fastest trials.
_PARENTS = 3


class Runner(Protocol):
    """Where timings come from: a device, or a file."""

    def costs(self) -> Mapping[str, float | None]:
        """The time of each trial so far; None for a failure."""

    def capacity(self) -> int:
        """How many trials it takes in the next round; 0 ends the search."""

    def run(self, configurations: Sequence[str]) -> None: ...


def _next_round(
    space: Space, costs: Mapping[Values, float | None], seeds: list[Values], favourites: list[Values], size: int
) -> list[Values]:
    untried_seeds = [seed for seed in seeds if seed not in costs]
    timed = {values: cost for values, cost in costs.items() if cost}
    if not timed or (untried_seeds and len(costs) < _ORDERED_TRIALS):
        return untried_seeds[:size]
    candidates = [favourite for favourite in favourites if favourite not in costs]
    if len(costs) >= _BORROWED_TRIALS or len(candidates) < size:
        parents = sorted(timed, key=timed.__getitem__)[:_PARENTS]
        neighbours = [values for parent in parents for values in space.neighbours(parent) if values not in costs]
        candidates = list(dict.fromkeys([*untried_seeds, *neighbours]))
    return most_promising(costs, candidates, size) if candidates else []


def _within(space: Space, configurations: Collection[str]) -> list[Values]:
    readable = filter(None, map(space.values, configurations))
    return list(dict.fromkeys(filter(None, map(space.nearest, readable))))


def search(runner: Runner, space: Space, first: Sequence[str], seeds: Seeds) -> None:
    """Runs trials until the runner takes no more, or none is left. It goes on from those that the runner has.

    `first` are timed even if they lie outside the space.
    """
    favourites, ordered = _within(space, seeds.favourites), _within(space, [*seeds.favourites, *seeds.others])
    while size := runner.capacity():
        known = runner.costs()
        costs = {values: cost for text, cost in known.items() if (values := space.values(text))}
        chosen = map(space.text, _next_round(space, costs, ordered, favourites, size))
        configurations = [text for text in dict.fromkeys([*first, *chosen]) if text not in known]
        if not configurations:
            return
        runner.run(configurations[:size])
