"""Reads the sources that come with Tunescope from data/."""

from functools import cache

import pyarrow as pa
from pyarrow import csv

from etl import paths
from etl.ingest import workload_sources
from etl.ingest.detection import members_of
from etl.ingest.run_files import read_run, to_source
from etl.ingest.sources import SCHEMAS, Source
from etl.readers.workloads import read_workload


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


def _references() -> list[Source]:
    files = sorted((paths.DATA / "references").glob("*.json.gz"))
    return [to_source(read_run(f"{file.name.removesuffix('.json.gz')}-reference", members_of(file))) for file in files]


def _workloads() -> list[Source]:
    files = sorted((paths.DATA / "workloads").glob("*.json"))
    return [workload_sources.to_source(file.stem, read_workload(file.read_text("utf-8"), file.name)) for file in files]


def _tags() -> Source:
    schema = SCHEMAS["tags"]
    rows = csv.read_csv(paths.DATA / "tvm-tags.csv", convert_options=csv.ConvertOptions(column_types=schema))
    return Source("tags", rows["source"][0].as_py(), rows.select(schema.names))


def nvptx_features() -> pa.Table:
    options = csv.ConvertOptions(column_types={"min_ptx": pa.string()})
    return csv.read_csv(paths.DATA / "nvptx-features.csv", convert_options=options)


@cache
def shipped_sources() -> list[Source]:
    return [*_releases(), *_runs(), *_references(), *_workloads(), _tags()]
