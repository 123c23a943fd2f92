"""A visitor's uploaded runs. They are kept in memory only, and no other visitor can see them."""

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import streamlit as st

from dashboard.ui import session
from dashboard.ui.frame import Page
from dashboard.ui.link import update
from dashboard.ui.text import plain
from etl import limits
from etl.errors import DeviceNeededError, InputError, TunescopeError
from etl.ingest.run_files import why_empty
from etl.records import Device
from etl.storage.warehouse import Warehouse
from etl.wording import count, listing
from tunescope.api import guarded
from tunescope.api.given_runs import named_device
from tunescope.timings import reference
from tunescope.timings.evidence import Evidence, stored_evidence
from tunescope.timings.merged import Tuning, tunings
from tunescope.timings.reference import References

Files = Sequence[tuple[str, bytes]]

_UPLOADS, _WAITING, _ERROR, _DEVICE, _ROUND = "_uploads", "_waiting", "_upload_error", "_log_device", "_upload_round"
_HELP = (
    "What the measuring script wrote, a tuner's JSON or console output, a Kernel Tuner cache or database.json; loose "
    "or as zip, tar.gz or 7z. Only you see them, and they are not stored. Unpacked, at most "
    f"{limits.UNPACKED_BYTES // limits.MB:,} MB and {limits.UNPACKED_FILES:,} files."
)


class Upload(NamedTuple):
    """An uploaded run. `tunings` holds the measurements of each of its devices."""

    name: str
    # The names of the uploaded files, as text to display.
    files: str
    tunings: list[Tuning]


def _uploads() -> list[Upload]:
    """Returns the visitor's uploads, newest first."""
    return list(session.held(_UPLOADS) or [])


def uploaded() -> list[Tuning]:
    return [tuning for upload in _uploads() for tuning in upload.tunings]


def _free_name(name: str, uploads: Sequence[Upload]) -> str:
    names = itertools.chain([name], (f"{name} ({number})" for number in itertools.count(2)))
    return next(free for free in names if all(free != upload.name for upload in uploads))


def keep_runs(warehouse: Warehouse, files: Files, device: Device | None = None) -> None:
    """Reads runs from the files, and adds them to the visitor's uploads.

    If any run has no timings, it raises `InputError` after adding the others.
    """
    runs, earlier, added = guarded.runs(files, device), _uploads(), list[Upload]()
    for run in (run for run in runs if run.stages):
        run.name = _free_name(run.name, [*added, *earlier])
        added.append(Upload(run.name, listing([name for name, _ in files], 3), tunings(warehouse, run)))
    session.hold(_UPLOADS, [*added, *earlier])
    if empty := [run for run in runs if not run.stages]:
        raise InputError("No timings", "; ".join(map(why_empty, empty)))


def _show_newest() -> None:
    update(run=None, table=None, other=None, upload=None)


def _dismiss() -> None:
    session.hold(_WAITING, None)
    st.session_state.pop(_ERROR, None)


def _uploader_key() -> str:
    return f"_run_files_{st.session_state.get(_ROUND, 0)}"


def _take(warehouse: Warehouse, then: Callable[[Device], None] | None) -> None:
    given = st.session_state[_uploader_key()]
    st.session_state[_ROUND] = st.session_state.get(_ROUND, 0) + 1
    _dismiss()
    try:
        files = session.take_uploads(given)
        try:
            keep_runs(warehouse, files)
            if then and uploaded():
                then(uploaded()[0].device)
        except DeviceNeededError as error:
            session.hold(_WAITING, files)
            st.session_state[_ERROR] = f"{error.file} does not say which device it ran on. Name the device below."
    except TunescopeError as error:
        st.session_state[_ERROR] = str(error)
    _show_newest()


def _say(text: str) -> None:
    st.toast(plain(text))


def _take_with_device(warehouse: Warehouse) -> None:
    try:
        device = named_device(warehouse, st.session_state[_DEVICE], _say)
        keep_runs(warehouse, session.held(_WAITING), device)
    except TunescopeError as error:
        st.session_state[_ERROR] = str(error)
    else:
        _dismiss()
        _show_newest()


def _remove(name: str) -> None:
    session.hold(_UPLOADS, [upload for upload in _uploads() if upload.name != name])
    _show_newest()


def uploader(warehouse: Warehouse, then: Callable[[Device], None] | None = None) -> None:
    """Draws the upload box for runs. After a successful upload, calls `then` with the device that was measured."""
    st.file_uploader(
        "Upload your own results",
        accept_multiple_files=True,
        key=_uploader_key(),
        on_change=_take,
        args=(warehouse, then),
        help=_HELP,
    )


def show_error(warehouse: Warehouse) -> bool:
    """Shows why the last upload failed, until the visitor dismisses it or uploads again. Returns whether it failed."""
    if not (error := st.session_state.get(_ERROR)):
        return False
    with st.container(horizontal=True, vertical_alignment="center"):
        st.error(plain(error))
        st.button("Dismiss", on_click=_dismiss)
    if session.held(_WAITING):
        st.text_input("The device that it ran on", key=_DEVICE, on_change=_take_with_device, args=(warehouse,))
    return True


def show_list() -> None:
    for upload in _uploads():
        devices = listing([tuning.device.device for tuning in upload.tunings], 3)
        tables = count(sum(len(tuning.measurements) for tuning in upload.tunings), "measurement")
        with st.container(horizontal=True, vertical_alignment="center"):
            about = plain(f"from {upload.files}: {tables} on {devices}. Only you see it.")
            st.markdown(f"**{plain(upload.name)}**, {about}", width="content")
            key = f"_remove_{upload.name}"
            st.button("Remove", key, icon=":material/delete:", type="tertiary", on_click=_remove, args=(upload.name,))


def mention(page: Page, run: str | None = None) -> None:
    """Records in the link that the page depends on the named uploaded run, or on all of them if `run` is None."""
    for upload in _uploads():
        if run in (None, upload.name):
            page.link.depends_on(upload.files)


def _evidence(warehouse: Warehouse) -> Evidence:
    return stored_evidence(warehouse).plus([each for tuning in uploaded() for each in tuning.measurements])


def evidence(page: Page) -> Evidence:
    """Returns the visitor's uploaded timings, then the stored ones. Marks the link as depending on the uploads."""
    mention(page)
    return _evidence(page.warehouse)


def references(page: Page) -> References:
    for own in reference.among(each for tuning in uploaded() for each in tuning.measurements):
        mention(page, own.name)
    return _evidence(page.warehouse).references
