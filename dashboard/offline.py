"""Stops Streamlit from contacting outside services."""

from streamlit import net_util


def forbid_address_lookups() -> None:
    """To check a cross-origin request, Streamlit asks an outside service for this machine's address.

    No setting turns that off. Requests from the page's own origin do not need it.
    """
    for lookup in ("get_external_ip", "get_internal_ip"):
        setattr(net_util, lookup, lambda: None)
