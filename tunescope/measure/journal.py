"""Writes each finding to a file as it comes, so that an interrupted run loses nothing."""

import hashlib
import json
from pathlib import Path
from typing import Any

from etl.errors import StoreError
from etl.records import TableKey
from tunescope.measure.result import Outcome, Trial, Verdict
from tunescope.measure.worker import Timing


class Journal:
    """One JSON line per finding. A later line replaces an earlier one on the same subject."""

    def __init__(self, folder: Path, identity: object) -> None:
        """`identity` is all that must be equal for two runs to count as one."""
        self.path = folder / f"measure-{hashlib.sha256(repr(identity).encode()).hexdigest()[:16]}.journal"
        self.outcomes: dict[TableKey, Outcome] = {}
        self.largest_size: int | None = None
        self._append("")  # fails now if it ever will, and ends a line that a kill cut short
        for line in self.path.read_text(errors="replace").splitlines():
            try:
                self._apply(*json.loads(line))
            except (ValueError, TypeError, KeyError):
                continue

    def _append(self, line: str) -> None:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("a") as file:
                file.write(line + "\n")
        except OSError as error:
            raise StoreError(f"Progress cannot be saved in {self.path.parent}: {error.strerror}.") from None

    def _apply(self, kind: str, table: Any, finding: Any) -> None:
        if kind == "size":
            self.largest_size = finding
        elif kind == "start":
            self.outcomes.setdefault(tuple(table), Outcome(*finding))
        elif kind == "trial":
            parameters, (timings, failure) = finding
            self.outcomes[tuple(table)].trials[parameters] = Trial(tuple(Timing(*pair) for pair in timings), failure)
        else:
            self.outcomes[tuple(table)].verdict = Verdict(*finding)

    def _record(self, kind: str, table: TableKey | None, finding: object) -> None:
        self._append(json.dumps([kind, table, finding]))
        self._apply(kind, table, finding)

    def record_size(self, size: int) -> None:
        self._record("size", None, size)

    def start(self, table: TableKey, problems: list[str], current: str) -> Outcome:
        self._record("start", table, [problems, current])
        return self.outcomes[table]

    def record_trial(self, table: TableKey, parameters: str, trial: Trial) -> None:
        self._record("trial", table, [parameters, trial])

    def record_verdict(self, table: TableKey, verdict: Verdict) -> None:
        self._record("verdict", table, verdict)
