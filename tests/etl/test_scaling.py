"""Every reader takes time in proportion to its input, whatever the input is."""

import random
import re
import time
from contextlib import suppress

import pytest

from etl.clblast.products import guess
from etl.errors import InputError
from etl.ingest.runs import read_run
from etl.readers.archives import Member
from etl.readers.cpp_tables import read_tables
from etl.readers.device_reports import read_reports
from etl.readers.entries_csv import read_entries_csv
from etl.readers.fleet import read_fleet
from etl.readers.patches import read_patch
from etl.readers.text import decode
from etl.readers.timings import read_timings
from etl.readers.tuner_log import read_tuner_log
from etl.readers.tvm_tags import mentioned_tags, read_tags
from tests.conftest import ROOT
from tests.etl.test_tuner_log import options
from tests.samples import table_text, tuner_file

CASES = ROOT / "tests/cases"
TABLE = table_text()
TUNER_FILE = tuner_file([({"WGS1": 64}, 1.0), ({"WGS1": 128}, 2.0)])
LOG = (CASES / "runs/interrupted-tuner.log").read_text()
CPP_TAG = 'TVM_REGISTER_CUDA_TAG("nvidia/card", "sm_86", 49152, 65536);\n'
PYTHON_HELPER = 'def tag(name, arch):\n    register_tag(name, {"kind": "cuda", "arch": arch})\n'
PYTHON_TAG = 'tag("nvidia/card", "sm_86")\n'
PATH = "src/database/kernels/xdot/xdot_32.hpp"
PATCH = f'--- a/{PATH}\n+++ b/{PATH}\n@@ -1,1 +1,2 @@\n {{ "A1", {{\n+{{ Name{{"Card"}}, Params{{ 1, 2 }} }},\n'
EXPORT = "kernel,precision,vendor,device_type,architecture,device,parameters\nXdot,32,Acme,GPU,A1,Rocket,WGS1=1\n"


def read_bytes(text, file):
    return decode(text.encode(), file)


def read_hunk_of_tags(text, _file):
    return mentioned_tags(text)


def seconds(reader, text):
    """Processor time, since a pattern does its work within one call, where it cannot be counted."""
    start = time.process_time()
    with suppress(InputError):
        reader(text, "f")
    return time.process_time() - start


def is_linear(reader, text_of_size, size):
    """Eight times the size takes 64 times as long if the work is quadratic. A slow try is repeated, for noise."""
    return any(
        seconds(reader, text_of_size(size)) < 0.02 + 20 * seconds(reader, text_of_size(size // 8)) for _ in range(3)
    )


def filled(before, unit, after=""):
    return lambda size: before + unit * (size // len(unit)) + after


def inside(text, place, unit):
    before, _, after = text.partition(place)
    assert after
    return filled(before + place, unit, after)


SHAPES = {
    "a patch that is one name": (read_patch, filled("--- ", "a"), 790_000),
    "marks in a table's comment": (read_tables, inside(TABLE, "// a vendor", " +"), 40_000),
    "marks in a patch's comment": (read_patch, filled(PATCH.replace("\n", " ") + "//", " +", " x"), 40_000),
    "a report of hyphens": (read_reports, filled("", "a-"), 40_000),
    "a name of hyphens": (read_reports, filled("Device Name: ", "a-"), 40_000),
    "an unclosed string in a table": (read_tables, filled(TABLE + '"', '\\"'), 40_000),
    "an unclosed string among tags": (read_tags, filled(CPP_TAG + '"', '\\"'), 40_000),
    "spaces after a table's name": (read_tables, filled("DatabaseEntry Xdot", " "), 40_000),
    "carriage returns": (read_bytes, filled("", "\r", "x"), 100_000),
    "blank lines in broken JSON": (read_timings, filled("{", "\n", "x"), 40_000),
    "spaces after a string in broken JSON": (read_timings, filled('{\n"a": "b"', " ", "x"), 40_000),
    "a long argument": (read_timings, inside(TUNER_FILE, '"arg_n": "', "1"), 40_000),
    "blank lines in a hunk of tags": (read_hunk_of_tags, filled("", "\n", "x"), 40_000),
    "many tags": (read_tags, filled("", CPP_TAG), 2_000_000),
    "many helpers and calls": (read_tags, filled("", PYTHON_HELPER + PYTHON_TAG), 200_000),
    "many calls of a long helper": (
        read_tags,
        lambda size: "def tag(name, arch):\n" + "    pass\n" * (size // 40) + PYTHON_TAG * (size // 40),
        80_000,
    ),
    "many stages in a log": (read_tuner_log, filled("", LOG), 400_000),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_repetitive_text(shape):
    assert is_linear(*SHAPES[shape])


@pytest.mark.parametrize(
    "unit", ["a-", " ", "[", "> ", "(", "x\n", "Device name '", "Using Platform: a Device:", ";OpenCL: ", "a (b) "]
)
@pytest.mark.parametrize("start", ["", "  Device Name   ", "Using OpenCL Device 0: ", "Extensions:\n"])
def test_a_repetitive_report(start, unit):
    assert is_linear(read_reports, filled(start, unit), 40_000)


@pytest.mark.parametrize("unit", ["a-", "| 1 ", " ", "1", " -a", "[ RESULT ] a; 1 ms;", "Parameters explored: A\n"])
def test_a_repetitive_tuner_log(unit):
    assert is_linear(read_tuner_log, filled(LOG + options(), unit), 40_000)


@pytest.mark.parametrize("unit", ["a", "1", " ", "(", "rtx ", "gfx90c:", "cpu-", "intel ", "adreno 7", "2070 super "])
def test_a_repetitive_name(unit):
    assert is_linear(lambda name, _file: guess(name, unit * 1000), filled("", unit, "!"), 100_000)


SAMPLES = {
    "table": (read_tables, TABLE),
    "export": (read_entries_csv, EXPORT),
    "tuner file": (read_timings, TUNER_FILE),
    "tuner log": (read_tuner_log, LOG),
    "C++ tags": (read_tags, CPP_TAG),
    "Python tags": (read_tags, PYTHON_HELPER + PYTHON_TAG),
    "patch": (read_patch, PATCH),
    "fleet": (read_fleet, (CASES / "devices/fleet.csv").read_text()),
    "clinfo": (read_reports, (CASES / "devices/amd-clinfo-nvidia-card.txt").read_text()),
    "log": (read_reports, (CASES / "devices/katago.log").read_text()),
}
UNITS = [*" \n\ta1\"'([{,|:", "a-", "+ ", '\\"', "/*", "0.", "> "]


@pytest.mark.parametrize("sample", SAMPLES)
def test_a_single_line_of_a_megabyte(sample):
    reader, text = SAMPLES[sample]
    assert is_linear(reader, filled("", text.replace("\n", " ")), 1_000_000)


@pytest.mark.parametrize("sample", SAMPLES)
def test_anything_repeated_anywhere_in_a_good_file(sample):
    reader, text = SAMPLES[sample]
    rng = random.Random(sample)
    places = [boundary.start() for boundary in re.finditer(r"\b", text)]
    assert reader(text, "f")
    for _ in range(15):
        place = rng.choice(places)
        before, after = text[:place], text[place:]
        unit = rng.choice([rng.choice(UNITS), after[: rng.randint(1, 60)] or "x"])
        assert is_linear(reader, filled(before, unit, rng.choice([after, ""])), 24_000), (before, unit)


def test_a_run_of_many_files_beside_a_long_log():
    def read_files(copies, file):
        written = [Member(f"r/{number}.json", TUNER_FILE.encode()) for number in range(copies)]
        assert len(read_run(file, [*written, Member("r/tuner.log", LOG.encode() * copies)]).stages) == copies

    assert is_linear(read_files, lambda copies: copies, 320)
