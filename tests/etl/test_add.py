import subprocess

import pytest

from tests.conftest import ROOT, answer, refusal, rows_of, run
from tests.samples import ENTRIES, seven_zipped, table_text, tarred, write, zipped

TEXT = table_text()
CHECKOUT = {
    "CLBlast/src/database/kernels/xdot/xdot_32.hpp": TEXT,
    "CLBlast/src/database/kernels/xdot/xdot.hpp": "extern const DatabaseEntry XdotSingle;",
    "CLBlast/test/other_32.hpp": "not a table",
}


def versions():
    return {row["version"]: int(row["entries"]) for row in answer("versions")}


def test_three_releases_ship():
    assert versions() == {"1.5.3": 4523, "1.6.3": 9648, "1.7.0": 12231}


@pytest.mark.slow
@pytest.mark.parametrize("tag", ["1.5.3", "1.6.3", "1.7.0"])
def test_upstreams_tables_equal_the_compiled_librarys(tag, clone, shared, tmp_path):
    subprocess.run(["git", "-C", clone, "archive", "-o", tmp_path / "release.tar.gz", tag], check=True)
    run("add", tmp_path / "release.tar.gz", "--as", "read")
    reference = shared / f"ours/releases/clblast-{tag}.csv"
    read = [row | {"version": tag} for row in answer("rows", "--at", "read")]
    expected = rows_of(reference.read_text())
    read = [{column: row[column] for column in expected[0]} for row in read]
    assert sorted(map(str, read)) == sorted(map(str, expected))
    assert (ROOT / "data/releases" / reference.name).read_text() == reference.read_text()


@pytest.mark.parametrize(
    "pack", [zipped, tarred, seven_zipped, lambda files: tarred(files, "w"), lambda files: tarred(files, "w:xz")]
)
def test_an_archive_is_known_by_its_content(pack, tmp_path):
    run("add", write(tmp_path / "download", pack(CHECKOUT)))
    assert versions()["download"] == len(ENTRIES)


@pytest.mark.parametrize("pack", [zipped, tarred, seven_zipped, lambda files: tarred(files, "w")])
def test_a_cut_off_archive_is_refused(pack, tmp_path):
    data = pack(CHECKOUT)
    assert "cut off" in refusal("add", write(tmp_path / "part", data[: min(len(data) - 20, 3072)]))


@pytest.mark.parametrize("part", ["CLBlast", "CLBlast/src/database/kernels/xdot", next(iter(CHECKOUT))])
def test_a_checkout_a_folder_or_a_file(part, tmp_path):
    for name, text in CHECKOUT.items():
        write(tmp_path / name, text)
    run("add", tmp_path / part, "--as", "mine")
    assert {row["device"] for row in answer("rows", "--at", "mine")} == {"Rocket  One", "Rocket Two", "default"}
    run("remove", "mine")
    assert "mine" not in versions()


def test_as_makes_one_version_of_several_files(tmp_path):
    double = table_text([entry._replace(precision=64) for entry in ENTRIES])
    run("add", write(tmp_path / "a.hpp", TEXT), write(tmp_path / "b.hpp", double), "--as", "both")
    assert versions()["both"] == 10


def test_an_export_comes_back_whole(tmp_path):
    export = write(tmp_path / "export.csv", run("rows", "--format", "csv").stdout)
    assert "1.7.0 is already there" in run("add", export).stdout
    run("add", export, "--as", "again")
    assert versions()["again"] == 12231


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"xdot_32.hpp": TEXT, "xdot_64.hpp": TEXT[:600]}, "xdot_64.hpp:11: the file is cut off"),
        ({"xdot_32.hpp": TEXT, "xdot_64.hpp": ""}, "xdot_64.hpp:1: holds no CLBlast table"),
        ({"xdot_32.hpp": TEXT, "xdot_64.hpp": "<html>404</html>"}, "xdot_64.hpp:1: holds no CLBlast table"),
        ({"a/xdot_32.hpp": TEXT, "b/xdot_32.hpp": TEXT}, "holds the table Xdot 32, and so does"),
        ({"notes.txt": "hello"}, "holds no CLBlast tables"),
    ],
)
def test_one_bad_file_loads_nothing(files, message, tmp_path):
    for name, text in files.items():
        write(tmp_path / "bad" / name, text)
    before = versions()
    assert message in refusal("add", write(tmp_path / "good.hpp", TEXT), tmp_path / "bad")
    assert versions() == before


def test_a_missing_empty_or_binary_file(tmp_path):
    assert "no such file" in refusal("add", tmp_path / "nothing")
    assert "is empty" in refusal("add", write(tmp_path / "empty", ""))
    assert "not a text file" in refusal("add", write(tmp_path / "image", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"))


def test_a_name_is_never_overwritten_unasked(tmp_path):
    first, other = write(tmp_path / "a.hpp", TEXT), write(tmp_path / "b.hpp", table_text(ENTRIES[1:]))
    run("add", first, "--as", "../a/'name'")
    assert "--replace" in refusal("add", other, "--as", "../a/'name'")
    run("add", other, "--as", "../a/'name'", "--replace")
    assert versions()["../a/'name'"] == 4
    assert "ships with Tunescope" in refusal("add", first, "--as", "1.7.0", "--replace")
    assert "ships with Tunescope" in refusal("remove", "1.7.0")
    assert "Nothing is named" in refusal("remove", "other")


def test_only_a_newer_release_becomes_the_default(tmp_path):
    file = write(tmp_path / "a.hpp", TEXT)
    run("add", file, "--as", "fork")
    assert answer("rows", "--kernel", "xdot")[0]["version"] == "1.7.0"
    run("add", file, "--as", "1.10.0")
    assert answer("rows")[0]["version"] == "1.10.0"
    assert list(versions())[-3:] == ["1.7.0", "1.10.0", "fork"]


def test_an_unknown_kernel_loads_filters_and_compares(tmp_path):
    entries = [entry._replace(kernel="Xnew", parameters=entry.parameters.replace("WGS", "Q")) for entry in ENTRIES]
    run("add", write(tmp_path / "new.hpp", table_text(entries)))
    compared = answer("compare", "One", "Two", "--at", "new", "--kernel", "xnew")
    assert [(row["parameter"], row["differs"]) for row in compared] == [("Q1", "true"), ("Q2", "false")]
    assert answer("outliers", "--at", "new") == []


def test_a_table_with_old_mac_line_ends_is_recognised_under_any_name(tmp_path):
    run("add", write(tmp_path / "table.txt", TEXT.replace("\n", "\r")))
    assert versions()["table"] == len(ENTRIES)


def test_a_hung_tuners_output_is_added_for_the_device_that_the_user_names():
    log = ROOT / "tests/cases/runs/interrupted-tuner.log"
    assert "--device" in refusal("add", log)
    assert "19 timings" in run("add", log, "--device", "RTX 3090").stdout
    (row,) = answer("runs", "interrupted-tuner")
    assert (row["device"], row["kernel"], row["best_ms"]) == ("NVIDIA GeForce RTX 3090", "Padtranspose", "0.13")
