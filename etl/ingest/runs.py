"""Runs, from files of timings. A stray or broken file is named with its reason while the rest loads."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

import numpy as np
import pyarrow as pa

from etl.errors import InputError
from etl.readers.archives import Member
from etl.readers.stage import Conditions, Stage
from etl.readers.text import decode, encoding_of, preview
from etl.readers.timing_json import is_json
from etl.readers.timings import read_timings
from etl.sources import SCHEMAS, Source
from etl.wording import listing

_WRONG_ENDING = "does not end in .json, so the merge script does not see it"
_WRONG_ENCODING = "has a byte-order mark or is not UTF-8, so the merge script skips it"
# The fields of a stage that are stored with no conversion.
_AS_THEY_ARE = [name for name in Stage._fields if name not in ("configurations", "times_ms", "conditions")]


@dataclass
class Run:
    name: str
    stages: list[Stage] = field(default_factory=list)
    # Each file that gave no timings, and why.
    skipped: list[tuple[str, str]] = field(default_factory=list)


def read_run(name: str, members: Sequence[Member]) -> Run:
    """Files are named without the folders that they share, so that a run never holds a path of this machine."""
    run = Run(name)
    folders = zip(*(member.name.split("/")[:-1] for member in members), strict=False)
    shared = sum(1 for _ in takewhile(lambda names: len(set(names)) == 1, folders))
    for member in members:
        file = "/".join(member.name.split("/")[shared:])
        try:
            if member.error:
                raise member.error
            if not is_json(preview(member.data, 4096)):
                raise InputError(file, "is not JSON" if member.data.strip() else "is empty")
            encoding = encoding_of(member.data)
            stages = read_timings(decode(member.data, file, encoding), file)
        except InputError as error:
            run.skipped.append((file, f"line {error.line}: {error.cause}" if error.line else error.cause))
            continue
        remarks = []
        if not file.endswith(".json"):
            remarks.append(_WRONG_ENDING)
        if encoding not in ("ascii", "utf-8"):
            remarks.append(_WRONG_ENCODING)
        run.stages += [stage._replace(remarks=stage.remarks + remarks) for stage in stages]
    return run


def why_empty(run: Run) -> str:
    return listing([f"{file}: {cause}" for file, cause in run.skipped], 5, "; ") or "there are no files"


def joined(name: str, runs: Iterable[Run]) -> Run:
    combined = Run(name)
    for run in runs:
        combined.stages += run.stages
        combined.skipped += run.skipped
    return combined


def to_source(run: Run) -> Source:
    stages, schema = run.stages, SCHEMAS["run"]
    offsets = pa.array(np.cumsum([0, *(len(stage.times_ms) for stage in stages)]), pa.int32())
    configurations = pa.concat_arrays([stage.configurations for stage in stages])
    times = pa.array(np.concatenate([stage.times_ms for stage in stages]), from_pandas=True)
    columns = {name: [getattr(stage, name) for stage in stages] for name in _AS_THEY_ARE}
    columns |= {name: [getattr(stage.conditions, name) or None for stage in stages] for name in Conditions._fields}
    columns["configurations"] = pa.ListArray.from_arrays(offsets, configurations)
    columns["times_ms"] = pa.ListArray.from_arrays(offsets, times)
    return Source("run", run.name, pa.table(columns, schema=schema), {"skipped": run.skipped})


def stages_of(rows: pa.Table) -> list[Stage]:
    """The inverse of `to_source`. The configurations are not copied."""
    plain = rows.select(_AS_THEY_ARE).to_pylist()
    conditions = rows.select(Conditions._fields).to_pylist()
    return [
        Stage(
            **fields,
            configurations=configurations.values,
            times_ms=times.values.to_numpy(zero_copy_only=False),
            conditions=Conditions(**{name: text or "" for name, text in given.items()}),
        )
        for fields, given, configurations, times in zip(
            plain, conditions, rows["configurations"], rows["times_ms"], strict=True
        )
    ]
