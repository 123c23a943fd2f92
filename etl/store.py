"""What users added: one immutable Parquet file per source.

The files of one `add` are written to a hidden folder, which one rename then makes part of the store.
So a load is there whole or not at all, wherever it is interrupted.
"""

import json
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote

import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock

from etl.errors import StoreError
from etl.sources import SCHEMAS, Source

FORMAT = 1
_KEY = b"tunescope"


@dataclass(frozen=True)
class Contents:
    sources: list[Source]
    problems: list[str]


def _name_in(file: Path) -> str:
    """A source's name is also in its file name, so that a damaged file can still be named and removed."""
    return unquote(file.stem.partition("-")[2])


def _read(file: Path) -> Source:
    place = f"'{_name_in(file)}' (sources/{file.parent.name}/{file.name} in TUNESCOPE_HOME)"
    try:
        with file.open("rb") as stream:
            parquet = pq.ParquetFile(stream, page_checksum_verification=True)
            header = json.loads(parquet.schema_arrow.metadata[_KEY])
            if header["format"] > FORMAT or header["kind"] not in SCHEMAS:
                raise StoreError(f"{place} was stored by a newer Tunescope and is left out. Upgrade to read it.")
            rows = parquet.read().replace_schema_metadata().cast(SCHEMAS[header["kind"]])
            return Source(header["kind"], header["name"], rows, header["details"])
    except PermissionError:
        raise StoreError(f"{place} is left out: this user may not read it.") from None
    except (OSError, pa.ArrowException, ValueError, KeyError, TypeError):
        raise StoreError(f"{place} is damaged and is left out. Remove it and add it again.") from None


def _write(source: Source, file: Path) -> None:
    header = {"format": FORMAT, "kind": source.kind, "name": source.name, "details": source.details}
    with file.open("wb") as stream:
        rows = source.rows.replace_schema_metadata({_KEY: json.dumps(header)})
        pq.write_table(rows, stream, compression="zstd", write_page_checksum=True)
        stream.flush()
        os.fsync(stream.fileno())


class Store:
    def __init__(self, home: Path) -> None:
        self.home = home
        self.folder = home / "sources"

    def files(self) -> list[Path]:
        """The stored files, oldest first."""
        try:
            return sorted(self.folder.glob("[0-9]*/*.parquet"))
        except FileNotFoundError:  # a folder was removed while we listed it
            return self.files()

    def names(self) -> list[str]:
        return list(dict.fromkeys(map(_name_in, self.files())))

    def read(self) -> Contents:
        """Every source, and a message for each file that cannot be read. Of two with one name, the later counts."""
        contents = Contents([], [])
        for file in {_name_in(file): file for file in self.files()}.values():
            try:
                contents.sources.append(_read(file))
            except StoreError as problem:
                contents.problems.append(str(problem))
        return contents

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Keeps other writers out. `put` and `delete` run inside it."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with FileLock(self.home / "store.lock"):
                yield
        except OSError as error:
            raise StoreError(
                f"Cannot write to {self.home}: {error.strerror or error}. What was stored before is untouched. "
                "Free some space there, or set TUNESCOPE_HOME to a folder that you can write to."
            ) from error

    def put(self, sources: Sequence[Source]) -> None:
        """Stores all of the sources or none, in place of any with the same names."""
        names = {source.name for source in sources}
        replaced = [file for file in self.files() if _name_in(file) in names]
        staging = self.folder / ".adding"
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir()
        try:
            for number, source in enumerate(sources):
                _write(source, staging / f"{number:05}-{quote(source.name, safe='')}.parquet")
            last = max((int(batch.name) for batch in self.folder.iterdir() if batch.name.isdecimal()), default=0)
            staging.rename(self.folder / f"{last + 1:06}")
        finally:
            shutil.rmtree(staging, ignore_errors=True)
        self._unlink(replaced)

    def delete(self, names: Sequence[str]) -> None:
        files = self.files()
        self._unlink([file for name in names for file in files if _name_in(file) == name])

    @staticmethod
    def _unlink(files: list[Path]) -> None:
        for file in files:
            file.unlink()
            with suppress(OSError):  # the folder goes with its last file
                file.parent.rmdir()
