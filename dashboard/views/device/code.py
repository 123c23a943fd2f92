"""The view "Code to paste": one file that applies the chosen parameters, to one device or to a fleet."""

from collections.abc import Mapping

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from dashboard.ui import markup
from dashboard.ui.downloads import download
from dashboard.ui.frame import Page
from dashboard.ui.link import among
from dashboard.ui.markup import Fold
from dashboard.ui.text import finding, method
from dashboard.views.device.parts import doubt_folds, for_page, next_step, risks
from dashboard.views.device.question import TOP, Question
from etl.wording import count
from tunescope.codegen import FORMS
from tunescope.devices import fleet, in_use, selection
from tunescope.devices.fleet import GeneratedCode
from tunescope.devices.fleet_summary import FleetSummary
from tunescope.devices.selection import Selection
from tunescope.devices.summary import Summary
from tunescope.identify.matching import Identity

METHOD = """
The code overrides CLBlast's parameters while your program runs, so CLBlast need not be rebuilt. Only **Table lines**
are for CLBlast's own source. Unless you choose entries, it has the first candidate of each table, where that differs
from what the device gets. A fleet's code recognises each device by its name, and leaves other devices as they are.
"""
_DEFAULT_FORM = "cpp"
_PROTECT_HELP = (
    "Leaves large matrix multiply (Xgemm) and its threshold as they are. For programs that call GemmStridedBatched "
    "with offsets, gaps between matrices, or a stride of 0."
)
_GUESSES = "This code has guesses that were never timed on this device, and a guess can be slower. Measure first."
_CONFLICT = "Two of these are for the same kernel and precision. Only the later one takes effect."
# More sets of parameters than this scroll inside the box.
_MOST_UNSCROLLED = 4

Selections = Mapping[Identity, Selection]


def ask_top(page: Page) -> int:
    with st.sidebar:
        return page.link.number("top", "Candidates per table", TOP) or TOP


def for_own_entries(question: Question, device: Summary) -> GeneratedCode | None:
    """Returns code without guesses for a card that is tuned under another spelling, or None if it would be empty."""
    [gains] = question.gains([device])
    chosen = selection.select(gains.answer.rows, device.answer.rows).only_measured()
    return (
        fleet.generate_code({device.identity: chosen.rows}, _DEFAULT_FORM, device.library.version) if chosen else None
    )


def offer(code: GeneratedCode, form: str = _DEFAULT_FORM) -> None:
    download(f"Download {FORMS[form].file_name}", lambda: code.text, FORMS[form].file_name, is_main=True)


def risk(code: GeneratedCode) -> Fold:
    return Fold("The code can break batches", for_page(code.warnings), is_warning=True)


def show(question: Question, device: Summary) -> None:
    page, heading, controls = question.page, st.container(), _row()
    with controls:
        form = _ask_form(page)
    with (options := _row()):
        question = _ask_protection(question)
    [gains] = question.gains([device], ask_top(page))
    candidates, current = gains.answer.rows, question.filters.apply(device.answer.rows)
    names = selection.options(candidates, current).index.tolist()
    with options:
        picked = page.link.many(
            "pick",
            "Entries",
            names,
            among("Entries", names),
            format_func=selection.option_label,
            label_visibility="collapsed",
            placeholder="Choose other entries",
        )
        chosen = _ask_guesses(page, {device.identity: selection.select(candidates, current, picked)}, not picked)
    more = [risks(gains.answer.warnings), *doubt_folds(page, device.doubts)]
    if not any(chosen.values()):
        with heading:
            finding(f"There is nothing to apply on {device.name}.", *more)
            next_step(page, "measure", "measure it", ", or choose entries below to export them anyway.")
    else:
        code = fleet.generate_code({device.identity: chosen[device.identity].rows}, form, device.library.version)
        with heading:
            finding(selection.verdict(chosen.values(), device.name), *_folds(code, chosen), *more)
        with controls:
            offer(code, form)
        _listing(code, form, chosen)
    method(METHOD, for_page(gains.answer.notes))


def show_fleet(question: Question, summary: FleetSummary) -> None:
    page, heading, controls = question.page, st.container(), _row()
    with controls:
        form = _ask_form(page)
    with _row():
        question = _ask_protection(question)
        with heading:  # Its spinner must not shift the widgets.
            pairs = zip(summary.members, question.gains(summary.members, top=1), strict=True)
        chosen = {member.identity: selection.select(gains.answer.rows, member.answer.rows) for member, gains in pairs}
        chosen = {identity: each for identity, each in _ask_guesses(page, chosen, False).items() if each}
    more = [risks(summary.warnings)]
    back = ("Back to the devices", page.link.here(show=None))
    if not chosen:
        with heading:
            finding("There is nothing to apply on any of these devices.", *more)
            markup.sentence(back)
    else:
        versions = in_use.versions(member.library for member in summary.members)
        code = fleet.generate_code({identity: each.rows for identity, each in chosen.items()}, form, versions, True)
        whose = f"{len(chosen)} of {count(len(summary.members), 'device')}"
        with heading:
            finding(selection.verdict(chosen.values(), whose), *_folds(code, chosen), *more)
        with controls:
            offer(code, form)
            markup.sentence(back)
        _listing(code, form, chosen)
    method(METHOD)


def _row() -> DeltaGenerator:
    return st.container(horizontal=True, vertical_alignment="center")


def _ask_form(page: Page) -> str:
    titles = {name: form.title for name, form in FORMS.items()}
    return page.link.one(
        "form",
        "As",
        list(FORMS),
        _DEFAULT_FORM,
        buttons=True,
        format_func=titles.get,
        wrap=True,
        label_visibility="collapsed",
    )


def _ask_protection(question: Question) -> Question:
    is_on = question.page.link.toggle("protect", "Protect batches", False, help=_PROTECT_HELP)
    return question.protecting_batches(is_on)


def _ask_guesses(page: Page, chosen: Selections, is_on_by_default: bool) -> Selections:
    """Offers to leave out what was not timed on the device, if that is a part of what was chosen."""
    measured = {identity: each.only_measured() for identity, each in chosen.items()}
    kept, total = (sum(map(len, selections.values())) for selections in (measured, chosen))
    # A link that asks for measured entries must not fall back to guesses when its upload is missing.
    has_choice = 0 < kept < total or "measured" in page.link.query
    if has_choice and page.link.toggle(
        "measured", f"Leave out guesses ({total - kept:,} of {total:,})", is_on_by_default
    ):
        return measured
    if kept == total > 0 and not has_choice:
        page.link.pin("measured", True)
    return chosen


def _folds(code: GeneratedCode, chosen: Selections) -> list[Fold]:
    return [
        risk(code),
        Fold("Two entries conflict", [_CONFLICT for each in chosen.values() if each.has_conflict][:1], is_warning=True),
        Fold("A guess can be slower", [_GUESSES for each in chosen.values() if each.has_guesses][:1]),
        Fold("Needs the driver's exact names", [code.caution]),
    ]


def _listing(code: GeneratedCode, form: str, chosen: Selections) -> None:
    is_long = sum(map(len, chosen.values())) > _MOST_UNSCROLLED
    st.code(code.text, language=FORMS[form].language, wrap_lines=True, height=420 if is_long else "content")
