"""The Patch review page shows what a patch to CLBlast's tables changes, and which devices are affected."""

import zlib
from functools import partial
from urllib.parse import parse_qs, urlencode

import streamlit as st

from dashboard.charts import review as charts
from dashboard.ui import link as links
from dashboard.ui import markup, session
from dashboard.ui.columns import Row
from dashboard.ui.downloads import download, download_csv
from dashboard.ui.figures import chart
from dashboard.ui.frame import Page
from dashboard.ui.inputs import tab_storage
from dashboard.ui.markup import Fold
from dashboard.ui.places import PageAddress
from dashboard.ui.sheets import Sheet
from dashboard.ui.text import caption, finding, method, plain
from dashboard.views import changed_rows
from etl import limits
from etl.errors import TunescopeError
from etl.wording import count
from tunescope.api import guarded
from tunescope.history import kinds
from tunescope.review import overview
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

A new entry or default is compared with the default that its devices used before, and a removed one with the default
that they use afterwards.

A broken constraint, a malformed line or a lost global default fails the check, as it does on the command line. An
entry that **may give wrong results** does not, because CLBlast's releases ship such entries. An NVIDIA entry is also
checked against TVM's limits for its GPU. Nothing is timed on the patch's devices, so a patch that passes can still
be slower.
"""
_GIVEN, _PASTED, _ROUND, _ERROR = "_patch", "_patch_text", "_patch_round", "_patch_error"
_HAS_GIVEN, _LAST_LINK = "_has_given_patch", "link of the last patch"
_ALL = "all"
_LABELS = {"in_clblast": "In CLBlast", "is_new": "New to CLBlast", "risk": changed_rows.RISK_LABEL}
# The sections that give the evidence for a verdict against the patch. They come before the changed rows.
_FAULTS = ("global", "malformed", "unjudged", "constraints", "limits")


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
        links.update(patch=[packed] if packed else None, upload=None, rows=None, show=None)


def _take_uploaded(key: str) -> None:
    st.session_state[_ROUND] = st.session_state.get(_ROUND, 0) + 1
    try:
        for name, content in session.take_uploads([st.session_state[key]]):
            _accept_patch(name, content)
    except TunescopeError as error:
        st.session_state[_ERROR] = str(error)


def _ask_for_patch() -> None:
    left, right = st.columns([5, 3], vertical_alignment="center")
    # Without a form, pasted text is sent only when the box loses focus, so a download could still be of the old patch.
    with left.form("_patch_form", border=False), st.container(horizontal=True, vertical_alignment="center"):
        hint = "Paste a patch: a git diff, a mail, or text from a web page"
        st.text_area("Paste a patch", key=_PASTED, placeholder=hint, height=68, label_visibility="collapsed")
        st.form_submit_button(
            "Review", type="primary", on_click=lambda: _accept_patch("pasted text", st.session_state[_PASTED].encode())
        )
    key, megabytes = f"_patch_file_{st.session_state.get(_ROUND, 0)}", limits.TEXT_BYTES // limits.MB
    right.file_uploader(
        "Or upload one",
        key=key,
        on_change=_take_uploaded,
        args=(key,),
        max_upload_size=megabytes,
        label_visibility="collapsed",
    )


def _describe_patch(text: str) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        caption(text)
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
        _describe_patch(f"Your patch, {count(len(linked[0].splitlines()), 'line')}")
        return "The patch", linked[0]
    if given := session.held(_GIVEN):
        name, text = given
        page.link.depends_on(name)
        _describe_patch(f"Your {name} is too long for a link.")
        tab_storage.store(name, text)
        return name, text
    if page.missing_uploads:
        name = page.missing_uploads[0]
        tab_storage.recall(name, lambda text: _accept_patch(name.rpartition(" (")[0], text.encode()))
        return None
    text, what = example_patch(page.warehouse)
    markup.sentence(f"This is an example: {what}. Next: paste your own above.")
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
    columns = section.columns
    if "kernel" in columns:
        columns = ["table", *(column for column in columns if column not in ("kernel", "precision"))]
    # The column that names a row comes first, since that one stays in view.
    columns = sorted(columns, key=lambda column: column not in ("entry", "device"))
    labels = _LABELS | ({"after": "Target, shared memory, registers"} if section.name == "tags" else {})
    Sheet(page.link, columns, labels=labels, cells={"risk": changed_rows.risk_cell}).draw(section.rows)
    download_csv(section.rows, f"review-{section.name}")


def _lead(result: Review) -> None:
    folds = [Fold(*caveat) for caveat in overview.caveats(result)]
    finding(overview.headline(result), *folds, changed_rows.timing_fold(result.effects, result.where, result.caveats))


def _changes(page: Page, result: Review) -> None:
    """Draws the changed rows: all of them in one list, or those of one kind with a column for each parameter."""
    counts = {kind: len(kind.of(result.effects)) for kind in kinds.KINDS}
    present = {kind.name: kind for kind, number in counts.items() if number}
    labels = {_ALL: f"All changes ({len(result.effects):,})"}
    labels |= {name: f"{kind.title} ({counts[kind]:,})" for name, kind in present.items()}
    # Older links have all=true to show every change, which is now the default.
    name = page.link.one(
        "show",
        "Show",
        list(labels),
        _ALL,
        buttons=True,
        resets=["rows"],
        format_func=labels.get,
        label_visibility="collapsed",
    )
    if name == _ALL:
        rows = changed_rows.notable_first(result.effects)
        changed_rows.listed(page, rows, result.where, ["entry", "table", "change"], to_values=partial(_to_kind, page))
    else:
        rows = changed_rows.notable_first(present[name].of(result.effects))
        rows = rows.assign(used=list(map(_default_before, rows["got_before"])))
        changed_rows.by_parameter(page, rows, result.where, ["entry", "precision"], ["used", "inherited_by"])
        download_csv(present[name].of(result.rows.iloc[: len(result.changes)]), f"review-{name}")


def _default_before(got_before: str) -> str:
    """Names the default that applied before. Its values, which `got_before` goes on to list, have their own columns."""
    return f"Before: {got_before.rpartition(', with ')[0] or got_before}" if got_before else ""


def _to_kind(page: Page, row: Row) -> PageAddress:
    return page.link.here(show=[kinds.kind_of(row["device"], row["change"]).name], rows=None)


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

    _lead(result)
    sections = review_report.sections(result, listed=())
    if len(result.changes):
        chart(charts.by_kind(result.effects, result.where), is_wide=False)
    for section in sections:
        if section.name in _FAULTS:
            _section(page, section)
    if len(result.changes):
        _changes(page, result)
    with st.container(horizontal=True):
        download_csv(result.rows, "review")
        download("Download Markdown for a pull request", lambda: review_report.markdown(result), "tunescope-review.md")
    for section in sections:
        if section.name not in _FAULTS:
            _section(page, section)
    method(METHOD, review_report.how_it_was_read(result))
