from math import log2

import pytest

from dashboard.views.outliers import CHECKS
from tests.conftest import checked, h100_times, page, words
from tests.dashboard.reading import read, traces

VENDORS = ["AMD", "Apple", "ARM", "Imagination Technologies", "Intel", "NVIDIA", "QUALCOMM"]


def patch_buttons(app):
    return [button for button in app.get("download_button") if "this entry" in button.proto.label]


def test_it_opens_on_a_new_card_and_measures_everything_against_the_default(tables):
    app = page("outliers")
    shown, (outliers, ring) = read(app), traces(app)
    assert shown.verdict == (
        "386 of 3,919 NVIDIA entries are worth checking again: on our test card, "
        "they are over 50% slower than the default."
    )
    card = "NVIDIA GeForce RTX 5070 Ti Laptop GPU"
    assert shown.rows[1] == [card, "Large matrix multiply (Xgemm), single", "98% slower"]
    times, entries = h100_times("Xgemm", 32), tables["Xgemm", 32].entries
    own, above = (entries["NVIDIA", "GPU", "SM12.0", name] for name in (card, "default"))
    assert ring["x"] == [pytest.approx(log2(times[own] / times[above]), abs=0.01)]
    assert min(outliers["x"]) > log2(1.499) and max(outliers["x"]) == pytest.approx(log2(14.466), abs=0.01)
    assert "now: 98% slower than the default" in shown.prose and "The NVIDIA SM12.0 default" in shown.prose
    assert "view=measure" in shown.links["Measure it on this card"] and len(patch_buttons(app)) == 1


def test_against_the_best_it_starts_with_the_default_that_new_nvidia_cards_get():
    app = page("outliers", view="slow")
    shown, (outliers, ring) = read(app), traces(app)
    assert shown.verdict == (
        "676 of 3,919 NVIDIA entries are worth checking again: on our test card, they are over 2× slower than the best."
    )
    assert shown.rows[1] == ["NVIDIA GPU default", "Large matrix multiply (Xgemm), single", "2.1× slower", "58"]
    assert min(outliers["x"]) >= 1 and ring["x"] == [pytest.approx(log2(2.1), abs=0.05)]
    assert shown.row("MWG") == ["16", "128"] and len(patch_buttons(app)) == 1


def test_where_nothing_loses_to_its_default_the_other_lists_are_offered():
    shown = read(page("outliers", vendor="NVIDIA", architecture="default", kernel="Xger", precision="32"))
    assert shown.verdict.startswith("Of 1 NVIDIA entry, none") and "view=slow" in shown.links["Slower than the best: 1"]


def test_the_global_default_has_nothing_above_it():
    shown = read(page("outliers", vendor="default", reference="h100"))
    assert shown.verdict == "None of these entries has a timed default to compare with."


@pytest.mark.parametrize("check", CHECKS)
def test_a_link_to_any_check_opens_it_and_leads_to_the_others(check):
    app = page("outliers", view=check)
    shown = read(app)
    assert not app.warning and f"view={check}" in shown.shared and shown.links.keys() >= set(CHECKS.values())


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


def test_a_typed_card_narrows_the_list_and_an_unlisted_one_leads_to_its_page():
    def typed(card):
        return read(checked(page("outliers").text_input("search").set_value(card).run()))

    assert {row[0] for row in typed("rtx 4090").rows if row[-1].endswith("slower")} == {"NVIDIA GeForce RTX 4090"}
    assert "device=L40S" in typed("L40S").links["open it on My device"]
