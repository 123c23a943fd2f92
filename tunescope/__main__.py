"""`python -m tunescope` is the `tunescope` command."""

from tunescope.cli.main import main

main(prog_name="tunescope")
