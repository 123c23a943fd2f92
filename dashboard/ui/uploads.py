"""A visitor's uploads. They live in that visitor's session, in memory, and nowhere else."""

import io
import threading
from collections.abc import Sequence

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from dashboard.ui.link import update
from dashboard.ui.text import plain
from etl import limits
from etl.errors import DeviceNeededError, InputError, LimitError, TunescopeError
from etl.ingest.paths import default_name
from etl.ingest.runs import Run, read_run, why_empty
from etl.readers.archives import Member, Unpacker
from etl.records import Device
from etl.warehouse import Warehouse
from tunescope.timings.chosen import named_device
from tunescope.timings.evidence import Evidence, stored_evidence
from tunescope.timings.measurements import Tuning, tunings

_RUNS, _FILES, _ERROR, _DEVICE = "_uploaded_runs", "_run_files", "_upload_error", "_log_device"
_NEEDS_DEVICE = "_needs_device"
# Reading takes many times the memory that is kept, so visitors' uploads take turns.
_one_at_a_time = threading.Lock()


def uploaded() -> list[Tuning]:
    own: list[Tuning] = st.session_state.get(_RUNS, [])
    return own


def keep_runs(warehouse: Warehouse, files: Sequence[UploadedFile], device: Device | None = None) -> None:
    """Each archive is a run, and the loose files together are one. They replace the visitor's earlier ones."""
    st.session_state.pop(_RUNS, None)
    if sum(file.size for file in files) > limits.UPLOAD_BYTES:
        raise LimitError("The upload", f"is beyond the limit of {limits.UPLOAD_BYTES // limits.MB} MB")
    with _one_at_a_time:
        runs = _read(files, device)
    st.session_state[_RUNS] = [tuning for run in runs for tuning in tunings(warehouse, run)]
    if empty := [run for run in runs if not run.stages]:
        raise InputError("No timings", "; ".join(map(why_empty, empty)))


def _read(files: Sequence[UploadedFile], device: Device | None) -> list[Run]:
    unpacker = Unpacker()
    groups: dict[str, list[Member]] = {}
    for file in files:
        members = list(unpacker.stream(file.name, io.BytesIO(file.getvalue())))
        is_loose = [member.name for member in members] == [file.name]
        name = "upload" if is_loose else f"upload {default_name(file.name)}"
        while not is_loose and name in groups:
            name += "+"
        groups.setdefault(name, []).extend(members)
    return [read_run(name, members, device) for name, members in groups.items()]


def _say(text: str) -> None:
    st.toast(plain(text))


def uploader(warehouse: Warehouse) -> None:
    def read(device_name: str = "") -> None:
        try:
            device = named_device(warehouse, device_name, _say) if device_name else None
            keep_runs(warehouse, st.session_state[_FILES], device)
        except DeviceNeededError as error:
            st.session_state[_NEEDS_DEVICE] = True
            st.session_state[_ERROR] = f"{error.file} does not say which device it ran on. Name it below the upload."
        except TunescopeError as error:
            st.session_state[_ERROR] = str(error)
        update(run=None, table=None, other=None)

    def changed() -> None:
        st.session_state.update({_NEEDS_DEVICE: False, _DEVICE: ""})
        read()

    with st.sidebar:
        st.file_uploader(
            "Your own results",
            accept_multiple_files=True,
            key=_FILES,
            on_change=changed,
            help="What the measuring script wrote, a tuner's JSON or console output, a Kernel Tuner cache or "
            "database.json; loose or as zip, tar.gz or 7z. Only you see them, and they are not stored. Unpacked, at "
            f"most {limits.UNPACKED_BYTES // limits.MB:,} MB and {limits.UNPACKED_FILES:,} files.",
        )
        if st.session_state.get(_NEEDS_DEVICE) and st.session_state[_FILES]:
            st.text_input("The device that it ran on", key=_DEVICE, on_change=lambda: read(st.session_state[_DEVICE]))
        if uploaded() and not st.session_state[_FILES]:
            st.button("Forget my upload", type="tertiary", on_click=changed)
    if error := st.session_state.pop(_ERROR, None):
        st.error(plain(error))


def evidence(warehouse: Warehouse) -> Evidence:
    """The timings that this visitor can see: their own, then everyone's."""
    return stored_evidence(warehouse).plus([each for tuning in uploaded() for each in tuning.measurements])
