"""Determines which CLBlast a device uses, and which measurements are valid for that library and the driver."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from etl.clblast.lookup import as_searched
from etl.clblast.names import UNKNOWN_VERSION
from etl.readers.device_reports import Report
from etl.records import TableKey
from etl.storage.warehouse import Warehouse
from etl.wording import series
from tunescope.core import catalog
from tunescope.core.filters import Filters
from tunescope.timings import progress
from tunescope.timings.evidence import Evidence
from tunescope.timings.merged import Measurement


@dataclass(frozen=True)
class LibraryInUse:
    """The CLBlast library that an answer is about."""

    # The library's version. It need not be loaded, and may be "unknown".
    version: str
    # The loaded version whose tables are used for any table that is missing from `parameters`.
    tables_version: str
    # The parameters that the library itself reported for the device.
    parameters: Mapping[TableKey, str] = field(default_factory=dict, hash=False)
    # Says why the answer is for this library. It is empty if the user chose the version, or it is the newest release.
    reason: str = ""

    @property
    def name(self) -> str:
        return _library_name(self.version)


def _library_name(version: str) -> str:
    return "a CLBlast of unknown version" if version == UNKNOWN_VERSION else f"CLBlast {version}"


def of_version(version: str) -> LibraryInUse:
    """Returns the library for a loaded version, whose parameters all come from that version's tables."""
    return LibraryInUse(version, version)


def versions(libraries: Iterable[LibraryInUse]) -> str:
    """Returns the libraries' distinct versions as one phrase, for a comment in generated code."""
    return series(list(dict.fromkeys(library.version for library in libraries)))


def of_newest_run(warehouse: Warehouse, evidence: Evidence, report: Report) -> LibraryInUse | None:
    """Returns the library that the user last measured this device with, or None if they never measured it.

    Runs with the same driver version as the report are preferred.
    """
    own = evidence.measured_by_user(as_searched(report.device))
    own = [each for each in own if each.conditions.driver == report.driver] or own
    if not own:
        return None
    version = own[0].conditions.library_version
    oldest_first = (each for each in reversed(own) if each.conditions.library_version == version)
    return LibraryInUse(
        version,
        catalog.nearest_release(warehouse, version),
        {each.table: each.conditions.current_parameters for each in oldest_first},
        f"This is for {_library_name(version)}, which the run {own[0].run} measured.",
    )


def _differences(measurement: Measurement, report: Report, library: LibraryInUse) -> list[tuple[str, str]]:
    """Describes how the driver and library versions of a measurement differ from those in use now.

    It returns a (measured with, used now) pair for each that differs. The list is always empty for output of CLBlast's
    tuners, which records neither version.
    """
    if not measurement.is_whole_call:
        return []
    conditions, pairs = measurement.conditions, []
    if report.driver and conditions.driver.strip() != report.driver.strip():
        pairs.append((f"driver {conditions.driver}", f"driver {report.driver}"))
    if conditions.library_version != library.version:
        pairs.append((_library_name(conditions.library_version), library.name))
    return pairs


def measurements(evidence: Evidence, report: Report, library: LibraryInUse, table: TableKey) -> list[Measurement]:
    """Returns the device's measurements of one table.

    Of the runs of `tunescope measure`, it keeps only those that best match the driver and library versions.
    """
    everything = evidence.on(as_searched(report.device), table)
    differences = {each: len(_differences(each, report, library)) for each in everything if each.is_whole_call}
    fewest = min(differences.values(), default=0)
    return [each for each in everything if differences.get(each, fewest) == fewest]


def cautions(
    warehouse: Warehouse, evidence: Evidence, report: Report, library: LibraryInUse, filters: Filters
) -> list[str]:
    """Returns cautions about tables or runs that are for another library or driver, and about incomplete runs."""
    device, texts = as_searched(report.device), []
    tables = [table for table in catalog.tables(warehouse, library.tables_version) if filters.allows(*table)]
    if library.version != library.tables_version and not library.parameters.keys() >= set(tables):
        texts.append(
            f"Tunescope has no tables for {library.name}. Where the library's own parameters are not known, "
            f"this shows those of {library.tables_version}."
        )
    for table in tables:
        for measurement in measurements(evidence, report, library, table):
            if differences := _differences(measurement, report, library):
                then, now = (series(list(side)) for side in zip(*differences, strict=True))
                texts.append(
                    f"The run {measurement.run} was measured with {then}, but this answer is for {now}. "
                    "Its times may not hold, so measure again."
                )
    attempts = (each for table in tables for each in evidence.attempts(device, table))
    texts += progress.explanations((each.run, each.status, each.table) for each in attempts)
    texts += [
        f"Runs on '{other.device}' do not count as measured here: that is this hardware under another driver."
        for other in evidence.under_other_drivers(device)
    ]
    return list(dict.fromkeys(texts))
