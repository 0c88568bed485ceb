"""How the benchmark works out its figures."""

import pytest

from benchmarks.quiet import fewest_calls
from benchmarks.report import Figure


@pytest.mark.parametrize(
    ("seconds", "hours", "calls"),
    [([], 3, 3), (range(250), 1, 3), (range(250), 3, 5), (range(0, 7200, 24), 2, 3), ([5] * 201, 1, 3)],
)
def test_the_fewest_calls_heed_both_limits(seconds, hours, calls):
    assert fewest_calls(seconds, 0, hours * 3600) == calls


def test_a_figure_is_judged_by_its_median_in_the_right_direction():
    assert Figure("a", [1, 3, 9], "{}x", 3, 5).row() == ["a", "3x (1x to 9x)", "3x: met", "5x: **missed**"]
    assert Figure("b", [4], "{} s", 20, 3, less_is_better=True).row() == ["b", "4 s", "20 s: met", "3 s: **missed**"]
