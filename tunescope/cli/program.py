"""The commands about the user's own program: tune, record, calls and apply."""

from typing import Any

import click

import tunescope
from tunescope.cli import options
from tunescope.cli.output import INTERRUPTED, emit, emit_remarks

# Everything from the program's name on belongs to the program, even without a -- before it.
_RUNS_A_PROGRAM = {"allow_interspersed_args": False}
_program = click.argument("program", nargs=-1, required=True, type=click.UNPROCESSED, metavar="-- PROGRAM [ARGS]...")


@click.command(context_settings=_RUNS_A_PROGRAM)
@click.option("--as", "as_", metavar="NAME", help="Keep the run under this name. [default: the program's name]")
@options.budget
@click.option("--repeats", type=int, default=5, show_default=True, help="The timed runs with and without the winners.")
@options.style
@_program
def tune(program: tuple[str, ...], style: str, **flags: Any) -> None:
    """Make a program faster, and prove it: record its calls, tune for them, and time it with and without.

    Example: tunescope tune --minutes 3 -- ./program its arguments
    """
    rows = tunescope.open().tune(*program, **flags)
    emit(rows, style)
    if rows.attrs["was_interrupted"]:
        raise SystemExit(INTERRUPTED)
    if rows.attrs["has_failed"]:
        raise SystemExit(1)


@click.command(context_settings=_RUNS_A_PROGRAM)
@click.option("--as", "as_", metavar="NAME", help="Keep the calls under this name. [default: the program's name]")
@_program
def record(program: tuple[str, ...], **flags: Any) -> None:
    """Run a program unchanged, and keep its GEMM and GEMV calls as a workload.

    Example: tunescope record --as mine -- ./program its arguments
    """
    rows = tunescope.open().record(*program, **flags)
    emit_remarks(rows)
    raise SystemExit(rows.attrs["exit_status"])


@click.command()
@click.argument("workload", metavar="NAME|FILE")
@options.one_device
@options.at
@options.style
def calls(workload: str, style: str, **flags: Any) -> None:
    """List a workload's calls, the costliest first, with the kernel that each runs and its padding.

    Example: tunescope calls h200-llama
    """
    emit(tunescope.open().calls(workload, **flags), style)


@click.command(context_settings=_RUNS_A_PROGRAM)
@click.option("--run", metavar="NAME|FILE", help="The run to apply. [default: the newest that fits this machine]")
@click.option("--force", is_flag=True, help="Apply it even if it was measured with another driver or CLBlast.")
@_program
def apply(program: tuple[str, ...], **flags: Any) -> None:
    """Run a program with the winners of a run. The program need not be rebuilt.

    Example: tunescope apply --run mine -- ./program its arguments
    """
    rows = tunescope.open().apply(*program, **flags)
    emit_remarks(rows)
    raise SystemExit(rows.attrs["exit_status"])
