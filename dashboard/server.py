"""Starts the dashboard's server in this process."""

from pathlib import Path

from streamlit.web import cli

from dashboard.offline import forbid_address_lookups

APP = Path(__file__).resolve().with_name("app.py")


def start(port: int | None, host: str | None, base_path: str | None, no_browser: bool) -> None:
    forbid_address_lookups()
    settings = {"server.port": port, "server.address": host, "server.headless": "true" if no_browser else None}
    settings["server.baseUrlPath"] = base_path and base_path.strip("/")
    if host and host not in ("0.0.0.0", "::"):
        settings["browser.serverAddress"] = host
    flags = [f"--{name}={value}" for name, value in settings.items() if value]
    cli.main(["run", str(APP), *flags], prog_name="streamlit")
