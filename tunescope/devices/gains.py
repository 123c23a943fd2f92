"""Sums up a device's suggestions: what would change, and how much faster that was where it was timed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from etl.clblast.calls import parse_call
from etl.records import TableKey, parse_parameters
from etl.storage.warehouse import Warehouse
from etl.wording import count, speed_change
from tunescope.core import catalog
from tunescope.core.answers import Answer
from tunescope.core.filters import Filters
from tunescope.devices import doubts, losses, snippets, suggest
from tunescope.devices.candidates import MEASURED, OWN_ENTRY
from tunescope.devices.doubts import Doubt
from tunescope.devices.losses import TimeRatio
from tunescope.devices.summary import Summary
from tunescope.timings.evidence import Evidence


class Difference(NamedTuple):
    """How many of a table's values its first candidate changes."""

    table: TableKey
    changed: int
    values: int


@dataclass(frozen=True)
class Gains:
    """The figures are about the candidates that generated code applies."""

    # The suggestions themselves.
    answer: Answer
    verdict: str
    # Each candidate's time divided by that of the current parameters: on the device, or else on a reference.
    ratios: Sequence[TimeRatio] = ()
    # A phrase such as "on an H100", if the ratios are from a reference.
    reference: str = ""
    differences: Sequence[Difference] = ()
    doubts: Sequence[Doubt] = ()

    @property
    def is_proven(self) -> bool:
        """Whether code would apply any parameters that were timed on this device."""
        return bool(snippets.worth_overriding(self.answer.rows)["evidence"].isin([MEASURED, OWN_ENTRY]).any())


def _measured(rows: pd.DataFrame, device: Summary) -> list[TimeRatio]:
    timed = rows.dropna(subset="speedup")
    problems = [parse_call(text) for text in timed["problem"]]
    return losses.time_ratios(timed, 1 / timed["speedup"], problems, device.thresholds)


def _on_reference(rows: pd.DataFrame, device: Summary, evidence: Evidence) -> list[TimeRatio]:
    before, after = (
        losses.reference_slowdowns(each, evidence.references, device.thresholds) for each in (device.rows, rows)
    )
    now = {each.table: each.ratio for each in before}
    return [each._replace(ratio=each.ratio / now[each.table]) for each in after if each.table in now]


def _differences(rows: pd.DataFrame) -> list[Difference]:
    differences = []
    for table, new, old in zip(catalog.table_keys(rows), rows["parameters"], rows["replaces"], strict=True):
        values = parse_parameters(new).items()
        differences.append(Difference(table, len(values - parse_parameters(old).items()), len(values)))
    return differences


def _measured_verdict(name: str, ratios: Sequence[TimeRatio]) -> str:
    best = min([each for each in ratios if not each.is_bypassed] or ratios, key=lambda each: each.ratio)
    gain = speed_change(best.ratio).replace("equal", "a little faster")
    return f"Other parameters were measured to run up to {gain} on {name}, in {count(len(ratios), 'table')}."


def _untimed_verdict(name: str, applied: pd.DataFrame) -> str:
    if own := int((applied["evidence"] == OWN_ENTRY).sum()):
        return f"{name} has its own parameters under another spelling, which would change {count(own, 'table')}."
    if measured := int((applied["evidence"] == MEASURED).sum()):
        return f"Parameters were measured on {name} in {count(measured, 'table')}, but its current ones have no time."
    return f"Similar devices suggest other parameters in {count(len(applied), 'table')}, none timed on {name}."


def _unchanged_verdict(device: Summary, answer: Answer) -> str:
    name = device.name
    if len(answer.rows):
        return f"No first candidate is clearly better than what {name} gets now."
    if answer.notes:
        return f"Nothing is offered for {name}, because what was measured to be faster cannot be used."
    return f"There is nothing to suggest: {name} is tuned for these kernels, or no candidate fits its limits."


def summarize(warehouse: Warehouse, device: Summary, evidence: Evidence, filters: Filters, top: int) -> Gains:
    """Ranks a device's candidates, and sums them up."""
    answer = suggest.answer(warehouse, device.library, device.identity, evidence, filters, top)
    name, applied = device.name, snippets.worth_overriding(answer.rows)
    if applied.empty:
        return Gains(answer, _unchanged_verdict(device, answer))
    if ratios := _measured(applied, device):
        others = len(applied) - len(ratios)
        detail = "The chart leaves out the tables in which the first candidate or the current parameters have no time."
        untimed = [Doubt(f"{count(others, 'more table')} not timed", [detail])] if others else []
        return Gains(answer, _measured_verdict(name, ratios), ratios, doubts=untimed)
    verdict, references = _untimed_verdict(name, applied), evidence.references
    # A device's own entry won on that device, so another device's time says little about it.
    if OWN_ENTRY not in set(applied["evidence"]) and (ratios := _on_reference(applied, device, evidence)):
        doubt = doubts.of_reference(references, applied)
        return Gains(answer, verdict, ratios, references.where(applied), doubts=[doubt])
    return Gains(answer, verdict, differences=_differences(applied))
