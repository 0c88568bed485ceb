"""Replies that do not fit their question, and windows that the ERP cannot answer."""

import json

import pytest

from core.errors import Failure, Unavailable
from core.times import Window, merge
from producer.windows import reader
from sandbox.erp.contract import stamp
from sandbox.erp.server import Reply
from schemas.streams.trades import TRADES
from schemas.streams.transfers import TRANSFERS
from tests.support.reading import client, fetch, read
from tests.support.records import HOUR, ONE_WINDOW, TEN, place, place_trades, trade, transfer

GATEWAYS = ["qimen", "direct"]
ODD_SECOND = TEN + 1234


def with_count(erp, count):
    answer = erp.queries.answer
    erp.queries.answer = lambda *query: (lambda r: r | {"total_count": count(r.get("total_count", 0))})(answer(*query))


@pytest.mark.parametrize("gateway", GATEWAYS)
@pytest.mark.parametrize("times", [1, 2, 3])
def test_a_bare_success_is_asked_again(erp, gateway, times):
    ids = place_trades(erp, [TEN + n for n in range(50)])
    erp.quirks.bare_replies = times
    delivered, unproven = read(erp, gateway=gateway)
    assert (set(delivered), unproven) == (ids, [])


def test_an_account_that_never_counts_an_empty_window_is_believed_the_second_time(erp):
    erp.quirks.empty_counted = False
    place_trades(erp, [TEN + 4000])
    assert read(erp, Window(TEN, TEN + 35_000)) == ([1], [])
    assert len(erp.calls) == 4 + 1 + 8 * 2


def test_an_account_that_counts_empty_windows_is_not_believed_when_it_stops(erp):
    place_trades(erp, [TEN + 4000])
    erp.intercept = lambda call: Reply.of({"response": {"errorcode": 0}}) if len(erp.calls) > 1 else None
    delivered, [unproven] = read(erp, Window(TEN, TEN + 7000))
    assert (delivered, TEN + 4000 in unproven) == ([], True)


@pytest.mark.parametrize("counts_empty_windows", [True, False])
@pytest.mark.parametrize("misfits", [1, 2])
@pytest.mark.parametrize("rows_left", [0, 1])
def test_a_reply_with_no_count_is_not_believed_after_one_that_did_not_fit(
    erp, counts_empty_windows, misfits, rows_left
):
    erp.quirks.empty_counted = counts_empty_windows
    place_trades(erp, [TEN + 1, TEN + 2, TEN + 3])
    asked = []

    def spoil(call):
        if call.parameters["start_time"] != stamp(TEN):
            return None
        asked.append(call)
        result = json.loads(erp.answer(call).body)["response"]
        if len(asked) > misfits:
            return Reply.of({"response": {"errorcode": 0, "trades": result["trades"][:rows_left]}})
        result["trades"][0]["modified"] = "2099-01-01 00:00:00"
        return Reply.of({"response": result})

    erp.intercept = spoil
    assert read(erp, ONE_WINDOW)[1] == [ONE_WINDOW]


def test_a_window_that_is_always_bare_is_unproven_on_an_account_that_counts_other_ones(erp):
    bare = Reply.of({"response": {"errorcode": 0}})
    erp.intercept = lambda call: bare if call.parameters["start_time"] == stamp(TEN) else None
    assert read(erp, ONE_WINDOW) == ([], [ONE_WINDOW])


def test_a_count_that_stops_at_a_silent_page_cap_is_read_past(erp):
    erp.quirks.oversized_page, erp.quirks.trade_page_cap, erp.quirks.count_cap = "shortened", 40, 40
    ids = place_trades(erp, [TEN + n for n in range(250)])
    assert set(read(erp)[0]) == ids


@pytest.mark.parametrize("sort", ["id", "modified"])
@pytest.mark.parametrize("cap", [100, 150, 200, 249])
def test_rows_beyond_the_count_are_read_and_proven_in_slices(erp, sort, cap):
    erp.quirks.sort, erp.quirks.count_cap = sort, cap
    ids = place_trades(erp, [TEN + n // 3 for n in range(250)])
    delivered, unproven = read(erp)
    assert (sorted(delivered), unproven) == (sorted(ids), [])


@pytest.mark.parametrize("seconds", [[TEN + n for n in range(250)], [TEN + 5] * 250], ids=["spread", "one second"])
def test_a_count_that_is_always_too_low_proves_nothing_and_every_row_is_kept(erp, seconds):
    erp.quirks.sort = "id"
    ids = place_trades(erp, seconds)
    with_count(erp, lambda total: total * 3 // 5)
    delivered, unproven = read(erp)
    assert set(delivered) == ids
    assert any(TEN + 5 in window for window in unproven)


@pytest.mark.parametrize("gateway", GATEWAYS)
def test_a_result_in_an_unknown_shape_is_an_error(erp, gateway):
    erp.quirks.result_under = "data"
    place(erp, trade(1))
    with pytest.raises(Failure, match=r"`data` and no `trades`.*WDTSYNC_TRADES_ENDPOINT"):
        read(erp, gateway=gateway)


@pytest.mark.parametrize("oddity", ["year_2099", "lines_as_text", "no_lines"])
@pytest.mark.parametrize("stands", [False, True])
def test_a_row_that_does_not_fit_is_asked_again_and_then_kept_with_no_claim(erp, oddity, stands):
    place(erp, trade(1, goods_type_count="1"))
    place(erp, trade(2))
    erp.quirks.oddity = oddity
    erp.intercept = lambda call: setattr(erp.quirks, "odd_order", "JY1" if stands or len(erp.calls) == 1 else None)
    delivered, unproven = read(erp, Window(TEN, TEN + 60))
    assert (sorted(delivered), unproven) == ([1, 2], [Window(TEN, TEN + 60)] * stands)
    assert len(erp.calls) == (3 if stands else 2)


@pytest.mark.parametrize("end_time", ["inclusive", "exclusive"])
@pytest.mark.parametrize("window", [HOUR, Window(TEN, TEN), Window(TEN, TEN + 2 * 3600 - 1)], ids=str)
def test_the_last_second_is_read_once_whether_or_not_the_erp_includes_it(erp, end_time, window):
    erp.quirks.end_time, erp.quirks.sort = end_time, "id"
    edges = [second for second in (TEN, TEN + 3598, TEN + 3599, TEN + 3600) if second in window]
    ids = place_trades(erp, [window.end] * 300 + edges)
    place_trades(erp, [window.start - 1, window.end + 1], first_id=1000)
    delivered, unproven = read(erp, window)
    assert (sorted(delivered), unproven) == (sorted(ids), [])


@pytest.mark.parametrize("gateway", GATEWAYS)
@pytest.mark.parametrize("oddity", ["busy", "unknown_code", "bad_escape", "oversized"])
def test_an_order_that_cannot_be_fetched_costs_only_its_second(erp, gateway, oddity):
    ids = place_trades(erp, [ODD_SECOND, ODD_SECOND - 1, ODD_SECOND + 1, *range(TEN, TEN + 3600, 30)])
    erp.quirks.odd_order, erp.quirks.oddity = "JY1", oddity
    delivered, unproven = read(erp, gateway=gateway, max_reply_mb=1)
    assert (set(delivered), unproven) == (ids - {1}, [Window(ODD_SECOND, ODD_SECOND)])
    assert len(erp.calls) < (200 if oddity == "oversized" else 50)


@pytest.mark.parametrize("oddity", ["bad_escape", "oversized"])
def test_the_other_orders_of_that_second_are_kept(erp, oddity):
    erp.quirks.sort, erp.quirks.odd_order, erp.quirks.oddity = "id", "JY1", oddity
    ids = place_trades(erp, [ODD_SECOND] * 4)
    delivered, [unproven] = read(erp, max_reply_mb=1)
    assert (set(delivered), ODD_SECOND in unproven, unproven.seconds <= 2) == (ids - {1}, True, True)


@pytest.mark.parametrize("status", [403, 502])
def test_a_proxys_error_is_blamed_on_one_order_only_once_it_has_lasted(erp, monkeypatch, status):
    ids = place_trades(erp, [ODD_SECOND, TEN, HOUR.end])
    erp.intercept = lambda call: Reply(b"", status) if b'"JY1"' in erp.answer(call).body else None
    with pytest.raises(Failure, match=f"HTTP {status}"):
        read(erp)
    monkeypatch.setattr(reader, "LASTING_SECONDS", 0)
    delivered, [unproven] = read(erp)
    assert (set(delivered), ODD_SECOND in unproven, unproven.seconds <= 2) == (ids - {1}, True, True)


def test_the_search_is_bounded_when_hours_fail_and_what_follows_them_is_read(erp):
    busy = Reply.of({"response": {"errorcode": 1020}})
    erp.intercept = lambda call: busy if stamp(TEN) <= call.parameters["start_time"] < "2025-03-01 13" else None
    place(erp, trade(1), TEN + 4 * 3600)
    delivered, unproven = read(erp, Window(TEN, TEN + 5 * 3600))
    assert (delivered, merge(unproven, apart=0)) == ([1], [Window(TEN, TEN + 3 * 3600 - 1)])
    assert len(erp.calls) < 4 * 250


@pytest.mark.parametrize(("code", "kind"), [(1020, Unavailable), (9004, Failure)])
def test_an_erp_that_fails_every_question_is_an_outage_and_not_a_bad_window(erp, code, kind):
    erp.intercept = lambda call: Reply.of({"response": {"errorcode": code}})
    with pytest.raises(kind, match=str(code)):
        read(erp)
    assert len(erp.calls) <= 5 + 3


def test_a_look_up_that_counts_an_order_and_sends_none_is_a_doubt(erp):
    erp.intercept = lambda call: Reply.of({"response": {"errorcode": 0, "total_count": 1}})
    assert "counted 1 and sent 0" in fetch(client(erp), trade_no="JY1").doubt


def test_a_redirect_is_retried_and_never_followed(erp):
    place(erp, transfer(1))
    erp.quirks.redirects = 2
    assert fetch(client(erp), TRANSFERS).total == 1
    erp.quirks.redirects = 99
    with pytest.raises(Failure, match=r"HTTP 302.*Check the URL"):
        fetch(client(erp), TRADES)
    assert {call.path for call in erp.calls} == {"/router/qm"}


@pytest.mark.parametrize(
    ("gateway", "body"),
    [
        *(("qimen", {"response": {"flag": "failure", "code": code}}) for code in (4, 5, 6, 8)),
        ("direct", {"code": 2150}),
    ],
    ids=str,
)
def test_call_limits_and_an_early_question_mean_not_now(erp, gateway, body):
    erp.intercept = lambda call: Reply.of(body) if len(erp.calls) < 3 else None
    assert fetch(client(erp, gateway)).total == 0
