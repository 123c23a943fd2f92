"""Starts servers on loopback and drives them with Chromium. The browser tests use this too."""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from playwright.sync_api import Browser, Page, sync_playwright

ROOT = Path(__file__).resolve().parent.parent
APP = ROOT / "dashboard" / "app.py"
TUNESCOPE = [sys.executable, "-c", "from tunescope.cli.main import main; main()"]
IDLE = '[data-testid="stApp"][data-test-script-state="notRunning"]'

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


class Server(NamedTuple):
    url: str
    pid: int


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@contextmanager
def listening(
    command: Sequence[str], port: int, environment: Mapping[str, str], host: str = "127.0.0.1", cwd: Path = ROOT
) -> Iterator[Server]:
    """Starts a server, yields once its port accepts connections, and stops it afterwards."""
    process = subprocess.Popen(command, cwd=cwd, env={**os.environ, **environment}, stdout=subprocess.DEVNULL)
    try:
        deadline = time.monotonic() + 60
        while True:
            with socket.socket() as probe:
                if probe.connect_ex((host, port)) == 0:
                    break
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{command} did not start")
            time.sleep(0.02)
        yield Server(f"http://{host}:{port}", process.pid)
    finally:
        process.terminate()
        try:
            process.wait(10)
        except subprocess.TimeoutExpired:
            process.kill()


@contextmanager
def streamlit(script: Path, home: Path, *flags: str, cwd: Path = ROOT) -> Iterator[Server]:
    port = free_port()
    command = [sys.executable, "-m", "streamlit", "run", str(script), f"--server.port={port}", "--server.headless=true"]
    with listening(
        [*command, "--logger.level=warning", *flags], port, {"TUNESCOPE_HOME": str(home)}, cwd=cwd
    ) as server:
        yield server


def find_chromium() -> str | None:
    names = (os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None)


@contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=_QUIET)
        yield browser
        browser.close()


def offer(page: Page, label: str, option: str) -> None:
    """Opens a dropdown and filters it to one option, without clicking the option."""
    field = page.get_by_role("combobox", name=label).first
    field.click()
    field.fill(option)
    page.get_by_role("option", name=option, exact=True).wait_for()


def close_list(page: Page) -> None:
    """Closes a multiselect, which stays open after a click. In any other dropdown, Escape would clear the choice."""
    if page.locator("[role=listbox][aria-multiselectable=true]").count():
        page.keyboard.press("Escape")


def choose(page: Page, label: str, option: str) -> None:
    offer(page, label, option)
    page.get_by_role("option", name=option, exact=True).click()
    close_list(page)
