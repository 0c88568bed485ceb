"""When an order is marked as deleted, and above all when it is not."""

import time

import pytest

from sandbox.erp.contract import TRADE, stamp
from sandbox.erp.server import Reply
from tests.support.auditing import Past
from tests.support.records import place, trade


@pytest.fixture
def past(pipeline):
    past = Past(pipeline)
    for number in range(1, 25):
        past.place(number, number % 4, shop="B" if number <= 3 else "A")
    past.fill()
    return past


def look_ups(calls):
    return [call.parameters["trade_no"] for call in calls if "trade_no" in call.parameters]


def test_it_takes_two_look_ups_the_sweep_delay_apart_and_a_reappearance_clears_the_mark(past, erp):
    past.sections["poll"] = {"sweep_delay": 900}
    record = erp.books.get(TRADE, 9)
    erp.books.remove(TRADE, 9)
    assert look_ups(past.audit(3)) == ["JY9", "JY9", "JY5"]  # the archive too, and then a witness
    assert past.marked() == set()
    past.let_pass(900)
    assert look_ups(past.audit()) == ["JY9", "JY9", "JY5"]
    assert past.marked() == {9}

    place(erp, record, past.start + 3600 + 9)
    past.let_pass(900)
    past.audit()
    assert past.marked() == set()


def test_an_archive_that_is_not_granted_marks_nothing_until_a_person_says_so(past, pipeline, erp):
    erp.books.archive(8)
    erp.books.remove(TRADE, 9)
    erp.quirks.archive_refused = True
    past.audit(3)
    assert past.marked() == set()
    [problem] = [one["text"] for one in pipeline.report("status")["problems"] if one["kind"] == "vanished"]
    assert "2 orders have vanished" in problem
    assert "refused" in problem
    assert {one["number"] for one in pipeline.report("vanished", "list")} == {"JY8", "JY9"}

    assert "JY7 is not in" in pipeline.run("wdtsync", "vanished", "mark", "JY7", "JY9", status=1).output
    pipeline.run("wdtsync", "vanished", "mark", "jy9", "--no-archive")
    pipeline.run("wdtsync", "vanished", "keep", "--all")
    assert past.marked() == {9}
    assert (look_ups(past.audit()), past.held_back()) == ([], [])


def test_a_shop_whose_permission_is_withdrawn_is_not_marked_and_the_others_are(past, erp):
    erp.quirks.hidden_shops = ("B",)
    erp.books.remove(TRADE, 9)
    past.audit(3)
    assert past.marked() == {9}
    assert ["shop_no B" in why for why in past.held_back()] == [True] * 3
    erp.quirks.hidden_shops = ()
    past.audit()
    assert past.held_back() == []


def test_the_only_order_of_a_shop_has_no_witness(past, erp):
    past.place(30, 0, shop="C")
    past.audit()
    past.drain()
    erp.quirks.hidden_shops = ("C",)
    past.audit(3)
    assert (past.marked(), len(past.held_back())) == (set(), 1)


def test_an_age_limit_marks_nothing_though_newer_orders_are_found(past, erp):
    for number in (4, 8, 12, 16, 20, 24):  # the first hour
        erp.books.remove(TRADE, number)
    past.audit()
    past.poll()
    past.audit(2)
    assert (past.marked(), len(past.held_back())) == (set(), 6)


def test_an_archive_that_shows_nothing_hides_the_witness_too(pipeline, erp):
    past = Past(pipeline)
    for number in range(1, 9):
        past.place(number, number // 4, trade_status="110" if number % 2 else "30")
    past.fill()
    for number in (1, 3, 5, 7):
        erp.books.archive(number)
    nothing = Reply.of({"response": {"errorcode": 0, "total_count": 0}})
    erp.intercept = lambda call: nothing if "his" in call.parameters["method"] else None
    past.audit(3)
    assert past.marked() == set()


def test_a_look_up_that_stays_unclear_holds_up_no_other(past, erp):
    for number in (9, 10):
        erp.books.remove(TRADE, number)
    unclear = Reply.of({"response": {"errorcode": 0, "total_count": 1}})
    erp.intercept = lambda call: unclear if call.parameters.get("trade_no") == "JY9" else None
    past.audit(3)
    assert past.marked() == {10}
    assert ["not clear" in why for why in past.held_back()] == [True]


def test_a_mark_follows_the_privacy_mode_and_casts_no_doubt(past, pipeline, erp):
    past.place(9, 1, receiver_name="王小明")
    past.audit()
    past.drain()
    erp.books.remove(TRADE, 9)
    past.sections["privacy"] = {"mode": "drop"}
    past.audit(2)
    assert not pipeline.rows("SELECT 1 FROM @sync_doubt")
    assert [one.header["receiver_name"] for one in pipeline.published() if one.deleted_at] == [""]


def test_orders_outside_a_filter_are_not_even_suspected(past, erp):
    past.sections["trades"] = {"shop_no": "A"}
    past.place(9, 1, shop="B")  # it has moved out of the filter
    assert set(look_ups(past.audit(2))) == {"JY9"}
    assert past.marked() == set()


def test_an_erp_that_answers_every_look_up_with_nothing_marks_nothing(past, erp):
    erp.books.archive(8)
    erp.books.remove(TRADE, 9)
    erp.quirks.look_ups_find_nothing = True
    past.audit(3)
    assert (past.marked(), len(past.held_back())) == (set(), 1)
    erp.quirks.look_ups_find_nothing = False
    past.audit(2)
    assert past.marked() == {9}


def test_many_at_once_mark_nothing_and_cost_no_look_up(past, pipeline, erp):
    for number in range(30, 42):
        past.place(number, 1)
    past.audit()
    past.drain()
    for number in range(30, 42):
        erp.books.remove(TRADE, number)
    past.audit()
    past.poll()
    assert look_ups(past.audit(2)) == []
    assert past.marked() == set()
    assert ["Too many" in why for why in past.held_back()] == [True] * 12


def test_a_merge_is_noticed_by_its_platform_line_and_a_split_is_looked_up_once(pipeline, erp):
    def line(number):
        return {"rec_id": str(number), "src_tid": f"T{number}", "src_oid": f"O{number}"}

    past = Past(pipeline)
    for number in (1, 2, 3):
        past.place(number, 0, lines=[line(number)])
    past.fill()
    past.audit()
    pipeline.rows("UPDATE @sync_audit SET read_at = NOW() + INTERVAL 1 DAY, checked_at = read_at")  # no count helps
    erp.books.remove(TRADE, 2)
    past.poll()
    place(erp, trade(10, [line(2)], shop_no="A"), time.time())
    place(erp, trade(11, [line(3)], shop_no="A"), time.time())
    past.poll()
    past.audit()
    past.poll()
    assert look_ups(past.audit(2)).count("JY3") == 1
    assert past.marked() == {2}


def test_a_suspect_that_was_noticed_by_a_clock_far_ahead_does_not_wait_for_that_time(past, pipeline, erp):
    erp.books.remove(TRADE, 9)
    past.poll()
    pipeline.rows(
        "INSERT INTO @sync_vanished (stream, order_id, number, modified, noticed_at) "
        "SELECT 'trades', trade_id, trade_no, modified, NOW() + INTERVAL 1 YEAR FROM @sales_trade WHERE trade_id = 9"
    )
    past.audit()
    past.poll()
    past.audit(2)
    assert past.marked() == {9}


def test_verify_marks_them_too_but_only_with_repair_and_the_archive(past, pipeline, erp):
    erp.books.remove(TRADE, 9)
    verify = ["verify", "--stream", "trades", "--since", stamp(past.start), "--until", stamp(past.start + 4 * 3600 - 1)]

    def finding(*flags, **settings):
        [one] = pipeline.report(*verify, *flags, status=1, **settings)["streams"]["trades"]["differences"]
        return one

    assert not finding("--repair", "--no-archive", POLL_SWEEP_DELAY=0)["repaired"]
    assert "if a look-up after" in finding("--repair")["reason"]
    assert finding("--repair", POLL_SWEEP_DELAY=1)["repaired"]
    assert past.marked() == {9}
    assert pipeline.report(*verify)["agrees"]


@pytest.mark.parametrize(("odd_time", "replies"), [("2001-01-01 00:00:00", 2), ("2099-01-01 00:00:00", 1)])
def test_a_look_up_with_an_odd_time_is_believed_only_if_it_is_repeated(past, pipeline, erp, odd_time, replies):
    stored, answer = "SELECT modified FROM @sales_trade WHERE trade_id = 9", erp.answer
    before, odd = pipeline.column(stored), iter([odd_time] * replies)
    assert before

    def with_odd_time(call):
        body = answer(call).body
        instead = call.parameters.get("trade_no") == "JY9" and next(odd, None)
        return Reply(body.replace(str(before[0]).encode(), instead.encode()) if instead else body)

    past.poll()
    erp.answer = with_odd_time
    pipeline.rows(
        "INSERT INTO @sync_vanished (stream, order_id, number, modified, noticed_at) "
        "SELECT 'trades', trade_id, trade_no, modified, '1971-01-01' FROM @sales_trade WHERE trade_id = 9"
    )
    past.audit()
    assert not pipeline.rows("SELECT 1 FROM @sync_in_flight WHERE name = 'audit'")
    past.drain()
    assert (next(odd, None), pipeline.column(stored)) == (None, before)
