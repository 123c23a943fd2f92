"""Generates code that applies the confirmed winners of one run of `tunescope measure`."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from etl.clblast.kernels import THRESHOLD_KERNEL, table_phrase
from etl.clblast.lookup import as_searched
from etl.clblast.names import precision_words
from etl.errors import TunescopeError
from etl.records import TableKey, format_parameters, parse_parameters
from etl.storage.warehouse import Warehouse
from etl.wording import count, listing
from tunescope import codegen
from tunescope.codegen.overrides import batch_warnings
from tunescope.core import risks
from tunescope.core.answers import Answer
from tunescope.core.filters import Filters
from tunescope.devices import threshold_risk
from tunescope.devices.candidates import MEASURED
from tunescope.timings import progress, summary
from tunescope.timings.merged import FINISHED, UNFINISHED, Measurement


def _require_one_finished_run(measurements: Sequence[Measurement]) -> None:
    if not measurements:
        raise TunescopeError("No measurement matches the filters, so there is no code to write. Loosen them.")
    parts = list(dict.fromkeys(f"{each.run} ({each.device.device})" for each in measurements))
    if len(parts) > 1:
        raise TunescopeError(
            f"--code applies one run of one device, and these are {len(parts)}: {listing(parts, 4, '; ')}. "
            "Name one run, and if it has several devices, choose one with --device."
        )
    run = measurements[0].run
    if not all(each.is_whole_call for each in measurements):
        raise TunescopeError(
            f"{run} holds tuner output, which has no confirmed winners. Keep it with tunescope add, and then "
            "use tunescope suggest --measured --code."
        )
    statuses = {each.status for each in measurements}
    if UNFINISHED in statuses or FINISHED not in statuses:
        raise TunescopeError(" ".join(progress.explanations((run, each.status, each.table) for each in measurements)))
    libraries = {(each.conditions.driver, each.conditions.library_version) for each in measurements}
    outcomes = {(each.table, each.conditions.winner) for each in measurements}
    if len(libraries) > 1 or len(outcomes) > len({each.table for each in measurements}):
        raise TunescopeError(f"{run} holds several results of tunescope measure, which disagree. Give one file.")


def _winners(
    warehouse: Warehouse, at: str | None, measurements: Sequence[Measurement]
) -> dict[TableKey, codegen.Override]:
    winners = {}
    for measurement in measurements:
        if winner := measurement.conditions.winner:
            baseline = summary.baseline(warehouse, at, measurement)
            winners[measurement.table] = codegen.Override(
                *measurement.table,
                winner,
                MEASURED,
                warning=risks.warning(measurement.kernel, winner, baseline.has_gemm_fix),
                problem="; ".join(str(each.problem) for each in measurements if each.table == measurement.table),
                replaces=format_parameters(baseline.parameters),
                driver=measurement.conditions.driver,
                library_version=measurement.conditions.library_version,
            )
    return winners


def _threshold_risk(
    warehouse: Warehouse, at: str | None, winner: codegen.Override, measurements: Sequence[Measurement]
) -> str:
    """Returns the warning for lowering the threshold while Xgemm keeps its old parameters, or "" if that is safe."""
    xgemm = next((each for each in measurements if each.table == ("Xgemm", winner.precision)), None)
    if not xgemm or not threshold_risk.is_lower(parse_parameters(winner.parameters), parse_parameters(winner.replaces)):
        return ""
    baseline = summary.baseline(warehouse, at, xgemm)
    return threshold_risk.warning(threshold_risk.exposed_routines(baseline.parameters, baseline.has_gemm_fix))


def with_code(
    warehouse: Warehouse,
    at: str | None,
    answer: Answer,
    measurements: Sequence[Measurement],
    filters: Filters,
    form: str,
) -> Answer:
    """Returns the answer about a run, with code that applies the run's winners.

    `measurements` must be all of the device's measurements in the run, and `filters` choose which winners to apply. A
    winner that risks wrong results is applied only if the filters name its kernel.
    """
    _require_one_finished_run(measurements)
    first, named_kernels = measurements[0], filters.chosen.get("kernel", ())
    applied: dict[TableKey, codegen.Override] = {}
    left_out, threshold_warnings = [], []
    winners = _winners(warehouse, at, measurements)
    # Thresholds come last, since their risk depends on whether Xgemm's winner is applied.
    for table, winner in sorted(winners.items(), key=lambda item: item[1].kernel == THRESHOLD_KERNEL):
        kernel, precision = table
        if not filters.allows(kernel, precision):
            continue
        if kernel == THRESHOLD_KERNEL and ("Xgemm", precision) not in applied:
            winner = winner._replace(warning=_threshold_risk(warehouse, at, winner, measurements))
        if winner.warning and kernel not in named_kernels:
            left_out.append(
                f"The code leaves out the winner of {table_phrase(*table)}. {winner.warning} If you make no such "
                f"calls, apply it by naming every kernel that you want with --kernel, including {kernel}."
            )
            continue
        applied[table] = winner
        if kernel == THRESHOLD_KERNEL and winner.warning:
            threshold_warnings.append(
                f"The threshold in {precision_words(precision)} precision is lowered. {winner.warning}"
            )
    overrides, baseline = list(applied.values()), summary.baseline(warehouse, at, first)
    for_device = codegen.DeviceOverrides(as_searched(first.device), overrides)
    applied_rows = pd.DataFrame(overrides, columns=list(codegen.Override._fields))
    verdict = f"The code applies {len(overrides)} of the {count(len(winners), 'confirmed winner')} of {first.run}."
    if not winners:
        verdict = f"{first.run} has no confirmed winner, so the code changes nothing."
    return replace(
        answer,
        warnings=[
            *risks.summary(applied_rows, baseline.has_gemm_fix, "that the code applies"),
            *threshold_warnings,
            *batch_warnings([for_device]),
        ],
        verdict=verdict,
        notes=[*left_out, *answer.notes],
        code=codegen.for_device(form, for_device, baseline.version),
    )
