"""The ways to name a device: pick it, type its four strings, or paste a report. All end up in the link."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import streamlit as st

from dashboard.ui.frame import Page
from dashboard.ui.link import Query, update
from dashboard.ui.text import plain
from etl.clblast.lookup import as_searched
from etl.clblast.names import PRECISIONS, typed_architecture
from etl.errors import TunescopeError, UnknownNameError
from etl.limits import MB, TEXT_BYTES
from etl.readers.device_reports import Limits, Report
from etl.records import DEFAULT, Device
from etl.wording import excerpt
from tunescope import catalog, guarded, resolve
from tunescope.devices import identify, inference, known
from tunescope.devices.identify import Identity

_STRINGS = ("vendor", "type", "architecture", "device")
# What holds only for the device that it was read with.
_OF_REPORT = ("threads", "local", "shape", "lacks", "apple", "platform")
_DESCRIBING = (*_STRINGS, "assumed", *_OF_REPORT)
_FOUND, _LAST, _READS = "_reports", "_last_device", "_reads"
_MOST_BUTTONS = 12
_ADVICE = "Type its name as the driver spells it, with the maker, or paste its clinfo."
_TYPES = ("GPU", "CPU", "accelerator")


def device_query(device: Device) -> Query:
    architecture = "" if device.architecture == DEFAULT else device.architecture
    return {name: [text] for name, text in zip(_STRINGS, device._replace(architecture=architecture), strict=True)}


def select_device(query: Query) -> None:
    """Replaces all that the link says of a device, from a callback."""
    update(**dict.fromkeys([*_DESCRIBING, "pick"]) | query)


def _select(report: Report) -> None:
    if report.is_bare_name:
        select_device({"device": [report.device.device]})
        return
    limits = report.limits
    details = {
        "assumed": report.unknown,
        "platform": [report.platform],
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
            st.session_state.update({"_find": None, _FOUND: []})
            select_device(device_query(offered[text]) if text in offered else {"device": [text]})

    def read(key: str) -> None:
        given = st.session_state[key]
        try:
            if given:
                name, data = ("The pasted text", given.encode()) if key == "_paste" else (given.name, given.getvalue())
                first, *_ = st.session_state[_FOUND] = guarded.reports(data, name)
                _select(first)
                st.session_state[_READS] = st.session_state.get(_READS, 0) + 1
        except TunescopeError as error:
            st.session_state["_paste_error"] = str(error)

    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.selectbox(
            "Find a device",
            offered,
            index=None,
            key="_find",
            on_change=picked,
            accept_new_options=True,
            filter_mode="contains",
            placeholder="Pick a known device, or type any name",
        )
        # A new key closes the popover, which would cover the answer.
        key = f"_paste_{st.session_state.get(_READS, 0)}"
        with st.popover("Paste clinfo or a log", icon=":material/content_paste:", key=key):
            label = "The output of clinfo, a program's log, or a tuner's file"
            st.text_area(label, key="_paste", on_change=read, args=("_paste",), height=160, width=560)
            st.button("Read it", type="primary", on_click=read, args=("_paste",))
            most = TEXT_BYTES // MB
            st.file_uploader(
                "Or a file", key="_report_file", on_change=read, args=("_report_file",), max_upload_size=most
            )
    if error := st.session_state.pop("_paste_error", None):
        st.error(plain(error))


def _buttons(reports: Sequence[Report], current: Report | None = None) -> None:
    with st.container(horizontal=True):
        for place, report in enumerate(reports[:_MOST_BUTTONS]):
            label, key = plain(known.choice_label(report.device)), f"_choice_{place}"
            st.button(
                label, key, type="primary" if report is current else "secondary", on_click=_select, args=(report,)
            )


def _limits(page: Page, with_sizes: bool) -> Limits:
    def shape(text: str) -> tuple[int, ...]:
        if not re.fullmatch(r"[0-9]{1,18}(x[0-9]{1,18})*", text):
            raise UnknownNameError(f"Unknown work-item sizes {excerpt(text)}")
        return tuple(map(int, text.split("x")))

    threads = local = None
    if with_sizes:
        with st.sidebar:
            threads = page.link.number("threads", "Most threads per work-group", None, placeholder="Unknown")
            local = page.link.number("local", "Local memory in bytes", None, placeholder="Unknown")
    sizes, lacks = page.link.read("shape", shape), page.link.known("lacks", list(PRECISIONS))
    page.link.pin("shape", "x".join(map(str, sizes[0])) if sizes else None)
    return Limits(threads, local, sizes[0] if sizes else (), tuple(lacks))


def _from_link(page: Page) -> Identity:
    """A name alone may be a short form. With a vendor, or with strings marked as assumed, it is exact."""
    text = {name: page.link.query.get(name, [""])[-1] for name in (*_STRINGS, "platform")}
    assumed = page.link.read("assumed", lambda field: resolve.value("string", field, identify.BESIDES_THE_NAME))
    if not text["vendor"] and not assumed:
        return identify.by_name(page.warehouse, page.version, text["device"], _ADVICE)
    given = Device(text["vendor"], text["type"], typed_architecture(text["architecture"]), text["device"])
    # An assumed string that differs from what would be inferred was chosen by hand since.
    inferred = inference.inferred(page.warehouse, given, tuple(assumed), text["platform"])
    unknown = tuple(field for field in assumed if getattr(given, field) in ("", getattr(inferred, field)))
    identity = identify.from_report(
        page.warehouse, page.version, Report(given, unknown=unknown, platform=text["platform"])
    )
    return identity._replace(typed=given.device if "vendor" in unknown and not text["platform"] else "")


def _strings(page: Page, identity: Identity) -> None:
    """The four strings, to see and to correct. A new name has its other strings inferred afresh."""
    device, link = identity.device, page.link
    link.assume({"device": [identity.report.device.device], "assumed": list(identity.assumed)})
    link.pin("assumed", list(identity.assumed))
    link.pin("platform", identity.report.platform)
    owners = catalog.device_labels(page.warehouse, page.version)
    kin = [owner for owner in owners if owner.same_vendor_and_type(device)]
    afresh = dict.fromkeys(_DESCRIBING) | {"assumed": identify.BESIDES_THE_NAME}

    def choice(
        name: str, label: str, value: str, options: Iterable[str], words: Mapping[str, str], **look: Any
    ) -> None:
        link.assume({name: [value]})
        offered = catalog.ordered(name, [*options, value])
        link.one(name, label, offered, value, resets=_OF_REPORT, format_func=lambda text: words.get(text, text), **look)

    name_column, vendor_column, type_column, architecture_column = st.columns([5, 3, 2, 3])
    with name_column:
        link.text("device", "Name, as the driver spells it", resets=afresh)
    with vendor_column:
        choice("vendor", "Vendor", device.vendor, (owner.vendor for owner in owners), {"": "Unknown", DEFAULT: "Other"})
    with type_column:
        choice("type", "Device type", device.device_type, _TYPES, {DEFAULT: "Mixed"})
    with architecture_column:
        architectures, words = [DEFAULT, *(owner.architecture for owner in kin)], {"": "Unknown", DEFAULT: "None"}
        choice("architecture", "Architecture", device.architecture, architectures, words, accept_new_options=True)


def _pasted_as(identity: Identity, reports: Sequence[Report]) -> Report | None:
    """The pasted report that the chosen device came from."""
    chosen = identity.report.device
    namesakes = [report for report in reports if report.device.device == chosen.device]
    exact = (report for report in namesakes if as_searched(report.device) == as_searched(chosen))
    return next(exact, None) or next((report for report in namesakes if report.unknown), None)


def pick_device(page: Page, *, limits: bool = True) -> Identity | None:
    """The chosen device, or None while a name has no single meaning."""
    _finder(page)
    if page.link.query.keys() & _STRINGS:
        st.session_state[_LAST] = {name: page.link.query[name] for name in _DESCRIBING if name in page.link.query}
    elif _LAST in st.session_state:  # the device goes along between the pages that ask for one
        page.link.assume(st.session_state[_LAST])
    else:
        page.link.assume(device_query(known.example(page.warehouse)))
        st.caption("This is an example. Pick, type or paste your own device.")
    try:
        identity = _from_link(page)
    except UnknownNameError as error:
        name = page.link.query.get("device", [""])[-1]
        page.link.pin("device", name)
        st.info(plain(str(error)))
        _buttons([Report(device) for device in identify.candidates(page.warehouse, page.version, name)])
        return None
    _strings(page, identity)
    reports = st.session_state.get(_FOUND, [])
    source = _pasted_as(identity, reports)
    if len(reports) > 1:
        st.caption(f"What you pasted has {len(reports)} devices:")
        _buttons(reports, source)
    report = identity.report._replace(
        limits=_limits(page, limits),
        is_apple_cpu=bool(page.link.known("apple", ["true"])),
        remarks=source.remarks if source else (),
    )
    return identity._replace(report=report)
