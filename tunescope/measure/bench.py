"""The device under test: its workers, its current parameters, and the journal of what was found."""

import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from etl.clblast.calls import Call
from etl.clblast.dispatch import main_kernel
from etl.clblast.distance import Floats
from etl.clblast.kernels import THRESHOLD, THRESHOLD_KERNEL
from etl.clblast.wrong_results import affected_routines
from etl.records import TableKey, parse_parameters
from etl.wording import Reporter
from tunescope.measure.journal import Journal
from tunescope.measure.noise import ROUNDS
from tunescope.measure.runtime.device_info import DeviceInfo
from tunescope.measure.runtime.pool import WorkerPool
from tunescope.measure.runtime.worker import Failure, Job
from tunescope.measure.trial_calls import awkward_calls

# The thresholds that make GEMM run one kernel at any size. CLBlast cubes the value, which must not overflow.
FORCING = {
    "Xgemm": {THRESHOLD_KERNEL: f"{THRESHOLD}=0"},
    "XgemmDirect": {THRESHOLD_KERNEL: f"{THRESHOLD}={int(sys.maxsize ** (1 / 3))}"},
}


@dataclass(frozen=True)
class Bench:
    current: Mapping[TableKey, str]
    pool: WorkerPool
    journal: Journal
    report: Reporter

    @property
    def info(self) -> DeviceInfo:
        return self.pool.info

    def state(self, precision: int, changes: Mapping[str, str]) -> dict[str, str]:
        """Each kernel's parameters: the current ones, or those in `changes`."""
        current = {kernel: text for (kernel, own), text in self.current.items() if own == precision}
        return {**current, **changes}

    def parameters(self, precision: int, changes: Mapping[str, str]) -> dict[str, int]:
        """The values of that state in one mapping, as `dispatch` takes them."""
        state = self.state(precision, changes)
        del state["Xdot"], state["Xger"]  # they use some of the names that GEMV's kernels use
        return parse_parameters(" ".join(state.values()))

    def job(self, changes: Mapping[str, str], calls: Sequence[Call]) -> Job:
        return Job.of(self.state(calls[0].precision, changes), calls)

    def trial_job(self, table: TableKey, parameters: str, calls: Sequence[Call]) -> Job:
        kernel, _ = table
        return self.job({kernel: parameters, **FORCING.get(kernel, {})}, calls)

    def check_jobs(self, table: TableKey, changes: Mapping[str, str], kernels: Collection[str]) -> list[Job]:
        """A job for each routine of the table's kernel, with the awkward calls that run one of `kernels`.

        Calls that are known to go wrong are left out. Either the user has ruled them out, or they are wrong already.
        """
        _, precision = table
        state, parameters = self.state(precision, changes), self.parameters(precision, changes)

        def is_telling(call: Call) -> bool:
            kernel = main_kernel(call, parameters)
            known_faults = affected_routines(
                kernel, parse_parameters(state[kernel]), True, [(call.layout, call.transpose)]
            )
            return kernel in kernels and call.routine not in known_faults

        groups = ([call for call in group if is_telling(call)] for group in awkward_calls(table))
        return [Job.of(state, calls, is_timed=False) for calls in groups if calls]

    def winners(self, precision: int) -> dict[str, str]:
        return {
            kernel: outcome.verdict.winner
            for (kernel, its_precision), outcome in self.journal.outcomes.items()
            if its_precision == precision and outcome.verdict and outcome.verdict.winner
        }

    def time_in_turns(
        self, jobs: Sequence[Job], checks: Sequence[Job] = ()
    ) -> tuple[dict[Job, Floats], dict[Job, Failure]]:
        """Times the jobs round after round, so that a drifting clock or load meets all alike. Checks are not timed."""
        failures = self.pool.prepare([*jobs, *checks])
        rounds: dict[Job, list[list[float]]] = {job: [] for job in jobs}
        for number in range(ROUNDS):
            for job in reversed(rounds) if number % 2 else rounds:
                timings = failures.get(job) or self.pool.time(job)
                if isinstance(timings, Failure):
                    failures[job] = timings
                else:
                    rounds[job].append([timing.ms for timing in timings])
        return {job: np.array(times) for job, times in rounds.items() if job not in failures}, failures
