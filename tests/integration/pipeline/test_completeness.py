"""`sync_status`: it never claims an order that is not in the tables, and it does move."""

import time
from unittest.mock import ANY

import pytest

from sandbox.erp.books import Entry
from sandbox.erp.contract import TRADE, stamp, unstamp
from sandbox.erp.server import Reply
from tests.support.pipeline import wait_until
from tests.support.records import place, place_trades, trade
from tests.support.topics import expire_all, recreate_topic

UNKNOWN = dict.fromkeys(["complete_from", "complete_through", "landed_through", "history_from", "audited_at"])
UNKNOWN["month_ends_from"] = None


def poll(pipeline, since, **settings):
    pipeline.run("poller", "--window", "--since", stamp(since), **{"POLL_SWEEP_DELAY": 0} | settings)


def test_it_waits_for_the_consumer_and_then_advances_also_on_an_idle_stream(pipeline, erp, since):
    assert pipeline.completeness() == UNKNOWN | {"stream": "trades", "held_by": "poller"}
    place_trades(erp, [since + 10] * 5)
    began = int(time.time())
    poll(pipeline, since)
    assert pipeline.completeness() == UNKNOWN | {
        "stream": "trades",
        "held_by": "consumer",
        "history_from": ANY,
        "month_ends_from": ANY,
    }
    assert pipeline.completeness("transfers")["complete_through"] >= began

    pipeline.run("consumer", "--drain")
    first = pipeline.completeness()
    assert first["complete_from"] == since
    assert began <= first["complete_through"] <= first["landed_through"] == pipeline.cursor()

    edited = first["landed_through"] + 1
    place(erp, trade(9), edited)
    wait_until(lambda: time.time() > edited)
    poll(pipeline, since)
    assert first["complete_through"] <= pipeline.completeness()["complete_through"] < edited
    pipeline.run("consumer", "--drain")
    assert pipeline.completeness()["complete_through"] >= edited


def test_it_trails_by_the_sweep_delay_and_waits_for_what_the_sweep_found(pipeline, erp, since):
    pipeline.catch_up(since, POLL_SWEEP_DELAY=500)
    assert since + 100 <= pipeline.completeness()["complete_through"] <= time.time() - 500
    place(erp, trade(1), since + 300)  # shows up late
    poll(pipeline, since, POLL_SWEEP_DELAY=5)
    assert pipeline.completeness()["complete_through"] < since + 300
    pipeline.run("consumer", "--drain")
    assert (pipeline.trade_ids(), pipeline.completeness()["complete_through"] > since + 300) == ({1}, True)


def test_an_old_order_edited_during_the_run_is_in_the_tables_before_its_time_is_claimed(pipeline, erp):
    since = int(time.time()) - 3 * 3600
    place(erp, trade(1), since + 4000)
    erp.intercept = lambda call: erp.books.save(TRADE, trade(1)) if len(erp.calls) == 1 else None
    pipeline.catch_up(since, POLL_SWEEP_DELAY=900, POLL_SETTLE=2)
    assert pipeline.completeness()["complete_through"] > since + 4000
    assert pipeline.trade_ids() == {1}


def test_an_order_that_a_late_edit_takes_from_a_backfill_lands_before_the_edits_time_is_claimed(pipeline, erp, since):
    place(erp, trade(1), since - 100)
    pipeline.catch_up(since, POLL_SWEEP_DELAY=500)
    erp.books.save(TRADE, trade(1), since + 300)  # shows up late, between the sweep and the live cursor
    pipeline.run("wdtsync", "backfill", "--stream", "trades", "--since", stamp(since - 200), "--until", stamp(since))
    pipeline.run("consumer", "--drain")
    claim = pipeline.completeness()
    # This is a documented limit of the claim: it covers the order's old time already.
    assert (pipeline.trade_ids(), claim["complete_from"]) == (set(), since - 200)
    assert claim["complete_through"] < since + 300
    pipeline.catch_up(since, POLL_SWEEP_DELAY=5)
    assert (pipeline.trade_ids(), pipeline.completeness()["complete_through"] > since + 300) == ({1}, True)


def test_it_stands_still_while_the_poller_is_catching_up(pipeline, erp):
    since = int(time.time()) - 5 * 3600
    erp.intercept = lambda call: Reply(b"", 503) if unstamp(call.parameters["start_time"]) >= since + 7200 else None
    pipeline.start("poller", "--stream", "trades", "--since", stamp(since))
    wait_until(lambda: pipeline.cursor(name="sweep") >= since + 7199)
    assert pipeline.completeness() == UNKNOWN | {
        "stream": "trades",
        "landed_through": pipeline.cursor(),
        "held_by": "poller",
    }
    erp.intercept = lambda call: None
    wait_until(lambda: (pipeline.completeness()["complete_through"] or 0) > time.time() - 920)


def test_a_stream_on_a_rare_schedule_does_not_wait_for_the_next_one(pipeline):
    now = int(time.time())
    hourly = f"{(now // 60 - 30) % 60} * * * *"
    pipeline.start("poller", "--stream", "trades", "--since", stamp(now - 7200), TRADES_CRON=hourly)
    wait_until(lambda: (pipeline.completeness()["complete_through"] or 0) >= now - 901)


def test_it_stops_short_of_an_open_dead_letter_from_either_program(pipeline, erp, since):
    pipeline.rows("ALTER TABLE @sales_trade ADD CONSTRAINT small CHECK (paid < 100)")
    pipeline.catch_up(since)
    place(erp, trade(1, paid="500"), since + 100)
    erp.books.plant(TRADE, Entry(2, since + 200, {"trade_no": "JY2", "modified": stamp(since + 200)}))
    pipeline.run("poller", "--window", f"{stamp(since)}/{stamp(since + 300)}")
    pipeline.run("consumer", "--drain")
    for number, second in (("JY1", since + 100), ("JY2", since + 200)):
        found = pipeline.completeness()
        assert (found["complete_through"], found["held_by"]) == (second - 1, "dead_letter")
        pipeline.run("wdtsync", "dlq", "dismiss", number)
    assert pipeline.completeness()["complete_through"] >= since + 600


def create_and_edit_before_any_poll(pipeline, erp, since, edit):
    """Returns the times that the claim may have while the order is missing, and the time of the edit."""
    pipeline.catch_up(since)
    before = pipeline.completeness()["complete_through"]
    created = pipeline.cursor() + 1
    edited = created + 2
    place(erp, trade(1), created)
    edit(edited)
    wait_until(lambda: time.time() > edited + 1)
    poll(pipeline, since)
    return range(before, created), edited


@pytest.mark.parametrize("refused_by", ["poller", "consumer"])
def test_an_order_that_was_edited_and_then_set_aside_is_not_claimed_at_its_old_time(pipeline, erp, since, refused_by):
    def edit(at):
        if refused_by == "poller":
            erp.books.plant(TRADE, Entry(1, at, {"trade_id": "?", "trade_no": "JY1", "modified": stamp(at)}))
        else:
            place(erp, trade(1, paid="500"), at)

    pipeline.rows("ALTER TABLE @sales_trade ADD CONSTRAINT small CHECK (paid < 100)")
    allowed, edited = create_and_edit_before_any_poll(pipeline, erp, since, edit)
    pipeline.run("consumer", "--drain")
    found = pipeline.completeness()
    assert (pipeline.trade_ids(), found["held_by"]) == (set(), "dead_letter")
    assert found["complete_through"] in allowed

    if refused_by == "consumer":
        pipeline.run("wdtsync", "dlq", "dismiss", "JY1")
    else:
        place(erp, trade(1), edited)
        pipeline.run("wdtsync", "dlq", "retry", "JY1")
        assert pipeline.completeness()["complete_through"] in allowed
        pipeline.run("consumer", "--drain")
        assert pipeline.trade_ids() == {1}
    assert pipeline.completeness()["complete_through"] >= edited


@pytest.mark.parametrize("first_recovery_fails", [False, True])
def test_an_order_that_was_edited_and_then_lost_is_not_claimed_at_its_old_time(
    pipeline, erp, since, first_recovery_fails
):
    allowed, edited = create_and_edit_before_any_poll(pipeline, erp, since, lambda at: place(erp, trade(1), at))
    # As if the poll had been cut into two windows, of which only the later one had a message.
    pipeline.rows("UPDATE @sync_in_flight SET window_start = %s", stamp(edited))
    expire_all(pipeline)
    pipeline.run("consumer", "--drain", status=1)
    found = pipeline.completeness()
    assert (pipeline.trade_ids(), found["held_by"]) == (set(), "lost_range")
    assert found["complete_through"] in allowed

    if first_recovery_fails:
        erp.quirks.never_sent = ("JY1",)
        pipeline.run("wdtsync", "recover", status=1)
        assert pipeline.completeness()["complete_through"] in allowed
        erp.quirks.never_sent = ()
    pipeline.run("wdtsync", "recover")
    assert pipeline.completeness()["complete_through"] in allowed
    pipeline.run("consumer", "--drain")
    assert pipeline.trade_ids() == {1}
    assert pipeline.completeness()["complete_through"] >= edited


def test_a_dead_letter_of_a_backfill_holds_the_claim_once_live_reading_covers_its_time(pipeline, erp, since):
    erp.books.plant(TRADE, Entry(1, since + 200, {"trade_no": "JY1", "modified": stamp(since + 200)}))
    pipeline.run("wdtsync", "backfill", "--since", stamp(since))
    pipeline.catch_up(since)
    assert [pipeline.completeness()[key] for key in ("complete_through", "held_by")] == [None, "dead_letter"]


def test_an_order_that_is_edited_from_one_unproven_window_into_the_next_is_not_claimed(pipeline, erp, since):
    erp.quirks.never_sent = ("JY1",)
    place(erp, trade(1), since + 100)
    run = ("poller", "--window", "--since", stamp(since))
    pipeline.run(*run, status=1, POLL_SWEEP_DELAY=0)
    edited = pipeline.cursor() + 1
    place(erp, trade(1), edited)
    wait_until(lambda: time.time() > edited)
    pipeline.run(*run, status=1, POLL_SWEEP_DELAY=0)
    pipeline.run("consumer", "--drain")
    assert pipeline.column("SELECT MIN(window_start) > %s FROM @sync_unproven", stamp(since + 100)) == [1]
    assert (pipeline.trade_ids(), pipeline.completeness()["complete_through"]) == (set(), None)


def test_it_stops_short_of_an_unproven_window_and_of_messages_that_kafka_lost(pipeline, erp, since):
    pipeline.catch_up(since)
    pipeline.rows(
        "INSERT INTO @sync_unproven (stream, name, window_start, window_end, attempts) VALUES (%s, %s, %s, %s, 0)",
        *("trades", "live", stamp(since + 50), stamp(since + 50)),
    )
    assert [pipeline.completeness()[key] for key in ("complete_through", "held_by")] == [since + 49, "unproven"]

    edited = pipeline.cursor() + 1
    place(erp, trade(1), edited)
    wait_until(lambda: time.time() > edited)
    poll(pipeline, since)  # which also proves the window
    expire_all(pipeline)
    pipeline.run("consumer", "--drain", status=1)
    found = pipeline.completeness()
    assert since + 49 < found["complete_through"] <= found["landed_through"] < edited
    pipeline.run("wdtsync", "recover")
    assert pipeline.completeness()["complete_through"] < edited
    pipeline.run("consumer", "--drain")
    assert (pipeline.trade_ids(), pipeline.completeness()["complete_through"] >= edited) == ({1}, True)
    assert pipeline.completeness()["history_from"] >= edited


@pytest.mark.parametrize("quirks", [{"never_sent": ("JY1",)}, {"odd_order": "JY1", "oddity": "unknown_code"}])
def test_an_order_that_was_edited_into_an_unproven_window_is_not_claimed_at_its_old_time(pipeline, erp, quirks):
    created = int(time.time()) - 7200
    place(erp, trade(1), created)
    place(erp, trade(1, cs_remark="edited before any poll"), created + 5400)  # too late for the same window
    healthy = {name: getattr(erp.quirks, name) for name in quirks}
    vars(erp.quirks).update(quirks)
    pipeline.run("poller", "--window", "--since", stamp(created), status=1, POLL_SWEEP_DELAY=0)
    pipeline.run("consumer", "--drain")
    found = pipeline.completeness()
    assert (pipeline.trade_ids(), found["complete_through"], found["held_by"]) == (set(), None, "unproven")

    vars(erp.quirks).update(healthy)
    pipeline.catch_up(created)
    assert (pipeline.trade_ids(), pipeline.completeness()["complete_through"] > created + 5400) == ({1}, True)


def test_old_offsets_do_not_vouch_for_a_recreated_topic(pipeline, erp, since):
    place_trades(erp, [since] * 20)
    pipeline.catch_up(since)
    recreate_topic(pipeline)
    edited = pipeline.cursor() + 1
    place(erp, trade(21), edited)
    wait_until(lambda: time.time() > edited)
    poll(pipeline, since)
    assert pipeline.completeness()["landed_through"] < edited


def test_backfills_extend_the_start_once_they_have_landed_and_join_on(pipeline, erp, since):
    def backfill(start, end):
        pipeline.run("wdtsync", "backfill", "--stream", "trades", "--since", stamp(start), "--until", stamp(end))

    place_trades(erp, [since - 100, since - 5000])
    erp.books.plant(TRADE, Entry(3, since - 6000, {"trade_no": "JY3", "modified": stamp(since - 6000)}))
    pipeline.catch_up(since)
    through = pipeline.completeness()["complete_through"]
    backfill(since - 7200, since - 3601)
    pipeline.run("consumer", "--drain")
    backfill(since - 3600, since + 100)
    assert [pipeline.completeness()[key] for key in ("complete_from", "complete_through")] == [since, through]
    pipeline.run("consumer", "--drain")
    assert [pipeline.completeness()[key] for key in ("complete_from", "complete_through")] == [since - 5999, through]
    pipeline.run("wdtsync", "dlq", "dismiss")
    assert pipeline.completeness()["complete_from"] == since - 7200
