"""The entries that are slow on a reference, each with a faster configuration that its devices can run."""

import difflib
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import prod

import pandas as pd

from etl.clblast import layout, strided_batches
from etl.clblast.constraints import broken_constraints
from etl.clblast.dispatch import ROUTINE_OF
from etl.clblast.lookup import answering
from etl.clblast.resources import local_memory_bytes, work_group_shape
from etl.clblast.table import Table
from etl.clblast.wrong_results import affected_routines
from etl.readers.device_reports import Limits, Report
from etl.records import DEFAULT, KEY_COLUMNS, Device, TableKey, parse_parameters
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

# An entry is slow if it takes more than this many times the best.
SLOW = 2
COLUMNS = [
    *(*catalog.ROW_COLUMNS, "reason", "reference_slowdown", "reference", "problem"),
    *("proposed", "proposed_slowdown", "devices", "inherited_by"),
]


@remembered(128)
def _reach(warehouse: Warehouse, version: str, table: TableKey) -> Counter[Device | None]:
    """How many known devices, listed or in TVM's tags, get each entry."""
    entries = catalog.tables(warehouse, version)[table].entries
    return Counter(answering(device, entries) for device in known.choices(warehouse, version))


@remembered(512)
def _limits(warehouse: Warehouse, version: str, owner: Device) -> Limits:
    """TVM's, or else the most that the owner's entries already ask of its devices."""
    report, _ = capabilities.with_known_limits(warehouse, Report(owner))
    if report.limits.threads:
        return report.limits
    own = [
        (table, table.parameters(owner))
        for table in catalog.tables(warehouse, version).values()
        if owner in table.entries
    ]
    threads = max(prod(work_group_shape(table.kernel, values) or (1,)) for table, values in own)
    memory = max(local_memory_bytes(table.kernel, table.precision, values) or 1 for table, values in own)
    return Limits(threads, memory)


def _fastest_valid(reference: Reference, table: TableKey, limits: Limits) -> str:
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
        if not reference or not (slowdown := reference.slowdown(entry.table, entry.parameters)) or slowdown <= SLOW:
            continue
        question = reference, entry.table, _limits(warehouse, version, entry.owner)
        if question not in proposals:
            proposals[question] = _fastest_valid(*question)
        proposed = proposals[question]
        after = reference.slowdown(entry.table, proposed)
        if not after or slowdown / after <= NOISE:
            continue
        reason = f"Takes {slowdown:.2f} times the best {reference.where}; the proposed parameters take {after:.2f}."
        measurement = reference.measurements[entry.table]
        problem = str(measurement.problem)
        if measurement.is_never_run:
            reason += (
                f" That is at size {measurement.problem.m}, and CLBlast runs this kernel only for smaller matrices."
            )
        devices = _reach(warehouse, version, entry.table)[entry.owner]
        heirs = unlisted_kind(entry.owner) if entry.owner.is_default else ""
        yield version, *entry, reason, slowdown, reference.name, problem, proposed, after, devices, heirs


def _batch_cautions(rows: pd.DataFrame) -> list[str]:
    changes = zip(rows["kernel"], rows["proposed"], rows["parameters"], strict=True)
    return [strided_batches.PATCH_WARNING] if any(strided_batches.can_break(*change) for change in changes) else []


def _none_timed(entries: pd.DataFrame) -> str:
    kernels = entries["kernel"].unique().tolist()
    if kernels and ROUTINE_OF.keys().isdisjoint(kernels):
        return f"A reference has no times for {series(kernels)}."
    return f"No reference has timed these entries. {HOW_TO_MEASURE}"


def answer(warehouse: Warehouse, version: str, filters: Filters, references: References) -> Answer:
    """Ranked by the time lost, summed over the known devices that get the entry."""
    entries = filters.apply(references.entries(warehouse, version))
    timed = entries.dropna(subset="reference_slowdown")
    slow = timed[timed["reference_slowdown"] > SLOW]
    rows = pd.DataFrame(_slow_rows(warehouse, version, slow, references), columns=COLUMNS)
    rows = rows.astype({"reference_slowdown": float, "proposed_slowdown": float, "devices": int})
    lost = (rows["reference_slowdown"] - 1) * rows["devices"].clip(lower=1)
    rows = rows.loc[lost.sort_values(ascending=False, kind="stable").index].reset_index(drop=True)
    brief = [*KEY_COLUMNS, "reference_slowdown", "devices", "proposed"]
    if entries.empty:
        return Answer(rows, verdict=filters.to_loosen(catalog.entries(warehouse, version)), brief=brief)
    if timed.empty:
        return Answer(rows, verdict=_none_timed(entries), brief=brief)
    defaults = count(int((slow["device"] == DEFAULT).sum()), "of those is a default", "of those are defaults")
    of_those = f", and {defaults}" if (timed["device"] == DEFAULT).nunique() > 1 else ""
    stuck, untimed = len(slow) - len(rows), len(entries) - len(timed)
    return Answer(
        rows,
        verdict=f"{len(slow):,} of {count(len(timed), 'timed entry', 'timed entries')} take over {SLOW} times the best "
        f"{references.where(timed)}{of_those}.",
        cautions=_batch_cautions(rows),
        notes=sentences(
            f"Left out: {stuck:,} for which nothing faster is safe and fits the devices' limits." if stuck else "",
            *references.caveats(timed),
            f"{count(untimed, 'other entry has', 'other entries have')} no time on a reference." if untimed else "",
            *references.partly_timed(catalog.tables(warehouse, version), timed),
        ),
        brief=brief,
    )


def _as_in_files(warehouse: Warehouse, version: str) -> dict[TableKey, Table]:
    """In the order in which they were read. CLBlast sorts names before it trims them, so no sorting gives that back."""
    return catalog.tables_of(warehouse.query("SELECT * FROM entries WHERE version = ? ORDER BY rowid", version))


def _file_lines(entries: Mapping[Device, str]) -> list[str]:
    """A table's file, with its entries in the given order."""
    lines, previous = layout.numbered_as_in_file({}), None
    for owner, parameters in entries.items():
        # A vendor has two lines on either side of its entries, and an architecture one. Neighbours share them.
        shared = 0
        if previous and owner.same_vendor_and_type(previous):
            shared = 3 if owner.architecture == previous.architecture else 2
        alone = [line for line, _ in layout.body_lines({owner: parameters})]
        lines[len(lines) - shared :], previous = alone[shared:], owner
    # Without these, difflib takes the last brackets for changed, and git refuses a hunk with no context after it.
    return [*lines, "  }", "};"]


def patch(warehouse: Warehouse, version: str, rows: pd.DataFrame, references: References) -> str:
    """A diff against that version's table files, which puts in the proposed parameters. Empty if there are none."""
    if rows.empty:
        return ""
    changed: dict[TableKey, dict[Device, str]] = {}
    for entry in catalog.entries_of(rows.assign(parameters=rows["proposed"])):
        changed.setdefault(entry.table, {})[entry.owner] = entry.parameters
    about = [
        f"Replace {count(len(rows), 'entry', 'entries')} of CLBlast {version} by faster ones {references.where(rows)}.",
        *_batch_cautions(rows),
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

    # A row per entry that has both: score, is_outlier, reference_slowdown, reference.
    rows: pd.DataFrame
    sentence: str


@remembered(4)
def _scored_entries(warehouse: Warehouse, version: str) -> pd.DataFrame:
    shared = ", ".join(catalog.ROW_COLUMNS)
    query = f"SELECT * FROM entries JOIN outlier_scores USING ({shared}) WHERE version = ? ORDER BY ALL"
    return warehouse.query(query, version)


def oddness(warehouse: Warehouse, version: str, filters: Filters, references: References) -> Oddness:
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
        sentence += f" Their rank correlation is {correlation:.2f}, where 0 is none and 1 is perfect."
    return Oddness(rows, sentence)
