"""Defines one method per command. Each takes the command's flags as keywords, and returns its rows."""

import dataclasses
import os
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike, fspath
from pathlib import Path
from typing import IO

import pandas as pd

from etl import paths
from etl.errors import TunescopeError
from etl.storage import adding
from etl.storage import warehouse as warehouses
from etl.storage.store import Store
from etl.storage.warehouse import Warehouse
from etl.wording import Reporter
from tunescope.api import given_runs, programs, storing, this_machine
from tunescope.api.type_checks import checks_arguments
from tunescope.core import catalog, choices, filters, resolve
from tunescope.core.answers import Answer
from tunescope.core.arguments import File, Values, by_column, size_if_given, sizes_of, text_and_name, texts
from tunescope.core.choices import Baseline, Check, CodeForm, Grouping, Layout, Sensitivity, Transpose
from tunescope.core.filters import Filters
from tunescope.devices import fleet as fleets
from tunescope.devices import in_use, lookup, snippets, suggest
from tunescope.history import changes, upgrade
from tunescope.identify import given, matching
from tunescope.identify.matching import Identity
from tunescope.measure import frontend
from tunescope.measure.request import DEFAULT_TIMEOUT, Settings
from tunescope.review import report as review_report
from tunescope.review.review import review
from tunescope.tables import checks, compare, coverage, explore, outliers, slow, sql_query
from tunescope.timings.evidence import stored_evidence
from tunescope.workloads import applying, kept, proving, recording, tuning


@checks_arguments
class Tunescope:
    """The object that `tunescope.open()` returns.

    A filter takes one value or a list, in any spelling that the command accepts. `at` names a version, and defaults to
    the newest release. Each DataFrame is a copy that you may change. Its `attrs` hold the verdict, warnings and notes
    that the command would print.
    """

    def __init__(self, home: str | PathLike[str] | None, report: Reporter) -> None:
        self._store = Store(Path(home).expanduser().absolute() if home else paths.home())
        self._report = report

    def _warehouse(self) -> Warehouse:
        warehouse = warehouses.current(self._store.home)
        for problem in catalog.problems(warehouse):
            self._report(f"Warning: {problem}")
        return warehouse

    def _scope(self, at: str | None, filter_texts: Mapping[str, Sequence[str]]) -> tuple[Warehouse, str, Filters]:
        warehouse = self._warehouse()
        version = resolve.version(warehouse, at)
        return warehouse, version, filters.from_text(catalog.entries(warehouse, version), filter_texts)

    def _rows(self, answer: Answer) -> pd.DataFrame:
        for text in (*answer.warnings, *answer.cautions):
            self._report(text)
        rows = answer.rows.reset_index(drop=True)
        rows.attrs = {name: value for name, value in vars(answer).items() if name != "rows"}
        return rows

    def versions(self) -> pd.DataFrame:
        """Lists the versions, oldest first."""
        brief = ["version", "entries", "kind", "date", "subject"]
        return self._rows(Answer(catalog.versions(self._warehouse()), brief=brief))

    def rows(
        self,
        *,
        vendor: Values = None,
        device_type: Values = None,
        architecture: Values = None,
        device: Values = None,
        kernel: Values = None,
        precision: Values = None,
        reference: str | None = None,
        at: str | None = None,
    ) -> pd.DataFrame:
        """Lists a version's entries.

        Each has its slowdown on `reference`, or else on its vendor's most similar reference.
        """
        filter_texts = by_column(vendor, device_type, architecture, device, kernel, precision)
        warehouse, version, wanted = self._scope(at, filter_texts)
        references = stored_evidence(warehouse).references.named(reference)
        return self._rows(explore.answer(warehouse, version, wanted, references))

    def compare(
        self,
        *devices: str,
        differences: bool = False,
        timings: bool = False,
        reference: str | None = None,
        kernel: Values = None,
        precision: Values = None,
        at: str | None = None,
    ) -> pd.DataFrame:
        """Compares the parameters of two to eight devices or defaults, with a row per parameter.

        `differences` leaves out equal parameters. With `timings`, there is a row per table and device instead, with the
        time that its parameters took on a reference.
        """
        warehouse, version, wanted = self._scope(at, by_column(kernel=kernel, precision=precision))
        identities = [matching.device_or_default(warehouse, version, name) for name in devices]
        references = stored_evidence(warehouse).references.named(reference)
        compared = compare.answer(warehouse, version, identities, wanted, references)
        return self._rows(compared.timings(differences) if timings else compared.narrowed(differences))

    def outliers(
        self,
        *,
        against: Baseline = "architecture",
        sensitivity: Sensitivity = "normal",
        list: Check | None = None,
        patch: bool = False,
        reference: str | None = None,
        vendor: Values = None,
        device_type: Values = None,
        architecture: Values = None,
        device: Values = None,
        kernel: Values = None,
        precision: Values = None,
        at: str | None = None,
    ) -> pd.DataFrame:
        """Ranks the entries that differ most from their default and from similar devices.

        With `list`, returns that check's findings instead. `list="slow"` finds entries that are slow on a reference,
        and with `patch`, `attrs["code"]` holds a patch that replaces them.
        """
        if patch and list != "slow":
            raise TunescopeError("--patch goes with --list slow.")
        choices.require("baseline", against, Baseline)
        choices.require("sensitivity", sensitivity, Sensitivity)
        choices.require("check", list, Check)
        filter_texts = by_column(vendor, device_type, architecture, device, kernel, precision)
        warehouse, version, wanted = self._scope(at, filter_texts)
        evidence = stored_evidence(warehouse)
        references = evidence.references.named(reference)
        if list == "slow":
            answer = slow.answer(warehouse, version, wanted, references)
            code = slow.patch(warehouse, version, answer.rows, references) if patch else None
            return self._rows(dataclasses.replace(answer, code=code))
        if list:
            return self._rows(checks.answer(warehouse, version, list, wanted, references))
        return self._rows(outliers.answer(warehouse, version, against, sensitivity, wanted, evidence, references))

    def lookup(
        self,
        device: str | None = None,
        *,
        vendor: str | None = None,
        device_type: str | None = None,
        architecture: str | None = None,
        from_: File | None = None,
        fleet: File | None = None,
        kernel: Values = None,
        precision: Values = None,
        routine: Values = None,
        size: Iterable[int] | None = None,
        since: str | None = None,
        code: CodeForm | None = None,
        at: str | None = None,
        protect_batches: bool = False,
    ) -> pd.DataFrame:
        """Returns the parameters that CLBlast uses on a device, and whether they are tuned for it or a default.

        Name the device, or give a report of it (`from_`) or a file of several devices (`fleet`). With none of these,
        this machine's device and CLBlast are queried. With `vendor`, the vendor, type, architecture and name must be
        spelled exactly as the driver reports them.

        With `since`, returns what changed for the device since that version. With `code`, `attrs["code"]` holds code
        that applies the rows.
        """
        choices.require("form of code", code, CodeForm)
        call_size = size_if_given(size)
        if since and (code or call_size):
            raise TunescopeError("--since cannot be combined with --code or --size.")
        warehouse, version, wanted = self._scope(at, by_column(kernel=kernel, precision=precision))
        wanted = dataclasses.replace(filters.for_call(wanted, texts(routine)), protects_batches=protect_batches)
        described = given.Given(vendor, device_type, architecture, device, from_, fleet)
        devices, notes = this_machine.with_libraries(warehouse, version, bool(at or since), described, self._report)
        evidence = stored_evidence(warehouse)
        if since:
            old = resolve.version(warehouse, since)
            answers: dict[Identity, Answer] = {
                identity: upgrade.answer(warehouse, old, version, identity, wanted, evidence.references)
                for identity in devices
            }
        else:
            answers = {
                identity: lookup.answer(warehouse, clblast, identity, evidence, wanted, call_size)
                for identity, clblast in devices.items()
            }
        versions = in_use.versions(devices.values())
        return self._rows(fleets.answer(answers, fleet is not None, versions, code, file_notes=notes))

    def suggest(
        self,
        device: str | None = None,
        *,
        vendor: str | None = None,
        device_type: str | None = None,
        architecture: str | None = None,
        from_: File | None = None,
        fleet: File | None = None,
        kernel: Values = None,
        precision: Values = None,
        routine: Values = None,
        size: Iterable[int] | None = None,
        top: int = 5,
        measured: bool = False,
        code: CodeForm | None = None,
        at: str | None = None,
        protect_batches: bool = False,
    ) -> pd.DataFrame:
        """Returns the `top` candidates per table that may be faster than a device's current parameters.

        Name the device as for `lookup`. With `size`, timings come from the nearest measured problem. `measured` keeps
        only candidates that were timed on the device. With `code`, `attrs["code"]` holds code that applies each table's
        first candidate.
        """
        choices.require("form of code", code, CodeForm)
        if top < 1:
            raise TunescopeError(f"--top must be at least 1, not {top}.")
        warehouse, version, wanted = self._scope(at, by_column(kernel=kernel, precision=precision))
        wanted = dataclasses.replace(filters.for_call(wanted, texts(routine)), protects_batches=protect_batches)
        call_size = size_if_given(size)
        described = given.Given(vendor, device_type, architecture, device, from_, fleet)
        devices, notes = this_machine.with_libraries(warehouse, version, bool(at), described, self._report)
        evidence = stored_evidence(warehouse)
        answers = {
            identity: suggest.answer(warehouse, clblast, identity, evidence, wanted, top, call_size, measured)
            for identity, clblast in devices.items()
        }
        versions = in_use.versions(devices.values())
        return self._rows(fleets.answer(answers, fleet is not None, versions, code, snippets.worth_overriding, notes))

    def measure(
        self,
        *,
        list: bool = False,
        device: str | None = None,
        routine: Values = None,
        kernel: Values = None,
        precision: Values = None,
        size: Sequence[int] | Sequence[Sequence[int]] = (),
        layout: Layout | Sequence[Layout] | None = None,
        transpose: Transpose | Sequence[Transpose] | None = None,
        minutes: float | None = None,
        trials: int | None = None,
        timeout: float = DEFAULT_TIMEOUT,
        protect_batches: bool = False,
        all: bool = False,
        as_: str | None = None,
        script: str | PathLike[str] | None = None,
        replay: str | PathLike[str] | None = None,
        vendor: str | None = None,
        device_type: str | None = None,
        architecture: str | None = None,
        library: str | PathLike[str] | None = None,
        code: CodeForm | None = None,
        at: str | None = None,
        workload: str | PathLike[str] | None = None,
    ) -> pd.DataFrame:
        """Times whole calls on this machine's OpenCL device, finds faster parameters, and stores the result as a run.

        `size` is one (M, N, K) or a list of them. Three keywords do something else instead: `list` returns the devices,
        `script` writes a file that measures on another machine, and `replay` searches a Kernel Tuner cache. With
        `replay`, `vendor`, `device_type`, `architecture` and `device` describe the cache's card.

        With `workload`, a kept workload's name or a file, it tunes for those calls and returns a row for each.
        """
        choices.require("form of code", code, CodeForm)
        if list:
            return self._rows(frontend.devices())
        if not replay and (vendor, device_type, architecture) != (None, None, None):
            raise TunescopeError("--vendor, --type and --architecture go with --replay. Choose yours with --device.")
        if (script and (replay or as_ or code)) or (replay and as_):
            raise TunescopeError(
                "--script and --replay keep no run. Leave out --as, and with --script also --code and --replay."
            )
        warehouse, version, wanted = self._scope(at, by_column(kernel=kernel, precision=precision))
        settings = Settings(
            device=device,
            routines=texts(routine),
            sizes=sizes_of(size),
            layouts=texts(layout),
            transposes=texts(transpose),
            timeout=timeout,
            protect_batches=protect_batches,
            minutes=minutes,
            trials=trials,
            all_shipped=all,
            library=fspath(library) if library else None,
        )
        settings = frontend.narrowed(settings, wanted)
        described = given.Given(vendor, device_type, architecture, device)
        if replay and not workload:
            return self._rows(frontend.replayed(warehouse, version, settings, Path(replay), described, code))
        request = frontend.request(warehouse, version, settings, stored_evidence(warehouse))
        calls = kept.find(warehouse, fspath(workload)) if workload else None
        if script:
            return self._rows(frontend.write_script(request, Path(script), calls))
        if calls and replay:
            return self._rows(tuning.replayed(warehouse, request, calls, Path(replay), described, code))
        if calls and workload:
            return self._rows(tuning.measured(warehouse, request, calls, Path(workload).stem, as_, code, self._report))
        return self._rows(frontend.measured(warehouse, request, as_, code, self._report))

    def record(self, *program: str | PathLike[str], as_: str | None = None) -> pd.DataFrame:
        """Runs a program, and stores its GEMM and GEMV calls as a workload.

        `attrs["exit_status"]` holds the program's exit status.
        """
        return self._rows(recording.record(self._store, [fspath(word) for word in program], as_))

    def calls(
        self,
        workload: str | PathLike[str],
        *,
        device: str | None = None,
        vendor: str | None = None,
        device_type: str | None = None,
        architecture: str | None = None,
        from_: File | None = None,
        at: str | None = None,
    ) -> pd.DataFrame:
        """Lists the calls of a stored workload or a file, with the kernel and padding that each uses on a device."""
        warehouse, described = self._warehouse(), given.Given(vendor, device_type, architecture, device, from_)
        version = None if at is None else resolve.version(warehouse, at)
        calls = kept.find(warehouse, fspath(workload))
        return self._rows(programs.explained(warehouse, calls, version, described, self._report))

    def apply(
        self, *program: str | PathLike[str], run: str | PathLike[str] | None = None, force: bool = False
    ) -> pd.DataFrame:
        """Runs a program with the faster parameters that `run` found, and returns the calls that the program made.

        `run` defaults to the newest finished run on one of this machine's devices, preferably with the same driver.
        """
        chosen = programs.run_to_apply(self._warehouse(), fspath(run) if run else None, force, self._report)
        return self._rows(applying.apply(self._store.home, chosen, [fspath(word) for word in program], force))

    def tune(
        self,
        *program: str | PathLike[str],
        as_: str | None = None,
        minutes: float | None = None,
        trials: int | None = None,
        timeout: float = DEFAULT_TIMEOUT,
        repeats: int = proving.DEFAULT_REPEATS,
    ) -> pd.DataFrame:
        """Records a program, tunes for its calls, and then times the whole program with and without the winners."""
        warehouse, version, _ = self._scope(None, {})
        settings = Settings(minutes=minutes, trials=trials, timeout=timeout)
        request = frontend.request(warehouse, version, settings, stored_evidence(warehouse))
        command = [fspath(word) for word in program]
        return self._rows(proving.tune(warehouse, request, command, as_, repeats, self._report))

    def runs(
        self,
        *paths: str | PathLike[str],
        ready: bool = False,
        vendor: Values = None,
        device_type: Values = None,
        architecture: Values = None,
        device: Values = None,
        kernel: Values = None,
        precision: Values = None,
        at: str | None = None,
        code: CodeForm | None = None,
        protect_batches: bool = False,
    ) -> pd.DataFrame:
        """Compares measured timings with the parameters that CLBlast ships.

        A path is a file, a folder, an archive or a stored run's name. Files are read but not stored. With no path, all
        stored runs are shown. `ready` lists what to fix before submitting the results to CLBlast. With `code`,
        `attrs["code"]` holds code that applies the confirmed winners of one run of `measure`.
        """
        choices.require("form of code", code, CodeForm)
        warehouse = self._warehouse()
        version = None if at is None else resolve.version(warehouse, at)
        filter_texts = by_column(vendor, device_type, architecture, device, kernel, precision)
        names = [fspath(path) for path in paths]
        if len(names) == 1 and (workload := programs.workload_named(warehouse, names[0])):
            if ready or at or protect_batches or any(filter_texts.values()):
                raise TunescopeError("The run of a workload takes no filters or other flags, only --code and --format.")
            return self._rows(programs.shown_run(names[0], workload, code))
        return self._rows(
            given_runs.answer(warehouse, version, names, filter_texts, ready, self._report, code, protect_batches)
        )

    def diff(
        self,
        old: str,
        new: str,
        *,
        vendor: Values = None,
        device_type: Values = None,
        architecture: Values = None,
        device: Values = None,
        kernel: Values = None,
        precision: Values = None,
    ) -> pd.DataFrame:
        """Lists the entries that differ between two versions."""
        warehouse = self._warehouse()
        old, new = resolve.version(warehouse, old), resolve.version(warehouse, new)
        filter_texts = by_column(vendor, device_type, architecture, device, kernel, precision)
        wanted = filters.from_text(catalog.keys_of_both(warehouse, old, new), filter_texts)
        return self._rows(changes.answer(warehouse, old, new, wanted, stored_evidence(warehouse).references))

    def review(self, patch: File, *, check: bool = False, at: str | None = None) -> pd.DataFrame:
        """Lists what a patch changes, and which devices it affects.

        `attrs` has the review as "text" and as "markdown". With `check`, "fails" says whether the command would exit
        with 1.
        """
        warehouse = self._warehouse()
        result = review(warehouse, *text_and_name(patch), resolve.version(warehouse, at) if at else None)
        return self._rows(review_report.answer(result, check))

    def coverage(
        self,
        *,
        by: Grouping | None = None,
        next: bool = False,
        vendor: Values = None,
        device_type: Values = None,
        architecture: Values = None,
        device: Values = None,
        kernel: Values = None,
        precision: Values = None,
        at: str | None = None,
    ) -> pd.DataFrame:
        """Shows, for each table, whether each architecture or device is tuned or which default it falls back to.

        With `next`, ranks what to tune next instead.
        """
        choices.require("grouping", by, Grouping)
        warehouse, version, _ = self._scope(at, {})
        filter_texts = by_column(vendor, device_type, architecture, device, kernel, precision)
        return self._rows(coverage.answer(warehouse, version, filter_texts, by, next))

    def targets(
        self,
        *,
        kernel: Values = "Xgemm",
        precision: Values = 32,
        architecture: Values = None,
        device: Values = None,
        at: str | None = None,
    ) -> pd.DataFrame:
        """Lists every GPU that TVM knows, with its features and whether one table has an entry or a default for it."""
        warehouse, version, table = self._scope(at, by_column(kernel=kernel, precision=precision))
        rows = coverage.targets(warehouse, version, table.only("kernel"), table.only("precision"))
        return self._rows(coverage.named_targets(rows, texts(architecture), texts(device)))

    def sql(self, query: str | PathLike[str] | IO[bytes] | IO[str]) -> pd.DataFrame:
        """Runs one read-only DuckDB query on the warehouse. The query is text, a `Path` or an open file."""
        if not isinstance(query, str):
            query, _ = text_and_name(query)
        return self._rows(Answer(sql_query.answer(self._warehouse(), query)))

    def export(self, file: str | PathLike[str]) -> None:
        """Writes the warehouse as a new FILE.duckdb, or as FILE.zip with a Parquet file per table."""
        sql_query.export(self._warehouse(), Path(file))

    def add(
        self,
        *sources: str | PathLike[str],
        as_: str | None = None,
        replace: bool = False,
        history: bool = False,
        device: str | None = None,
    ) -> pd.DataFrame:
        """Stores tables, timings or TVM tags for all users of this home folder, and returns a row for each.

        `device` names the device that a tuner's console output was measured on.
        """
        measured_on = given_runs.named_device(self._warehouse(), device, self._report) if device else None
        given_sources = [fspath(source) for source in sources]
        return self._rows(storing.add(self._store, given_sources, as_, replace, history, measured_on, self._report))

    def remove(self, name: str) -> None:
        """Drops a version, a run or a whole history that was added."""
        adding.remove(self._store, name)

    def serve(
        self,
        *,
        port: int | None = None,
        host: str | None = None,
        base_path: str | None = None,
        no_browser: bool = False,
    ) -> subprocess.Popen[bytes]:
        """Starts the dashboard in a process of its own. Call `terminate` on the result to stop it."""
        settings = {"--port": port, "--host": host, "--base-path": base_path}
        flags = [f"{flag}={value}" for flag, value in settings.items() if value]
        if no_browser:
            flags.append("--no-browser")
        environment = os.environ | {"TUNESCOPE_HOME": str(self._store.home)}
        return subprocess.Popen([sys.executable, "-m", "tunescope", "serve", *flags], env=environment)
