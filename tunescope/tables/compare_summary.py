"""Sums up a comparison in one precision, as a sentence and a bar for each kernel."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from etl.clblast.kernels import MAIN_TABLE, describe_parameter, table_phrase
from etl.clblast.names import precision_words, with_form_factor, without_driver_marks
from etl.records import Device, TableKey
from etl.wording import count, series, speed_change
from tunescope.core import catalog
from tunescope.tables import cost
from tunescope.tables.compare import Compared

_BRAND = re.compile(r"^(?:(?:NVIDIA|GeForce|AMD|QUALCOMM|Intel(?= Core| Arc| Xeon| Iris)|Radeon(?= RX)) )+")


class Bar(NamedTuple):
    """How the devices compare in one kernel. `outcome`, `ratio`, `fastest` and `slowest` are as in `Cost.gaps`."""

    kernel: str
    outcome: str
    ratio: float
    fastest: tuple[str, ...]
    slowest: tuple[str, ...]
    differing: int
    parameters: int


@dataclass(frozen=True)
class Summary:
    """What the Compare page opens on. Devices go by their short names."""

    sentence: str
    # Whose times these are, such as "on an H100". It is empty if there are none.
    where: str
    names: list[str]
    # The table whose parameters are shown. Its precision is that of the bars.
    chosen: TableKey
    # For each precision that can be shown, the table to choose in it.
    precisions: dict[int, TableKey]
    bars: list[Bar]
    is_timed: bool
    # A row per parameter of the chosen table: parameter, differs, meaning, and a column per name in `value_columns`.
    values: pd.DataFrame
    # For each device, where its parameters in the chosen table come from, and how fast they are.
    standing: list[str]

    @property
    def value_columns(self) -> dict[str, str]:
        """Maps each device's column of `values` to the device's name."""
        return {f"device_{number}": name for number, name in enumerate(self.names, 1)}


def short_names(devices: Mapping[Device, str]) -> dict[str, str]:
    """Maps each device's label to what people call it, such as "RTX 2070", unless two would then be the same."""
    short = {
        label: label
        if device.is_default
        else _BRAND.sub("", with_form_factor(" ".join(without_driver_marks(label).split())))
        for device, label in devices.items()
    }
    uses = Counter(short.values())
    return {label: name if name and uses[name] == 1 else label for label, name in short.items()}


def _main_table(rows: pd.DataFrame) -> TableKey:
    """Returns the table to show first. It is in single precision if possible, where most programs compute."""
    kernel, precision = MAIN_TABLE
    differing = rows[rows["differing"] > 0] if rows["differing"].any() else rows
    likely = differing[differing["precision"] == precision] if precision in set(differing["precision"]) else differing
    row = cost.main_gap(likely)
    if row is None:
        row = likely.iloc[(likely["kernel"] == kernel).argmax()]
    return row["kernel"], int(row["precision"])


def _untimed_sentence(rows: pd.DataFrame, names: list[str]) -> str:
    subject = series(names) if len(names) == 2 else f"These {len(names)} devices"
    kernels = f"{count(len(rows), 'kernel')} in {precision_words(rows['precision'].iloc[0])} precision"
    if differing := int((rows["differing"] > 0).sum()):
        return f"{subject} get different parameters for {differing} of {kernels}."
    return f"{subject} get the same parameters for {'all ' if len(rows) > 1 else ''}{kernels}."


def _among_several(gap: pd.Series, where: str) -> str:
    """Words one gap. It speaks of parameters, because the devices themselves were not timed."""
    gain = f"run {table_phrase(gap['kernel'], gap['precision'])} {speed_change(1 / gap['ratio'])}"
    winners, losers = " or ".join(gap["fastest"]), " or ".join(gap["slowest"])
    return f"Tried {where}, the parameters for {winners} {gain} than those for {losers}."


def _about_borrowing(gap: pd.Series, lender: str) -> str:
    """Says whether the first of two devices may gain from the second's parameters, in the kernel of one gap."""
    helps = lender in gap["fastest"]
    verdict = "Worth a try" if helps else "No gain seen for this kernel"
    change = speed_change(1 / gap["ratio"] if helps else gap["ratio"])
    return f"{verdict}: on our test card, borrowing makes {table_phrase(gap['kernel'], gap['precision'])} {change}."


def _standing(level: str, slowdown: float) -> str:
    source = "its own entry" if level == "device" else f"the {level} default" if level else "no entry"
    if pd.isna(slowdown):
        return source
    return f"{source}, {speed_change(slowdown).replace('equal', 'no slower')} than the best"


def summarise(answer: Compared, wanted: TableKey | None = None) -> Summary:
    """Sums up a comparison that has at least one table. It shows `wanted` if the comparison includes that table."""
    short = short_names(answer.comparison.devices)
    names, where = list(short.values()), answer.cost.reference.where if answer.cost.reference else ""
    rows = answer.comparison.tables.merge(answer.cost.gaps, on=["kernel", "precision"])
    for column in ("fastest", "slowest"):
        rows[column] = rows[column].map(lambda labels: tuple(short[label] for label in labels))
    keys = catalog.table_keys(rows)
    kernel, precision = chosen = wanted if wanted and wanted in keys else _main_table(rows)
    precisions = {part["precision"].iloc[0]: _main_table(part) for _, part in rows.groupby("precision")}
    rows = rows[rows["precision"] == precision]
    is_timed = bool(rows["outcome"].isin(cost.TIMED).any())

    def in_chosen(frame: pd.DataFrame) -> pd.DataFrame:
        return frame[(frame["kernel"] == kernel) & (frame["precision"] == precision)]

    values, times = in_chosen(answer.rows), in_chosen(answer.cost.rows)
    values = values[["parameter", "differs", *short]].set_axis(
        ["parameter", "differs", *(f"device_{number + 1}" for number in range(len(short)))], axis=1
    )
    # The sentence is about the chosen kernel, unless that has no difference in time to speak of.
    subject = in_chosen(rows) if (in_chosen(rows)["outcome"] == cost.COSTS_TIME).any() else rows
    if not is_timed:
        sentence = _untimed_sentence(rows, names)
    elif (gap := cost.main_gap(subject)) is None:
        sentence = cost.verdict_of(rows, where)
    elif len(names) > 2:
        sentence = _among_several(gap, where)
    else:
        sentence = _about_borrowing(gap, names[1])
    values["meaning"] = [describe_parameter(kernel, name) for name in values["parameter"]]
    return Summary(
        sentence=sentence,
        where=where,
        names=names,
        chosen=chosen,
        precisions={int(other): table for other, table in precisions.items()},
        bars=[Bar(*row) for row in rows[list(Bar._fields)].itertuples(index=False)],
        is_timed=is_timed,
        values=values.sort_values("differs", ascending=False, kind="stable"),
        standing=[_standing(*pair) for pair in zip(times["level"], times["reference_slowdown"], strict=True)],
    )
