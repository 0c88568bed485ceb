"""Windows that resist: how soon live reading leaves them, and what finishing them costs."""

import random

import pytest

from core.times import Window, without
from producer.windows.reader import Effort
from sandbox.erp.contract import TRADE
from sandbox.erp.server import Reply
from tests.support.reading import read
from tests.support.records import HOUR, TEN, place, place_trades, trade

SECOND = Window(TEN + 5, TEN + 5)
BRIEF = Effort.brief(55)


def crowd(erp, orders, shops=5, warehouses=4):
    rng = random.Random(1)
    for number in range(1, orders + 1):
        codes = {"shop_no": f"S{rng.randrange(shops)}", "warehouse_no": f"W{rng.randrange(warehouses)}"}
        place(erp, trade(number, (), **codes), SECOND.start)
    return set(range(1, orders + 1))


@pytest.mark.parametrize("sort", ["id", "modified"])
@pytest.mark.parametrize("end_time", ["inclusive", "exclusive"])
def test_live_reading_leaves_only_the_crowded_second_and_soon(erp, sort, end_time):
    erp.quirks.sort, erp.quirks.end_time = sort, end_time
    crowd(erp, 400)
    others = place_trades(erp, [TEN + second for second in range(10) if second != 5], first_id=1000)
    delivered, unproven = read(erp, Window(TEN, TEN + 9), effort=BRIEF, page_size=10)
    assert (others - set(delivered), unproven) == (set(), [SECOND])
    assert len(erp.calls) <= 12


def test_shuffled_ties_are_gathered_shop_by_shop_in_few_calls(erp):
    ids = crowd(erp, 800)
    delivered, unproven = read(erp, SECOND, page_size=20)
    assert (set(delivered), unproven) == (ids, [])
    assert len(erp.calls) <= 4.5 * 40


def test_a_small_shop_that_no_sample_shows_is_asked_for_by_its_code(erp):
    ids = crowd(erp, 800, shops=20, warehouses=1)
    place(erp, trade(999, (), shop_no="rare", warehouse_no="W0"), SECOND.start)
    delivered, unproven = read(erp, SECOND, page_size=20, known_codes=lambda _: ["closed", "rare"])
    assert (set(delivered), unproven) == (ids | {999}, [])
    assert [call.parameters.get("shop_no") for call in erp.calls].count("rare") == 1


@pytest.mark.parametrize("trouble", ["ignored", "refused", "answered with nothing"])
def test_a_filter_that_does_not_work_costs_calls_and_no_order(erp, trouble):
    def spoil(call):
        if not call.parameters.keys() & {"shop_no", "warehouse_no"}:
            return None
        if trouble == "refused":
            return Reply.of({"response": {"errorcode": 2310, "message": "店铺不存在"}})
        plain = {name: value for name, value in call.parameters.items() if name not in ("shop_no", "warehouse_no")}
        result = erp.queries.answer("qimen", TRADE, plain) if trouble == "ignored" else {"total_count": 0}
        return Reply.of({"response": {"errorcode": 0} | result})

    ids, erp.intercept = crowd(erp, 200), spoil
    delivered, unproven = read(erp, SECOND, page_size=20)
    assert (set(delivered), unproven) == (ids, [])


def test_gathering_stays_within_the_users_filter(erp):
    crowd(erp, 500)
    wanted = {entry.id for entry in erp.books.entries(TRADE) if entry.record["shop_no"] in ("S0", "S1")}
    delivered, unproven = read(erp, SECOND, page_size=20, shop_no="S0,S1", known_codes=lambda _: ["S2"])
    assert (set(delivered), unproven) == (wanted, [])


def test_a_crowd_whose_count_stops_at_a_limit_is_not_called_proven(erp):
    crowd(erp, 300)
    erp.quirks.count_cap = 100
    assert read(erp, SECOND, page_size=20)[1] == [SECOND]


@pytest.mark.parametrize("every", [1000, 3])
def test_rows_that_are_counted_and_never_sent_cost_live_reading_three_times_the_calls(erp, every):
    ids = place_trades(erp, [TEN + 3 * number for number in range(1000)])
    erp.quirks.never_sent = tuple(f"JY{number}" for number in ids if number % every == 500 % every)
    delivered, unproven = read(erp, HOUR.first(3599), effort=BRIEF)
    assert all(any(TEN + 3 * (number - 1) in window for window in unproven) for number in ids - set(delivered))
    assert unproven
    assert len(erp.calls) <= (30 if every == 1000 else 45)  # pages that come a third empty look like a lower cap


@pytest.mark.parametrize(
    ("holes", "parts"),
    [([], [(1, 9)]), ([(0, 20)], []), ([(6, 7), (3, 4), (4, 4)], [(1, 2), (5, 5), (8, 9)]), ([(9, 30)], [(1, 8)])],
)
def test_a_window_without_its_holes(holes, parts):
    assert without(Window(1, 9), [Window(*hole) for hole in holes]) == [Window(*part) for part in parts]
