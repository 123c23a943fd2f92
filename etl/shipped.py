"""The sources that come with Tunescope, in data/."""

from pyarrow import csv

from etl import paths
from etl.sources import SCHEMAS, Source


def _releases() -> list[Source]:
    schema = SCHEMAS["version"]
    options = csv.ConvertOptions(column_types=schema, include_columns=schema.names)
    return [
        Source("version", file.stem.removeprefix("clblast-"), csv.read_csv(file, convert_options=options))
        for file in sorted((paths.DATA / "releases").glob("*.csv"))
    ]


def shipped_sources() -> list[Source]:
    return _releases()
