"""Chooses what to time next: first what won on similar devices, then what a model of the times so far expects."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from tunescope.measure import model
from tunescope.measure.model import K
from tunescope.measure.space import Space, Values

# The model needs some times before its opinion is worth more than the tables'.
_SEEDED_TRIALS = 10
# Candidates are the neighbours of this many of the fastest trials.
_PARENTS = 5


class Runner(Protocol):
    """Where timings come from: a device, or a file."""

    def costs(self) -> Mapping[str, float | None]:
        """The time of each trial so far; None for a failure."""

    def capacity(self) -> int:
        """How many trials it takes in the next round; 0 ends the search."""

    def run(self, configurations: Sequence[str]) -> None: ...


def _next_round(
    space: Space, costs: Mapping[Values, float | None], seeds: list[Values], votes: Mapping[Values, float], size: int
) -> list[Values]:
    untried_seeds = [seed for seed in seeds if seed not in costs]
    timed = {values: cost for values, cost in costs.items() if cost}
    if not timed or (untried_seeds and len(costs) < K.get("seeds", _SEEDED_TRIALS)):
        return untried_seeds[:size]
    parents = sorted(timed, key=timed.__getitem__)[: K.get("parents", _PARENTS)]
    neighbours = [values for parent in parents for values in space.neighbours(parent) if values not in costs]
    candidates = list(dict.fromkeys([*untried_seeds, *neighbours]))
    return model.most_promising(space, costs, candidates, votes, size) if candidates else []


def search(
    runner: Runner, space: Space, first: Sequence[str], seeds: Sequence[str], votes: Mapping[str, float]
) -> None:
    """Runs trials until the runner takes no more, or none is left. It goes on from those that the runner has.

    `first` are timed even if they lie outside the space. `votes` weighs the configurations that won elsewhere.
    """
    allowed_seeds = list(dict.fromkeys(filter(None, map(space.nearest, filter(None, map(space.values, seeds))))))
    known_votes = {values: weight for text, weight in votes.items() if (values := space.values(text))}
    while size := runner.capacity():
        costs = {values: cost for text, cost in runner.costs().items() if (values := space.values(text))}
        waiting = [text for text in first if text not in runner.costs()]
        chosen = map(space.text, _next_round(space, costs, allowed_seeds, known_votes, size))
        configurations = list(dict.fromkeys([*waiting, *chosen]))[:size]
        if not configurations:
            return
        runner.run(configurations)
