"""Commands that answer from the tables of one version."""

import click

from etl.records import KEY_COLUMNS
from tunescope import catalog, resolve
from tunescope.cli import options
from tunescope.cli.options import Typed
from tunescope.cli.output import emit, note
from tunescope.tables import checks
from tunescope.tables import compare as comparing
from tunescope.tables import outliers as outlying
from tunescope.timings.measurements import stored_evidence, with_measured


@click.command()
@options.at
@options.facets()
@options.style
def rows(at: str | None, style: str, **typed: Typed) -> None:
    """Print entries.

    Example: tunescope rows --kernel xgemm --precision single --architecture sm_75
    """
    warehouse, version, filters = options.scope(at, typed)
    everything = catalog.entries(warehouse, version)
    found = filters.apply(everything)
    if found.empty:
        note(filters.to_loosen(everything))
    emit(found[catalog.ROW_COLUMNS], style)


@click.command()
@click.argument("devices", nargs=-1, required=True, metavar="DEVICE DEVICE...")
@click.option("--differences", is_flag=True, help="Only the parameters that differ.")
@options.at
@options.facets("kernel", "precision")
@options.style
def compare(devices: tuple[str, ...], differences: bool, at: str | None, style: str, **typed: Typed) -> None:
    """Put two to eight devices or defaults side by side.

    Example: tunescope compare "2070 SUPER" "2070 Super" --differences
    """
    warehouse, version, filters = options.scope(at, typed)
    chosen = [resolve.device(warehouse, version, name) for name in devices]
    result = comparing.compare(warehouse, version, chosen, filters)
    emit(result.parameters[result.parameters["differs"]] if differences else result.parameters, style)
    note(comparing.finding(result))
    if len(chosen) == 2 and (context := comparing.context(warehouse, version, *chosen)):
        note(context.sentence)


@click.command()
@click.option(
    "--against",
    type=click.Choice(outlying.BASELINES),
    default="architecture",
    show_default=True,
    help="The default to measure from. Entries with too few peers there go a level up.",
)
@click.option("--sensitivity", type=click.Choice(list(outlying.SENSITIVITIES)), default="normal", show_default=True)
@click.option("--list", "check", type=click.Choice(list(checks.CHECKS)), help="Print this check's findings instead.")
@options.at
@options.facets()
@options.style
def outliers(against: str, sensitivity: str, check: str | None, at: str | None, style: str, **typed: Typed) -> None:
    """Rank the entries that lie far from their default and their peers.

    Example: tunescope outliers --vendor amd --precision double
    """
    warehouse, version, filters = options.scope(at, typed)
    if check:
        emit(filters.apply(checks.checks(warehouse, version)[check]), style)
        note(checks.CHECKS[check][1])
        return
    found = filters.apply(outlying.ranking(warehouse, version, against, sensitivity).rows)
    found = with_measured(stored_evidence(warehouse), found)
    emit(found, style, brief=["score", *KEY_COLUMNS, "reason", *["measured"] * bool(found["measured"].any())])
    note(f"{len(found):,} outliers. The tables hold no timings: unusual is not slow.")
