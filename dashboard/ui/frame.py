"""The frame around every page: navigation, the version, "copy link", and errors in words."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import streamlit as st

from dashboard.ui import link as links
from dashboard.ui.link import Link, Query
from dashboard.ui.text import plain
from etl import warehouse as warehouses
from etl.errors import StoreError, TunescopeError
from etl.warehouse import Warehouse
from tunescope import catalog, resolve

_log = logging.getLogger(__name__)

# The grid's own export does not guard against formulas; each table has a button that does.
# Charts are drawn in one grey, `charts.style.TEXT`, that takes the theme's colour here.
_STYLE = """<style>
[data-testid="stElementToolbarButton"]:has(button[aria-label="Download as CSV"]) { display: none; }
[data-testid="stMainBlockContainer"] { padding: 4.2rem 2.2rem 3rem; }
[data-testid="stSidebarHeader"] { height: 2.2rem; margin-bottom: 0; }
[data-testid="stMultiSelect"] [data-tag], [data-testid="stMultiSelect"] [data-tag] span { max-width: none; }
.js-plotly-plot text[style*="fill: rgb(128, 128, 129)"] { fill: currentColor !important; opacity: 0.85; }
</style>"""


@dataclass(frozen=True)
class Page:
    """What a view works with."""

    warehouse: Warehouse
    version: str
    link: Link


class View(NamedTuple):
    # Also its path.
    name: str
    title: str
    show: Callable[[Page], None]


def go(view: str, query: Query) -> None:
    """Opens a page at the same version, from a callback."""
    st.session_state["_going"] = view, query


def choose_version(link: Link, warehouse: Warehouse, name: str, label: str, default: str) -> str:
    labels, find = catalog.version_labels(warehouse), partial(resolve.version, warehouse)
    return link.one(name, label, list(labels), default, find=find, format_func=labels.get, filter_mode="contains")


def _resume(view: View) -> None:
    """The menu clears the URL. A page then comes back as it was left, at the version in use."""
    left: dict[str, Query] = st.session_state.setdefault("_left", {})
    previous = st.session_state.get("_view")
    st.session_state["_view"] = view.name
    if previous and previous != view.name:
        left[previous] = links.current()
        # Going to another page writes its query under this page's path first, and Back returns to that.
        arrived = links.in_browser()
        if not arrived or (view.name, arrived) == st.session_state.get("_detour"):
            query = {name: values for name, values in left.get(view.name, {}).items() if name != "version"}
            links.rewrite(query | _kept_version())


def _kept_version() -> Query:
    return {name: values for name, values in links.current().items() if name == "version"}


def _open_warehouse() -> tuple[Warehouse, list[str]]:
    try:
        warehouse = warehouses.current()
    except StoreError as error:
        if not (last := warehouses.last_opened()):
            raise
        return last, [f"{error} Until then, the pages show the data as it was.", *catalog.problems(last)]
    return warehouse, catalog.problems(warehouse)


def _show(view: View) -> None:
    st.html(_STYLE)
    _resume(view)
    link = Link(view.name)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.title(view.title, anchor=False)
        share = st.popover("Copy link", icon=":material/link:")
    notices = st.container()
    try:
        warehouse, problems = _open_warehouse()
        for problem in problems:
            notices.warning(plain(problem))
        with st.sidebar:
            version = choose_version(link, warehouse, "version", "CLBlast version", catalog.newest_release(warehouse))
        view.show(Page(warehouse, version, link))
    except TunescopeError as error:
        st.error(plain(str(error)))
    except Exception:
        _log.exception("The page %s failed", view.name)
        st.error("Tunescope failed to draw this page. The server's log has the details.")
    for problem in link.problems[:5]:
        notices.warning(plain(f"Part of this link is ignored. {problem}"), icon=":material/link_off:")
    share.caption("This link opens the page as it is now, at this version.")
    share.code(link.address(), language=None, wrap_lines=True)
    link.finish()


def navigate(views: Sequence[View]) -> None:
    st.set_page_config(page_title="Tunescope", page_icon="🎛️", layout="wide", initial_sidebar_state=260)
    pages = {view.name: st.Page(partial(_show, view), title=view.title, url_path=view.name) for view in views}
    # Streamlit serves its first page only at the root, so the front page's own path needs a hidden twin.
    front = views[0]
    twin = st.Page(lambda: None, title=front.title, url_path=front.name, visibility="hidden")
    pages[front.name] = st.Page(partial(_show, front), title=front.title, url_path="front", default=True)
    chosen = st.navigation([*pages.values(), twin], position="top")
    if going := st.session_state.pop("_going", None):
        name, settings = going
        query = _kept_version() | settings
        st.session_state["_detour"] = st.session_state.get("_view"), query
        st.switch_page(pages[name], query_params=query)
    if chosen.url_path == front.name:
        st.switch_page(pages[front.name], query_params=links.in_browser())
    chosen.run()
