"""Stops Streamlit from contacting outside services."""

from streamlit import net_util


def forbid_address_lookups() -> None:
    """Stops Streamlit from looking up this machine's IP addresses.

    To check a cross-origin request, Streamlit asks an outside service for the address, and no setting turns that off.
    Requests from the page's own origin do not need it.
    """
    for lookup in ("get_external_ip", "get_internal_ip"):
        setattr(net_util, lookup, lambda: None)
