"""Keeps functions of the first release working. `etl.old_paths` makes them importable under their old paths."""

from collections.abc import Iterable, Mapping

import pandas as pd

from etl.ingest.run_files import Run
from etl.readers.device_reports import Report
from etl.records import Device
from etl.storage.warehouse import Warehouse
from tunescope.core import catalog
from tunescope.core.answers import stacked
from tunescope.history.upgrade import counted_first, upgrade
from tunescope.identify import inference, matching
from tunescope.timings import stored, summary
from tunescope.timings.merged import Tuning, tunings

gets = catalog.level_and_parameters


def named(warehouse: Warehouse, version: str, name: str, advice: str) -> Device:
    return matching.by_name(warehouse, version, name, advice).report.device


def card(warehouse: Warehouse, version: str, text: str) -> Device:
    return matching.by_name(warehouse, version, text).report.device


def described(warehouse: Warehouse, device: Device) -> Device:
    return device if device.vendor and device.device_type else inference.completed(warehouse, device)


def stored_runs(warehouse: Warehouse) -> dict[str, Run]:
    return {name: stored.stored_run(warehouse, name) for name in stored.run_names(warehouse)}


def stored_tunings(warehouse: Warehouse) -> list[Tuning]:
    return [tuning for run in stored_runs(warehouse).values() for tuning in tunings(warehouse, run)]


def labelled(tunings: Iterable[Tuning]) -> dict[str, Tuning]:
    by_part = {stored.RunOfDevice(tuning.run.name, tuning.device): tuning for tuning in tunings}
    return {label: by_part[part] for label, part in summary.labels(by_part).items()}


def of_cards(warehouse: Warehouse, old: str, new: str, cards: Mapping[str, Device]) -> pd.DataFrame:
    """Returns the rows of `upgrade` for all the cards, with each card's name in the column `card`."""
    parts = [upgrade(warehouse, old, new, Report(device)).assign(card=name) for name, device in cards.items()]
    return counted_first(stacked(parts))
