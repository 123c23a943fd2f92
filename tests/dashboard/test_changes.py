"""What the Changes page renders: its verdict, folds, chart and cells."""

import json
import re
from collections import Counter

import pytest

from etl.clblast.kernels import table_label
from etl.wording import speed_change
from tests.conftest import answer, h100_times, page
from tests.dashboard.reading import read

H100, RTX, RADEON = (
    "NVIDIA H100 80GB HBM3 [SM9.0]",
    "NVIDIA GeForce RTX 5070 Ti [SM12.0]",
    "AMD Radeon RX 6900 XT [gfx1030]",
)


def bars(app):
    """Maps the label of each bar of the first chart to its count in each series."""
    figure = json.loads(app.get("plotly_chart")[0].proto.spec)
    labels = [re.sub("<[^>]*>", "", tick.replace("<br>", " ")) for tick in figure["layout"]["yaxis"]["ticktext"]]
    series = [trace for trace in figure["data"] if "name" in trace]
    return {
        label: {trace["name"]: trace["x"][place] for trace in series if trace["x"][place]}
        for place, label in enumerate(labels)
    }


def outcomes(rows):
    """Counts the rows of a command's CSV as the chart should, without any of the page's code."""

    def outcome(speedup):
        if not speedup:
            return "Not timed"
        ratio = float(speedup)
        return "Faster on an H100" if ratio > 1.1 else "Slower on an H100" if ratio < 1 / 1.1 else "Within noise"

    return Counter(outcome(row["reference_speedup"]) for row in rows)


def upgrade_of(card):
    return [
        row for row in answer("lookup", "--device", card, "--since", "1.6.3") if row["is_tuned_precision"] == "true"
    ]


def test_two_versions_counts_each_vendors_changes_as_faster_slower_or_not_timed():
    app, changed = page("changes"), [row for row in answer("diff", "1.6.3", "1.7.0") if row["change"] == "changed"]
    assert read(app).verdict == (
        "Check before going from 1.6.3 to 1.7.0: some devices newly risk wrong results, and speed is mixed on an H100."
    )
    assert "known bugs make calls such as row-major transposed GEMV return wrong values" in read(app).prose
    assert [label for label in bars(app) if "⚠" not in label] == ["Global default"]
    assert [bars(app)["⚠ New risk · NVIDIA"][f"{name} on an H100"] for name in ("Faster", "Slower")] == [44, 41]
    for vendor in ("NVIDIA", "AMD"):
        assert bars(app)[f"⚠ New risk · {vendor}"] == outcomes(row for row in changed if row["vendor"] == vendor)
    assert "won when it was tuned on that device" in read(app).folds["Timed on an H100. Your card may differ."]
    assert read(app).rows[1][2:4] == ["not timed", "⚠ new"]


@pytest.mark.parametrize("part", ["defaults", "retuned", "devices", "affected", "all"])
def test_every_list_of_two_versions_has_rows_and_sorts(part):
    app = page("changes", show=part, sort="-risk")
    assert len(read(app).rows) > 30
    assert "Risk of wrong results ↓" in read(app).rows[0]
    assert not app.dataframe


def test_a_list_of_changes_starts_with_its_first_rows_and_shows_the_rest_on_request():
    moved = [
        row
        for row in answer("diff", "1.6.3", "1.7.0")
        if (row["change"], row["vendor"], row["device"]) == ("changed", "NVIDIA", "default")
    ]
    first, whole = (read(page("changes", vendor="NVIDIA", **more)) for more in ({}, {"rows": "all"}))
    assert f"the first 30 of {len(moved)} rows" in first.text
    assert len(whole.rows) == 1 + len(moved)
    assert first.rows[1:] == whole.rows[1:31]


def test_a_listed_device_has_the_same_counts_as_its_own_upgrade():
    counts = outcomes(upgrade_of(RTX))
    row = read(page("changes", show="devices")).row("NVIDIA GeForce RTX 5070 Ti", "SM12.0", "added")
    names = ["Faster on an H100", "Slower on an H100", "Within noise", "Not timed"]
    assert row[:5] == [*(str(counts[name]) for name in names), "⚠ new"]


def test_our_cards_has_a_bar_and_a_risk_for_each_card():
    app = page("changes", view="cards", card=[RTX, H100, RADEON])
    assert bars(app) == {
        f"{RTX} ⚠ New risk of wrong results": outcomes(upgrade_of(RTX)),
        H100: outcomes(upgrade_of(H100)),
        f"{RADEON} ⚠ Risk of wrong results, not new": {},
    }
    assert read(app).verdict.startswith("From 1.6.3 to 1.7.0, 2 of 3 cards get 66 changes: 21 faster, 13 slower")
    risks = read(app).folds["⚠ New risk of wrong results (1 card)"]
    assert re.search(r"New in 1.7.0: [^.]* on NVIDIA GeForce RTX 5070 Ti", risks)
    assert re.search(r"Already in 1.6.3: [^.]* on AMD Radeon RX 6900 XT", risks)


def test_a_risk_that_is_gone_is_no_warning():
    folds = read(
        page("changes", view="upgrade", device=RTX, version="1.6.3", kernel="Xgemm", **{"from": "1.7.0"})
    ).folds
    assert any(title.endswith(("is gone", "partly gone")) for title in folds)
    assert "⚠ Risk of wrong results is gone" not in folds


def test_one_device_lists_its_slowest_change_first_with_the_references_time():
    app = page("changes", view="upgrade", device="H100")
    slowest = min(
        (row for row in upgrade_of(H100) if row["reference_speedup"]), key=lambda row: row["reference_speedup"]
    )
    times = h100_times(slowest["kernel"], int(slowest["precision"]))
    header, first, *others = read(app).rows
    assert header == ["Kernel and precision", "New against old, on an H100", "What changes", "Cause"]
    assert first == [
        table_label(slowest["kernel"], int(slowest["precision"])),
        speed_change(times[slowest["after"]] / times[slowest["before"]]),
        slowest["difference"],
        "default moved",
    ]
    assert f"kernel={slowest['kernel']}" in read(app).links[slowest["difference"]]
    # The verdict, the chart and the table count the same rows.
    counted = 1 + sum(row[1] != "not counted" for row in others)
    assert f"gets {counted} changes" in read(app).verdict
    assert sum(sum(counts.values()) for counts in bars(app).values()) == counted


def test_one_kernel_has_a_column_for_each_parameter():
    shown = read(page("changes", view="upgrade", device="H100", kernel="Xger", precision="6464"))
    assert shown.rows[0][:5] == ["Precision", "New against old, on an H100", "WGS1", "WGS2", "WPT"]
    assert shown.row("complex double", "21% slower")[1:3] == ["8 (was 16)", "2 (was 1)"]
    assert shown.marked == ["8", "2"]


def test_another_vendors_card_is_not_timed_and_is_offered_the_times():
    query = {"view": "upgrade", "device": "RX 6800", "from": "1.5.3"}
    app = page("changes", **query)
    assert read(app).verdict.endswith("none timed.")
    assert {name for counts in bars(app).values() for name in counts} == {"Not timed"}
    assert "reference=h100-reference" in read(app).links["Show the times on an H100 for every vendor"]
    assert "on an H100" in read(page("changes", **query, reference="h100-reference")).verdict


def test_an_upgrade_that_changes_nothing_offers_a_wider_one():
    assert "from=1.5.3" in read(page("changes", view="upgrade", device=RADEON)).links["Compare with 1.5.3 instead"]
    assert "Clear the filters" in read(page("changes", view="cards", card=H100, kernel="Invert")).links


def test_the_timeline_has_a_bar_for_each_release():
    app = page("changes", view="timeline")
    assert "changed on 2 occasions, with 57 changes in all" in read(app).verdict
    assert list(bars(app)) == ["1.7.0", "1.6.3", "1.5.3"]
    assert bars(app)["1.7.0"] == outcomes(upgrade_of(H100))
    assert read(app).rows[1][1:5] == ["1.7.0", "2026-03-30", "changed", "21% slower"]


def test_two_versions_leads_to_the_visitors_own_device_without_the_vendor_filter():
    link = read(page("changes", vendor="AMD", **{"from": "1.5.3"})).links["check whether your device is affected"]
    assert "view=upgrade" in link
    assert "from=1.5.3" in link
    assert "vendor" not in link


def test_the_headline_claims_no_speed_or_risk_that_the_filtered_rows_lack():
    verdict = read(page("changes", vendor="AMD", kernel="Xdot")).verdict
    assert verdict.endswith("none timed.") and "mixed" not in verdict and "wrong results" not in verdict
