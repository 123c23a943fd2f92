"""The command for measured timings."""

from pathlib import Path

import click
import pandas as pd

from etl.errors import TunescopeError
from etl.ingest.paths import group_runs, members_of
from tunescope import filters, resolve
from tunescope.cli import options
from tunescope.cli.options import Typed
from tunescope.cli.output import emit, note
from tunescope.timings import measurements
from tunescope.timings.readiness import readiness
from tunescope.timings.runs import summary

_BRIEF = ["run", "architecture", "device", "kernel", "precision", "best_ms", "shipped_ms", "speedup", "best_parameters"]


@click.command()
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@click.option("--ready", is_flag=True, help="List what stands between these results and a submission to CLBlast.")
@options.at
@options.facets()
@options.style
def runs(paths: tuple[str, ...], ready: bool, at: str | None, style: str, **typed: Typed) -> None:
    """Set measured timings against what the library ships.

    A PATH is a file, a folder, an archive or a kept run's name, and is not stored. With none, all kept runs show.

    Example: tunescope runs h100-run-1 --kernel xgemm
    """
    if ready and (typed["kernel"] or typed["precision"]):
        raise TunescopeError("--ready judges a device's whole set, so it takes neither --kernel nor --precision.")
    warehouse = options.open_warehouse()
    version, stored = resolve.version(warehouse, at), measurements.stored_runs(warehouse)
    named = [path for path in paths if path in stored and not Path(path).exists()]
    files = [(Path(path), members_of(Path(path))) for path in paths if path not in named]
    chosen = [stored[name] for name in (named if paths else stored)] + group_runs(files, note)
    tunings = [tuning for run in chosen for tuning in measurements.tunings(warehouse, run)]
    rows = summary(warehouse, version, (one for tuning in tunings for one in tuning.measurements))
    wanted = filters.from_text(rows, typed)
    if not ready:
        emit(wanted.apply(rows), style, brief=_BRIEF)
        for device in rows.loc[rows["architecture"] == "", "device"].unique():
            note(f"No architecture is given or known for '{device}', so what ships for it is unknown.")
        return
    findings = [readiness(one).assign(run=one.run.name, **one.device._asdict()) for one in tunings]
    emit(wanted.apply(pd.concat(findings)), style, brief=["run", "device", "severity", "finding", "command"])
