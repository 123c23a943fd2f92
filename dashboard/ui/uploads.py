"""A visitor's uploads. They live in that visitor's session, in memory, and nowhere else."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from dashboard.analysis.measurements import Evidence, Measurement, merge, stored_evidence
from etl import limits
from etl.errors import InputError, LimitError
from etl.ingest.paths import default_name
from etl.ingest.runs import Run, read_run, why_empty
from etl.readers.archives import Member, Unpacker
from etl.warehouse import Warehouse

_RUNS = "_uploaded_runs"


@dataclass(frozen=True)
class Upload:
    run: Run
    measurements: list[Measurement]


def uploaded_runs() -> list[Upload]:
    found: list[Upload] = st.session_state.get(_RUNS, [])
    return found


def forget_runs() -> None:
    st.session_state.pop(_RUNS, None)


def keep_runs(warehouse: Warehouse, files: Sequence[UploadedFile]) -> None:
    """Each archive is a run, and the loose files together are one. They replace the visitor's earlier ones."""
    forget_runs()
    if sum(file.size for file in files) > limits.UPLOAD_BYTES:
        raise LimitError("The upload", f"is beyond the limit of {limits.UPLOAD_BYTES // limits.MB} MB")
    unpacker = Unpacker()
    groups: dict[str, list[Member]] = {}
    for file in files:
        members = list(unpacker.stream(file.name, io.BytesIO(file.getvalue())))
        is_loose = [member.name for member in members] == [file.name]
        name = "upload" if is_loose else f"upload {default_name(file.name)}"
        groups.setdefault(name + "+" * (not is_loose and name in groups), []).extend(members)
    runs = [read_run(name, members) for name, members in groups.items()]
    st.session_state[_RUNS] = [Upload(run, merge(warehouse, run)) for run in runs if run.stages]
    if empty := [run for run in runs if not run.stages]:
        raise InputError("No timings", "; ".join(map(why_empty, empty)))


def evidence(warehouse: Warehouse) -> Evidence:
    """The timings that this visitor can see: their own, then everyone's."""
    return stored_evidence(warehouse).plus([one for upload in uploaded_runs() for one in upload.measurements])
