"""Ranks the candidates for one device, and rejects those that are invalid or can give wrong results."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

import pandas as pd

from etl.clblast.calls import Call, Size
from etl.clblast.constraints import broken_constraints
from etl.clblast.kernels import THRESHOLD, THRESHOLD_KERNEL, THRESHOLD_SWEEP, table_phrase
from etl.clblast.lookup import answering, as_searched, is_own_entry
from etl.clblast.table import Table
from etl.clblast.tuners import implied_parameters
from etl.clblast.wrong_results import affected_routines, warning
from etl.readers.device_reports import Report
from etl.records import Parameters, TableKey, format_parameters, parse_parameters
from etl.storage.warehouse import Warehouse
from tunescope.core import catalog
from tunescope.devices import in_use, snippets, threshold_risk
from tunescope.devices.candidates import (
    MEASURED,
    OWN_ENTRY,
    Candidate,
    borrowed,
    measured_elsewhere,
    measured_here,
    other_sizes,
    similarity,
)
from tunescope.devices.in_use import LibraryInUse
from tunescope.devices.lookup import beyond_limits
from tunescope.identify import cautions
from tunescope.identify.drivers import same_product_and_driver
from tunescope.timings.evidence import Evidence
from tunescope.timings.merged import NOISE, Measurement, by_problem, by_relevance, timing

# The opening words of every objection that is about wrong results.
RISKY = "May give wrong results"

# These limit the work when many runs are loaded, and keep one kind of candidate from crowding out the others.
_MEASURED_PEERS, _PER_KIND, _MOST_MEASURED = 8, 5, 100


class Ranker:
    """Ranks the candidates for one device, one table at a time."""

    def __init__(
        self,
        warehouse: Warehouse,
        library: LibraryInUse,
        report: Report,
        evidence: Evidence,
        routines: Sequence[str],
        size: Size | None,
    ) -> None:
        version = library.tables_version
        self.library, self.report, self.tables = library, report, catalog.tables(warehouse, version)
        self.device, self.limits = as_searched(report.device), report.limits
        self.evidence, self.routines, self.size = evidence, routines, size
        self.spellings = cautions.other_spellings(warehouse, version, report.device)
        self.has_gemm_fix = catalog.has_gemm_fix(warehouse, library.version)
        same_vendor = [
            other
            for other in evidence.tables
            if other.same_vendor_and_type(self.device) and not same_product_and_driver(other, self.device)
        ]
        weights = similarity(self.device, same_vendor)
        self.measured_peers = sorted(same_vendor, key=lambda other: -weights[other])
        self.missing_precisions = {
            *catalog.untuned_precisions(warehouse, version, self.device.vendor),
            *self.limits.lacks_precisions,
        }
        # Maps a table to the reason why its fastest measured configuration is not offered.
        self.withheld: dict[TableKey, str] = {}
        # Maps a precision to the Xgemm candidate that generated code would apply. Whether a threshold is safe depends
        # on it, so `rows` must be called for Xgemm before the threshold's table.
        self._new_xgemm: dict[int, Candidate] = {}

    def _current(self, key: TableKey) -> dict[str, int]:
        _, listed = catalog.level_and_parameters(self.tables, key, self.device)
        return parse_parameters(self.library.parameters.get(key, listed))

    def _other_sizes(self, one: Measurement) -> list[Measurement]:
        """Returns the same reference run's measurements at other problem sizes, or none if the user gave a size."""
        return [] if self.size else other_sizes(one, self.evidence.made_on(one.device, one.table))

    def _peers(self, table: Table) -> list[Measurement]:
        """Returns one measurement for each of the most similar devices that timed all of the table's parameters."""
        peers: list[Measurement] = []
        for other in self.measured_peers:
            for measurement in by_relevance(self.evidence.made_on(other, table.key), self.size):
                if measurement.is_timed and [part.names for part in measurement.parts] == [table.names]:
                    peers.append(measurement)
                    break
            if len(peers) == _MEASURED_PEERS:
                break
        return peers

    def _is_risky(self, kernel: str, parameters: Parameters) -> bool:
        """Returns whether the parameters can break a routine that the user named, or any if they named none."""
        affected = affected_routines(kernel, parameters, self.has_gemm_fix)
        return any(routine in affected for routine in self.routines) if self.routines else bool(affected)

    def _exposed_by_threshold(self, precision: int, candidate: Candidate) -> list[str]:
        """Returns the routines that could give wrong results if a lower threshold sent more calls to Xgemm."""
        if not threshold_risk.is_lower(candidate.parameters, self._current((THRESHOLD_KERNEL, precision))):
            return []
        new = self._new_xgemm.get(precision)
        # The user may apply only measured candidates, so a measured threshold cannot rely on an unmeasured Xgemm.
        if new and (new.evidence == MEASURED or candidate.evidence != MEASURED):
            return threshold_risk.exposed_routines(new.parameters, self.has_gemm_fix, self.routines)
        return threshold_risk.exposed_routines(self._current(("Xgemm", precision)), self.has_gemm_fix, self.routines)

    def _objection(self, table: Table, candidate: Candidate) -> str:
        """Returns a sentence that says why a candidate cannot be offered, or "" if it can."""
        values = candidate.parameters
        if sorted(values) != table.names:
            return f"Its parameters are not those that this kernel has in {self.library.name}."
        if broken_constraints(table.kernel, values):
            return "It breaks the kernel's constraints."
        if excess := beyond_limits(table.kernel, table.precision, values, self.limits):
            return f"It needs {excess}."
        if self._is_risky(table.kernel, values):
            return warning(table.kernel, values, self.has_gemm_fix)
        if table.kernel == THRESHOLD_KERNEL and (exposed := self._exposed_by_threshold(table.precision, candidate)):
            return threshold_risk.warning(exposed)
        return ""

    def _usable(self, table: Table, candidates: Iterator[Candidate]) -> Iterator[Candidate]:
        return (each for each in _without_implied(table, candidates) if not self._objection(table, each))

    def _unmeasured(self, table: Table) -> Iterator[Candidate]:
        """Yields the usable candidates that were not timed on this device, those with the best evidence first."""
        respelled = (
            Candidate(table.parameters(listed), f"This card's own entry, listed as '{listed.device}'", OWN_ENTRY)
            for listed in self.spellings
            if listed in table.entries
        )
        yield from self._usable(table, respelled)
        peers = self._peers(table)
        also_at = [other for peer in peers for other in self._other_sizes(peer)]
        elsewhere = islice(self._usable(table, measured_elsewhere(peers, also_at)), _PER_KIND) if peers else iter(())
        similar = self._usable(table, borrowed(table, self.device))
        # Timings from one device of another architecture are weaker evidence than many similar devices' entries.
        if len(peers) > 1 or any(peer.device.architecture == self.device.architecture for peer in peers):
            yield from chain(elsewhere, similar)
        else:
            yield from chain(islice(similar, _PER_KIND), elsewhere, similar)

    def _own_measurements(self, table: Table, current: Parameters) -> list[Measurement]:
        """Returns one of the device's measurements for each problem, the most relevant problem first.

        It prefers a run that also timed the current parameters, because only such a run shows what is faster.
        """
        measurements = by_relevance(in_use.measurements(self.evidence, self.report, self.library, table.key), self.size)
        own = [measurement for measurement in measurements if measurement.parts]
        return [min(runs, key=lambda run: run.time_of(current) is None) for runs in by_problem(own).values()]

    def _note_withheld(self, table: Table, measurement: Measurement, current: Parameters) -> None:
        """Records the reason if the fastest configuration of a measurement cannot be offered."""
        fastest = next(_without_implied(table, measured_here(measurement, current)), None)
        if fastest and fastest.parameters != current and (objection := self._objection(table, fastest)):
            self.withheld.setdefault(
                table.key,
                f"The fastest {table_phrase(*table.key)} measured at {measurement.problem} ({measurement.run}) "
                f"is not offered. {objection}",
            )

    def rows(self, table: Table, top: int) -> list[dict[str, object]]:
        """Returns the table's ranked candidates, each with the problems where it was slower than the current entry."""
        owner, current = answering(self.device, table.entries), self._current(table.key)
        own = self._own_measurements(table, current)
        rows = self._rankings(table, top, own, current, is_own_entry(self.device, owner))
        elements = {str(measurement.problem): measurement.problem.elements for measurement in own}
        for row in rows:
            losses = _losses(own, parse_parameters(str(row["parameters"])), current)
            row["slower_at"] = "; ".join(f"{problem} ({ratio:.2f} times as long)" for problem, ratio in losses.items())
            won_at = elements.get(str(row["problem"]), 0)
            row["is_held_back"] = not self.size and any(problem.elements > won_at for problem in losses)
        if table.kernel == "Xgemm" and rows:
            applied = snippets.worth_overriding(pd.DataFrame(rows))
            for parameters, evidence in zip(applied["parameters"], applied["evidence"], strict=True):
                self._new_xgemm[table.precision] = Candidate(parse_parameters(parameters), "", evidence)
        return rows

    def _rankings(
        self, table: Table, top: int, own: Sequence[Measurement], current: Parameters, has_own_entry: bool
    ) -> list[dict[str, object]]:
        """Returns rows of ranked candidates for each measured problem, or only for the nearest if a size was given.

        If there is no measured candidate, it ranks unmeasured ones instead. It does so only if the device has no entry
        of its own, or if its entry can give wrong results in a routine that the user named.
        """
        rows = []
        for measurement in own:
            self._note_withheld(table, measurement, current)
            fastest = measured_here(measurement, current, self._other_sizes(measurement))
            measured = islice(self._usable(table, fastest), _MOST_MEASURED)
            rows += _ranked(table, measured, top, current, [measurement])
            if rows and self.size:
                break
        needs_another = not has_own_entry or (self.routines and self._is_risky(table.kernel, current))
        if rows or not needs_another or table.precision in self.missing_precisions:
            return rows
        return _ranked(table, self._unmeasured(table), top, current, own[:1])


def _without_implied(table: Table, candidates: Iterator[Candidate]) -> Iterator[Candidate]:
    """Yields the candidates without any parameter that this version's table lacks but implies with the same value."""
    implied = implied_parameters(table.kernel, dict.fromkeys(table.names, 0)).items()
    for candidate in candidates:
        values = {name: value for name, value in candidate.parameters.items() if (name, value) not in implied}
        yield replace(candidate, parameters=values)


def _losses(measurements: Sequence[Measurement], parameters: Parameters, current: Parameters) -> dict[Call, float]:
    """Returns the problems at which `parameters` were slower than `current` by more than noise.

    Each problem maps to the time of `parameters` divided by the time of `current`.
    """
    losses = {}
    for measurement in measurements:
        if measurement.is_never_run:
            continue
        if (after := timing([measurement], parameters)) and (before := timing([measurement], current)):
            losses[measurement.problem] = after.ms / before.ms
    return {problem: ratio for problem, ratio in losses.items() if ratio > NOISE}


def _ranked(
    table: Table, candidates: Iterator[Candidate], top: int, current: Parameters, measured: Sequence[Measurement]
) -> list[dict[str, object]]:
    """Returns rows for the first `top` distinct candidates. A speedup compares two times from one measurement."""
    distinct: dict[str, Candidate] = {}
    for candidate in candidates:
        distinct.setdefault(format_parameters(candidate.parameters), candidate)
        if len(distinct) == top:
            break
    before, rows = timing(measured, current), list[dict[str, object]]()
    for rank, (text, candidate) in enumerate(distinct.items(), 1):
        after = timing(measured, candidate.parameters)
        is_current, basis = candidate.parameters == current or candidate.is_in_effect, candidate.basis
        # Output of CLBlast's tuners records neither the driver's version nor the library's.
        conditions = measured[0].conditions if candidate.evidence == MEASURED and measured[0].is_whole_call else None
        if is_current:
            basis += ". It is what the device gets now"
        if candidate.parameters.get(THRESHOLD) == THRESHOLD_SWEEP[-1]:
            basis += f". {THRESHOLD_SWEEP[-1]} is the end of the tuner's sweep, so the best may lie higher"
        rows.append(
            {
                "kernel": table.kernel,
                "precision": table.precision,
                "rank": rank,
                "parameters": text,
                "basis": basis,
                "evidence": candidate.evidence,
                "is_current": is_current,
                "measured_ms": after.ms if after else None,
                "speedup": round(before.ms / after.ms, 6) if before and after else None,
                "problem": str(after.problem) if after else candidate.problem,
                "replaces": format_parameters(current),
                "driver": conditions.driver if conditions else "",
                "library_version": conditions.library_version if conditions else "",
            }
        )
    return rows
