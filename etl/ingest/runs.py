"""Runs, from files of timings. A stray or broken file is named with its reason while the rest loads."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

import numpy as np
import pyarrow as pa

from etl.errors import InputError
from etl.readers.archives import Member
from etl.readers.stage import Stage
from etl.readers.text import decode, preview
from etl.readers.timing_json import is_json
from etl.readers.timings import read_timings
from etl.sources import SCHEMAS, Source
from etl.wording import listing

_WRONG_ENDING = "does not end in .json, so the merge script does not see it"
_WRONG_ENCODING = "has a byte-order mark or is UTF-16, so the merge script skips it"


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
            stages = read_timings(decode(member.data, file), file)
        except InputError as error:
            run.skipped.append((file, f"line {error.line}: {error.cause}" if error.line else error.cause))
            continue
        remarks = [_WRONG_ENDING] * (not file.endswith(".json"))
        remarks += [_WRONG_ENCODING] * (member.data[:2] in (b"\xef\xbb", b"\xff\xfe", b"\xfe\xff", b"{\0"))
        run.stages += [stage._replace(remarks=stage.remarks + remarks) for stage in stages]
    return run


def why_empty(run: Run) -> str:
    return listing([f"{file}: {cause}" for file, cause in run.skipped], 5, "; ") or "there are no files"


def joined(name: str, runs: Iterable[Run]) -> Run:
    whole = Run(name)
    for run in runs:
        whole.stages += run.stages
        whole.skipped += run.skipped
    return whole


def to_source(run: Run) -> Source:
    schema = SCHEMAS["run"]
    *scalars, configurations, times = zip(*run.stages, strict=True)
    offsets = pa.array(np.cumsum([0, *map(len, times)]), pa.int32())
    columns = [
        *(pa.array(values, column.type) for values, column in zip(scalars, schema, strict=False)),
        pa.ListArray.from_arrays(offsets, pa.concat_arrays(configurations)),
        pa.ListArray.from_arrays(offsets, pa.array(np.concatenate(times), from_pandas=True)),
    ]
    return Source("run", run.name, pa.table(columns, schema=schema), {"skipped": run.skipped})


def stages_of(rows: pa.Table) -> list[Stage]:
    """The inverse of `to_source`. The configurations are not copied."""
    scalars = [rows[name].to_pylist() for name in Stage._fields[:-2]]
    configurations = [cell.values for cell in rows["configurations"]]
    times = [cell.values.to_numpy(zero_copy_only=False) for cell in rows["times_ms"]]
    return [Stage(*fields) for fields in zip(*scalars, configurations, times, strict=True)]
