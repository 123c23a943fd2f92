"""Whether a run is ready to submit to CLBlast: what its merge script would reject, and what is missing."""

import re
from collections.abc import Iterator, Sequence

import pandas as pd

from etl.clblast.kernels import KERNELS
from etl.clblast.names import PRECISION_EXTENSIONS, PRECISIONS, precision_label
from etl.clblast.tuners import TUNERS, tuner_command, unusual_arguments
from etl.wording import listing
from tunescope.timings.measurements import Measurement, Tuning

BLOCKS, INCOMPLETE = "blocks", "incomplete"
_Finding = tuple[str, str, str]


def _rejected(one: Measurement) -> Iterator[_Finding]:
    again = tuner_command(one.kernel, one.precision)
    for stage in one.stages:
        for remark in stage.remarks:
            yield BLOCKS, f"{stage.file} {remark}.", ""
        if unusual := unusual_arguments(one.kernel, one.precision, one.arguments):
            yield BLOCKS, f"{stage.file} has {', '.join(unusual)}; the merge script asks to drop it.", again
        if zeros := int((stage.times_ms == 0).sum()):
            yield BLOCKS, f"{stage.file} has {zeros} times of 0.000, which the merge script divides by.", again
    if not one.parts:
        yield BLOCKS, f"{one.kernel} {one.precision} has no valid time.", again
    elif one.kernel in KERNELS and (odd := KERNELS[one.kernel].parameters.keys() ^ one.best.keys()):
        names = ", ".join(sorted(odd))
        yield BLOCKS, f"{one.kernel} {one.precision} and today's table disagree on having {names}.", again


def _missing(measurements: Sequence[Measurement]) -> Iterator[_Finding]:
    done = {(stage.stage, one.precision) for one in measurements for stage in one.stages}
    for precision in PRECISIONS:
        if all(one.precision != precision for one in measurements):
            excuse = " That is fine if the device's driver lacks it." * (precision in PRECISION_EXTENSIONS)
            yield INCOMPLETE, f"Nothing is tuned in precision {precision_label(precision)}.{excuse}", "make alltuners"
            continue
        for kernel, tuner in TUNERS.items():
            # CLBlast's own database keeps the stages of a kernel under one name.
            merged = (re.sub(r"_\d+", "", tuner.stages[0]), precision) in done
            if not merged and (stages := [stage for stage in tuner.stages if (stage, precision) not in done]):
                yield INCOMPLETE, f"{kernel} {precision} lacks {listing(stages)}.", tuner_command(kernel, precision)


def readiness(tuning: Tuning) -> pd.DataFrame:
    """A row per finding: severity, finding, command."""
    found = [finding for one in tuning.measurements for finding in _rejected(one)]
    for file, reason in tuning.run.skipped:
        if file.endswith(".json"):
            found.append((BLOCKS, f"{file}: {reason}. Take it out: the merge script reads every .json file.", ""))
    return pd.DataFrame(
        list(dict.fromkeys([*found, *_missing(tuning.measurements)])), columns=["severity", "finding", "command"]
    )
