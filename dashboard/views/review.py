"""Patch review: what a patch changes, and who is affected."""

import streamlit as st

from dashboard.charts.changes import change_counts
from dashboard.ui import link as links
from dashboard.ui.downloads import download, download_csv
from dashboard.ui.figures import chart
from dashboard.ui.frame import Page
from dashboard.ui.session import kept
from dashboard.ui.tables import table
from dashboard.ui.text import caption, method, plain
from etl import limits
from etl.readers.text import pasted
from tunescope import guarded
from tunescope.review import report as review_report
from tunescope.review.example import example_patch
from tunescope.review.review import Review

NEAREST, CHOSEN = "nearest", "chosen"
METHOD = """
With history loaded, a patch's `index` line names the file that it was made from; the hunks are applied to that
file and the result is read like any table. Otherwise each hunk is placed by the vendors, architectures and devices
that it names, or by matching a known version of the table. What that leaves open is shown as unknown.

Heirs, peers and known names come from the loaded version whose tables fit the patch best, or from the one you choose.
Heirs are **approximate** unless the patch is known to be made from that version's tables. An entry is a **new
outlier** if the patch writes it and the Outliers page would then flag it.

A broken constraint, a malformed line or a lost global default fails the check, as in `tunescope review --check`. An
entry that **may give wrong results** does not, because CLBlast's releases ship such entries. An NVIDIA entry is also
held against TVM's limits for its GPU. The tables hold no timings, so a patch that passes can still be slower.
"""
_GIVEN, _PASTED, _UPLOADED = "_patch", "_patch_text", "_patch_file"
_SCORE = {"score": {"format": "%.1f"}}


def _give(patch: tuple[str, bytes] | None) -> None:
    """Makes a name and its bytes the patch to review; None goes back to the example."""
    st.session_state[_GIVEN] = patch
    links.update(patch=None)


def _take_pasted() -> None:
    text = st.session_state[_PASTED]
    _give(("pasted text", text.encode()) if text.strip() else None)


def _take_uploaded() -> None:
    upload = st.session_state[_UPLOADED]
    _give((upload.name, upload.getvalue()) if upload else None)


def _ask_for_patch() -> None:
    left, right = st.columns([3, 1], vertical_alignment="top")
    # Without a form, a paste would only count once the box loses focus, and a click on a download would beat it.
    with left.form("_patch_form", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        hint = "git diff, format-patch, mail, or text copied from a web page"
        st.text_area("Paste a patch", key=_PASTED, placeholder=hint, height=125)
        st.form_submit_button("Review", type="primary", on_click=_take_pasted)
    megabytes = limits.TEXT_BYTES // limits.MB
    right.file_uploader("Or upload one", key=_UPLOADED, on_change=_take_uploaded, max_upload_size=megabytes)


def _patch(page: Page) -> tuple[str, str]:
    """The visitor's patch, the link's, or an example."""
    if linked := page.link.read("patch", links.unpack):
        name, text = "The linked patch", linked[0]
        caption("This is the patch in the link.")
    elif given := st.session_state.get(_GIVEN):
        name, content = given
        text = pasted(content, name)
        caption(f"This reviews what you last gave: {name}.")
    else:
        text, what = example_patch(page.warehouse)
        caption(f"This is an example: {what}. Paste or upload your own.")
        return "The example", text
    if packed := links.pack(text):
        page.link.pin("patch", packed)
    else:
        caption("This patch is too long for a link to carry. Share the Markdown instead.")
    return name, text


def _reviewed(page: Page, name: str, text: str, version: str | None) -> Review:
    return kept("review", page.warehouse, (text, version), lambda: guarded.review(page.warehouse, text, name, version))


def _verdict(result: Review) -> None:
    lines = [f"**{plain(review_report.verdict(result))}**"]
    lines += [f"- {plain(concern)}" for concern in review_report.concerns(result)]
    if result.fails or len(result.risky):
        st.error("\n".join(lines))
    else:
        st.info("\n".join(lines))


def show(page: Page) -> None:
    _ask_for_patch()
    with st.sidebar:
        options = {NEAREST: "The best-fitting version", CHOSEN: "The version above"}
        base = page.link.one("base", "Judge against", list(options), NEAREST, format_func=options.get)
    result = _reviewed(page, *_patch(page), page.version if base == CHOSEN else None)

    _verdict(result)
    with st.container(horizontal=True):
        download_csv(result.rows, "review")
        download("Download Markdown for a pull request", lambda: review_report.markdown(result), "tunescope-review.md")
    for section in review_report.sections(result):
        st.subheader(f"{section.title} ({len(section.rows):,})", anchor=False)
        table(section.rows, f"review-{section.name}", show=section.columns, columns=_SCORE, height=360)
    caption(" ".join(review_report.notes(result)))
    if len(result.changes) and page.link.toggle("all", f"Show all changes ({len(result.changes):,})", False):
        chart(change_counts(result.changes, "architecture" if result.changes["vendor"].nunique() == 1 else "vendor"))
        table(result.changes, "review-changes", show=["change", "kernel", "precision", "entry", "difference", "after"])
    method(METHOD)
