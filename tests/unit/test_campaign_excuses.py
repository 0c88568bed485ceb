"""The campaign excuses a missing order only for the edits that the limits of the claim name."""

import pytest

from chaos.checker import is_in_no_window_yet
from chaos.history import ABSENT, Version
from sandbox.erp.contract import stamp

SWEPT = 1_800_000_000
POLLED = SWEPT + 19


@pytest.mark.parametrize(
    ("modified", "lateness", "is_excused"),
    [
        (POLLED + 1, 0, True),
        (POLLED, 0, False),
        (SWEPT + 1, 1, False),
        (SWEPT + 1, 9, True),
        (SWEPT, 9, False),
    ],
)
def test_an_edit_is_excused_until_a_poll_or_the_sweep_could_see_it(modified, lateness, is_excused):
    edit = Version(ABSENT, stamp(modified), stamp(modified + lateness))
    assert is_in_no_window_yet(edit, swept=stamp(SWEPT), polled=stamp(POLLED)) == is_excused
