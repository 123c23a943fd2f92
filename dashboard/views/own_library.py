"""Lets a visitor switch from the CLBlast version that a run measured to the version in the sidebar."""

from dashboard.ui import markup
from dashboard.ui.frame import Page


def is_version_chosen(page: Page) -> bool:
    return "version" in page.link.query


def offer_sidebar_version(page: Page, shown_version: str) -> None:
    """If the answer is not for the sidebar's version, says so and links to the answer for that version."""
    if shown_version == page.version:
        return
    # Keep the sidebar's version out of a copied link, which would otherwise open a different answer.
    page.link.pinned.pop("version", None)
    markup.sentence(
        f"This is for the CLBlast that was measured ({shown_version}). ",
        (f"Show {page.version} instead", page.link.here(version=[page.version])),
    )
