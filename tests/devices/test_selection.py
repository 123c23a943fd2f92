"""Which rows go into generated code, and which step follows a lookup."""

import pandas as pd
import pytest

from tunescope.devices import selection
from tunescope.devices.lookup import NextStep, next_step

CANDIDATES = pd.DataFrame(
    [
        ("Xaxpy", 1, "WGS=64", "measured", "n=1000"),
        ("Xaxpy", 1, "WGS=32", "measured", "n=10"),
        ("Xdot", 1, "WGS1=64", "inferred", ""),
    ],
    columns=["kernel", "rank", "parameters", "evidence", "problem"],
).assign(precision=32, is_current=False, is_held_back=False)
CURRENT = pd.DataFrame([{"kernel": "Xaxpy", "precision": 32, "parameters": "WGS=128", "problem": ""}])


def test_by_default_each_table_has_its_first_candidate():
    chosen = selection.select(CANDIDATES, CURRENT)
    assert chosen.rows["parameters"].tolist() == ["WGS=64", "WGS1=64"]
    assert chosen.has_guesses and not chosen.has_conflict
    assert selection.verdict([chosen], "X") == "This code applies 2 sets of parameters to X: 1 measured and 1 guessed."
    assert chosen.only_measured().rows["parameters"].tolist() == ["WGS=64"]


def test_rows_are_picked_by_name_in_the_order_given():
    chosen = selection.select(CANDIDATES, CURRENT, ["Xaxpy 32 current", "Xaxpy 32 #1 at n=10"])
    assert chosen.rows["parameters"].tolist() == ["WGS=128", "WGS=32"]
    assert chosen.has_conflict and not chosen.has_guesses


@pytest.mark.parametrize(
    ("measured_ms", "answered_by", "step"),
    [
        (2.0, "card", NextStep.APPLY),
        (1.0, "global default", NextStep.MEASURE_MORE),
        (float("nan"), "card", NextStep.MEASURE_TUNED),
        (float("nan"), "global default", NextStep.MEASURE_UNTUNED),
    ],
)
def test_the_next_step_follows_from_what_was_measured_and_tuned(measured_ms, answered_by, step):
    rows = pd.DataFrame([{"measured_ms": measured_ms, "best_ms": 1.0, "answered_by": answered_by, "device": "card"}])
    assert next_step(rows) is step
