"""Commands about what the tables lack."""

import click

from tunescope import catalog, filters, resolve
from tunescope.cli import options
from tunescope.cli.options import Typed
from tunescope.cli.output import emit, note
from tunescope.tables import coverage as covering


@click.command()
@click.option("--by", type=click.Choice(covering.GROUPINGS), help="[default: architecture; device with --device]")
@click.option("--next", "rank", is_flag=True, help="Rank what to tune next instead. CSV and JSON have the commands.")
@options.at
@options.facets()
@options.style
def coverage(by: str | None, rank: bool, at: str | None, style: str, **typed: Typed) -> None:
    """Show the level that answers for each architecture or device, kernel and precision.

    Example: tunescope coverage --vendor nvidia --kernel xgemm --precision single
    """
    warehouse = options.open_warehouse()
    version = resolve.version(warehouse, at)
    rows = covering.coverage(warehouse, version, by or ("device" if typed["device"] else "architecture"))
    wanted = filters.from_text(rows, typed)
    if rank:
        keys = [key for key in catalog.tables(warehouse, version) if wanted.allows(*key)]
        brief = ["rank", "vendor", "architecture", "family", "gpus", "missing_tables", "kernels"]
        emit(wanted.apply(covering.tune_next(warehouse, version, keys)), style, brief)
        note(covering.RULE)
    else:
        emit(wanted.apply(rows), style)


@click.command()
@click.option("--kernel", default="Xgemm", show_default=True, help="The table whose level is shown.")
@click.option("--precision", default="32", show_default=True)
@options.at
@options.facets("architecture", "device")
@options.style
def targets(kernel: str, precision: str, at: str | None, style: str, **typed: Typed) -> None:
    """List every GPU that TVM knows, with its features and the level that it gets in CLBlast.

    Example: tunescope targets --architecture sm_90
    """
    warehouse, version, table = options.scope(at, {"kernel": [kernel], "precision": [precision]})
    rows = covering.targets(warehouse, version, table.only("kernel"), table.only("precision"))
    found = filters.from_text(rows, {"architecture": typed["architecture"]}).apply(rows)
    if typed["device"]:
        names = {row.tag: [f"{row.tag} {row.device}", row.tag, row.device] for row in found.itertuples()}
        found = found[found["tag"].isin([resolve.pick("device", text, names, partly=True) for text in typed["device"]])]
    emit(found, style, brief=[*covering.TARGET_COLUMNS[:8], *["disagreement"] * bool(found["disagreement"].any())])
