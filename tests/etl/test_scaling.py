"""Readers and name matchers make a number of function calls that is proportional to the size of their input."""

import pytest

from tests.repetitive_inputs import GROUPS
from tests.review.test_scaling import calls


@pytest.mark.parametrize("group", GROUPS)
def test_eight_times_the_input_causes_about_eight_times_the_calls(group):
    for case in GROUPS[group]:
        case.work(case.size // 128)()  # does the imports and compiles the patterns
        small, large = calls(case.work(case.size // 32)), calls(case.work(case.size // 4))
        # Quadratic work would make 64 times the calls. The constant allows for a path that only the larger input takes.
        assert large < 12 * small + 1000, case.description
