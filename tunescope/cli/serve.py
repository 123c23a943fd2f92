"""Starts the dashboard."""

from pathlib import Path

import click

APP = Path(__file__).resolve().parents[2] / "dashboard" / "app.py"


@click.command()
@click.option("--port", type=click.IntRange(1, 65535), help="[default: 8501, or the next free one]")
@click.option(
    "--host",
    metavar="ADDRESS",
    help="Share the dashboard on this address; 0.0.0.0 means all. It has no password. [default: 127.0.0.1]",
)
@click.option("--base-path", metavar="PATH", help="The sub-path under which a reverse proxy serves it.")
@click.option("--no-browser", is_flag=True, help="Do not open a browser.")
def serve(port: int | None, host: str | None, base_path: str | None, no_browser: bool) -> None:
    """Start the dashboard. `tunescope` alone does the same.

    Example: tunescope serve --port 8600
    """
    from streamlit.web import cli  # slow to import, and no other command needs it

    from dashboard.offline import forbid_address_lookups

    forbid_address_lookups()
    settings = {"server.port": port, "server.address": host, "server.headless": "true" if no_browser else None}
    settings["server.baseUrlPath"] = base_path and base_path.strip("/")
    if host and host not in ("0.0.0.0", "::"):
        settings["browser.serverAddress"] = host
    flags = [f"--{name}={value}" for name, value in settings.items() if value]
    cli.main(["run", str(APP), *flags], prog_name="streamlit")
