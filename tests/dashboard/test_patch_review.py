"""What the Patch review page renders: its verdict, folds, chart and cells."""

import pytest

from dashboard.ui.link import pack
from etl.clblast.names import precision_words
from etl.records import Device, parse_parameters
from tests.conftest import answer, page, words
from tests.dashboard.reading import figure, read
from tests.dashboard.test_changes import bars
from tests.review.test_review import NEW, patch
from tests.samples import ENTRIES, table_text
from tunescope.core import catalog


def reviewed(shared, name, **query):
    return page("review", patch=pack((shared / "upstream/patches" / name).read_text()), **query)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("tesla-p100.patch", "new-defaults"),
        ("tesla-p100.patch", "entries"),
        ("tesla-t4.txt", "entries"),
        ("gemm-routine.txt", "new-defaults"),
        ("gemm-routine.txt", "entries"),
    ],
)
def test_new_rows_show_their_values_and_mark_only_those_that_differ_from_before(name, kind, shared):
    rows = answer("review", shared / "upstream/patches" / name)
    added = [row for row in rows if row["change"] == "added" and (row["device"] == "default") == (kind != "entries")]
    shown, marked = read(reviewed(shared, name, show=kind)), 0
    for row in added:
        new, old = parse_parameters(row["after"]), parse_parameters(row["used_before"])
        owner = Device(row["vendor"], row["device_type"], row["architecture"], row["device"])
        values = [str(value) if old[key] == value else f"{value} (was {old[key]})" for key, value in new.items()]
        start = [catalog.label(owner), precision_words(int(row["precision"]))]
        assert values in [cells[3:-1] for cells in shown.rows if cells[:2] == start]
        assert shown.rows[0][3:-1] == list(new)
        marked += sum(old[key] != value for key, value in new.items())
    assert added
    assert len(shown.marked) == marked


def test_the_first_table_has_every_change_with_its_time(shared):
    app = reviewed(shared, "tesla-t4.txt")
    shown = read(app)
    assert shown.verdict == "No check fails on 5 changes: 2 faster on an H100, 3 with the same values."
    assert bars(app) == {
        "Defaults that move": {"Faster on an H100": 1},
        "New device entries": {"Faster on an H100": 1, "Same values as before": 3},
    }
    assert shown.rows[1] == ["Tesla T4", "Matrix × vector (XgemvFast), single", "added", "18% faster", "WGS2 64→128"]
    assert shown.rows[3][3:] == ["same values", "nothing"]
    assert "the patch is merged, or out of date" in shown.folds["2 things to check"]
    assert "load the repository's history" in shown.folds["Assumes that it patches 1.5.3"]
    assert "--history" not in words(app)


def test_the_chart_says_which_kind_of_change_has_the_risks():
    labels = figure(page("review"))["layout"]["yaxis"]["ticktext"]
    assert [label for label in labels if "⚠" in label] == ["New device entries<br><b>⚠ 5 can give wrong results</b>"]


def test_the_example_leads_with_its_new_risks():
    shown = read(page("review", all="true"))
    assert shown.verdict == "Look before merging: 5 of 59 changes can give wrong results."
    assert "GEMMBATCHED" in shown.folds["⚠ New risk of wrong results (5 entries)"]
    assert [row[4] for row in shown.rows[1:7]] == ["⚠ new"] * 5 + [""]


def test_the_reason_for_a_failure_comes_before_the_changes():
    app = page("review", patch=pack(patch(table_text(), table_text(NEW)).replace("Params{ 512, 64", "Params{ 0, 64")))
    assert read(app).verdict == "Do not merge this patch as it is: it breaks a constraint."
    assert read(app).rows[1][-1].startswith("WGS1 must be at least 1")


def test_a_removed_entry_is_compared_with_the_default_that_replaces_it():
    text = patch(table_text(), table_text([ENTRIES[0], *ENTRIES[2:]]), context=20)
    shown = read(page("review", patch=pack(text), show="removed"))
    assert shown.row("Rocket Two", "single", "not timed")[:2] == ["128 (was 256)", "64 (was 32)"]


def test_a_patch_to_tvms_tags_has_its_table(shared):
    shown = read(reviewed(shared, "tvm-a6000.txt"))
    assert shown.verdict == "This patch changes no entry of CLBlast's tables, only 1 TVM tag."
    assert shown.rows[1][:3] == ["nvidia/rtx-a6000", "added", "SM8.6"]
