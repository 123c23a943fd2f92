"""What a dashboard's visitor pastes or uploads is read here: in a worker, under hard limits of time and memory."""

import threading
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import TypeVar

from etl import limits, worker, worker_pool
from etl.errors import LimitError
from etl.ingest.runs import Run
from etl.ingest.uploads import read_uploads
from etl.readers.device_reports import Report, read_reports
from etl.readers.text import pasted
from etl.records import Device
from etl.warehouse import Location, UnreadableError, Warehouse, attached
from etl.wording import excerpt
from etl.worker import Allowance, ExceededError
from tunescope.review import review as reviewing
from tunescope.review.review import Review

T = TypeVar("T")

_UPLOAD = "The upload"
_ADVICE = "Give a part of it, or use the command line."
# Long enough for a browser to draw the first page, which a starting worker would slow.
_SPARE_AFTER_SECONDS = 3


def _warm_up() -> None:
    """Calling this imports every reader. Telling an encoding loads a model the first time."""
    _reports("Intel® Arc™".encode(), "")


_pool = worker_pool.Pool(_warm_up)


@cache
def prepare() -> None:
    """Has a worker started in the background, so that the first visitor to give something does not wait for one."""
    timer = threading.Timer(_SPARE_AFTER_SECONDS, _pool.start_spare)
    timer.daemon = True
    timer.start()


def _call(name: str, allowance: Allowance, function: Callable[..., T], *arguments: object) -> T:
    try:
        return _pool.call(function, arguments, allowance)
    except ExceededError as error:
        cause = {
            worker.TIME: f"takes longer to read than the limit of {allowance.seconds:g} seconds",
            worker.MEMORY: f"needs more memory than the limit of {allowance.memory_bytes // limits.MB:,} MB",
            worker.SIZE: f"is beyond the limit of {allowance.result_bytes // limits.MB:,} MB, once read",
            worker.ENDED: "ended the process that read it, most likely by needing too much memory",
        }[error.reason]
        raise LimitError(name, f"{cause}. {_ADVICE}") from None


def _for_text() -> Allowance:
    return Allowance(limits.TEXT_SECONDS, limits.TEXT_MEMORY_BYTES, limits.READ_RESULT_BYTES)


def _reports(content: bytes, name: str) -> list[Report]:
    devices = read_reports(pasted(content, name), name)
    if len(devices) > limits.REPORTED_DEVICES:
        raise LimitError(name, f"names more devices than the limit of {limits.REPORTED_DEVICES:,}")
    return devices


def reports(content: bytes, name: str) -> list[Report]:
    """The devices in a report or a log."""
    return _call(name, _for_text(), _reports, content, name)


def _refuse_too_many(read: Sequence[Run]) -> None:
    """The server goes through every run and stage, however small, and holds a table's stages against each other."""
    if len(read) > limits.UPLOAD_RUNS:
        raise LimitError(_UPLOAD, f"has more runs than the limit of {limits.UPLOAD_RUNS:,}. {_ADVICE}")
    counts = Counter((run.name, stage.owner, stage.kernel, stage.precision) for run in read for stage in run.stages)
    if counts.total() > limits.UPLOAD_STAGES:
        raise LimitError(_UPLOAD, f"has more tuner stages than the limit of {limits.UPLOAD_STAGES:,}. {_ADVICE}")
    for (_, owner, kernel, precision), stages in counts.items():
        if stages > limits.UPLOAD_STAGES_OF_A_TABLE:
            cause = f"times {excerpt(kernel)} {precision} on {excerpt(owner.device)} in more stages than the limit"
            raise LimitError(_UPLOAD, f"{cause} of {limits.UPLOAD_STAGES_OF_A_TABLE:,}. {_ADVICE}")


def _runs(files: Sequence[tuple[str, bytes]], device: Device | None) -> list[Run]:
    read = read_uploads(files, device)
    _refuse_too_many(read)
    return read


def runs(files: Sequence[tuple[str, bytes]], device: Device | None = None) -> list[Run]:
    """From names and contents: each archive is a run, or several, and the loose files together are one."""
    if sum(len(content) for _, content in files) > limits.UPLOAD_BYTES:
        raise LimitError(_UPLOAD, f"is beyond the limit of {limits.UPLOAD_BYTES // limits.MB} MB")
    allowance = Allowance(limits.UPLOAD_SECONDS, limits.UPLOAD_MEMORY_BYTES, limits.READ_RESULT_BYTES)
    return _call(_UPLOAD, allowance, _runs, list(files), device)


def _review(location: Location, text: str, name: str, version: str | None) -> Review:
    return reviewing.review(attached(location), text, name, version)


def review(warehouse: Warehouse, text: str, name: str, version: str | None) -> Review:
    with suppress(UnreadableError):
        return _call(name, _for_text(), _review, warehouse.location, text, name, version)
    warehouse.repair()
    return _call(name, _for_text(), _review, warehouse.location, text, name, version)
