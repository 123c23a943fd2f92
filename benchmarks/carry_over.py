"""How often four RTX cards order two single-precision Xgemm configurations as the H100 reference does."""

from itertools import permutations
from pathlib import Path

from etl import warehouse as warehouses
from etl.ingest.paths import members_of
from etl.ingest.runs import read_run
from etl.records import parse_parameters
from etl.warehouse import Warehouse
from tunescope.timings.evidence import stored_evidence
from tunescope.timings.measurements import merge
from tunescope.timings.reference import SHIPPED

# A pair counts if the reference separates it by more than this factor.
_CLEAR = 1.3


def agreement(warehouse: Warehouse, shared: Path) -> dict[str, tuple[int, int]]:
    """Per card: the clear pairs that it orders the same way, and all clear pairs that it timed."""
    [reference] = [known for known in stored_evidence(warehouse).references.known if known.name == SHIPPED]
    counts = {}
    for card in merge(warehouse, read_run("caches", members_of(shared / "upstream" / "kernel-tuner"))):
        times = reference.times["Xgemm", 32].items()
        both = [(ms, own) for text, ms in times if (own := card.time_of(parse_parameters(text)))]
        pairs = [own < its_own for (ms, own), (its_ms, its_own) in permutations(both, 2) if its_ms > _CLEAR * ms]
        counts[card.device.device] = sum(pairs), len(pairs)
    return counts


def main(shared: Path, scratch: Path) -> None:
    for card, (same, pairs) in agreement(warehouses.current(scratch), shared).items():
        print(f"{card}: {same / pairs:.0%} of {pairs} pairs")
