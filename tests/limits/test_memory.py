"""Running out of memory is an error of its own. Nothing is called damaged, or built again, because of it."""

import errno

import duckdb
import pyarrow as pa
import pytest

from etl.memory import OUT_OF_MEMORY
from etl.storage import warehouse as warehouses
from tests.conftest import answer, refusal, run
from tests.samples import tuner_file, write

ERRORS = {
    "Python": MemoryError(),
    "the system": OSError(errno.ENOMEM, "Cannot allocate memory"),
    "Arrow": pa.ArrowMemoryError("malloc of size 64 failed"),
    "DuckDB": duckdb.OutOfMemoryException("Out of Memory Error: Allocation failure"),
    "C++": duckdb.Error("std::bad_alloc"),
    "a thread": RuntimeError("can't start new thread"),
}
MESSAGE = f"Error: {OUT_OF_MEMORY}\n"


def failing(error):
    def fail(*_, **__):
        raise error

    return fail


@pytest.mark.parametrize("place", ["etl.storage.warehouse._attach", "etl.storage.warehouse.Warehouse._run"])
@pytest.mark.parametrize("error", ERRORS.values(), ids=ERRORS)
def test_the_warehouse_is_not_built_again(place, error, monkeypatch, caplog):
    monkeypatch.setattr(place, failing(error))
    monkeypatch.setattr(warehouses, "build", failing(AssertionError("built again")))
    assert refusal("versions") == MESSAGE
    assert not caplog.records


@pytest.mark.parametrize("place", ["json.loads", "etl.storage.warehouse.build", "pyarrow.parquet.ParquetFile"])
def test_an_add_can_be_done_again(place, tmp_path, monkeypatch, caplog):
    file = write(tmp_path / "mine.json", tuner_file([({"WGS1": 64}, 1.0)]))
    with monkeypatch.context() as patched:
        patched.setattr(place, failing(ERRORS["DuckDB" if "build" in place else "Arrow"]))
        assert refusal("add", file) == MESSAGE
    assert "damaged" not in run("add", file).stderr
    assert len(answer("runs", "mine")) == 1
    assert not caplog.records
