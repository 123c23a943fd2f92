"""Suggests parameters that may be faster than those a device uses now. docs/my-device.md explains the method."""

from collections.abc import Hashable, Mapping
from typing import Any

import pandas as pd

from etl.clblast.calls import Size
from etl.clblast.kernels import THRESHOLD_KERNEL, table_phrase
from etl.readers.device_reports import Report
from etl.records import DEVICE_COLUMNS
from etl.storage.warehouse import Warehouse
from etl.wording import listing
from tunescope.core import catalog, risks
from tunescope.core.answers import Answer, filled, sentences
from tunescope.core.filters import Filters
from tunescope.devices import in_use, snippets
from tunescope.devices.candidates import MEASURED
from tunescope.devices.in_use import LibraryInUse
from tunescope.devices.lookup import warnings_in
from tunescope.devices.ranking import RISKY, Ranker
from tunescope.identify import capabilities, cautions
from tunescope.identify.matching import Identity
from tunescope.timings.evidence import Evidence

COLUMNS = [
    *("kernel", "precision", "rank", "parameters", "basis", "evidence", "is_current", "measured_ms", "speedup"),
    *(*DEVICE_COLUMNS, "assumed", "warning", "problem", "reference_slowdown", "reference"),
    *("slower_at", "is_held_back", "replaces", "driver", "library_version"),
]
# Advice that names a command or a flag. The dashboard replaces it with its own.
TO_MEASURE = "To time the others, run tunescope measure."
TO_NAME_ROUTINES = "If you call none of those routines, name each one that you call with --routine."
TO_APPLY = "To apply it, give your size with --size."
TO_CHOOSE = "To choose by your size, give it with --size."
CAUTION = f"Only a measured candidate was timed on this device, and small gains may be noise. {TO_MEASURE}"
NONE = "Nothing to suggest: for these kernels the device has entries of its own, or no candidate fits its limits."


def suggest(
    warehouse: Warehouse,
    version: str,
    report: Report,
    evidence: Evidence,
    filters: Filters,
    top: int,
    size: Size | None = None,
) -> pd.DataFrame:
    """Returns up to `top` ranked candidates for each table in which the device uses a default.

    A table that was timed on the device has such a ranking for each timed problem instead.
    """
    rows, _ = _ranked_rows(warehouse, in_use.of_version(version), report, evidence, filters, top, size)
    return rows


def _ranked_rows(
    warehouse: Warehouse,
    library: LibraryInUse,
    report: Report,
    evidence: Evidence,
    filters: Filters,
    top: int,
    size: Size | None,
) -> tuple[pd.DataFrame, list[str]]:
    """Returns the candidates' rows, and notes on why some of the fastest measured configurations are not offered."""
    ranker = Ranker(warehouse, library, report, evidence, filters.called_routines, size)
    keys = [] if report.is_apple_cpu else [key for key in ranker.tables if filters.allows(*key)]
    thresholds_last = sorted(keys, key=lambda key: key[0] == THRESHOLD_KERNEL)
    rows = {key: ranker.rows(ranker.tables[key], top) for key in thresholds_last}
    frame = pd.DataFrame([row for key in keys for row in rows[key]], columns=COLUMNS)
    frame = frame.astype({"is_current": bool, "is_held_back": bool, "measured_ms": float, "speedup": float})
    frame = frame.assign(**Identity(report).columns, warning=risks.warning_column(frame, ranker.has_gemm_fix))
    notes = list(ranker.withheld.values())
    if any(RISKY in note for note in notes) and not filters.called_routines:
        notes.append(TO_NAME_ROUTINES)
    return evidence.references.with_slowdown(frame)[COLUMNS], notes


def _table_at_problem(row: Mapping[Hashable, Any]) -> str:
    return f"{table_phrase(row['kernel'], row['precision'])} at {row['problem']}"


def _notes_on_unapplied(rows: pd.DataFrame) -> list[str]:
    """Returns notes about the first-ranked candidates that generated code does not apply."""
    configuration = ["kernel", "precision", "parameters"]
    applied = set(snippets.worth_overriding(rows)[configuration].itertuples(index=False, name=None))
    winners = rows[(rows["rank"] == 1) & ~rows["is_current"]].drop_duplicates(configuration).to_dict("records")
    notes, for_other_problems = [], []
    for row in winners:
        if tuple(row[column] for column in configuration) in applied:
            continue
        name = _table_at_problem(row)
        if row["is_held_back"]:
            notes.append(
                f"The code leaves out the first candidate for {name}, which is slower than the current entry at "
                f"{row['slower_at']}. {TO_APPLY}"
            )
        else:
            for_other_problems.append(name)
    if for_other_problems:
        notes.append(
            "A kernel has one set of parameters for all problems, so the code leaves out the first candidate for "
            f"{listing(for_other_problems, 4, '; ')}. {TO_CHOOSE}"
        )
    return notes


def _nearest_problems(rows: pd.DataFrame, size: Size) -> str:
    """Returns a note that says which measured problems were used for the size that the user gave."""
    measured = rows[rows["evidence"] == MEASURED].drop_duplicates(["kernel", "precision"]).to_dict("records")
    m, n, k = size
    if not measured and (rows["problem"] != "").any():
        return (
            f"Nothing was measured on this device. Other devices' times are for the size nearest to m={m} n={n} k={k}."
        )
    if not measured:
        return "Nothing was measured on this device, so these candidates are for no particular size."
    problems = listing([_table_at_problem(row) for row in measured], 4, "; ")
    return f"Nearest to m={m} n={n} k={k}, this device was measured for {problems}."


def answer(
    warehouse: Warehouse,
    library: LibraryInUse,
    identity: Identity,
    evidence: Evidence,
    filters: Filters,
    top: int,
    size: Size | None = None,
    only_measured: bool = False,
) -> Answer:
    """Returns the answer of the `suggest` command: the ranked candidates, with their warnings and notes."""
    version = library.tables_version
    report, known_limits = capabilities.with_known_limits(warehouse, identity.report)
    rows, withheld = _ranked_rows(warehouse, library, report, evidence, filters, top, size)
    rows = rows.assign(**identity.columns)
    if only_measured:
        rows = rows[rows["evidence"] == MEASURED]
    name, has_gemm_fix = identity.device.device, catalog.has_gemm_fix(warehouse, library.version)
    verdict = f"Candidates for {name} in {library.name}."
    if report.is_apple_cpu:
        verdict = f"{name} has nothing to tune: its kernels get fixed parameters."
    elif rows.empty and withheld:
        why = "may give wrong results" if any(RISKY in note for note in withheld) else "cannot be used"
        verdict = f"{name}: Nothing to suggest, as what was measured to be faster {why}."
    elif rows.empty:
        verdict = f"No finished run has timed these kernels on {name}." if only_measured else f"{name}: {NONE}"
    caveats = evidence.references.caveats(rows)
    partly_timed = evidence.references.partly_timed(catalog.tables(warehouse, version), rows)
    notes = sentences(_nearest_problems(rows, size) if size else "", CAUTION, *caveats, *partly_timed, known_limits)
    # On the reference's own device there is no caveat, and the measured speedups make the slowdowns redundant.
    times = [*filled(rows, "speedup"), *(["reference_slowdown"] if caveats else [])]
    return Answer(
        rows,
        warnings=[
            *warnings_in(warehouse, library, [report], filters),
            *risks.summary(rows, has_gemm_fix, "that have a warning here"),
        ],
        verdict=" ".join(sentences(verdict, cautions.assumptions(identity))),
        cautions=[
            *cautions.of_identity(warehouse, version, identity),
            *in_use.cautions(warehouse, evidence, report, library, filters),
        ],
        notes=withheld if rows.empty else sentences(library.reason, *withheld, *_notes_on_unapplied(rows), *notes),
        brief=["kernel", "precision", *filled(rows, "problem"), "rank", *times, "parameters", "basis"],
    )
