"""Refunds, stock-outs, stock-ins and purchases, in the tables and in the commands that check them."""

import time

import pytest

from core.times import Window
from producer.audit.auditor import Auditor
from producer.audit.business_dates import BusinessDates
from sandbox.comparison import compare
from sandbox.erp.contract import PURCHASE, RECEIPT, REFUND, RETURN, STOCKOUT, TRADE, stamp
from schemas.streams import STREAMS
from tests.support.auditing import Past
from tests.support.pipeline import wait_until

pytestmark = pytest.mark.streams

KINDS = (REFUND, STOCKOUT, RETURN, PURCHASE, RECEIPT)
OTHERS_OFF = {f"{name.upper()}_ENABLED": False for name in STREAMS.keys() - {kind.name for kind in (TRADE, *KINDS)}}


def only(*kinds):
    return [word for kind in kinds for word in ("--stream", kind.name)]


def differences(pipeline):
    with pipeline.connect() as connection, connection.cursor() as sql:
        results = [r for kind in KINDS for r in compare(sql, kind, pipeline.erp.queries.everything("qimen", kind))]
    return [difference for result in results for difference in result.differences]


def findings(pipeline, *options, status):
    report = pipeline.report("verify", *options, status=status, **OTHERS_OFF)
    return sorted(
        (one["kind"], one["number"]) for stream in report["streams"].values() for one in stream["differences"]
    )


def test_an_orders_documents_land_keep_their_history_and_are_traced(pipeline, erp, since):
    add, change, old = erp.documents.add, erp.documents.change, since - 3000
    settings = OTHERS_OFF | {"PRIVACY_MODE": "drop"}
    add(TRADE, since, trade_no="JY1")
    first = add(STOCKOUT, since, [{}, {}], stockout_no="CK1", trade_no="JY1", status=55, receiver_name="张三")
    add(STOCKOUT, since + 1, stockout_no="CK2", trade_no="JY1")
    exchange = add(REFUND, since + 2, [{"sales_tid": "JY1"}], refund_no="TK1", type=3, refund_out_goods_list=[{}])
    add(RETURN, since + 3, stockin_no="RK1", refund_no="TK1", status=60)
    add(PURCHASE, since, purchase_no="CG1")
    add(RECEIPT, since, stockin_no="RK2", purchase_no="CG1", status=25)
    for kind in (REFUND, STOCKOUT):
        erp.books.archive(add(kind, old), kind)
    pipeline.catch_up(since, **settings)
    assert pipeline.column("SELECT receiver_name FROM @sales_stockout WHERE stockout_no = 'CK1'") == [None]

    now = time.time() + 1
    change(STOCKOUT, first, now, stockout_no="CK3", status=95, consign_time=now, receiver_name="", details_list=[{}])
    change(REFUND, exchange, now, type=2, refund_out_goods_list=[])
    pipeline.run("wdtsync", "backfill", *only(*KINDS), "--since", stamp(old), "--until", stamp(since), **settings)
    wait_until(lambda: time.time() > now + 1)
    pipeline.catch_up(since, **settings)
    assert differences(pipeline) == []
    history = "SELECT stockout_no FROM @sales_stockout_history WHERE stockout_id = %s ORDER BY valid_from"
    assert pipeline.column(history, first) == ["CK1", "CK3"]
    assert pipeline.column("SELECT status_zh FROM @v_purchase_stockin") == ["待价格确认"]
    assert {pipeline.completeness(kind.name)["complete_from"] for kind in KINDS} == {old}
    assert pipeline.report("verify", "--since", stamp(old), **settings)["agrees"]

    order = pipeline.run("wdtsync", "trace", "JY1", **settings).output
    assert all(one in order for one in ("stock-out CK2", "stock-out CK3", "refund TK1", "return stock-in RK1"))
    erp.quirks.warehouse_look_ups = False
    renumbered = pipeline.run("wdtsync", "trace", "CK1", **settings).output
    assert all(one in renumbered for one in ("CK3 (stockout_id", "sales order JY1", "field for field"))
    erp.quirks.unlisted_statuses = "refused"
    doctor = pipeline.run("wdtsync", "doctor", **settings).output
    assert "status=115&is_by_modified=1 is skipped" in doctor
    assert "may ignore a number" in pipeline.run("wdtsync", "trace", "CK9", status=1, **settings).output


@pytest.mark.parametrize("is_by_modified", ["honoured", "ignored"])
def test_the_audit_and_verify_count_stockouts_by_shipping_time_and_raise_no_false_alarm(pipeline, erp, is_by_modified):
    erp.quirks.is_by_modified, erp.quirks.warehouse_look_ups = is_by_modified, False
    past, add = Past(pipeline, STREAMS["stockouts"]), erp.documents.add
    for number in range(1, 9):  # shipped in the first hour, and completed in the fourth
        add(
            STOCKOUT,
            past.start + 3 * 3600 + number,
            stockout_no=f"CK{number}",
            status=110,
            consign_time=past.start + number,
        )
    add(STOCKOUT, past.start + 60, status=110, consign_time=past.start - 86400)
    unshipped = add(STOCKOUT, past.start + 70, status=55, consign_time="")
    past.fill()
    erp.documents.change(STOCKOUT, unshipped, status=52)

    calls = past.audit(2)
    assert not [call for call in calls if "stockout_no" in call.parameters]
    assert {call.parameters.get("status") for call in calls if call.parameters["page_size"] == "1"} == {None}
    assert pipeline.rows("SELECT * FROM @sync_vanished") == pipeline.rows("SELECT * FROM @sync_finding") == []
    before = len(erp.calls)
    assert findings(pipeline, *only(STOCKOUT), "--since", stamp(past.start + 3600), status=0) == []
    assert not [call for call in list(erp.calls)[before:] if "stockout_no" in call.parameters]

    add(STOCKOUT, past.start + 99, stockout_no="CK99")  # it shows up late
    assert findings(pipeline, *only(STOCKOUT), "--since", stamp(past.start), status=1) == [("missing", "CK99")]
    past.audit(2)
    past.drain()
    assert pipeline.column("SELECT number FROM @sync_finding") == ["CK99"]

    erp.books.archive(erp.books.numbered(STOCKOUT, "CK1")[0].id, STOCKOUT)
    with past.connections() as connections, connections.database.snapshot() as sql:
        dates, before = BusinessDates(connections, STREAMS["stockouts"]), len(erp.calls)
        month = Window(past.start, past.start + 31 * 86400 - 1)
        erp.quirks.future_end_refused = False
        assert dates.count_in_erp(month) == dates.count_in_mysql(sql, month) == 9
        assert len(erp.calls) - before == dates.calls_to_count(month) == 4


@pytest.mark.parametrize(("kind", "unread", "look_ups"), [(STOCKOUT, 50, False), (RECEIPT, 32, True)])
def test_only_a_person_marks_a_document_that_may_have_a_status_which_no_pass_reads(
    pipeline, erp, kind, unread, look_ups
):
    erp.quirks.warehouse_look_ups, erp.quirks.look_ups_keep_default_status = look_ups, True
    past = Past(pipeline, STREAMS[kind.name])
    ids = [erp.documents.add(kind, past.start + n, **{kind.number_key: f"D{n}"}) for n in range(1, 7)]
    past.fill()
    erp.books.remove(kind, ids[4])
    erp.documents.change(kind, ids[5], status=unread)
    past.audit()
    past.poll()
    past.audit(2)
    assert past.marked() == set()
    assert ["status that wdtsync does not read" in why for why in past.held_back()] == [True, True]
    assert not [call for call in past.audit(2) if kind.number_key in call.parameters]
    repair = [*only(kind), "--since", stamp(past.start), "--repair"]
    assert findings(pipeline, *repair, status=1) == [("only_in_mysql", "D5"), ("only_in_mysql", "D6")]
    assert past.marked() == set()

    pipeline.run("wdtsync", "vanished", "mark", "D5")
    erp.documents.change(kind, ids[5], time.time() + 1, status=erp.books.get(kind, ids[0])["status"])
    past.poll()
    past.audit()
    assert (past.marked(), past.held_back()) == ({ids[4]}, [])


def test_a_long_day_of_stockouts_is_narrowed_down_by_counts_before_it_is_read(pipeline, erp):
    past = Past(pipeline, STREAMS["stockouts"])
    past.sections |= {"stockouts": {"page_size": 2}, "audit": {"calls_per_day": 2000}}
    for number in range(200):
        erp.documents.add(STOCKOUT, past.start + 15 * number, lines=[])
    past.fill()
    erp.documents.add(STOCKOUT, past.start + 1000, stockout_no="CK-late")
    calls = past.audit()
    for _ in range(2):  # a count that is higher than ours is made twice, and each must land
        past.poll()
        calls += past.audit(2)
    assert pipeline.column("SELECT number FROM @sync_finding") == ["CK-late"]
    assert len(calls) < 120  # a whole read takes over 200


def test_a_stream_that_has_used_the_calls_for_the_orders_counts_investigates_no_more(pipeline):
    trades, stockouts = STREAMS["trades"], STREAMS["stockouts"]
    past, planned = Past(pipeline), {trades: 62 * 24, stockouts: 62}
    past.sections["audit"] = {"calls_per_day": 2000}
    used = "INSERT INTO @sync_call_count SET priority = 4, minute = NOW() - INTERVAL %s MINUTE, stream = %s, calls = %s"
    with past.connections() as connections:
        auditor = Auditor(connections, list(planned))
        for minute, (stream, calls, may_go_on) in enumerate(
            [(trades, 1600, True), (stockouts, 500, True), (stockouts, 20, False)]
        ):
            pipeline.rows(used, minute, stream.name, calls)
            assert auditor._is_within_its_share(stream, planned) == may_go_on


def test_a_refund_is_counted_by_its_settlement_and_marked_when_it_is_gone(pipeline, erp):
    past = Past(pipeline, STREAMS["refunds"])
    ids = [erp.documents.add(REFUND, past.start + 3600 + n, finish_time=past.start + n) for n in range(6)]
    erp.documents.add(REFUND, past.start, process_status=20, finish_time="")
    past.fill()
    erp.books.remove(REFUND, ids[3])
    with past.connections() as connections, connections.database.snapshot() as sql:
        dates, first_hour = BusinessDates(connections, STREAMS["refunds"]), Window(past.start, past.start + 3599)
        assert (dates.count_in_erp(first_hour), dates.count_in_mysql(sql, first_hour)) == (5, 6)
    past.audit(3)
    assert past.marked() == {ids[3]}
