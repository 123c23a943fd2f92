"""The `tunescope` command."""

from typing import Any

import click

from etl.errors import QueryError, TunescopeError
from etl.memory import OUT_OF_MEMORY, is_out_of_memory
from etl.wording import one_line
from tunescope.cli import changes, coverage, device, manage, measure, runs, serve, sql, tables
from tunescope.cli.output import drop_stdout, note, prepare_stdout

BAD_INPUT, CLOSED_PIPE = 2, 141


def _in_words(error: TunescopeError | OSError) -> str:
    if isinstance(error, OSError) and is_out_of_memory(error):
        return OUT_OF_MEMORY
    # DuckDB points at the place in a query on further lines. In any other error, a line break is from a name.
    return str(error) if isinstance(error, QueryError) else one_line(str(error))


class _Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except BrokenPipeError:  # `head` has had enough; neither 0 nor 1, which would be a check's verdict
            drop_stdout()
            context.exit(CLOSED_PIPE)
        except (TunescopeError, OSError) as error:
            note(f"Error: {_in_words(error)}")
            drop_stdout()
            context.exit(BAD_INPUT)
        except Exception as error:
            if not is_out_of_memory(error):
                raise
        # Out here, the traceback no longer holds what filled the memory.
        note(f"Error: {OUT_OF_MEMORY}")
        context.exit(BAD_INPUT)


@click.group(cls=_Commands, invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="tunescope")
@click.pass_context
def main(context: click.Context) -> None:
    """Explore, compare and check CLBlast's tuned kernel parameters."""
    prepare_stdout()
    if context.invoked_subcommand is None:
        context.invoke(serve.serve, port=None, host=None, base_path=None, no_browser=False)


for command in (
    *(serve.serve, manage.add, manage.remove, manage.versions),
    *(tables.rows, tables.compare, tables.outliers, coverage.coverage, coverage.targets),
    *(device.lookup, device.suggest, measure.measure, runs.runs, changes.diff, changes.review, sql.sql, sql.export),
):
    main.add_command(command)
