"""What a dashboard's visitor pastes or uploads is read here."""

import io
from collections.abc import Sequence

from etl.ingest.paths import default_name
from etl.ingest.runs import Run, read_run
from etl.readers.archives import Member, Unpacker
from etl.readers.device_reports import Report, read_reports
from etl.readers.text import pasted
from etl.records import Device
from etl.warehouse import Warehouse
from tunescope.review import review as reviewing
from tunescope.review.review import Review


def reports(content: bytes, name: str) -> list[Report]:
    """The devices in a report or a log."""
    return read_reports(pasted(content, name), name)


def runs(files: Sequence[tuple[str, bytes]], device: Device | None = None) -> list[Run]:
    """From names and contents: each archive is a run, and the loose files together are one."""
    unpacker = Unpacker()
    groups: dict[str, list[Member]] = {}
    for file, content in files:
        members = list(unpacker.stream(file, io.BytesIO(content)))
        is_loose = [member.name for member in members] == [file]
        name = "upload" if is_loose else f"upload {default_name(file)}"
        while not is_loose and name in groups:
            name += "+"
        groups.setdefault(name, []).extend(members)
    return [read_run(name, members, device) for name, members in groups.items()]


def review(warehouse: Warehouse, text: str, name: str, version: str | None) -> Review:
    return reviewing.review(warehouse, text, name, version)
