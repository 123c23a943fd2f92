"""A name from a file stays one piece of text: in CSV, in a terminal, and in the log of a CI job."""

import json
import re

import pandas as pd
import pytest

from etl.wording import printable
from tests.conftest import answer, refusal, run
from tests.review.test_review import PATCH
from tests.samples import tuner_file, write, zipped
from tunescope.core import export

FORGED = "FORGED"
NAMES = {
    "return": f"Card\r{FORGED},1",
    "line feed": f"Card\n{FORGED}",
    "escape": "Card\x1b[2J\x9b2J\x07",
    "reversed": "Card\u202e0604\u2028",
    "command": "::error::Card\n::add-mask::x",
    "indented command": "  ::stop-commands::x",
    "old command": "Card ##[error]x ##vso[task.complete]",
}


def is_harmless(output):
    lines = output.split("\n")
    return not any(
        not line.isprintable() or line.lstrip().startswith(("::", FORGED)) or re.search(r"##(vso)?\[", line)
        for line in lines
    )


def said(*arguments, **options):
    result = run(*arguments, **options)
    return result.stdout_bytes.decode() + result.stderr_bytes.decode()


def timed_on(name):
    return tuner_file([({"WGS1": 64}, 1.0)], clblast_device_name=name)


@pytest.mark.parametrize("name", NAMES.values(), ids=NAMES)
def test_every_format_of_rows(name):
    rows = pd.DataFrame({name: [name, "b"], "n": [1, 2]})
    for text in (export.to_csv(rows), export.to_table(rows), export.to_json(rows)):
        assert is_harmless(text)
    assert export.to_csv(rows).count("\n") == 3
    assert json.loads(export.to_json(rows))[0] == {name: name, "n": 1}


def test_names_of_devices_in_every_answer(tmp_path):
    files = {f"{number}.json": timed_on(name) for number, name in enumerate(NAMES.values())}
    assert is_harmless(said("add", write(tmp_path / "odd.zip", zipped(files))))
    assert len(answer("runs", "odd")) == len(NAMES)
    for command in (["runs", "odd"], ["runs", "odd", "--ready"], ["sql", "SELECT DISTINCT device FROM stages"]):
        for style in ("table", "csv", "json"):
            assert is_harmless(said(*command, "--format", style)), (command, style)
    assert is_harmless(refusal("runs", "odd", "--device", "another"))


@pytest.mark.parametrize("name", NAMES.values(), ids=NAMES)
def test_a_device_that_is_looked_up(name, tmp_path):
    assert is_harmless(said("lookup", "--from", write(tmp_path / "f.json", timed_on(name)), "--kernel", "xdot"))


def test_names_of_files(tmp_path):
    strays = dict.fromkeys(NAMES.values(), "text")
    assert is_harmless(said("runs", write(tmp_path / "r.zip", zipped({"a.json": timed_on("Card"), **strays}))))
    assert is_harmless(refusal("add", write(tmp_path / "s.zip", zipped(strays))))


@pytest.mark.parametrize("style", ["table", "csv", "json", "markdown"])
def test_a_reviewed_patch(style, shared):
    forging = (shared / "cases/patches/newline.patch").read_text()
    commanding = re.sub(r'(?m)^(\+.*Name\{")', r"\1::error::x ##[error]", PATCH)
    assert commanding != PATCH
    for patch in (forging, commanding):
        assert is_harmless(said("review", "-", "--format", style, stdin=patch))


def test_other_text_stays_as_it_is():
    assert printable("a::b ## [c]\n: é\n") == "a::b ## [c]\n: é\n"
    assert printable("a\n ::b") == "a\n \\x3a:b"
