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


def test_a_figure_of_several_rounds_shows_its_median_and_its_range():
    assert Figure("a", [1, 9, 3], "{}x").row() == ["a", "3x (1x to 9x)"]
    assert Figure("b", [4], "{} s").row() == ["b", "4 s"]
