"""The device under test: its workers, its current parameters, and the journal of what was found."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from etl.clblast.distance import Floats
from etl.clblast.kernels import THRESHOLD, THRESHOLD_KERNEL
from etl.records import TableKey
from etl.wording import Reporter
from tunescope.measure.calls import Call
from tunescope.measure.devices import DeviceInfo
from tunescope.measure.journal import Journal
from tunescope.measure.noise import ROUNDS
from tunescope.measure.pool import Pool
from tunescope.measure.worker import Failure, Job

# The thresholds that make GEMM run one kernel at any size. CLBlast cubes the value, which must not overflow.
FORCING = {
    "Xgemm": {THRESHOLD_KERNEL: f"{THRESHOLD}=0"},
    "XgemmDirect": {THRESHOLD_KERNEL: f"{THRESHOLD}={int(sys.maxsize ** (1 / 3))}"},
}


@dataclass(frozen=True)
class Bench:
    info: DeviceInfo
    current: Mapping[TableKey, str]
    pool: Pool
    journal: Journal
    report: Reporter

    def job(self, precision: int, changes: Mapping[str, str], calls: Sequence[Call]) -> Job:
        """Calls under the current parameters, but for some kernels."""
        state = {kernel: text for (kernel, its_precision), text in self.current.items() if its_precision == precision}
        return Job.of(precision, {**state, **changes}, calls)

    def trial_job(self, table: TableKey, parameters: str, calls: Sequence[Call]) -> Job:
        kernel, precision = table
        return self.job(precision, {kernel: parameters, **FORCING.get(kernel, {})}, calls)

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
