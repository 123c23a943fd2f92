from math import log2

import pytest

from tests.conftest import h100_times, page, words
from tests.dashboard.reading import read, traces

VENDORS = ["AMD", "Apple", "ARM", "Imagination Technologies", "Intel", "NVIDIA", "QUALCOMM"]


def patch_buttons(app):
    return [button for button in app.get("download_button") if "this entry" in button.proto.label]


def test_it_opens_on_the_default_that_new_nvidia_cards_get_with_its_own_patch(tables):
    app = page("outliers")
    shown = read(app)
    assert shown.verdict == (
        "676 of 3,919 NVIDIA entries are over 2× slower than the best on an H100, "
        "and 373 of those are slower than their default."
    )
    assert shown.rows[1] == ["NVIDIA GPU default", "Large matrix multiply (Xgemm), single", "2.1× slower", "58"]
    assert shown.row("MWG") == ["16", "128"]
    assert len(patch_buttons(app)) == 1
    worse, ring, like_default = traces(app)
    assert max(like_default["x"]) < log2(1.101) and min(worse["x"]) > log2(1.099)
    assert max(worse["x"]) == pytest.approx(log2(14.466), abs=0.01)
    times, entries = h100_times("Xgemm", 32), tables["Xgemm", 32].entries
    own, above = entries["NVIDIA", "GPU", "default", "default"], entries[("default",) * 4]
    assert ring["x"] == [pytest.approx(log2(times[own] / times[above]), abs=0.01)]


@pytest.mark.parametrize("vendor", VENDORS)
@pytest.mark.parametrize("view", [{}, {"view": "slow"}], ids=["no view", "slow"])
def test_every_vendor_has_a_list_and_points_to_click(vendor, view):
    app = page("outliers", vendor=vendor, **view)
    assert len(read(app).rows) > 5
    assert f"%7C{vendor.split()[0]}" in traces(app)[0]["customdata"][0]


def test_a_linked_entry_opens_and_has_a_patch_only_if_it_is_slow():
    app = page("outliers", entry="Xgemm|32|NVIDIA|GPU|SM7.5|default")
    assert "NVIDIA SM7.5 default · Large matrix multiply (Xgemm), single\nGEMMK is 1" in words(app)
    assert patch_buttons(app)
    untimed = page("outliers", vendor="AMD")
    assert "There is no patch" in words(untimed) and not patch_buttons(untimed)


def test_an_empty_list_leads_to_those_that_have_entries():
    links = read(page("outliers", vendor="AMD", show="defaults")).links
    assert any(words.startswith("May give wrong results: ") for words in links)
