"""Names a visitor's uploaded runs, and adds forgotten files to them."""

import itertools
import posixpath
from collections.abc import Collection, Sequence
from dataclasses import replace

from etl.clblast.names import precision_words
from etl.ingest.detection import default_name
from etl.ingest.run_files import Run, joined
from etl.readers.timing_files.stage import Stage
from etl.readers.timing_files.tuner_log import CONSOLE
from etl.wording import count, series

# The reader calls loose files by this word, and an archive by this word and then the archive's name.
_READERS_NAME = "upload"


def name_of_files(run: Run) -> str:
    """Names a run of loose files: one file by its name, and several by their number and precisions."""
    files = list(dict.fromkeys(stage.file for stage in run.stages))
    if len(files) == 1:
        return default_name(files[0])
    precisions = sorted({stage.precision for stage in run.stages})
    if len(precisions) > 2:
        return f"{count(len(files), 'file')} in {len(precisions)} precisions"
    return f"{count(len(files), 'file')} in {series(list(map(precision_words, precisions)))} precision"


def first_name(run: Run) -> str:
    """Names a run that was just read, after its archive or its files."""
    return name_of_files(run) if run.name == _READERS_NAME else run.name.removeprefix(_READERS_NAME).lstrip(" /")


def free_name(name: str, run: Run, taken: Collection[str]) -> str:
    """Returns `name`. If that is taken, it adds the run's date, or else a number."""
    date = run.stages[0].conditions.date
    dated = [f"{name}, {date}"] if date else []
    names = itertools.chain([name], dated, (f"{name} ({number})" for number in itertools.count(2)))
    return next(free for free in names if free not in taken)


def _what_was_timed(stage: Stage) -> tuple[object, ...]:
    return stage.owner, stage.stage, stage.precision, *stage.problem.sizes.items()


def extended(run: Run, added: Sequence[Run]) -> Run:
    """Returns the run as if the added files had been in its folder. Each replaces any file of the same name."""
    folder = posixpath.dirname(run.stages[0].file)
    new = joined(run.name, added)
    new.stages = [stage._replace(file=posixpath.join(folder, stage.file)) for stage in new.stages]
    files = {stage.file for stage in new.stages}
    old = replace(
        run,
        stages=[stage for stage in run.stages if stage.file not in files],
        skipped=[(file, cause) for file, cause in run.skipped if file not in files],
    )
    both = joined(run.name, [old, new])
    # As in one upload, a stage's JSON file replaces its console output, whose times are rounded.
    written = {_what_was_timed(stage) for stage in both.stages if CONSOLE not in stage.remarks}
    both.stages = [
        stage for stage in both.stages if CONSOLE not in stage.remarks or _what_was_timed(stage) not in written
    ]
    return both
