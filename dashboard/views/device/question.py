"""Asks the page's questions about a device, and keeps the answers from one click to the next."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import TypeVar

import streamlit as st

from dashboard.ui import session
from dashboard.ui.frame import Page
from dashboard.ui.inputs import uploads
from dashboard.views import own_library
from etl.readers.fleet_files import Fleet
from tunescope.core.filters import Filters
from tunescope.devices import fleet, fleet_summary, gains, in_use, summary
from tunescope.devices.fleet_summary import FleetSummary
from tunescope.devices.gains import Gains
from tunescope.devices.summary import Summary
from tunescope.identify.matching import Identity
from tunescope.timings.evidence import Evidence

D = TypeVar("D")
T = TypeVar("T")
TOP = 3


@dataclass(frozen=True)
class Question:
    """Everything that an answer depends on, besides the device."""

    page: Page
    filters: Filters
    evidence: Evidence

    @classmethod
    def of(cls, page: Page, filters: Filters) -> "Question":
        return cls(page, filters, uploads.evidence(page))

    def protecting_batches(self, is_on: bool) -> "Question":
        return replace(self, filters=replace(self.filters, protects_batches=is_on))

    def _kept(self, kind: str, about: Hashable, work: Callable[[], T]) -> T:
        timings = tuple(
            (each.run, each.device, each.table, each.arguments, each.best_time)
            for tuning in uploads.uploaded()
            for each in tuning.measurements
        )
        key = about, self.page.version, own_library.is_version_chosen(self.page), repr(self.filters), timings
        return session.kept(kind, self.page.warehouse, key, work)

    def _summary(self, identity: Identity) -> Summary:
        """Answers for the library that the visitor last measured the device with, unless they chose a version."""
        warehouse, library = self.page.warehouse, in_use.of_version(self.page.version)
        if not own_library.is_version_chosen(self.page):
            library = in_use.of_newest_run(warehouse, self.evidence, identity.report) or library
        return summary.summarize(warehouse, library, identity, self.evidence, self.filters)

    def summary(self, identity: Identity) -> Summary:
        return self._kept("device", identity, lambda: self._summary(identity))

    def fleet(self, listed: Fleet) -> FleetSummary | None:
        """Returns the summary of a fleet, or None if the filters leave no table for any of its devices."""

        def work() -> FleetSummary | None:
            identities = fleet.identified(self.page.warehouse, self.page.version, listed)
            members = [member for member in _for_each(identities, self._summary) if len(member.rows)]
            return fleet_summary.summarize(members, self.evidence.references) if members else None

        return self._kept("fleet", tuple(listed.reports), work)

    def gains(self, devices: Sequence[Summary], top: int = TOP) -> list[Gains]:
        def of_one(device: Summary) -> Gains:
            return gains.summarize(self.page.warehouse, device, self.evidence, self.filters, top)

        about = top, *(device.identity for device in devices)
        return self._kept("gains", about, lambda: _for_each(devices, of_one))


def _for_each(devices: Sequence[D], work: Callable[[D], T]) -> list[T]:
    """Does the work for each device. A fleet takes seconds, so a spinner shows meanwhile."""
    with st.spinner(f"Working on {len(devices)} devices") if len(devices) > 1 else nullcontext():
        return [work(device) for device in devices]
