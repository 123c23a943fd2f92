"""Finds the entries that are slow on a reference, and proposes faster parameters that their devices can run."""

import difflib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import prod

import pandas as pd

from etl.clblast import layout, strided_batches
from etl.clblast.constraints import broken_constraints
from etl.clblast.dispatch import ROUTINE_OF
from etl.clblast.kernels import kernel_phrase
from etl.clblast.lookup import answering
from etl.clblast.resources import local_memory_bytes, work_group_shape
from etl.clblast.table import Table
from etl.clblast.wrong_results import affected_routines
from etl.hardware.families import generation
from etl.readers.device_reports import Limits, Report
from etl.records import DEFAULT, KEY_COLUMNS, Device, Entry, TableKey, parse_parameters
from etl.storage.warehouse import Warehouse, remembered
from etl.wording import count, one_line, series
from tunescope.core import catalog
from tunescope.core.answers import Answer, sentences
from tunescope.core.filters import Filters
from tunescope.core.inheritance import unlisted_kind
from tunescope.devices.lookup import beyond_limits
from tunescope.identify import capabilities, known
from tunescope.timings.merged import NOISE
from tunescope.timings.reference import HOW_TO_MEASURE, Reference, References

# An entry is slow if it takes more than this many times as long as the fastest configuration.
SLOW = 2
# The ranking puts first what programs run most today. These weights are a judgement, and only affect the order.
YEARS_TO_HALVE = 2
KERNEL_WEIGHTS = {"Xgemm": 4, "XgemmDirect": 2}
PRECISION_WEIGHTS = {32: 8, 16: 4, 64: 2}
_UNKNOWN_YEAR = 2018
COLUMNS = [
    *(*catalog.ROW_COLUMNS, "reason", "reference_slowdown", "reference", "problem"),
    *("proposed", "proposed_slowdown", "devices", "inherited_by"),
]


@remembered(128)
def _devices_per_entry(warehouse: Warehouse, version: str, table: TableKey) -> dict[Device | None, list[Device]]:
    """Returns the known devices (listed by CLBlast or tagged by TVM) that use each entry of a table."""
    entries, users = catalog.tables(warehouse, version)[table].entries, defaultdict(list)
    for device in known.choices(warehouse, version):
        users[answering(device, entries)].append(device)
    return dict(users)


@lru_cache(maxsize=1024)
def _weight_today(architecture: str) -> float:
    """Returns how much a device counts in the ranking. It halves with every `YEARS_TO_HALVE` of its age."""
    return float(2 ** (((generation(architecture) or _UNKNOWN_YEAR) - _UNKNOWN_YEAR) / YEARS_TO_HALVE))


def _importance(entry: Entry, slowdown: float, users: Sequence[Device]) -> float:
    """Returns what an entry's slowness matters: the share of time lost, by how much its devices and table are used."""
    devices = sum(_weight_today(device.architecture) for device in users or [entry.owner])
    table = KERNEL_WEIGHTS.get(entry.kernel, 1) * PRECISION_WEIGHTS.get(entry.precision, 1)
    return (1 - 1 / slowdown) * devices * table


@remembered(512)
def _limits(warehouse: Warehouse, version: str, owner: Device) -> Limits:
    """Returns the limits on threads and local memory that proposed parameters for a device or default must respect.

    It uses TVM's limits if they are known. Otherwise it uses the largest amounts that the current entries of this
    device or default need.
    """
    report, _ = capabilities.with_known_limits(warehouse, Report(owner))
    if report.limits.threads:
        return report.limits
    entries = [
        (table, table.parameters(owner))
        for table in catalog.tables(warehouse, version).values()
        if owner in table.entries
    ]
    threads = max(prod(work_group_shape(table.kernel, values) or (1,)) for table, values in entries)
    memory = max(local_memory_bytes(table.kernel, table.precision, values) or 1 for table, values in entries)
    return Limits(threads, memory)


def _fastest_valid(reference: Reference, table: TableKey, limits: Limits) -> str:
    """Returns the reference's fastest parameters that are safe and fit the limits, or an empty string."""
    kernel, precision = table
    for text in reference.times[table]:
        values = parse_parameters(text)
        is_risky = affected_routines(kernel, values, has_gemm_fix=False)
        if not (is_risky or broken_constraints(kernel, values) or beyond_limits(kernel, precision, values, limits)):
            return text
    return ""


def _slow_rows(
    warehouse: Warehouse, version: str, rows: pd.DataFrame, references: References
) -> Iterator[tuple[object, ...]]:
    proposals: dict[tuple[Reference, TableKey, Limits], str] = {}
    for entry, reference in zip(catalog.entries_of(rows), references.of_rows(rows), strict=True):
        if not reference or not (slowdown := reference.slowdown(entry.table, entry.parameters)):
            continue
        measurement = reference.measurements[entry.table]
        key = reference, entry.table, _limits(warehouse, version, entry.owner)
        if key not in proposals:
            proposals[key] = _fastest_valid(*key)
        proposed = proposals[key]
        after = reference.slowdown(entry.table, proposed)
        if not after or slowdown / after <= NOISE or measurement.is_never_run:
            continue
        reason = f"Takes {slowdown:.2f} times the best {reference.where}; the proposed parameters take {after:.2f}."
        users = _devices_per_entry(warehouse, version, entry.table).get(entry.owner, [])
        yield (
            *(version, *entry, reason, slowdown, reference.name, str(measurement.problem), proposed, after, len(users)),
            unlisted_kind(entry.owner) if entry.owner.is_default else "",
            _importance(entry, slowdown, users),
        )


def with_proposals(warehouse: Warehouse, version: str, entries: pd.DataFrame, references: References) -> pd.DataFrame:
    """Returns those of the entries for which faster parameters are known, the most important first."""
    rows = pd.DataFrame(_slow_rows(warehouse, version, entries, references), columns=[*COLUMNS, "importance"])
    rows = rows.astype({"reference_slowdown": float, "proposed_slowdown": float, "devices": int, "device": str})
    return rows.sort_values("importance", ascending=False, kind="stable")[COLUMNS]


def _ranked(references: References, warehouse: Warehouse, version: str) -> pd.DataFrame:
    entries = references.entries(warehouse, version)
    return with_proposals(warehouse, version, entries[entries["reference_slowdown"] > SLOW], references)


def left_out(number: int) -> str:
    """Returns a note on the slow entries that have no proposal, or "" if there are none."""
    return f"Left out: {number:,} for which nothing safe is known to be faster on their devices." if number else ""


def batch_cautions(rows: pd.DataFrame) -> list[str]:
    """Returns a warning if a proposal could break a GemmStridedBatched call that works today."""
    changes = zip(rows["kernel"], rows["proposed"], rows["parameters"], strict=True)
    return [strided_batches.PATCH_WARNING] if any(strided_batches.can_break(*change) for change in changes) else []


def _none_timed(entries: pd.DataFrame) -> str:
    kernels = entries["kernel"].unique().tolist()
    if kernels and ROUTINE_OF.keys().isdisjoint(kernels):
        return f"A reference has no times for {series([kernel_phrase(kernel) for kernel in kernels])}."
    return f"No reference has timed these entries. {HOW_TO_MEASURE}"


def has_reference(entries: pd.DataFrame, references: References) -> bool:
    """Returns whether a reference applies to any of the entries."""
    return any(references.of_rows(entries.drop_duplicates(["vendor", "device_type", "kernel", "precision"])))


def answer(warehouse: Warehouse, version: str, filters: Filters, references: References) -> Answer:
    """Returns the entries that are slow in a reference run, each with faster parameters to use instead.

    Those that cost most on today's devices and in the most used tables come first.
    """
    entries = filters.apply(references.entries(warehouse, version))
    timed = entries.dropna(subset="reference_slowdown")
    slow = timed[timed["reference_slowdown"] > SLOW]
    rows = filters.apply(references.cached(_ranked, warehouse, version)).reset_index(drop=True)
    brief = [*KEY_COLUMNS, "reference_slowdown", "devices", "proposed"]
    if entries.empty:
        return Answer(rows, verdict=filters.to_loosen(catalog.entries(warehouse, version)), brief=brief)
    if timed.empty:
        return Answer(rows, verdict=_none_timed(entries), brief=brief)
    defaults = count(int((slow["device"] == DEFAULT).sum()), "of those is a default", "of those are defaults")
    of_those = f", and {defaults}" if (timed["device"] == DEFAULT).nunique() > 1 else ""
    untimed = len(entries) - len(timed)
    return Answer(
        rows,
        verdict=f"{len(slow):,} of {count(len(timed), 'timed entry', 'timed entries')} take over {SLOW} times the best "
        f"{references.where(timed)}{of_those}.",
        cautions=batch_cautions(rows),
        notes=sentences(
            left_out(len(slow) - len(rows)),
            *references.caveats(timed),
            f"{count(untimed, 'other entry has', 'other entries have')} no time on a reference." if untimed else "",
            *references.partly_timed(catalog.tables(warehouse, version), timed),
        ),
        brief=brief,
    )


def _as_in_files(warehouse: Warehouse, version: str) -> dict[TableKey, Table]:
    """Returns the tables with their entries in the order of CLBlast's source files.

    CLBlast sorts names before it trims their spaces, so sorting the stored names would not reproduce that order.
    """
    return catalog.tables_of(warehouse.query("SELECT * FROM entries WHERE version = ? ORDER BY rowid", version))


def _file_lines(entries: Mapping[Device, str]) -> list[str]:
    """Returns the lines of a table's C++ file, with its entries in the given order."""
    lines, previous = layout.numbered_as_in_file({}), None
    for owner, parameters in entries.items():
        # A vendor's block opens and closes with two lines, an architecture's with one. Entries in a block share them.
        shared = 0
        if previous and owner.same_vendor_and_type(previous):
            shared = 3 if owner.architecture == previous.architecture else 2
        alone = [line for line, _ in layout.body_lines({owner: parameters})]
        lines[len(lines) - shared :], previous = alone[shared:], owner
    # Without the closing lines, difflib can mark the last brackets as changed, and git then rejects the hunk.
    return [*lines, "  }", "};"]


def patch(warehouse: Warehouse, version: str, rows: pd.DataFrame, references: References) -> str:
    """Returns a diff that writes the proposed parameters into the version's table files, or "" if there are no rows."""
    if rows.empty:
        return ""
    changed: dict[TableKey, dict[Device, str]] = {}
    for entry in catalog.entries_of(rows.assign(parameters=rows["proposed"])):
        changed.setdefault(entry.table, {})[entry.owner] = entry.parameters
    about = [
        f"Replace {count(len(rows), 'entry', 'entries')} of CLBlast {version} by faster ones {references.where(rows)}.",
        *batch_cautions(rows),
        *references.caveats(rows),
        "Measure on your own devices before you rely on it. Apply it with git apply.",
    ]
    lines, tables = [*map(one_line, about), ""], _as_in_files(warehouse, version)
    for key, proposed in sorted(changed.items()):
        old, path = tables[key].entries, layout.table_path(*key)
        before, after = _file_lines(old), _file_lines(old | proposed)
        lines.append(f"diff --git a/{path} b/{path}")
        lines += difflib.unified_diff(before, after, f"a/{path}", f"b/{path}", lineterm="")
    return "\n".join(lines) + "\n"


@dataclass(frozen=True)
class Oddness:
    """How well the outlier score predicts the time on a reference."""

    # A row per entry that is both scored and timed: score, is_outlier, reference_slowdown, reference.
    rows: pd.DataFrame
    sentence: str


@remembered(4)
def _scored_entries(warehouse: Warehouse, version: str) -> pd.DataFrame:
    shared = ", ".join(catalog.ROW_COLUMNS)
    query = f"SELECT * FROM entries JOIN outlier_scores USING ({shared}) WHERE version = ? ORDER BY ALL"
    return warehouse.query(query, version)


def oddness(warehouse: Warehouse, version: str, filters: Filters, references: References) -> Oddness:
    """Compares the entries' outlier scores with their slowdowns on a reference."""
    scored = filters.apply(_scored_entries(warehouse, version))
    rows = references.with_slowdown(scored).dropna(subset="reference_slowdown")
    if rows.empty:
        return Oddness(rows, _none_timed(scored))
    # An entry with too few peers has no score, and can be slow all the same.
    entries = filters.apply(references.entries(warehouse, version))
    slow, flagged = entries[entries["reference_slowdown"] > SLOW], int(rows["is_outlier"].sum())
    both = int((rows["is_outlier"] & (rows["reference_slowdown"] > SLOW)).sum())
    sentence = (
        f"The outlier score flags {both:,} of the {count(len(slow), 'entry', 'entries')} that take over {SLOW} times "
        f"the best {references.where(rows)}, and {flagged - both:,} that do not."
    )
    if min(rows["score"].nunique(), rows["reference_slowdown"].nunique()) > 1:
        correlation = rows["score"].rank().corr(rows["reference_slowdown"].rank())
        sentence += f" Their rank correlation is {correlation:z.2f}, where 0 is none and 1 is perfect."
    return Oddness(rows, sentence)
