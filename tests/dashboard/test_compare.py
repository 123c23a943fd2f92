import pytest

from dashboard.charts import style
from dashboard.charts.compare import DEVICE_COLOURS
from tests.conftest import checked, page, words
from tests.dashboard.reading import read, traces

TWINS = ["NVIDIA GeForce RTX 2070 SUPER", "NVIDIA GeForce RTX 2070 Super"]
SHORT_TWINS = ["RTX 2070 SUPER (desktop)", "RTX 2070 Super (laptop)"]
RADEONS = ["AMD Radeon RX 6800 XT", "AMD Radeon RX 6900 XT"]


def test_it_opens_on_a_bar_for_each_kernel_and_the_values_behind_the_first():
    app = page("compare")
    shown, (bars, targets) = read(app), traces(app)
    assert shown.verdict == (
        "Worth a try: on our test card, borrowing makes large matrix multiply (Xgemm) in single precision 44% faster."
    )
    assert bars["text"][:4] == ["<b>44% faster</b>", "about equal", "not timed", "same parameters"]
    assert (bars["x"][0] > 0, bars["marker"]["color"][0]) == (True, style.ORANGE)
    assert targets["customdata"][0] == "table=Xgemm+32"
    assert shown.rows[0][:3] == ["Parameter", *SHORT_TWINS]
    assert shown.row("NWG")[:2] == ["128", "64"]
    assert "RTX 2070 SUPER (desktop): its own entry, 64% slower than the best" in shown.prose
    assert "GEMMBATCHED" in shown.folds["Other precisions can give wrong results"]
    assert "SUPER for the desktop card" in shown.folds["Why such similar names?"]
    assert "58% to 94%" in shown.folds["Test card: H100. Yours may differ."]


def test_the_first_devices_wins_point_left():
    [bars, _] = traces(page("compare", device=TWINS[::-1]))
    assert (bars["x"][0] < 0, bars["marker"]["color"][0]) == (True, DEVICE_COLOURS[0])


def test_devices_that_tie_share_the_win_whatever_their_order():
    for devices in ([*TWINS, "NVIDIA GeForce RTX 2080 Ti"], ["NVIDIA GeForce RTX 2080 Ti", *TWINS[::-1]]):
        app = page("compare", device=devices, kernel="Xgemm", precision="64")
        winners, losers = read(app).verdict.split("than those for")
        assert "2070 SUPER" in winners and "2070 Super" in winners and losers == " RTX 2080 Ti."
        whole, second_half, _ = traces(app)
        twins = [colour for colour, name in zip(DEVICE_COLOURS, devices, strict=False) if name in TWINS]
        assert [*whole["marker"]["color"], *second_half["marker"]["color"]] == twins
        assert second_half["base"] == second_half["x"] == [whole["x"][0] / 2]


def test_without_times_the_bars_show_how_much_differs():
    app = page("compare", device=RADEONS)
    shown = read(app)
    assert shown.verdict.startswith("RX 6800 XT and RX 6900 XT get different parameters for ")
    assert "faster" not in shown.verdict and traces(app)[0]["text"][0].endswith(" of 16")
    assert "cannot tell which is faster" in shown.folds["Not timed, so which is faster is not known"]
    assert "reference=h100-reference" in shown.links["Show the times on an H100 anyway"]
    assert "may say nothing about another vendor" in words(page("compare", device=RADEONS, reference="h100"))


def test_a_third_device_joins_the_example_and_no_filter_hides_it():
    app = page("compare", vendor="AMD")
    checked(app.selectbox("_add_device").select("Tesla T4").run())
    assert read(app).rows[0][1:4] == [*SHORT_TWINS, "Tesla T4"]


def test_a_chosen_bar_that_a_filter_hides_is_no_broken_link():
    app = page("compare", table="Xgemm 32", kernel="Xdot")
    assert not app.warning and "Dot product (Xdot), single" in words(app)


def test_names_stay_long_where_short_ones_would_be_the_same():
    header = read(page("compare", device=["GeForce GTX 1080 Ti", "NVIDIA GeForce GTX 1080 Ti"])).rows[0]
    assert header[1:3] == ["GeForce GTX 1080 Ti", "NVIDIA GeForce GTX 1080 Ti"]


def test_the_sentence_is_about_the_chosen_bar():
    assert "dot product (Xdot) in single precision 3.5× faster" in read(page("compare", table="Xdot 32")).verdict
    link = read(page("compare")).links["double"]
    shown = read(page("compare", table=link.partition("table=")[2].replace("+", " ")))
    kernel = shown.verdict.partition("(")[2].partition(")")[0]
    assert f"({kernel}), double" in shown.prose


def boxes(app):
    return [box.value for box in app.selectbox if box.key.startswith("_device_")]


@pytest.mark.parametrize(
    ("typed", "partner"),
    [
        ("NVIDIA GeForce RTX 3090", "NVIDIA GeForce RTX 3080"),
        ("AMD Radeon RX 6800 XT", "AMD Radeon RX 6900 XT"),
    ],
)
def test_an_own_card_replaces_the_whole_example_and_gets_a_similar_card_to_borrow_from(typed, partner):
    app = checked(page("compare").selectbox("_device_0").select(typed).run())
    assert boxes(app) == [typed, partner]
    assert "This example" not in words(app)


def test_a_card_to_borrow_from_that_the_visitor_chose_stays():
    app = checked(page("compare", device=RADEONS).selectbox("_device_0").select("Tesla T4").run())
    assert boxes(app) == ["Tesla T4", RADEONS[1]]


def test_where_borrowing_is_slower_the_verdict_says_so():
    assert read(page("compare", device=["RTX 3090", "RTX 4090"])).verdict == (
        "No gain seen for this kernel: on our test card, borrowing makes large matrix multiply (Xgemm) in single "
        "precision 14% slower."
    )


def test_the_owner_of_the_test_card_is_not_told_that_theirs_may_differ():
    assert "Test card: H100, the same as yours" in read(page("compare", device=["H100", "RTX 4090"])).folds


def test_a_table_that_no_compared_device_has_offers_the_others():
    shown = read(page("compare", kernel="Xgemm", precision="16"))
    assert shown.verdict.startswith("None of these devices has an entry")
    assert "Show all kernels and precisions" in shown.links


def test_the_next_step_measures_the_visitors_own_card_in_the_chosen_kernel():
    link = read(page("compare", device=["Tesla T4", "RTX 4090"], table="Xdot 32")).links["measure Tesla T4"]
    assert all(part in link for part in ("device=Tesla+T4", "view=measure", "kernel=Xdot", "precision=32"))


def test_a_risk_stands_out_in_the_precision_that_it_applies_to():
    for query in ({"table": "Xgemm 64"}, {"view": "parameters"}):
        assert "GEMMBATCHED" in read(page("compare", **query)).folds["⚠ CLBlast bug: 6 routines can give wrong results"]
