"""Works out what a difference in parameters between devices costs in time on a reference."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from etl.clblast.kernels import MAIN_TABLE, table_phrase
from etl.records import GLOBAL_DEFAULT, Device, TableKey
from etl.storage.warehouse import Warehouse
from etl.wording import count, series, speed_change
from tunescope.core import catalog
from tunescope.core.answers import Answer, sentences
from tunescope.timings.merged import NOISE
from tunescope.timings.reference import HOW_TO_MEASURE, Reference, References

COLUMNS = [
    *("kernel", "precision", "device", "level", "reference_ms", "reference_slowdown"),
    *("reference", "problem", "parameters"),
]
SAME, WITHIN_NOISE, COSTS_TIME, NOT_TIMED = "same parameters", "within noise", "costs time", "not timed"
TIMED = (WITHIN_NOISE, COSTS_TIME)


@dataclass(frozen=True, kw_only=True)
class Cost(Answer):
    """How long each compared device's parameters took in a reference run."""

    reference: Reference | None
    # A row per table: kernel, precision, outcome, the names of the fastest and of the slowest devices, and their ratio.
    gaps: pd.DataFrame


def _rows(
    warehouse: Warehouse, version: str, devices: Mapping[Device, str], keys: list[TableKey], reference: Reference | None
) -> pd.DataFrame:
    tables, rows = catalog.tables(warehouse, version), []
    for key in keys:
        for device, name in devices.items():
            level, parameters = catalog.level_and_parameters(tables, key, device)
            row = dict(zip(COLUMNS, (*key, name, level), strict=False), parameters=parameters, reference="", problem="")
            if reference and key in reference.times:
                row["reference_ms"] = reference.ms(key, parameters)
                row["reference_slowdown"] = reference.slowdown(key, parameters)
                row |= {"reference": reference.name, "problem": str(reference.measurements[key].problem)}
            rows.append(row)
    return pd.DataFrame(rows, columns=COLUMNS).astype({"reference_ms": float, "reference_slowdown": float})


def _gap(times: Mapping[str, float]) -> tuple[str, float, tuple[str, ...], tuple[str, ...]]:
    """Returns the outcome, the ratio, and the names of the fastest and of the slowest devices.

    Devices within noise of the fastest share its win. The ratio is the smallest one by which all of them win.
    """
    least, most = min(times.values()), max(times.values())
    fastest = {name: ms for name, ms in times.items() if ms / least <= NOISE < most / ms}
    if not fastest:
        return WITHIN_NOISE, round(most / least, 3), (), ()
    slowest = tuple(name for name, ms in times.items() if ms == most)
    return COSTS_TIME, round(most / max(fastest.values()), 3), tuple(fastest), slowest


def _gaps(rows: pd.DataFrame) -> pd.DataFrame:
    """Returns a row per table that says whether the fastest and slowest parameters differ by more than noise."""
    by_table: dict[TableKey, list[tuple[float, str, str]]] = {}
    cells = zip(rows["reference_ms"].tolist(), rows["device"].tolist(), rows["parameters"].tolist(), strict=True)
    for key, cell in zip(catalog.table_keys(rows), cells, strict=True):
        by_table.setdefault(key, []).append(cell)
    gaps: list[tuple[object, ...]] = []
    for key, timings in by_table.items():
        if len({parameters for _, _, parameters in timings}) == 1:
            gaps.append((*key, SAME, 1.0, (), ()))
        elif any(pd.isna(ms) for ms, _, _ in timings):
            gaps.append((*key, NOT_TIMED, None, (), ()))
        else:
            gaps.append((*key, *_gap({name: ms for ms, name, _ in timings})))
    columns = ["kernel", "precision", "outcome", "ratio", "fastest", "slowest"]
    return pd.DataFrame(gaps, columns=columns).astype({"ratio": float})


def _others_untimed(number: int) -> str:
    return f"{count(number, 'other was', 'others were')} {NOT_TIMED}." if number else ""


def main_gap(gaps: pd.DataFrame) -> pd.Series | None:
    """Returns the row of `gaps` to report first, among those whose times differ by more than noise, or None.

    It prefers single-precision Xgemm, which most programs use, and otherwise takes the row with the largest ratio.
    """
    costly = gaps[gaps["outcome"] == COSTS_TIME]
    keys = catalog.table_keys(costly)
    if not keys:
        return None
    return costly.iloc[keys.index(MAIN_TABLE) if MAIN_TABLE in keys else costly["ratio"].argmax()]


def verdict_of(gaps: pd.DataFrame, where: str) -> str:
    """Returns a sentence on the `main_gap`, followed by a tally of the others."""
    outcomes = gaps["outcome"].value_counts()
    costly, noise = gaps[gaps["outcome"] == COSTS_TIME], outcomes.get(WITHIN_NOISE, 0)
    opening = where[0].upper() + where[1:]
    untimed = _others_untimed(outcomes.get(NOT_TIMED, 0))
    first = main_gap(gaps)
    if first is None and noise:
        within = f"{opening}, {count(noise, 'timed difference stays', 'timed differences stay')} within noise."
        return " ".join(sentences(within, untimed))
    if first is None:
        return f"None of these differences was timed {where}." if untimed else ""
    main = (
        f"{opening}, {table_phrase(first['kernel'], first['precision'])} runs {speed_change(1 / first['ratio'])} with "
        f"the parameters of {' or '.join(first['fastest'])} than with those of {' or '.join(first['slowest'])}."
    )
    if len(costly) + noise == 1:
        return " ".join(sentences(main, untimed))
    winners = Counter(costly["fastest"]).most_common()
    wins = ", ".join(f"{number} in favour of {series(list(names))}" for names, number in winners)
    return " ".join(sentences(main, f"Timed differences: {wins}, and {noise} within noise.", untimed))


def _cannot_tell(devices: Mapping[Device, str]) -> str:
    """Explains why no reference applies to these devices."""
    groups = dict.fromkeys(f"{device.vendor} {device.device_type}s" for device in devices if device != GLOBAL_DEFAULT)
    if len(groups) > 1:
        return (
            "Tunescope cannot tell which is faster: a reference is applied only to its own vendor's devices. "
            "To apply one anyway, choose it by name."
        )
    return f"Tunescope cannot tell which is faster: it has no reference for {series(list(groups))}. {HOW_TO_MEASURE}"


def answer(
    warehouse: Warehouse, version: str, devices: Mapping[Device, str], keys: list[TableKey], references: References
) -> Cost:
    """Returns a row per table and device, with the time that the device's parameters took on the reference."""
    reference = references.nearest_with_any(list(devices), keys)
    rows = _rows(warehouse, version, devices, keys, reference)
    gaps = _gaps(rows)
    timed = gaps[gaps["outcome"].isin(TIMED)]
    verdict = verdict_of(gaps, reference.where) if reference else _cannot_tell(devices)
    notes = []
    if reference and len(timed):
        partly_timed = reference.partly_timed(catalog.tables(warehouse, version), catalog.table_keys(timed))
        notes = sentences(reference.caveat(devices, timed["precision"].tolist()), partly_timed)
    return Cost(
        rows,
        verdict="" if (gaps["outcome"] == SAME).all() else verdict,
        notes=notes,
        brief=["kernel", "precision", "device", "level", "reference_ms", "reference_slowdown", "problem"],
        reference=reference,
        gaps=gaps,
    )
