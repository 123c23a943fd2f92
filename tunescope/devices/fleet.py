"""Identifies the devices of a fleet, combines their answers into one, and generates code for one device or a fleet."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from etl.readers.fleet_files import Fleet
from etl.records import Device
from etl.storage.warehouse import Warehouse
from etl.wording import count
from tunescope import codegen
from tunescope.codegen.overrides import batch_warnings
from tunescope.core.answers import Answer, sentences, stacked
from tunescope.devices import snippets
from tunescope.identify import known, matching
from tunescope.identify.matching import Identity


def identified(warehouse: Warehouse, version: str, fleet: Fleet) -> list[Identity]:
    """Identifies a fleet's devices. A device that the file spells in several ways is returned once."""
    by_device: dict[Device, Identity] = {}
    for report in fleet.reports:
        identity = matching.from_report(warehouse, version, report)
        by_device.setdefault(identity.device, identity)
    return list(by_device.values())


def combined(answers: Mapping[Identity, Answer], file_notes: Sequence[str] = ()) -> Answer:
    """Merges the devices' answers into one, in which each device's verdict becomes a note.

    `file_notes` say how the fleet's file was read, and come first among the notes.
    """
    rows = stacked([answer.rows for answer in answers.values()])
    brief = dict.fromkeys(column for answer in answers.values() for column in answer.brief)
    return Answer(
        rows,
        warnings=list(dict.fromkeys(warning for answer in answers.values() for warning in answer.warnings)),
        verdict=f"The fleet has {count(len(answers), 'device')}.",
        cautions=[
            f"{known.choice_label(identity.device)}: {caution}"
            for identity, answer in answers.items()
            for caution in answer.cautions
        ],
        notes=[
            *file_notes,
            *(answer.verdict for answer in answers.values() if answer.verdict),
            *dict.fromkeys(note for answer in answers.values() for note in answer.notes),
        ],
        brief=["device", *brief] if brief else (),
    )


def _overrides(identity: Identity, rows: pd.DataFrame) -> codegen.DeviceOverrides:
    """Converts the rows to a device's overrides. It returns none for Apple's CPU driver, which ignores them."""
    applicable = [] if identity.report.is_apple_cpu else snippets.overrides_of(rows)
    return codegen.DeviceOverrides(identity.device, applicable, identity.assumed)


def _exact_match_caution(identities: Iterable[Identity], form: str, is_fleet: bool) -> str:
    """Returns a caution if the code recognises devices by exact strings, and some of those were guessed.

    After a wrong guess, the code would do nothing and report no error.
    """
    if not codegen.chooses_by_name(form, is_fleet) or not any(each.typed or each.assumed for each in identities):
        return ""
    return (
        "This code applies only where the driver gives exactly the name, vendor and architecture that are in it, "
        "and some of those are assumed. To be sure, give the output of clinfo instead."
    )


class GeneratedCode(NamedTuple):
    text: str
    # Risks of wrong results that applying the code introduces.
    warnings: list[str]
    # Says that the code may not recognise the device. It is empty if there is no such doubt.
    caution: str


def generate_code(
    rows_by_device: Mapping[Identity, pd.DataFrame], form: str, version: str, is_fleet: bool = False
) -> GeneratedCode:
    """Returns code that applies each device's rows. Unless `is_fleet` is set, there must be exactly one device."""
    members = [_overrides(identity, rows) for identity, rows in rows_by_device.items()]
    text = codegen.for_fleet(form, members, version) if is_fleet else codegen.for_device(form, members[0], version)
    return GeneratedCode(text, batch_warnings(members), _exact_match_caution(rows_by_device, form, is_fleet))


def answer(
    answers: Mapping[Identity, Answer],
    is_fleet: bool,
    version: str,
    form: str | None = None,
    to_apply: Callable[[pd.DataFrame], pd.DataFrame] = lambda rows: rows,
    file_notes: Sequence[str] = (),
) -> Answer:
    """Returns the combined answer for a fleet, or the only answer if `is_fleet` is false.

    If `form` names a kind of code, the answer includes code for the rows that `to_apply` keeps.
    """
    overall = combined(answers, file_notes) if is_fleet else next(iter(answers.values()))
    if form is None:
        return overall
    code = generate_code({identity: to_apply(each.rows) for identity, each in answers.items()}, form, version, is_fleet)
    warnings, cautions = [*overall.warnings, *code.warnings], sentences(*overall.cautions, code.caution)
    return replace(overall, code=code.text, warnings=warnings, cautions=cautions)
