"""The ways to name a device: pick it, type its four strings, or paste a report. The choice is stored in the URL."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import streamlit as st

from dashboard.ui import session
from dashboard.ui.columns import device_query
from dashboard.ui.frame import Page
from dashboard.ui.link import update
from dashboard.ui.places import Changes, Query
from dashboard.ui.text import plain
from etl.clblast.lookup import as_searched
from etl.clblast.names import PRECISIONS, typed_architecture
from etl.errors import TunescopeError, UnknownNameError
from etl.limits import MB, TEXT_BYTES
from etl.readers.device_reports import Limits, Report
from etl.records import DEFAULT, Device
from etl.wording import excerpt
from tunescope.api import guarded
from tunescope.core import catalog, resolve
from tunescope.identify import inference, known, matching
from tunescope.identify.matching import Identity

_STRINGS = ("vendor", "type", "architecture", "device")
# URL parameters that come from one device's report, and are cleared when the device changes.
_OF_REPORT = ("threads", "local", "shape", "lacks", "apple", "platform", "driver")
_DESCRIBING = (*_STRINGS, "assumed", *_OF_REPORT)
_FOUND, _LAST, _READS, _ERROR = "_reports", "_last_device", "_reads", "_paste_error"
_MOST_BUTTONS = 12
_ADVICE = "Type its name as the driver spells it, with the maker, or paste its clinfo."
_TYPES = ("GPU", "CPU", "accelerator")


def about_only(query: Query) -> Changes:
    """Returns the URL changes that replace the current device with the one in `query`."""
    return {**dict.fromkeys([*_DESCRIBING, "pick"]), **query}


def select_device(query: Query) -> None:
    update(**about_only(query))


def _select(report: Report) -> None:
    if report.is_bare_name:
        select_device({"device": [report.device.device]})
        return
    limits = report.limits
    details = {
        "assumed": report.unknown,
        "platform": [report.platform],
        "driver": [report.driver],
        "threads": [limits.threads],
        "local": [limits.local_bytes],
        "shape": ["x".join(map(str, limits.shape))],
        "lacks": limits.lacks_precisions,
        "apple": ["true"] if report.is_apple_cpu else [],
    }
    known_details = {name: list(map(str, values)) for name, values in details.items() if any(values)}
    select_device(device_query(report.device) | known_details)


def _finder(page: Page) -> None:
    offered = known.labelled_choices(page.warehouse, page.version)

    def picked() -> None:
        if text := st.session_state["_find"]:
            st.session_state.update({"_find": None, _FOUND: [], _ERROR: ""})
            select_device(device_query(offered[text]) if text in offered else {"device": [text]})

    st.selectbox(
        "Find a device",
        offered,
        index=None,
        key="_find",
        on_change=picked,
        accept_new_options=True,
        filter_mode="contains",
        label_visibility="collapsed",
        placeholder="Type any device's name, listed or not",
    )


def _read(key: str) -> None:
    if not (given := st.session_state[key]):
        return
    try:
        name, data = ("The pasted text", given.encode()) if isinstance(given, str) else session.take_uploads([given])[0]
        reports = guarded.reports(data, name)
        session.hold(_FOUND, reports)
        _select(reports[0])
        st.session_state[_ERROR] = ""
    except TunescopeError as error:
        st.session_state[_ERROR] = str(error)
    # Changing the widget keys empties the popover and closes it, so that it does not cover the answer.
    st.session_state[_READS] = st.session_state.get(_READS, 0) + 1


def _paster() -> None:
    text, file, popover = (f"_report_{part}_{st.session_state.get(_READS, 0)}" for part in ("text", "file", "popover"))
    with st.popover("Paste clinfo or a log", icon=":material/content_paste:", key=popover):
        with st.form("_report_form", border=False):
            st.text_area("The output of clinfo, a program's log, or a tuner's file", key=text, height=160, width=560)
            st.form_submit_button("Read it", type="primary", on_click=_read, args=(text,))
        st.file_uploader("Or a file", key=file, on_change=_read, args=(file,), max_upload_size=TEXT_BYTES // MB)


def _buttons(reports: Sequence[Report], current: Report | None = None) -> None:
    with st.container(horizontal=True):
        for place, report in enumerate(reports[:_MOST_BUTTONS]):
            label, key = plain(known.choice_label(report.device)), f"_choice_{place}"
            st.button(
                label, key, type="primary" if report is current else "secondary", on_click=_select, args=(report,)
            )


def _limits(page: Page, with_sizes: bool, device: Changes) -> Limits:
    def shape(text: str) -> tuple[int, ...]:
        if not re.fullmatch(r"[0-9]{1,18}(x[0-9]{1,18})*", text):
            raise UnknownNameError(f"Unknown work-item sizes {excerpt(text)}")
        return tuple(map(int, text.split("x")))

    threads = local = None
    if with_sizes:
        threads = page.link.number("threads", "Most threads per work-group", None, resets=device, placeholder="Unknown")
        local = page.link.number("local", "Local memory in bytes", None, resets=device, placeholder="Unknown")
    sizes, lacks = page.link.read("shape", shape), page.link.known("lacks", "Lacking precisions", list(PRECISIONS))
    page.link.pin("shape", "x".join(map(str, sizes[0])) if sizes else None)
    return Limits(threads, local, sizes[0] if sizes else (), tuple(lacks))


def _from_link(page: Page) -> Identity:
    """Returns the device that the URL describes.

    A name given alone may be abbreviated. It is taken literally if the URL also has `vendor` or `assumed`.
    """
    text = {name: page.link.query.get(name, [""])[-1] for name in (*_STRINGS, "platform")}
    assumed = page.link.read("assumed", lambda field: resolve.value("string", field, matching.BESIDES_THE_NAME))
    if not text["vendor"] and not assumed:
        return matching.by_name(page.warehouse, page.version, text["device"], _ADVICE)
    given = Device(text["vendor"], text["type"], typed_architecture(text["architecture"]), text["device"])
    # If an assumed string differs from the inferred one, the visitor has edited it, so it counts as known.
    inferred = inference.inferred(page.warehouse, given, tuple(assumed), text["platform"])
    unknown = tuple(field for field in assumed if getattr(given, field) in ("", getattr(inferred, field)))
    identity = matching.from_report(
        page.warehouse, page.version, Report(given, unknown=unknown, platform=text["platform"])
    )
    return identity._replace(typed=given.device if "vendor" in unknown and not text["platform"] else "")


def _spelled_out(identity: Identity) -> Query:
    """Returns URL parameters with the device's vendor, type, architecture and name, and which of them are assumed."""
    strings = identity.device._replace(device=identity.report.device.device)
    return {name: [text] for name, text in zip(_STRINGS, strings, strict=True)} | {"assumed": list(identity.assumed)}


def _strings(page: Page, identity: Identity) -> None:
    """Draws editable fields for the four strings. Changing the name infers the other three again."""
    device, link, spelled_out = identity.device, page.link, _spelled_out(identity)
    link.assume(spelled_out)
    link.pin("assumed", list(identity.assumed))
    link.pin("platform", identity.report.platform)
    owners = catalog.device_labels(page.warehouse, page.version)
    kin = [owner for owner in owners if owner.same_vendor_and_type(device)]

    def choice(name: str, label: str, options: Iterable[str], words: Mapping[str, str], **look: Any) -> None:
        [value] = spelled_out[name]
        offered, others = catalog.ordered(name, [*options, value]), {**spelled_out, **dict.fromkeys(_OF_REPORT)}
        link.one(name, label, offered, value, resets=others, format_func=lambda text: words.get(text, text), **look)

    st.caption("CLBlast finds a device's parameters by these four strings, spelled exactly as its driver reports them.")
    link.text("device", "Name", resets={**dict.fromkeys(_DESCRIBING), "assumed": matching.BESIDES_THE_NAME})
    choice("vendor", "Vendor", (owner.vendor for owner in owners), {"": "Unknown", DEFAULT: "Other"})
    choice("type", "Device type", _TYPES, {DEFAULT: "Mixed"})
    architectures, words = [DEFAULT, *(owner.architecture for owner in kin)], {"": "Unknown", DEFAULT: "None"}
    choice("architecture", "Architecture", architectures, words, accept_new_options=True)


def _pasted_as(identity: Identity, reports: Sequence[Report]) -> Report | None:
    """Returns the pasted report that the chosen device came from, or None if there is none."""
    chosen = identity.report.device
    namesakes = [report for report in reports if report.device.device == chosen.device]
    exact = (report for report in namesakes if as_searched(report.device) == as_searched(chosen))
    return next(exact, None) or next((report for report in namesakes if report.unknown), None)


def _is_example(page: Page) -> bool:
    """If the link has no device, uses the last one chosen, or else an example. Returns True for the example."""
    if page.link.query.keys() & _STRINGS:
        st.session_state[_LAST] = {name: page.link.query[name] for name in _DESCRIBING if name in page.link.query}
    elif last := st.session_state.get(_LAST):
        page.link.assume(last)
        update(**last)
    else:
        page.link.assume(device_query(known.example(page.warehouse)))
    return _LAST not in st.session_state


def pick_device(page: Page, *, limits: bool = True) -> Identity | None:
    """Draws the device picker. Returns the chosen device, or None if the name is unknown or ambiguous."""
    with (row := st.container(horizontal=True, vertical_alignment="bottom")):
        _finder(page)
        _paster()
    if _is_example(page):
        st.caption("This is an example. Type or paste your own device.")
    if error := st.session_state.get(_ERROR):
        st.error(plain(error))
    try:
        identity = _from_link(page)
    except UnknownNameError as error:
        name = page.link.query.get("device", [""])[-1]
        page.link.pin("device", name)
        st.info(plain(str(error)))
        _buttons([Report(device) for device in matching.candidates(page.warehouse, page.version, name)])
        return None
    # Without `on_change`, closing the popover right after an edit would restore the URL from before that edit.
    with (details := row.popover("Correct the details", icon=":material/edit:", on_change=update)):
        _strings(page, identity)
        known_limits = _limits(page, limits, _spelled_out(identity))
    if not details.open:
        page.link.hidden(_DESCRIBING)
    reports = session.held(_FOUND) or []
    source = _pasted_as(identity, reports)
    if len(reports) > 1:
        st.caption(f"What you pasted has {len(reports)} devices:")
        _buttons(reports, source)
    driver = page.link.query.get("driver", [""])[-1]
    page.link.pin("driver", driver)
    report = identity.report._replace(
        driver=driver,
        limits=known_limits,
        is_apple_cpu=bool(page.link.known("apple", "Apple's CPU driver", ["true"])) or identity.report.is_apple_cpu,
        remarks=source.remarks if source else (),
    )
    return identity._replace(report=report)
