"""Commands about change: between two versions, and in a patch."""

from typing import BinaryIO

import click

from etl.records import KEY_COLUMNS
from tunescope import catalog, filters, resolve
from tunescope.cli import options
from tunescope.cli.options import Typed
from tunescope.cli.output import FORMATS, emit, note, printable
from tunescope.history import changes
from tunescope.review import report as review_report
from tunescope.review import review as reviewing

CHECK_FAILED = 1


@click.command()
@click.argument("old", metavar="VERSION")
@click.argument("new", metavar="VERSION")
@options.facets()
@options.style
def diff(old: str, new: str, style: str, **typed: Typed) -> None:
    """List the entries that differ between two versions.

    Example: tunescope diff 1.6.3 1.7.0 --vendor nvidia --device default --kernel xgemm
    """
    warehouse = options.open_warehouse()
    old, new = resolve.version(warehouse, old), resolve.version(warehouse, new)
    found = filters.from_text(catalog.keys_of_both(warehouse, old, new), typed).apply(changes.diff(warehouse, old, new))
    emit(found, style, brief=["change", *KEY_COLUMNS, "difference"])
    note(changes.tally(found))


@click.command()
@click.argument("patch", type=click.File("rb"), default="-")
@click.option("--check", is_flag=True, help="Exit with 1 on a broken constraint or a malformed entry.")
@click.option("--at", metavar="VERSION", help="Take heirs and peers from it. [default: the one nearest to the patch]")
@click.option("--format", "style", type=click.Choice([*FORMATS, "markdown"]), default="table", help="[default: table]")
def review(patch: BinaryIO, check: bool, at: str | None, style: str) -> None:
    """Show what a patch changes, and who is affected. PATCH is a file, or - for stdin.

    Example: git diff main | tunescope review - --check --format markdown
    """
    warehouse = options.open_warehouse()
    result = reviewing.review(warehouse, *options.read_text(patch), resolve.version(warehouse, at) if at else None)
    summary = [review_report.verdict(result), *review_report.concerns(result), *review_report.notes(result)]
    if style == "markdown":
        click.echo(printable(review_report.markdown(result)), nl=False)
    elif style == "table":
        click.echo(printable("\n".join(summary)))
        for section in review_report.sections(result):
            click.echo(f"\n{section.title}")
            emit(section.shown, style)
    else:
        emit(result.rows, style)
        broken = [f"{row.kernel} {row.precision}, {row.device}: {row.reason}" for row in result.broken.itertuples()]
        note("\n".join([*summary, *result.malformed, *broken]))
    if check and result.fails:
        raise SystemExit(CHECK_FAILED)
