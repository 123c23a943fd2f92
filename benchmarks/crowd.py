"""25 visitors at once, each speaking Streamlit's protocol as a browser does, and checking what comes back."""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from urllib.parse import urlencode

import pandas as pd
import psutil
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.sync.client import ClientConnection, connect

from benchmarks import driving, inputs

VISITORS, ROUNDS = 25, 8
_OTHER_PAGES = ("compare", "outliers", "device", "runs", "changes", "review", "coverage", "sql")


def _page_text(socket: ClientConnection, page: str, **query: str) -> str:
    request = BackMsg()
    request.rerun_script.page_name = page
    request.rerun_script.query_string = urlencode(query)
    socket.send(request.SerializeToString())
    texts: list[str] = []
    while True:
        message = ForwardMsg.FromString(bytes(socket.recv(timeout=120, decode=False)))
        if message.WhichOneof("type") == "script_finished":
            return "\n".join(texts)
        element = message.delta.new_element
        if element.HasField("exception") or element.alert.format == element.alert.ERROR:
            raise RuntimeError(f"{page}: {element}")
        texts.append(element.markdown.body)


def visit(url: str, architecture: str, entries: int, other_page: str) -> float:
    """One visitor's session. Raises if a page fails or shows another visitor's result."""
    with connect(f"ws{url.removeprefix('http')}/_stcore/stream", max_size=None, proxy=None, open_timeout=120) as socket:
        start = time.perf_counter()
        if f"leave {entries:,} entries" not in (text := _page_text(socket, "", architecture=architecture)):
            raise RuntimeError(f"{architecture} should have {entries} entries: {text}")
        seconds = time.perf_counter() - start
        _page_text(socket, other_page, version="1.7.0")
    return seconds


def crowd(url: str, turn: int) -> list[float]:
    counts = list(pd.read_csv(inputs.NEWEST)["architecture"].value_counts().drop_duplicates().items())[:VISITORS]
    with ThreadPoolExecutor(VISITORS) as pool:
        visits = [
            pool.submit(visit, url, str(name), entries, _OTHER_PAGES[(number + turn) % len(_OTHER_PAGES)])
            for number, (name, entries) in enumerate(counts)
        ]
        return [each.result() for each in visits]


def main(shared: Path, scratch: Path) -> None:
    with driving.streamlit(driving.APP, scratch) as server:
        waits, memory = [], []
        for turn in range(ROUNDS):
            waits += crowd(server.url, turn)
            memory.append(psutil.Process(server.pid).memory_info().rss / 1e6)
    print(f"{len(waits)} visits, {VISITORS} at once: no error, no one else's result; median wait {median(waits):.2f} s")
    print(f"Memory after each round, MB: {', '.join(f'{megabytes:.0f}' for megabytes in memory)}")
    print(f"The last round's is {memory[-1] / memory[ROUNDS // 2 - 1]:.2f} times that at half time")
