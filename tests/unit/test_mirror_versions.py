"""The one integer that stands for a document's version in the mirror."""

from hypothesis import given
from hypothesis import strategies as st

from core.model.orders import Version
from core.times import to_text
from ops.mirror.versions import as_integer
from tests.support.records import TEN, order, trade

DAY = 86400 * 10**6


def fetched(second, later):
    return Version(to_text(second), second * 10**6 + later)


@given(st.lists(st.tuples(st.integers(TEN, TEN + 2), st.integers(-600 * 10**6, 10_000 * DAY)), min_size=2))
def test_it_never_sorts_against_the_version(readings):
    numbers = [as_integer(version) for version in sorted(fetched(*one) for one in readings)]
    assert numbers == sorted(numbers)


@given(st.integers(0, DAY))
def test_fetches_of_one_day_that_are_5_ms_apart_differ_even_if_the_first_is_erased(later):
    first = fetched(TEN, later)
    assert as_integer(first) < as_integer(first, erased=True) < as_integer(fetched(TEN, later + 5000))


def test_imports_come_first_and_any_time_fits_63_bits():
    imports = [order(trade(1), at).imported().version for at in (TEN, TEN + 1)]
    versions = [*imports, Version("1900-01-01 00:00:00", 0), fetched(TEN, 0), Version("9999-12-31 23:59:59", 2**62)]
    numbers = [0, *(as_integer(version, erased=True) for version in versions), 2**63]
    assert numbers == sorted(set(numbers))
