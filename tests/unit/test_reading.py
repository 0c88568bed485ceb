"""Windows against the simulated ERP, with each of its switches both ways."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.errors import Failure
from core.times import Window
from producer.windows.proof import Opening, Proof, cut
from producer.windows.sizing import Traffic, cheapest_span
from sandbox.erp.books import Entry
from sandbox.erp.contract import TRADE, stamp
from sandbox.erp.server import Reply
from schemas.streams.transfers import TRANSFERS
from tests.support.reading import read
from tests.support.records import HOUR, ONE_WINDOW, TEN, place, place_trades, trade, transfer

SORTS = ["id", "id_descending", "modified", "modified_descending"]


def edit_between_pages(erp, seed, edits, calls):
    """Before each of so many calls but the first, some orders are edited, and so leave the hour."""
    rng = random.Random(seed)

    def edit(call):
        inside = erp.books.modified_between(TRADE, HOUR.start, HOUR.end)
        for entry in rng.sample(inside, min(edits, len(inside))) if 1 < len(erp.calls) <= calls else ():
            erp.books.save(TRADE, entry.record)

    erp.intercept = edit


def still_inside(erp):
    return {entry.id for entry in erp.books.modified_between(TRADE, HOUR.start, HOUR.end)}


@pytest.mark.parametrize("sort", SORTS)
@pytest.mark.parametrize("seed", range(5))
def test_no_order_is_skipped_while_others_are_edited_between_pages(erp, sort, seed):
    erp.quirks.sort = sort
    rng = random.Random(seed)
    place_trades(erp, [TEN + rng.randrange(60) * 60 for _ in range(300)])  # five tie in an average second
    edit_between_pages(erp, seed, edits=2, calls=60)
    delivered, unproven = read(erp, page_size=20)
    assert still_inside(erp) <= set(delivered)
    assert unproven == []


def test_an_order_that_left_after_being_read_does_not_hide_a_skipped_one(erp):
    """Forward paging reads 1 and 2, loses 1, reads 4, and a recount of three then looks right."""
    erp.quirks.sort = "id"
    place_trades(erp, [TEN, TEN + 1, TEN + 2, TEN + 3])
    erp.intercept = lambda call: erp.books.save(TRADE, trade(1)) if len(erp.calls) == 2 else None
    assert {2, 3, 4} <= set(read(erp, page_size=2)[0])


@pytest.mark.parametrize("refused", [True, False])
@pytest.mark.parametrize("window", [HOUR, Window(TEN, TEN), Window(TEN, TEN + 1), Window(TEN, TEN + 3600)], ids=str)
def test_both_ends_are_included_and_their_neighbours_are_not(erp, refused, window):
    erp.quirks.equal_bounds_refused = refused
    place_trades(erp, [window.start - 1, window.start, window.end, window.end + 1])
    assert sorted(read(erp, window)[0]) == [2, 3]


@pytest.mark.parametrize("limit", [3600, 600])
def test_a_long_range_is_cut_to_the_erps_limit_with_no_gap_or_overlap(erp, limit):
    erp.quirks.trade_window_seconds = limit
    ids = place_trades(erp, [TEN + step * 150 + side for step in range(1, 72) for side in (-1, 0)])
    assert sorted(read(erp, Window(TEN, TEN + 3 * 3600 - 1))[0]) == sorted(ids)


def test_a_quiet_range_takes_the_fewest_calls_that_the_limits_allow(erp):
    erp.quirks.sort = "id"
    place_trades(erp, [TEN + n for n in range(250)])
    read(erp, Window(TEN, TEN + 3 * 3599 - 1))
    assert len(erp.calls) == 3 + 1 + 1


def test_the_extra_second_is_no_longer_asked_for_once_three_rows_show_that_the_end_is_included(erp):
    ends = [TEN + 3599 * n for n in (1, 2, 3, 4)]
    place_trades(erp, ends[:3])
    assert read(erp, Window(TEN, ends[3]))[0] == [1, 2, 3]
    assert [call.parameters["end_time"] for call in erp.calls] == [*map(stamp, ends)]


def test_one_edit_in_a_small_window_costs_one_more_pass(erp):
    erp.quirks.sort = "id"
    place_trades(erp, [TEN + n // 15 for n in range(60)])
    erp.intercept = lambda call: erp.books.save(TRADE, trade(50)) if len(erp.calls) == 2 else None
    delivered, unproven = read(erp, ONE_WINDOW, page_size=20)
    assert (set(delivered), unproven, len(erp.calls)) == (still_inside(erp), [], 3 + 3)


@pytest.mark.parametrize("tied", [TEN + 19, ONE_WINDOW.end])
def test_a_tie_across_a_page_break_costs_a_call_for_its_second_and_not_for_the_window(erp, tied):
    before = 19 if tied < ONE_WINDOW.end else 99
    ids = place_trades(erp, [TEN + n for n in range(before)] + [tied] * 2 + [TEN + 50 + n for n in range(99 - before)])

    def flip_ties_after_the_first_call(entries):
        return sorted(entries, key=lambda e: (e.modified, e.id if len(erp.calls) in first else -e.id))

    first = (1, 7) if tied < ONE_WINDOW.end else (2,)  # the calls for one side of the break
    erp.queries._sorted = flip_ties_after_the_first_call
    delivered, unproven = read(erp, ONE_WINDOW, page_size=20)
    assert (sorted(delivered), unproven, len(erp.calls)) == (sorted(ids), [], 6 + 1 + 1)


def test_a_late_row_does_not_stand_in_for_one_that_a_tie_displaced(erp):
    place_trades(erp, [TEN + 1, TEN + 2, TEN + 2, TEN + 3])
    erp.queries._sorted = lambda entries: sorted(
        entries, key=lambda e: (e.modified, -e.id if len(erp.calls) == 2 else e.id)
    )
    erp.intercept = lambda call: place(erp, trade(9), TEN) if len(erp.calls) == 3 else None
    delivered, unproven = read(erp, page_size=2)
    assert (sorted(delivered), unproven) == ([1, 2, 3, 4, 9], [])


def test_an_erp_that_keeps_no_order_at_all_is_read_in_slices_and_not_second_by_second(erp):
    ids, rng = place_trades(erp, range(TEN, TEN + 1000)), random.Random(1)
    erp.queries._sorted = lambda entries: rng.sample(entries, len(entries))
    delivered, unproven = read(erp)
    assert (sorted(delivered), unproven) == (sorted(ids), [])
    assert len(erp.calls) < 60


def test_a_query_may_stay_idle_for_ever_beside_a_busy_one():
    busy, idle, window = Traffic(), Traffic(), Window(1, 10)
    busy.note(window, Opening([], 50, 100), Proof(None, None))
    for number in range(1600):
        idle.note(window, Opening([], int(number == 0), 100), Proof(None, None))
        if number > 1400:
            assert idle.expected_calls(20) == 1
    assert cheapest_span([busy, idle], 3600) > 600


def spans_after(*windows):
    """Each is its seconds, its orders, and whether it fell short."""
    traffic = Traffic()
    for seconds, orders, fell_short in windows:
        traffic.note(Window(1, seconds), Opening([], orders, 100), Proof(None, None, fell_short=fell_short))
    return cheapest_span([traffic], 3600)


def test_windows_are_long_in_a_calm_and_fill_few_pages_well_among_edits():
    assert spans_after((3600, 0, False)) == spans_after((3600, 500, False)) == 3600
    assert 30 <= spans_after((10, 600, False)) <= 67
    assert spans_after((10, 600, True)) == 3  # 180 orders in two pages; one second would have to borrow another
    assert spans_after((100, 1000, True)) in (8, 9)
    assert spans_after(*[(60, 3600, False)] * 50, *[(10, 600, True)] * 8) <= 10


@pytest.mark.parametrize("gateway", ["qimen", "direct"])
@pytest.mark.parametrize("orders", [0, 1, 40, 99, 100, 101, 250])
@pytest.mark.parametrize(
    "switches",
    [
        {},
        {"total_count": "every_page", "count_as_text": True, "empty_list": "null"},
        {"total_count": "zero_on_last_page", "empty_list": "empty", "qimen_integers_as_numbers": False},
        {"trade_page_cap": 40, "oversized_page": "refused", "date_header": False},
        {"trade_page_cap": 40, "oversized_page": "shortened"},
        {"trade_page_cap": 40, "oversized_page": "shortened", "total_count": "zero_on_last_page"},
    ],
    ids=lambda switches: ",".join(map(str, switches.values())),
)
def test_every_order_is_read_once_however_the_erp_counts_and_caps(erp, gateway, orders, switches):
    for name, value in switches.items():
        setattr(erp.quirks, name, value)
    ids = place_trades(erp, [TEN + n // 3 for n in range(orders)])
    delivered, unproven = read(erp, gateway=gateway)
    assert (sorted(delivered), unproven) == (sorted(ids), [])


@pytest.mark.parametrize("cap", [30, 100])
@pytest.mark.parametrize("oversized", ["refused", "shortened"])
def test_transfers_are_read_whichever_page_cap_holds(erp, cap, oversized):
    erp.quirks.transfer_page_cap, erp.quirks.oversized_page = cap, oversized
    for number in range(1, 121):
        place(erp, transfer(number), TEN + number * 86400)
    delivered, _ = read(erp, Window(TEN, TEN + 121 * 86400), TRANSFERS, page_size=100)
    assert sorted(delivered) == list(range(1, 121))


@pytest.mark.parametrize("sort", SORTS)
def test_a_bulk_approval_of_several_pages_in_one_second_is_gathered(erp, sort):
    erp.quirks.sort = sort
    ids = place_trades(erp, [TEN + 5] * 45 + [TEN + 4, TEN + 6])
    delivered, unproven = read(erp, page_size=20)
    assert (sorted(delivered), unproven) == (sorted(ids), [])


def test_a_second_whose_rows_never_all_come_is_unproven_and_the_rest_is_not(erp):
    ids = place_trades(erp, [TEN + 500] * 30 + [TEN, TEN + 900])
    answer = erp.queries.answer

    def withhold_order_7(*query):
        result = answer(*query)
        return result | {"trades": [record for record in result.get("trades", []) if record["trade_id"] != 7]}

    erp.queries.answer = withhold_order_7
    delivered, unproven = read(erp, page_size=20)
    assert set(delivered) == ids - {7}
    assert any(TEN + 500 in window for window in unproven)
    assert not any(TEN in window or TEN + 900 in window for window in unproven)


def test_a_count_with_no_rows_is_not_an_empty_window(erp):
    erp.intercept = lambda call: Reply.of({"response": {"errorcode": 0, "total_count": 3}})
    assert read(erp, ONE_WINDOW) == ([], [ONE_WINDOW])


def test_a_full_page_with_no_count_is_an_error(erp):
    rows = [trade(n, modified=stamp(TEN)) for n in range(1, 101)]
    erp.intercept = lambda call: Reply.of({"response": {"errorcode": 0, "trades": rows}})
    with pytest.raises(Failure, match="no total_count"):
        read(erp)


def test_an_absurd_count_is_named_and_not_paged_through(erp):
    body = {"errorcode": 0, "total_count": 2**31 - 1, "trades": [trade(1, modified=stamp(TEN))]}
    erp.intercept = lambda call: Reply.of({"response": body})
    with pytest.raises(Failure, match="2,147,483,647 orders"):
        read(erp)
    assert len(erp.calls) == 2


def test_records_with_no_id_count_by_their_content(erp):
    for number, remark in enumerate(["a", "a", "b"]):
        erp.books.plant(TRADE, Entry(number, TEN, {"cs_remark": remark, "goods_list": []}))
    delivered, unproven = read(erp, ONE_WINDOW)
    assert (len(delivered), unproven, len(erp.calls)) == (3, [], 1)


def test_shop_codes_go_twenty_to_a_call_but_not_to_the_archive(erp):
    def asked(**settings):
        erp.calls.clear()
        assert sorted(read(erp, ONE_WINDOW, **settings)[0]) == [1, 2]
        return [call.parameters.get("shop_no") or call.parameters["shop_nos"].split(",") for call in erp.calls]

    for number, shop in enumerate(["A", "自营", "C"], start=1):
        place(erp, trade(number, shop_no=shop))
    codes = ["A", *map(str, range(19)), "自营"]
    assert asked(shop_no=codes) == [codes[:20], "自营"]
    assert asked(shop_no="A，自营", archive=True) == [["A", "自营"], "A", "自营"]
    assert asked(shop_no="A，自营", filter_codes_per_call=1) == ["A", "自营"]


def test_a_transfer_that_matches_both_warehouse_lists_is_delivered_once(erp):
    for number, (source, target) in enumerate(["AB", "AC", "CB", "CD"], start=1):
        place(erp, transfer(number, from_warehouse_no=source, to_warehouse_no=target))
    assert sorted(read(erp, stream=TRANSFERS, from_warehouse_no="A", to_warehouse_no="B")[0]) == [1, 2, 3]


@pytest.mark.parametrize("gateway", ["qimen", "direct"])
def test_an_account_that_refuses_unfiltered_transfers_is_told_the_setting(erp, gateway):
    erp.quirks.unfiltered_transfers_refused = True
    place(erp, transfer(1, from_warehouse_no="A"))
    with pytest.raises(Failure, match="WDTSYNC_TRANSFERS_FROM_WAREHOUSE_NO"):
        read(erp, stream=TRANSFERS, gateway=gateway)
    assert read(erp, stream=TRANSFERS, gateway=gateway, from_warehouse_no="A")[0] == [1]


@given(st.lists(st.integers(0, 30)), st.integers(1, 6))
def test_slices_cover_their_window_and_fit_a_page_unless_they_are_one_second(seconds, capacity):
    slices = cut(Window(0, 30), seconds, capacity)
    assert [second for part in slices for second in range(part.start, part.end + 1)] == list(range(31))
    assert all(part.seconds == 1 or sum(second in part for second in seconds) <= capacity for part in slices)
