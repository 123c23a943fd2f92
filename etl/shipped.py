"""The sources that come with Tunescope, in data/."""

from functools import cache

from pyarrow import csv

from etl import paths
from etl.ingest.paths import members_of
from etl.ingest.runs import read_run, to_source
from etl.sources import SCHEMAS, Source


def _releases() -> list[Source]:
    schema = SCHEMAS["version"]
    options = csv.ConvertOptions(column_types=schema, include_columns=schema.names)
    return [
        Source("version", file.stem.removeprefix("clblast-"), csv.read_csv(file, convert_options=options))
        for file in sorted((paths.DATA / "releases").glob("*.csv"))
    ]


def _runs() -> list[Source]:
    folders = sorted(folder for folder in (paths.DATA / "runs").iterdir() if folder.is_dir())
    return [to_source(read_run(folder.name, members_of(folder))) for folder in folders]


@cache
def shipped_sources() -> list[Source]:
    return _releases() + _runs()
