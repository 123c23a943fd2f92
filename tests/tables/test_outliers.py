import pytest

from benchmarks.outliers import detection_rate
from etl.clblast.table import Table
from etl.records import GLOBAL_DEFAULT, Device
from tests.conftest import answer
from tunescope.core import catalog
from tunescope.tables import checks, outliers

NORMAL = outliers.SENSITIVITIES["normal"]


@pytest.mark.parametrize("version", ["1.5.3", "1.6.3", "1.7.0"])
@pytest.mark.parametrize("baseline", outliers.BASELINES)
def test_at_most_one_device_entry_in_twenty_is_flagged(warehouse, version, baseline):
    flagged = outliers.ranking(warehouse, version, baseline).rows
    devices = (~catalog.entries(warehouse, version)["is_default"]).sum()
    assert 0 < (flagged["device"] != "default").sum() <= 0.05 * devices
    assert flagged["score"].is_monotonic_decreasing


@pytest.mark.parametrize("baseline", outliers.BASELINES)
def test_a_size_multiplied_by_32_is_found(warehouse, baseline):
    assert detection_rate(warehouse, "1.7.0", baseline, 300) >= 0.95


def table_of(values, **defaults):
    entries = {Device("V", "GPU", group, f"d{place}"): f"N={value}" for place, (group, value) in enumerate(values)}
    entries |= {Device("V", "GPU", group, "default"): f"N={value}" for group, value in defaults.items()}
    return Table("Xnew", 32, entries | {GLOBAL_DEFAULT: "N=8"})


def test_an_entry_is_not_its_own_peer_and_a_second_odd_one_does_not_hide_it():
    found = outliers.find([table_of([("A", 8)] * 6 + [("A", 256)] * 2, A=8)], [], "architecture", NORMAL)
    assert [(one.owner.device, one.score, len(one.peers)) for one in found] == [("d6", 5, 7), ("d7", 5, 7)]


def test_an_entry_alone_in_its_architecture_is_held_against_the_vendor():
    table = table_of([("A", 8)] * 5 + [("B", 256)], A=8, B=256, default=8)
    (found,) = outliers.find([table], [], "architecture", NORMAL)
    assert found.reason == "N is 256; the V GPU default has 8, and the middle half of 5 other V GPU devices have 8."


def test_differing_from_the_default_as_the_peers_do_flags_the_default():
    found = outliers.find([table_of([("A", 8)] * 6, A=256)], [], "architecture", NORMAL)
    assert [one.owner for one in found] == [Device("V", "GPU", "A", "default")]


def test_peers_run_the_same_gemm_kernel(warehouse):
    ranked = outliers.ranking(warehouse, "1.7.0").outliers
    sized = [one for one in ranked if one.table.kernel == "Xgemm" and one.parameter != "GEMMK"]
    assert sized
    assert all(len({one.table.parameters(owner)["GEMMK"] for owner in (one.owner, *one.peers)}) == 1 for one in sized)


def test_the_turing_gemm_default_shows_up_with_its_heirs():
    (row,) = answer(
        "outliers", "--kernel", "Xgemm", "--precision", "32", "--architecture", "SM7.5", "--device", "default"
    )
    assert "only 3 of the 13 devices" in row["reason"]
    assert "Inherited by any unlisted NVIDIA SM7.5 GPU" in row["reason"]
    assert list(row)[:10] == [*catalog.ROW_COLUMNS, "score", "reason"]


def test_the_end_of_the_sweep_reads_as_a_bound(warehouse):
    reasons = outliers.ranking(warehouse, "1.7.0", sensitivity="high").rows["reason"]
    assert reasons.str.contains("1984").sum() == reasons.str.contains("1984 or more").sum() > 0


def test_the_checks_without_statistics(warehouse):
    found = checks.checks(warehouse, "1.7.0")
    broken = found["constraints"][["precision", "device_type", "architecture"]].to_numpy().tolist()
    assert broken == [[3232, "accelerator", "default"], [6464, "GPU", "SM2.0"]]
    assert found["thresholds"].query("device != 'default'")["reason"].str.contains("at least 1984").sum() == 107
    assert len(found["gemmk-bug"]) == 67
    assert {"NVIDIA GeForce RTX 2070 SUPER", "NVIDIA GeForce RTX 2070 Super"} < set(found["names"]["device"])
    assert len(answer("outliers", "--list", "names")) == 6
