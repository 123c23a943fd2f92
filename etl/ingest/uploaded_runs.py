"""Reads files that were uploaded to the dashboard as runs."""

import io
from collections.abc import Sequence

from etl.ingest.detection import default_name
from etl.ingest.run_files import Run, read_run, separated
from etl.readers.archives import Member, Unpacker
from etl.records import Device

_UPLOAD = "upload"


def read_uploads(files: Sequence[tuple[str, bytes]], device: Device | None = None) -> list[Run]:
    """Returns one run for each archive, and one for all loose files together.

    An archive whose folders time the same stages is split into one run per folder.
    """
    unpacker = Unpacker()
    groups: dict[str, list[Member]] = {}
    for file, content in files:
        members = list(unpacker.stream(file, io.BytesIO(content)))
        is_loose = [member.name for member in members] == [file]
        name = _UPLOAD if is_loose else f"{_UPLOAD} {default_name(file)}"
        while not is_loose and name in groups:
            name += "+"
        groups.setdefault(name, []).extend(members)
    return [run for name, members in groups.items() for run in separated(read_run(name, members, device))]
