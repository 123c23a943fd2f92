"""Sorts the cautions about a device into a few groups, each with a title that says what is in doubt."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from etl.clblast.names import form_factor
from etl.records import DEFAULT
from etl.storage.warehouse import Warehouse
from tunescope.core.answers import Answer, sentences
from tunescope.identify import cautions, known, matching
from tunescope.identify.matching import Identity
from tunescope.timings.reference import References


class Doubt(NamedTuple):
    """Something that could overturn a verdict, in a few words and in full."""

    title: str
    details: Sequence[str]
    # The names of listed devices that the user may have meant.
    similar_names: Sequence[str] = ()
    # Whether calls may fail.
    is_warning: bool = False
    # Whether the user can settle it by giving the device's vendor, type and architecture.
    is_correctable: bool = False


def _assumed(identity: Identity) -> Doubt:
    device, about = identity.device, cautions.assumptions(identity)
    if "architecture" in identity.assumed and device.architecture not in ("", DEFAULT):
        guess = f"{device.architecture}, assumed"
    elif device.vendor in ("", DEFAULT):
        guess = "vendor unknown"
    else:
        guess = f"{device.vendor} {device.device_type}, assumed"
    return Doubt(f"{identity.report.device.device} · {guess}", sentences(about), is_correctable=True)


def _of_name(warehouse: Warehouse, version: str, identity: Identity, texts: Sequence[str]) -> Doubt:
    """Titles the cautions about the device's name after the most important one."""
    device = identity.report.device
    if identity.report.is_guess:
        return Doubt(
            "The name is a guess from a log", texts or ["To be sure, give the output of clinfo."], is_correctable=True
        )
    if near_miss := cautions.near_miss(warehouse, version, device):
        return Doubt("Listed under another spelling", list(dict.fromkeys([near_miss, *texts])))
    if kind := form_factor(device.device):
        return Doubt(f"This is the {kind} card", texts)
    is_unlisted = identity.typed and not known.is_listed(warehouse, version, device)
    similar = matching.did_you_mean(warehouse, version, identity.device.device) if is_unlisted else []
    if len(similar) > 1:
        return Doubt(f"{len(similar)} similar names", texts, similar)
    return Doubt(f"Did you mean {similar[0]}?" if similar else "Depends on its driver", texts, similar)


def of_lookup(
    warehouse: Warehouse, version: str, identity: Identity, answer: Answer, about_runs: Sequence[str]
) -> list[Doubt]:
    """Groups a lookup's assumptions and cautions. `about_runs` are those of its cautions that come from `in_use`."""
    about_name = cautions.of_identity(warehouse, version, identity)
    about_limits = [text for text in answer.cautions if text not in (*about_name, *about_runs)]
    groups = [
        Doubt("Some kernels may not start", about_limits, is_warning=True),
        _assumed(identity),
        _of_name(warehouse, version, identity, about_name),
        Doubt("Check its runs", about_runs),
    ]
    return [group for group in groups if group.details]


def of_reference(references: References, rows: pd.DataFrame) -> Doubt:
    """Says that the rows' times are those of another device."""
    return Doubt(f"Timed {references.where(rows)}. Your card may differ.", references.caveats(rows))
