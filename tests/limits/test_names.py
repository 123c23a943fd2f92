"""Matching a name takes time in proportion to its length, and a device's name has a limit."""

import random
from contextlib import suppress

import pytest

from etl import limits
from etl.clblast import families, names, products, spelling
from etl.errors import TunescopeError
from etl.ingest.paths import default_name
from etl.problems import problem_of
from etl.wording import printable
from tests.conftest import refusal, run
from tests.etl.test_scaling import CPP_TAG, EXPORT, filled, is_linear
from tests.review.test_scaling import calls
from tests.samples import ENTRIES, table_text, tuner_file, write
from tunescope import catalog, export, filters, resolve
from tunescope.devices import identify
from tunescope.history import changes

CARD = "NVIDIA GeForce RTX 3080 Ti"
MATCHERS = {
    "fold": names.fold,
    "precision": names.find_precision,
    "architecture": names.typed_architecture,
    "base architecture": names.base_architecture,
    "generation": families.generation,
    "family": families.family,
    "product": names.product_key.__wrapped__,
    "order": names.natural_key.__wrapped__,
    "guess": products.guess,
    "platform": lambda text: products.guess(CARD, text),
    "short form": lambda text: spelling.meant_by(text, [CARD, text]),
    "model": lambda text: spelling.shares_model(text, CARD),
    "routine": resolve.call,
    "any value": lambda text: resolve.value("architecture", text, [f"SM{number}.0" for number in range(30)]),
    "file name": default_name,
    "problem": problem_of,
    "output": printable,
    "formula": export._csv_cell,
}
UNITS = [*" a1(['\n:#", "a-", "(r)", " [a]", "amd ", "pthread-", "gfx9", "sm_1", ".0", ".gz", "rtx 1 ", " @", "n=1 "]
STARTS = ["", "", "sm_", "gfx", "AMD ", "cpu-", "n=", "clblast-"]


@pytest.mark.parametrize("matcher", MATCHERS)
def test_a_matcher_is_linear(matcher):
    def match(text, _file):
        with suppress(TunescopeError):
            MATCHERS[matcher](text)

    rng = random.Random(matcher)
    pairs = ["".join(rng.sample(UNITS, 2)) for _ in range(5)]
    for unit in [*UNITS, *pairs]:
        for start in ("", rng.choice(STARTS)):
            assert is_linear(match, filled(start, unit, "!::"), 16_000), (start, unit)


def test_a_long_name_is_held_against_no_known_one(warehouse):
    def work(name):
        for ask in (
            lambda: identify.by_name(warehouse, "1.7.0", name),
            lambda: identify.device_or_default(warehouse, "1.7.0", f"{name} default"),
            lambda: resolve.device(warehouse, "1.7.0", name),
            lambda: filters.from_text(catalog.entries(warehouse, "1.7.0"), {"device": [name]}),
        ):
            with pytest.raises(TunescopeError, match="over 200 characters"):
                ask()

    work("a-" * 101)  # fills the warehouse's caches
    assert calls(lambda: work("a-" * 500_000)) < 1.1 * calls(lambda: work("b-" * 101))


LONG = "x" * (limits.DEVICE_NAME_CHARACTERS + 1)
GIVEN = {
    "a name alone": ("lookup", "--from", LONG),
    "a report": ("lookup", "--from", f"Platform #0: NVIDIA CUDA\n `-- Device #0: {LONG}\n"),
    "a fleet": ("lookup", "--fleet", f"vendor,device\nNVIDIA,{LONG}\n"),
    "a tuner file": ("add", tuner_file([({"WGS1": 64}, 1.0)], clblast_device_name=LONG)),
    "an export": ("add", EXPORT.replace("Rocket", LONG)),
    "a tag": ("add", CPP_TAG.replace("card", LONG)),
    "a table": ("add", table_text([ENTRIES[0]._replace(vendor=LONG), ENTRIES[-1]])),
}


@pytest.mark.parametrize("what", GIVEN)
def test_a_file_with_too_long_a_name_is_refused(what, tmp_path):
    *command, content = GIVEN[what]
    message = refusal(*command, write(tmp_path / "given.txt", content))
    assert "given.txt" in message
    assert "over 200 characters" in message
    assert LONG not in message


def test_a_typed_name_may_be_as_long_as_the_limit():
    run("lookup", "--vendor", "NVIDIA", "--device", LONG[1:], "--kernel", "xdot")
    assert "over 200 characters" in refusal("lookup", "--vendor", "NVIDIA", "--device", LONG)


def test_each_further_device_in_a_diff_costs_the_same():
    def cost(devices):
        owners = [(f"A{devices}.{number}", name) for number in range(devices) for name in ("Card", "default")]
        entries = [ENTRIES[0]._replace(architecture=architecture, device=name) for architecture, name in owners]
        heirs = [entry.owner._replace(device="Heir") for entry in entries[::2]]
        old, new = catalog.as_tables(ENTRIES[-1:]), catalog.as_tables([*entries, ENTRIES[-1]])
        return calls(lambda: changes.between(old, new, heirs))

    cost(1)
    small, medium, large = map(cost, (100, 200, 1000))
    assert (large - medium) / 800 < 1.2 * (medium - small) / 100
