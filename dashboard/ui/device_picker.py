"""The ways to name a device: pick it, type its four strings, or paste a report. All end up in the link."""

import re

import streamlit as st

from dashboard.ui.frame import Page
from dashboard.ui.link import Query, update
from dashboard.ui.text import caption, plain
from etl.clblast.names import PRECISIONS
from etl.errors import TunescopeError, UnknownNameError
from etl.limits import MB, TEXT_BYTES
from etl.readers.device_reports import Limits, Report, read_reports
from etl.readers.text import pasted
from etl.records import DEFAULT, Device
from etl.wording import excerpt
from tunescope.devices import identify

_STRINGS = {"vendor": "Vendor", "type": "Device type", "architecture": "Architecture", "device": "Name"}
_DESCRIBING = (*_STRINGS, "threads", "local", "shape", "lacks", "apple")
_FOUND, _LAST, _READS = "_reports", "_last_device", "_reads"
_MOST_BUTTONS = 12


def device_query(device: Device) -> Query:
    architecture = "" if device.architecture == DEFAULT else device.architecture
    return {name: [text] for name, text in zip(_STRINGS, device._replace(architecture=architecture), strict=True)}


def _select(report: Report) -> None:
    limits = report.limits
    numbers = {"threads": [limits.threads], "local": [limits.local_bytes], "lacks": limits.lacks_precisions}
    update(
        **device_query(report.device),
        **{name: [str(value) for value in values if value] or None for name, values in numbers.items()},
        shape=["x".join(map(str, limits.shape))] if limits.shape else None,
        apple=["true"] if report.is_apple_cpu else None,
        pick=None,
    )


def _offer(page: Page, reports: list[Report]) -> None:
    """Selects the first of what was found, and keeps the rest on offer."""
    whole = [report._replace(device=identify.described(page.warehouse, report.device)) for report in reports]
    st.session_state[_FOUND] = whole
    _select(whole[0])


def _finder(page: Page) -> None:
    known = identify.labelled_choices(page.warehouse, page.version)

    def picked() -> None:
        if text := st.session_state["_find"]:
            st.session_state.update({"_find": None, _FOUND: []})
            _select(Report(known.get(text) or Device("", "", "", text)))

    def read(key: str) -> None:
        given = st.session_state[key]
        try:
            if given:
                name, data = ("The pasted text", given.encode()) if key == "_paste" else (given.name, given.getvalue())
                _offer(page, read_reports(pasted(data, name), name))
                st.session_state[_READS] = st.session_state.get(_READS, 0) + 1
        except TunescopeError as error:
            st.session_state["_paste_error"] = str(error)

    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.selectbox(
            "Find a device",
            known,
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
            label = "Output of clinfo or clblast_test_diagnostics, [DEBUG] lines, or a tuner file"
            st.text_area(label, key="_paste", on_change=read, args=("_paste",), height=160, width=560)
            st.button("Read it", type="primary", on_click=read, args=("_paste",))
            most = TEXT_BYTES // MB
            st.file_uploader(
                "Or a file", key="_report_file", on_change=read, args=("_report_file",), max_upload_size=most
            )
    if error := st.session_state.pop("_paste_error", None):
        st.error(plain(error))


def _buttons(reports: list[Report], current: Device) -> None:
    with st.container(horizontal=True):
        for place, report in enumerate(reports[:_MOST_BUTTONS]):
            kind = "primary" if report.device == current else "secondary"
            label = plain(identify.choice_label(report.device))
            st.button(label, key=f"_choice_{place}", type=kind, on_click=_select, args=(report,))  # type: ignore[arg-type]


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


def pick_device(page: Page, *, limits: bool = True) -> Report | None:
    """The chosen device, or None while a bare name has no single meaning."""
    _finder(page)
    if page.link.query.keys() & _STRINGS.keys():
        st.session_state[_LAST] = {name: page.link.query[name] for name in _DESCRIBING if name in page.link.query}
    elif _LAST in st.session_state:  # the device goes along between the pages that ask for one
        page.link.assume(st.session_state[_LAST])
    else:
        page.link.assume(device_query(identify.example(page.warehouse)))
        st.caption("This is an example. Pick, type or paste your own device.")
    typed = Device(*(page.link.query.get(name, [""])[-1] for name in _STRINGS))
    options = [] if typed.vendor else identify.candidates(page.warehouse, page.version, typed.device)
    if len(options) == 1:
        page.link.assume(device_query(options[0]))
        if options[0].device != typed.device:
            caption(f"{excerpt(typed.device)} matches this device. Correct the name if your driver differs.")
    elif typed.vendor and "type" not in page.link.query:
        page.link.assume({"type": ["GPU"]})
    columns = st.columns([3, 2, 3, 5])
    strings = []
    for column, (name, label) in zip(columns, _STRINGS.items(), strict=True):
        with column:
            strings.append(page.link.text(name, label, placeholder="None" if name == "architecture" else None))
    device = Device(*strings)
    if not device.vendor:
        more = f" The first {_MOST_BUTTONS} are here." if len(options) > _MOST_BUTTONS else ""
        advice = (
            f"may mean {len(options)} devices.{more}"
            if options
            else "is no known device. Type its four strings, or paste its clinfo."
        )
        st.info(plain(f"{excerpt(device.device)} {advice}"))
        _buttons([Report(option) for option in options], device)
        return None
    if len(found := st.session_state.get(_FOUND, [])) > 1:
        st.caption(f"What you pasted has {len(found)} devices:")
        _buttons(found, device)
    return Report(device, _limits(page, limits), bool(page.link.known("apple", ["true"])))
