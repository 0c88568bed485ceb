"""Dead letters from both programs, and `wdtsync dlq`."""

import json
import time

import pytest
from structlog.testing import capture_logs

from core.kafka.dead_letters import DeadLetter, DeadLetters
from core.kafka.publisher import Publisher
from core.runtime.lifecycle import Lifecycle
from sandbox.erp.books import Entry
from sandbox.erp.contract import TRADE, stamp
from tests.support.pipeline import events
from tests.support.records import HOUR, TEN, order, place, trade


@pytest.fixture
def refusing(pipeline):
    pipeline.rows("ALTER TABLE @sales_trade ADD CONSTRAINT small CHECK (paid < 100)")
    return pipeline


def plant_undated(erp, trade_id, at=TEN, **fields):
    record = trade(trade_id, modified="", **fields)
    erp.books.plant(TRADE, Entry(trade_id, at, record))
    return record


def test_a_run_with_a_few_says_so_and_exits_0_and_they_are_listed_with_number_and_reason(refusing, erp):
    refusing.gateway = "direct"
    undated = plant_undated(erp, 1, receiver_mobile="13000001234")
    plant_undated(erp, 2, trade_no="[red]JY\x1b[2J\x9b")
    place(erp, trade(3, paid="500"))
    place(erp, trade(4, paid="5"))
    assert events(refusing.run("poller", "--window", HOUR), "Finished")[0]["dead_letters"] == 2
    assert events(refusing.run("consumer", "--drain"), "Caught up")[0]["dead_letters"] == 1
    refusing.sync()

    letters = {letter["number"]: (letter["source"], letter["reason"]) for letter in refusing.open_letters()}
    assert len(refusing.open_letters()) == 3
    assert letters["JY1"] == ("poller", "it has no usable modified")
    assert letters["JY3"] == ("consumer", "MySQL refused a row that fails a CHECK constraint (error 3819)")
    table = refusing.run("wdtsync", "dlq", "list").output
    assert all(text in table for text in ("JY1", "JY3", "CHECK constraint", "[red]JY"))
    assert not any(text in table for text in ("\x1b", "\x9b", "13000001234"))
    assert json.loads(refusing.run("wdtsync", "dlq", "show", "JY1").output)["record"] == undated
    assert json.loads(refusing.run("wdtsync", "dlq", "show", "JY3").output)["record"]["paid"] == "500.0000"


def test_retry_closes_only_what_gets_through(refusing, erp):
    plant_undated(erp, 1)
    place(erp, trade(2, paid="500"))
    refusing.sync()
    refusing.run("wdtsync", "dlq", "retry", status=1)
    assert len(refusing.open_letters()) == 2

    refusing.rows("ALTER TABLE @sales_trade DROP CHECK small")
    refusing.run("wdtsync", "dlq", "retry", "JY2", ERP_APP_SECRET="")
    assert ([letter["number"] for letter in refusing.open_letters()], refusing.trade_ids()) == (["JY1"], {2})
    place(erp, trade(1))
    refusing.run("wdtsync", "dlq", "retry")
    refusing.run("consumer", "--drain")
    assert (refusing.open_letters(), refusing.differences()) == ([], [])


def test_a_retried_letter_never_beats_a_newer_version(refusing):
    refusing.publish(order(trade(1, paid="500"), TEN), order(trade(1, paid="5"), TEN + 1))
    refusing.run("consumer", "--drain", BATCH_SIZE=1)
    refusing.run("wdtsync", "dlq", "retry")
    assert (refusing.column("SELECT paid FROM @sales_trade"), refusing.open_letters()) == ([5], [])


def test_a_dismissed_letter_stays_closed_when_it_comes_again_and_is_kept(refusing, erp):
    plant_undated(erp, 1)
    place(erp, trade(2, paid="500"))
    refusing.sync()
    assert "JY9" in refusing.run("wdtsync", "dlq", "dismiss", "JY1", "JY9", status=1).output
    first, second = refusing.open_letters()
    refusing.run("wdtsync", "dlq", "dismiss", first["id"])
    assert refusing.open_letters() == [second]
    refusing.run("wdtsync", "dlq", "dismiss")
    refusing.sync()
    assert [letter["state"] for letter in refusing.open_letters("--all")] == ["dismissed"] * 2
    assert "No open dead letters" in refusing.run("wdtsync", "dlq", "list").output


def test_a_flood_stops_the_poller_with_its_cursor_unmoved(pipeline, erp):
    since = int(time.time()) - 60
    for trade_id in range(1, 5):
        plant_undated(erp, trade_id, since)
    assert "WDTSYNC_DLQ_LIMIT" in pipeline.run("poller", "--since", stamp(since), DLQ_LIMIT=3, status=1).output
    assert pipeline.cursor() == since - 1


def test_a_flood_stops_the_consumer_with_its_offsets_unmoved(refusing):
    refusing.publish(*(order(trade(trade_id, paid="500")) for trade_id in range(1, 5)))
    assert "WDTSYNC_DLQ_LIMIT" in refusing.run("consumer", DLQ_LIMIT=3, BATCH_SIZE=4, BATCH_WAIT=60, status=1).output
    assert refusing.committed() == 0


def test_each_of_many_costs_no_more_than_the_first_ones(pipeline, monkeypatch):
    letters = DeadLetters(Publisher(pipeline.kafka, Lifecycle()), pipeline.database, limit=10**6)
    monkeypatch.setattr(letters, "save_list", lambda: None)  # a commit each would hide the rest
    costs = []
    with capture_logs():
        for thousand in range(12):
            began = time.thread_time()
            for n in range(1000):
                letters.set_aside(DeadLetter(f"{thousand}-{n}", "trades", "poller", "", None, "", stamp(TEN), b""))
            costs.append(time.thread_time() - began)
    assert letters.count == 12_000
    assert min(costs[-3:]) < 3 * min(costs[:3])


def test_closed_letters_are_pruned_in_time_and_a_dismissed_one_still_stays_closed(pipeline, erp):
    for trade_id in range(1, 5):
        plant_undated(erp, trade_id)
    pipeline.sync()
    place(erp, trade(2))
    pipeline.run("wdtsync", "dlq", "retry", "JY2")
    pipeline.run("wdtsync", "dlq", "dismiss", "JY1", "JY3")
    pipeline.rows("UPDATE @sync_dead_letter SET set_aside_at = set_aside_at - INTERVAL 1 YEAR")
    pipeline.rows("UPDATE @sync_dead_letter SET closed_at = closed_at - INTERVAL 91 DAY WHERE number <> 'JY3'")
    pipeline.run("consumer", "--drain")
    assert pipeline.column("SELECT number FROM @sync_dead_letter ORDER BY 1") == ["JY3", "JY4"]
    pipeline.sync()
    assert [letter["number"] for letter in pipeline.open_letters()] == ["JY4"]
