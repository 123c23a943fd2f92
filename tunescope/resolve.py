"""From what a person typed to the name that the data has. An exact spelling always wins."""

import difflib
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from etl.clblast import names
from etl.clblast.families import family
from etl.clblast.routines import ROUTINES
from etl.errors import UnknownNameError
from etl.records import DEFAULT, Device
from etl.warehouse import Warehouse
from etl.wording import excerpt, listing
from tunescope import catalog

T = TypeVar("T")

_EXACT_TESTS: tuple[Callable[[str, str], bool], ...] = (
    lambda typed, known: typed == known != "",
    lambda typed, known: typed.strip().casefold() == known.casefold() != "",
    lambda typed, known: names.fold(typed) == names.fold(known) != "",
)
_PARTIAL_TESTS: tuple[Callable[[str, str], bool], ...] = (
    lambda typed, known: typed.strip() != "" and typed.strip() in known,
    lambda typed, known: names.fold(typed) != "" and names.fold(typed) in names.fold(known),
    lambda typed, known: set() < _words(typed) <= _words(known),
)


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", text.casefold()))


def matches(typed: str, known: Mapping[T, Sequence[str]], *, partly: bool = False) -> list[T]:
    """The things with a spelling that fits, by the strictest test that any passes.

    A part is only sought in a thing's first spelling.
    """
    for test in _EXACT_TESTS + _PARTIAL_TESTS * partly:
        reach = 1 if test in _PARTIAL_TESTS else None
        if found := [thing for thing, spelled in known.items() if any(test(typed, one) for one in spelled[:reach])]:
            return found
    return []


def pick(what: str, typed: str, known: Mapping[T, Sequence[str]], *, partly: bool = False) -> T:
    """The one thing that was meant, or an error with the candidates."""
    found = matches(typed, known, partly=partly)
    if len(found) == 1:
        return found[0]
    if found:
        candidates = listing([known[thing][0] for thing in found], 20, "; ")
        raise UnknownNameError(f"The {what} {excerpt(typed)} is ambiguous. Candidates: {candidates}")
    shown = {spelled[0].casefold(): spelled[0] for spelled in known.values()}
    if len(shown) <= 20:
        hint = f"Known: {'; '.join(shown.values()) or 'none'}"
    else:
        nearest = difflib.get_close_matches(typed.casefold()[:200], shown, n=5, cutoff=0)
        hint = f"Nearest: {'; '.join(shown[name] for name in nearest)}"
    raise UnknownNameError(f"Unknown {what} {excerpt(typed)}. {hint}")


def value(column: str, typed: str, known: Sequence[Any]) -> Any:
    """One of a column's known values: `fp32` is precision 32 and `sm_75` is architecture SM7.5."""
    if typed in known:
        return typed
    meant: object = None
    if column == "precision":
        meant = names.find_precision(typed)
    elif column == "architecture":
        meant = names.sm_architecture(typed) or names.ARCHITECTURE_RENAMES.get(typed.lower())
    elif column == "vendor":
        meant = names.VENDOR_RENAMES.get(typed)
    if meant is not None and meant in known:
        return meant
    spelled = {
        one: [str(one), names.base_architecture(one), family(one)] if column == "architecture" else [str(one)]
        for one in known
    }
    return pick(column.replace("_", " "), typed, spelled, partly=column == "device")


def version(warehouse: Warehouse, typed: str | None) -> str:
    if typed is None:
        return catalog.newest_release(warehouse)
    known = catalog.versions(warehouse)
    names = known["version"].tolist()
    # Nothing is folded here: 1.10.0 is not 11.0.0.
    if found := next((name for name in (typed, typed.strip().removeprefix("v")) if name in names), None):
        return found
    commits = known[known["commit_id"].fillna("").str.startswith(typed.lower()) & (len(typed) >= 4)]
    if commits["commit_id"].nunique() == 1:
        return str(commits["version"].iloc[0])
    raise UnknownNameError(f"Unknown version {excerpt(typed)}. Known: {listing(names[::-1], 15)}")


def routine(typed: str) -> str:
    """A BLAS routine, with or without its precision letter: `gemm` or `SGEMM`."""
    plain = typed.strip().upper()
    if plain not in ROUTINES and plain[:1] in "SDCZHX" and plain[1:] in ROUTINES:
        return plain[1:]
    return pick("routine", typed, {name: [name] for name in ROUTINES})


def device_spellings(labels: Mapping[Device, str]) -> dict[Device, list[str]]:
    known = {owner: [label, *catalog.spellings(owner)] for owner, label in labels.items()}
    for owner, spelled in known.items():
        if owner.device == DEFAULT:  # "SM7.5 default", "NVIDIA default", and "default" for the global one
            group = owner.vendor if owner.architecture == DEFAULT else owner.architecture
            spelled.append(DEFAULT if group == DEFAULT else f"{group} {DEFAULT}")
    return known


def device(warehouse: Warehouse, version: str, typed: str) -> Device:
    return among(catalog.device_labels(warehouse, version), typed)


def among(labels: Mapping[Device, str], typed: str) -> Device:
    """A device or a default, by its name or a unique part of it."""
    exact = next((owner for owner, label in labels.items() if label == typed), None)
    if exact:
        return exact
    if DEFAULT not in typed.lower():  # part of a device's name may also be part of its architecture's
        labels = {owner: label for owner, label in labels.items() if owner.device != DEFAULT}
    return pick("device", typed, device_spellings(labels), partly=True)
