"""Keeps Streamlit from contacting anything outside."""

from streamlit import net_util


def forbid_address_lookups() -> None:
    """To judge a request from another origin, Streamlit asks an outside service for this machine's address.

    No setting turns that off. Requests from the page's own origin do not need it.
    """
    for lookup in ("get_external_ip", "get_internal_ip"):
        setattr(net_util, lookup, lambda: None)
