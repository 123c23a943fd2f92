"""Keeps a page's row of views short, by putting those that few visitors need behind one button."""

from collections.abc import Mapping, Sequence

from dashboard.ui import markup
from dashboard.ui.link import Link


def view_with_more(
    link: Link, main: Mapping[str, str], title: str, more: Mapping[str, str], default: str, resets: Sequence[str] = ()
) -> str:
    """Draws a button for each `main` view, and the button `title`, which opens a line of links to the views in `more`.

    Both map a view's name in the URL to its label. Returns the name of the chosen view.
    """
    asked = link.known("view", "View", [*main, *more])
    behind_title = next((name for name in asked if name in more), next(iter(more)))
    view = link.view({**main, behind_title: title}, default, resets)
    if view in more:
        links = {label: link.here(view=[name], **dict.fromkeys(resets)) for name, label in more.items()}
        markup.switch("Show", links, more[view])
    return view
