"""Measures on this machine's device: `list_devices` and `measure`."""

import time
from contextlib import closing
from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path

from etl.clblast.kernels import THRESHOLD_KERNEL
from etl.clblast.lookup import answering
from etl.clblast.names import PRECISIONS
from etl.errors import TunescopeError
from etl.records import TableKey, parse_parameters
from etl.wording import Reporter, count, listing
from tunescope.measure.bench import Bench
from tunescope.measure.calls import GEMM_KERNELS, Call
from tunescope.measure.confirm import confirm
from tunescope.measure.devices import DeviceInfo, choose
from tunescope.measure.journal import Journal
from tunescope.measure.plan import Allowance, Budget, label, planned_tables, running_kernel_first
from tunescope.measure.pool import Pool, inquire
from tunescope.measure.request import MEASURABLE, Request
from tunescope.measure.result import Result, Verdict
from tunescope.measure.runner import DeviceRunner
from tunescope.measure.search import search
from tunescope.measure.seeds import seeds_for
from tunescope.measure.sizes import calls_for
from tunescope.measure.space import Space, open_space
from tunescope.measure.threshold import find_threshold
from tunescope.measure.together import FinalCheck

# A round ends with its slowest compile, so rounds are long where no search waits for their results.
_SHIPPED_PER_WORKER = 8


def list_devices() -> list[DeviceInfo]:
    devices: list[DeviceInfo] = inquire(None, 0, "devices")
    return devices


def _current_parameters(request: Request, info: DeviceInfo, precisions: set[int]) -> tuple[dict[TableKey, str], bool]:
    """What the device gets now, and whether the library itself said so."""
    keys = [(kernel, precision) for kernel in MEASURABLE for precision in sorted(precisions)]
    if missing := [label(key) for key in keys if key not in request.tables]:
        raise TunescopeError(f"Version {request.version} has no table for {missing[0]}. Name a release with --at.")
    if current := inquire(request.settings.library, info.number, "current", keys):
        return current, True
    owners = {key: answering(info.device, request.tables[key].entries) for key in keys}
    if None in owners.values():
        raise TunescopeError(f"Version {request.version} lacks defaults for this device. Name a release with --at.")
    return {key: request.tables[key].entries[owner] for key, owner in owners.items() if owner}, False


class _Session:
    def __init__(self, request: Request, bench: Bench, budget: Budget) -> None:
        self._request, self._bench, self._budget = request, bench, budget
        self.final_check = FinalCheck(bench)
        self.not_reached: list[TableKey] = []

    def _calls(self, table: TableKey) -> tuple[Call, ...]:
        kernel, precision = table
        if kernel == THRESHOLD_KERNEL:
            return self._calls(("Xgemm", precision))
        return calls_for(self._bench, self._request.settings, table)

    def _space(self, table: TableKey) -> Space:
        kernel, precision = table
        names = list(parse_parameters(self._bench.current[table]))
        fits = partial(self._bench.info.can_run, kernel, precision)
        return open_space(kernel, names, self._request.tables.values(), fits)

    def _time_all_shipped(self, table: TableKey, runner: DeviceRunner) -> bool:
        """False if the time ran out first."""
        space = self._space(table)
        shipped = filter(None, map(space.values, self._request.tables[table].entries.values()))
        wanted = list(dict.fromkeys([self._bench.current[table], *map(space.text, shipped)]))
        while waiting := [
            parameters for parameters in wanted if parameters not in self._bench.journal.outcomes[table].trials
        ]:
            if not runner.capacity():
                return False
            runner.run(waiting[: _SHIPPED_PER_WORKER * runner.width], may_give_up=False)
        return True

    def _measure_kernel(self, table: TableKey, allowance: Allowance) -> Verdict | None:
        bench, calls = self._bench, self._calls(table)
        runner = DeviceRunner(bench, table, calls, allowance)
        if not self._request.settings.all_shipped:
            seeds = seeds_for(self._request, table, bench.info.device)
            search(runner, self._space(table), [bench.current[table]], seeds)
            if len(runner.costs()) < min(2, allowance.most_trials):
                return None  # "nothing was faster" would hide that nothing else was tried
        elif not self._time_all_shipped(table, runner):
            return None
        return confirm(bench, table, calls) if runner.costs() else None

    def _measure_table(self, table: TableKey, later: list[TableKey]) -> None:
        bench, settings = self._bench, self._request.settings
        kernel, precision = table
        verdict = None
        if kernel == THRESHOLD_KERNEL and bench.winners(precision).keys() & GEMM_KERNELS:
            # New kernels need their threshold, even when the time is up.
            verdict = find_threshold(bench, precision, self._calls(table), settings.forms(kernel))
        elif table not in settings.selected_tables:
            return
        elif self._budget.is_spent:
            pass
        elif kernel == THRESHOLD_KERNEL:
            verdict = find_threshold(bench, precision, self._calls(table), settings.forms(kernel))
        else:
            verdict = self._measure_kernel(table, self._budget.allowance(table, later))
        if verdict is None:
            self.not_reached.append(table)
            return
        bench.journal.record_verdict(table, verdict)
        bench.report(f"{label(table)}: {verdict.remark}")
        failures = [trial.failure for trial in bench.journal.outcomes[table].trials.values() if trial.failure]
        if failures and not verdict.winner:
            bench.report(f"{label(table)}: {count(len(failures), 'trial')} failed; the last: {failures[-1]}.")

    def _check_together(self, precision: int, calls: dict[TableKey, tuple[Call, ...]]) -> None:
        measured = [table for table in calls if table in self._bench.journal.outcomes]
        self.final_check.run(precision, {kernel: calls[kernel, own] for kernel, own in measured if own == precision})

    def run(self, tables: list[TableKey]) -> None:
        outcomes, is_reference = self._bench.journal.outcomes, self._request.settings.all_shipped
        calls = {table: self._calls(table) for table in tables}  # a size that does not fit fails now, not minutes on
        last_of = {precision: (kernel, precision) for kernel, precision in tables}
        waiting = [table for table in tables if table not in outcomes or outcomes[table].verdict is None]
        for table in tables:
            if table in waiting:
                waiting.remove(table)
                self._measure_table(table, waiting)
            # A search checks each precision at once, so that few checks are left when its time is up.
            _, precision = table
            if table == last_of[precision] and not is_reference:
                self._check_together(precision, calls)
        if is_reference and not self.not_reached:  # only in the sitting that finishes it
            for precision in last_of:
                self._check_together(precision, calls)


def measure(request: Request, journal_folder: Path, report: Reporter = lambda line: None) -> Result:
    """Searches, checks and confirms. `report` gets a line of progress now and then.

    After Ctrl-C it returns what it has, marked as incomplete. The same request and folder then go on from there,
    as they do after a kill, until `Result.discard_journal` is called.
    """
    started, settings = time.monotonic(), request.settings
    info = choose(list_devices(), settings.device)
    version: str = inquire(settings.library, info.number, "version")
    tables = planned_tables(settings, info)
    precisions = {precision for _, precision in tables}
    current, is_from_library = _current_parameters(request, info, precisions)
    notes = [
        f"The device lacks {PRECISIONS[precision].words} precision, so that was left out."
        for precision in sorted(settings.named_precisions - set(info.precisions))
    ]
    if not is_from_library:
        notes.append(
            f"This build of CLBlast cannot be asked for its parameters, so those of {request.version} count as the "
            "current ones. If you have another version, name it with --at."
        )

    # A reference may be made in several sittings of any length.
    same_run = replace(settings, device=None, timeout=1, minutes=None if settings.all_shipped else settings.minutes)
    journal = Journal(journal_folder, (info.device, info.driver, version, current, request.version, same_run))
    report(f"Measuring on {info.device.device}, with CLBlast {version}.")
    if journal.outcomes:
        report(f"Going on from {sum(len(outcome.trials) for outcome in journal.outcomes.values()):,} earlier trials.")
    with closing(Pool(settings.library, info, settings.timeout)) as pool:
        session = _Session(request, Bench(info, current, pool, journal, report), Budget(request, info, started))
        try:
            session.run(running_kernel_first(tables, settings.sizes, current))
            is_complete = not (settings.all_shipped and session.not_reached)
        except KeyboardInterrupt:
            is_complete = False
    if session.not_reached:
        names = listing([label(table) for table in session.not_reached], 4, "; ")
        notes.append(f"The time ran out before {names}. Give more --minutes, or choose with --kernel and --precision.")
    if not is_complete:
        notes.append("This run is unfinished, and its winners were not checked together. Run it again to go on.")
    return Result(
        device=info.device,
        outcomes={table: outcome for table, outcome in journal.outcomes.items() if outcome.trials},
        tables_version=request.version,
        driver=info.driver,
        clblast_version=version,
        date=date.today().isoformat(),
        all_shipped=settings.all_shipped,
        is_complete=is_complete,
        together=session.final_check.whole_calls,
        notes=notes + session.final_check.notes,
        journal=journal.path,
    )
