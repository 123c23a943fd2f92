"""The Patch review page shows what a patch to CLBlast's tables changes, and which devices are affected."""

import zlib
from urllib.parse import parse_qs, urlencode

import streamlit as st

from dashboard.charts.changes import change_counts
from dashboard.ui import link as links
from dashboard.ui import session
from dashboard.ui.downloads import download, download_csv
from dashboard.ui.figures import chart, grid
from dashboard.ui.frame import Page
from dashboard.ui.inputs import tab_storage
from dashboard.ui.sheets import Parameters, Sheet
from dashboard.ui.text import caption, method, plain
from etl import limits
from etl.errors import TunescopeError
from etl.wording import count
from tunescope.api import guarded
from tunescope.core import catalog
from tunescope.review import report as review_report
from tunescope.review.example import example_patch
from tunescope.review.report import Section
from tunescope.review.review import Review

NEAREST, CHOSEN = "nearest", "chosen"
METHOD = """
A hunk seldom shows which vendor and architecture it belongs to, so it has to be **placed**. If CLBlast's history is
loaded, the patch's `index` line identifies the original file, and the hunks are applied to it. Otherwise each hunk is
placed by the names in it, or by matching a known version of the table. Anything still unclear is shown as unknown.

Whatever the patch does not show, such as the devices that inherit a default, comes from the loaded version that fits
the patch best, or from the one you choose. It is **approximate** unless the patch is known to be made from that
version's tables. An entry is a **new outlier** if the patch adds or changes it and the Outliers page would flag it.

A broken constraint, a malformed line or a lost global default fails the check, as in `tunescope review --check`. An
entry that **may give wrong results** does not, because CLBlast's releases ship such entries. An NVIDIA entry is also
checked against TVM's limits for its GPU. Nothing is timed on the patch's devices, so a patch that passes can still
be slower.
"""
_GIVEN, _PASTED, _ROUND, _ERROR = "_patch", "_patch_text", "_patch_round", "_patch_error"
_HAS_GIVEN, _LAST_LINK = "_has_given_patch", "link of the last patch"
_NOTES = ("on_reference", "inherited_by")
_LABELS = {"inherited_by": "Inherited by", "in_clblast": "In CLBlast"}


def _accept_patch(name: str, content: bytes) -> None:
    """Stores a patch in the page's URL if it fits there, and otherwise in the visitor's session."""
    try:
        text = guarded.text(content, name)
        packed = links.pack(text) if text.strip() else None
        is_held = bool(text.strip()) and not packed
        # The checksum distinguishes patches that have the same name, in links and in the tab's storage.
        session.hold(_GIVEN, (f"{name} ({zlib.crc32(content):08x})", text) if is_held else None)
    except TunescopeError as error:
        st.session_state[_ERROR] = str(error)
    else:
        st.session_state.update({_ERROR: "", _HAS_GIVEN: True})
        links.update(patch=[packed] if packed else None, upload=None, rows=None)


def _take_uploaded(key: str) -> None:
    st.session_state[_ROUND] = st.session_state.get(_ROUND, 0) + 1
    try:
        for name, content in session.take_uploads([st.session_state[key]]):
            _accept_patch(name, content)
    except TunescopeError as error:
        st.session_state[_ERROR] = str(error)


def _ask_for_patch() -> None:
    left, right = st.columns([5, 3], vertical_alignment="top")
    # Without a form, pasted text is sent only when the box loses focus, so a download could still be of the old patch.
    with left.form("_patch_form", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        hint = "git diff, format-patch, mail, or text copied from a web page"
        st.text_area("Paste a patch", key=_PASTED, placeholder=hint, height=98)
        st.form_submit_button(
            "Review", type="primary", on_click=lambda: _accept_patch("pasted text", st.session_state[_PASTED].encode())
        )
    key, megabytes = f"_patch_file_{st.session_state.get(_ROUND, 0)}", limits.TEXT_BYTES // limits.MB
    right.file_uploader("Or upload one", key=key, on_change=_take_uploaded, args=(key,), max_upload_size=megabytes)


def _describe_patch(text: str) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(plain(text), width="content")
        st.button("Remove it", icon=":material/delete:", type="tertiary", on_click=_accept_patch, args=("", b""))


def _patch(page: Page) -> tuple[str, str] | None:
    """Returns the name and text of the patch in the URL, or else of the one in the session, or else of an example.

    Returns None if the visitor's patch was refused, or has not been restored from the browser yet.
    """
    if error := st.session_state.get(_ERROR):
        st.error(plain(error))
        return None
    if linked := page.link.read("patch", links.unpack):
        page.link.pin("patch", page.link.query["patch"][0])
        _describe_patch(
            f"This reviews your patch of {count(len(linked[0].splitlines()), 'line')}, which the link carries."
        )
        return "The patch", linked[0]
    if given := session.held(_GIVEN):
        name, text = given
        page.link.depends_on(name)
        _describe_patch(f"This reviews your {name}. It is too long for a link, so share the Markdown instead.")
        tab_storage.store(name, text)
        return name, text
    if page.missing_uploads:
        name = page.missing_uploads[0]
        tab_storage.recall(name, lambda text: _accept_patch(name.rpartition(" (")[0], text.encode()))
        return None
    text, what = example_patch(page.warehouse)
    caption(f"This is an example: {what}. Paste or upload your own.")
    return "The example", text


def _keep_across_reloads(page: Page) -> None:
    """Saves the patch's URL parameters in the browser tab, or restores them from there.

    Otherwise a reload on another page would lose them.
    """
    query = {"patch": page.link.query.get("patch", []), "upload": page.link.uploads}
    if st.session_state.get(_HAS_GIVEN):
        tab_storage.store(_LAST_LINK, urlencode(query, doseq=True))
    elif not page.link.query.keys() & query.keys():
        tab_storage.recall(_LAST_LINK, lambda text: links.update(**parse_qs(text)))


def _reviewed(page: Page, name: str, text: str, version: str | None) -> Review:
    question = text, version
    return session.kept("review", page.warehouse, question, lambda: guarded.review(page.warehouse, text, name, version))


def _section(page: Page, section: Section) -> None:
    st.subheader(f"{section.title} ({len(section.rows):,})", anchor=False)
    notes = [column for column in _NOTES if column in section.columns]
    if section.name == "defaults":
        shown, parameters = ["precision", "entry"], Parameters("after", "before", is_change=True, notes=notes)
    elif "got_before" in section.columns:
        shown, parameters = ["precision", "entry"], Parameters("parameters", "got_before", is_change=True, notes=notes)
    else:
        shown, parameters = section.columns, None
    if parameters:
        caption("A marked value is new, and the value that its devices used before is below it.")
    labels = _LABELS | ({"after": "Target, shared memory, registers"} if section.name == "tags" else {})
    Sheet(page.link, shown, parameters, labels, most_pixels=None).draw(section.rows)
    download_csv(section.rows, f"review-{section.name}")


def _verdict(result: Review) -> None:
    lines = [f"**{plain(review_report.verdict(result))}**"]
    # Warnings about wrong results are left out here, because the first table below lists them all.
    warnings = review_report.warnings(result)
    lines += [f"- {plain(concern)}" for concern in review_report.concerns(result) if concern not in warnings]
    if result.fails or len(result.risky):
        st.error("\n".join(lines))
    else:
        st.info("\n".join(lines))


def show(page: Page) -> None:
    _ask_for_patch()
    with st.sidebar:
        options = {NEAREST: "The best-fitting version", CHOSEN: "The version above"}
        base = page.link.one("base", "Judge against", list(options), NEAREST, format_func=options.get)
    patch = _patch(page)
    _keep_across_reloads(page)
    if not patch:
        return
    result = _reviewed(page, *patch, page.version if base == CHOSEN else None)

    _verdict(result)
    with st.container(horizontal=True):
        download_csv(result.rows, "review")
        download("Download Markdown for a pull request", lambda: review_report.markdown(result), "tunescope-review.md")
    for section in review_report.sections(result):
        _section(page, section)
    caption(*review_report.notes(result))
    if len(result.changes) and page.link.toggle("all", f"Show all changes ({len(result.changes):,})", False):
        chart(change_counts(result.changes, "architecture" if result.changes["vendor"].nunique() == 1 else "vendor"))
        grid(catalog.with_labels(result.changes), ["change", "kernel", "precision", "entry", "difference", "after"])
        download_csv(result.changes, "review-changes")
    method(METHOD)
