import pandas as pd
import pytest

from dashboard.ui.fitting import LINE, ROOM, fit


def fitted(buttons=(), **columns):
    return fit(pd.DataFrame(columns), {name: name for name in columns}, buttons)


@pytest.mark.parametrize("texts", [["a few words"], [None, "a few words"], pd.Series([], dtype=str), ["x" * 500]])
def test_what_fits_or_cannot_wrap_is_left_to_the_grid(texts):
    assert fitted(text=texts) == ({}, LINE)


def test_longer_texts_get_more_lines_within_the_window():
    found = [fitted(n=[1], a=["word " * words], b=["word " * words]) for words in (20, 32, 500)]
    assert [one.row_pixels for one in found] == [61, 71, 90]
    assert all(ROOM - 5 < sum(one.widths.values()) <= ROOM for one in found)


def test_a_button_keeps_its_whole_width():
    widths = fitted(["name"], name=["word " * 12], text=["word " * 40]).widths
    assert widths["name"] > fitted(name=["word " * 12], text=["word " * 40]).widths["name"]
