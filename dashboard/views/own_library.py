"""For pages that answer for the CLBlast that a run measured, until the visitor chooses a version."""

from dashboard.ui import markup
from dashboard.ui.frame import Page


def is_version_chosen(page: Page) -> bool:
    return "version" in page.link.query


def offer_sidebar_version(page: Page, shown_version: str) -> None:
    """Says so if the answer is for another version than the sidebar shows, and links to the answer for that one."""
    if shown_version == page.version:
        return
    # A copied link that named the sidebar's version would open another answer.
    page.link.pinned.pop("version", None)
    markup.sentence(
        f"This is for the CLBlast that was measured ({shown_version}). ",
        (f"Show {page.version} instead", page.link.here(version=[page.version])),
    )
