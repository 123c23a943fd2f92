import json

import pytest

from etl.clblast.distance import steps
from etl.clblast.names import natural_key, same_product
from etl.records import Device
from tests.conftest import answer, page, refusal, rows_of, run, words
from tunescope.core import catalog, resolve
from tunescope.core.filters import Filters
from tunescope.tables import compare, likeness

UPPER, LOWER = "NVIDIA GeForce RTX 2070 SUPER", "NVIDIA GeForce RTX 2070 Super"


def device(warehouse, name):
    return resolve.device(warehouse, "1.7.0", name)


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        (UPPER, LOWER, False),
        ("GeForce RTX 2080 SUPER", "NVIDIA GeForce RTX 2080 Super", False),
        ("GeForce RTX 2070 SUPER", UPPER, True),
        ("NVIDIA GeForce GTX 1660 SUPER", "NVIDIA GeForce GTX 1660 Super", True),
    ],
)
def test_letter_case_tells_products_apart_only_where_nvidia_uses_it_for_laptops(one, other, is_same):
    assert same_product(*(Device("NVIDIA", "GPU", "SM7.5", name) for name in (one, other))) == is_same


def test_an_unlisted_card_gets_a_similar_card_of_its_architecture_and_an_unknown_vendor_gets_none(warehouse):
    unlisted = Device("NVIDIA", "GPU", "SM8.9", "NVIDIA GeForce RTX 4099")
    assert likeness.similar_card(warehouse, "1.7.0", unlisted).device == "NVIDIA GeForce RTX 4090"
    assert likeness.similar_card(warehouse, "1.7.0", Device("Acme", "GPU", "default", "Acme 1")) is None


def test_the_two_2070s_are_two_devices():
    rows = answer("compare", "2070 SUPER", "2070 Super")
    assert list(rows[0]) == ["kernel", "precision", "parameter", "differs", UPPER, LOWER, "inherited", "warning"]
    differing = [(row["kernel"], row["precision"]) for row in rows if row["differs"] == "true"]
    assert len({(row["kernel"], row["precision"]) for row in rows}) == 60
    assert len(set(differing)) == 36
    assert differing.count(("Xgemm", "32")) == 12


def test_the_gap_is_put_among_pairs_of_one_architecture(warehouse):
    context = likeness.context(warehouse, "1.7.0", device(warehouse, UPPER), device(warehouse, LOWER))
    assert (context.differing, context.shared, len(context.shares)) == (36, 60, 276)
    assert context.verdict == "on the low side"
    across = likeness.context(warehouse, "1.7.0", device(warehouse, UPPER), device(warehouse, "RX 6800 XT"))
    assert across.population == "a device from AMD and one from NVIDIA"
    assert likeness.context(warehouse, "1.7.0", device(warehouse, UPPER), device(warehouse, "default")) is None


def test_entries_that_only_one_has_say_what_the_other_gets(warehouse):
    pair = [device(warehouse, UPPER), device(warehouse, "Tesla T4")]
    missing = compare.compare(warehouse, "1.7.0", pair, Filters()).missing
    assert set(missing["kernel"]) == {"Xconvgemm"}
    assert set(missing["missing_for"]) == {UPPER}
    assert set(missing["gets_instead"]) == {"NVIDIA SM7.5 default"}


def test_neighbours_leave_out_the_device_and_the_defaults(warehouse):
    found = likeness.neighbours(warehouse, "1.7.0", device(warehouse, UPPER))
    assert found["steps"].is_monotonic_increasing
    assert not {UPPER, "default"} & set(found["device"])
    assert found.set_index("device").loc[LOWER, ["identical", "shared"]].tolist() == [24, 60]


def test_steps_are_doublings_and_flips_and_mind_the_gemm_kernel():
    names = ["GEMMK", "KWG", "MWG", "SA"]
    assert steps(names, [0, 32, 16, 0], [0, 8, 128, 1]).tolist() == [0, 2, 3, 1]
    assert steps(names, [0, 32, 16, 0], [1, 1, 128, 0]).tolist() == [1, 1, 3, 1]


def test_every_device_and_default_has_a_label_that_resolves_to_it(warehouse):
    labels = catalog.device_labels(warehouse, "1.7.0")
    assert len(catalog.listed_devices(warehouse, "1.7.0")) == 173
    assert all(device(warehouse, label) == owner for owner, label in labels.items())


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("Iris", "Iris"),
        ("titan rtx", "TITAN RTX"),
        ("SM7.5 default", "NVIDIA SM7.5 default"),
        ("nvidia default", "NVIDIA GPU default"),
        ("default", "global default"),
        ("Adreno(TM) 642L", "QUALCOMM Adreno(TM)"),
    ],
)
def test_forgiving_device_names(warehouse, typed, meant):
    assert catalog.label(device(warehouse, typed)) == meant


def test_an_ambiguous_or_unknown_name_gets_candidates():
    assert f"Candidates: {UPPER} [SM7.5]; {LOWER} [SM7.5]" in refusal("compare", "rtx 2070 super", "3090")
    assert "[OpenCL C 2.0 Adreno(TM) 640]" in refusal("compare", "QUALCOMM Adreno(TM)", "3090")
    assert "Did you mean AMD Radeon RX 6800 XT?" in refusal("compare", "6800", "3090")
    assert "Known: Xgemm" in refusal("rows", "--kernel", "gemmm")
    assert "Known: 1.7.0" in refusal("rows", "--at", "17.0")
    assert "2 to 8" in refusal("compare", "3090")


def test_forgiving_filters_and_json():
    flags = ["--kernel", "gemm_routine", "--precision", "fp32", "--vendor", "nvidia", "--architecture", "sm_75"]
    rows = json.loads(run("rows", *flags, "--type", "gpu", "--device", "titan", "--format", "json").stdout)
    assert [(row["kernel"], row["precision"], row["device"]) for row in rows] == [("GemmRoutine", 32, "TITAN RTX")]


def test_an_empty_result_says_what_to_loosen():
    assert "Loosen the vendor filter" in run("rows", "--vendor", "amd", "--architecture", "SM7.5").stderr


def test_architectures_sort_by_number():
    names = ["gfx902", "gfx906:xnack-", "gfx90c", "gfx1030", "SM8.9", "SM12.0", "default"]
    assert sorted(set(names), key=natural_key) == names


def test_a_device_without_an_entry_shows_what_it_inherits():
    table = ["--kernel", "XgemmDirect", "--precision", "64"]
    result = run("compare", "GTX 680", "GTX 670", "GTX 750 Ti", *table, "--format", "csv")
    rows = rows_of(result.stdout)
    (gets,) = answer("lookup", "--device", "GTX 680", *table)
    assert gets["level"] != "device"
    assert " ".join(f"{row['parameter']}={row['GeForce GTX 680']}" for row in rows) == gets["parameters"]
    assert all("GeForce GTX 680 from the NVIDIA" in row["inherited"] for row in rows)
    assert "These devices agree" not in result.stderr


def test_a_card_that_a_version_lacks_stays_that_card():
    app = page("compare", device=["NVIDIA GeForce RTX 3060", "Tesla T4"], version="1.6.3")
    assert "1.6.3 does not list NVIDIA GeForce RTX 3060, so this shows the defaults" in words(app)
    assert [app.selectbox(f"_device_{place}").value for place in (0, 1)] == ["NVIDIA GeForce RTX 3060", "Tesla T4"]
