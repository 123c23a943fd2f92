"""Explains why a run of `tunescope measure` has no result for some kernels."""

from collections.abc import Iterable

from etl.clblast.kernels import table_phrase
from etl.readers.timing_files.result_file import HOW_TO_RESUME
from etl.records import TableKey
from etl.wording import listing
from tunescope.timings.merged import ALL_FAILED, NOT_COMPARED, UNFINISHED

_SENTENCES = {
    UNFINISHED: "The run {run} is unfinished, so it has no confirmed winners. " + HOW_TO_RESUME + ".",
    ALL_FAILED: (
        "In the run {run}, nothing could be measured for {tables}: every trial failed. "
        "The column failure of the SQL table timings has the causes. If they timed out, raise --timeout."
    ),
    NOT_COMPARED: (
        "The run {run} did not get as far as comparing parameters for {tables}. "
        "Measure again with more --minutes, --trials or --timeout."
    ),
}


def explanations(statuses: Iterable[tuple[str, str, TableKey]]) -> list[str]:
    """Returns a message for each run and each status other than "finished".

    `statuses` has the run, status and table of each measurement.
    """
    tables: dict[tuple[str, str], dict[str, None]] = {}
    for run, status, (kernel, precision) in statuses:
        if status in _SENTENCES:
            tables.setdefault((run, status), {})[table_phrase(kernel, precision)] = None
    return [
        _SENTENCES[status].format(run=run, tables=listing(list(names), 4, "; "))
        for (run, status), names in tables.items()
    ]
