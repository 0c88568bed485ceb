"""`sync_status` can be taken at its word: after many backfills, with a clock that is off, and for "as of" queries."""

import time

from consumer.sinks.writer import Writer
from sandbox.erp.contract import stamp
from tests.support.pages import run_documented, statements
from tests.support.pipeline import wait_until
from tests.support.records import order, place, trade

DAY = 86400


def put_cursors(pipeline, *cursors, moved_at=None):
    """Each is a name, and the first and last second that it has read."""
    rows = [
        (name, stamp(start), *[stamp(end)] * 4, stamp(moved_at or int(time.time()))) for name, start, end in cursors
    ]
    with pipeline.database.transaction() as sql:
        sql.executemany(
            "REPLACE INTO jry_wdt_sync_cursor (stream, name, read_from, read_through, caught_up_through, caught_up_at, "
            "vouched_through, moved_at) VALUES (%s, %s, %s, %s, %s, %s, %s, %s)",
            [("trades", *row) for row in rows],
        )
        sql.execute("UPDATE jry_wdt_sync_cursor SET kind = SUBSTRING_INDEX(name, ' ', 1), moved_at = moved_at")


def test_thousands_of_backfills_join_on_quickly_and_a_break_of_one_second_does_not(pipeline, since):
    days = [(f"backfill {n}", since - (n + 1) * DAY, since - n * DAY - 1) for n in range(5000)]
    inner = ("backfill inner", since - 9 * DAY + 5, since - 9 * DAY + 9)
    put_cursors(pipeline, ("live", since, since + 60), ("sweep", since, since + 60), inner, *days)
    began = time.monotonic()
    assert pipeline.completeness()["complete_from"] == since - 5000 * DAY
    assert time.monotonic() - began < 3
    put_cursors(pipeline, ("backfill 3000", since - 3001 * DAY, since - 3000 * DAY - 2))
    assert pipeline.completeness()["complete_from"] == since - 3000 * DAY
    put_cursors(pipeline, ("backfill over", since - 6000 * DAY, since - 2000 * DAY))
    assert pipeline.report("status")["streams"]["trades"]["complete_from"] == stamp(since - 6000 * DAY)


def test_a_cursor_in_the_future_claims_only_up_to_when_it_was_moved_in_any_time_zone(pipeline, since):
    ahead = [(name, since, since + 7200) for name in ("live", "sweep")]
    claims = "SELECT CONCAT(complete_through) c, CONCAT(landed_through) l FROM jry_wdt_sync_status LIMIT 1"
    for zone in ("-11:00", "+13:00"):
        with pipeline.connect() as connection, connection.cursor() as sql:
            sql.execute("SET time_zone = %s", [zone])
            put_cursors(pipeline, *ahead, moved_at=since + 100)
            sql.execute(claims)
            assert sql.fetchone() == dict.fromkeys("cl", stamp(since + 99))
            put_cursors(pipeline, *ahead, moved_at=since + 7300)  # MySQL's clock was ahead too
            sql.execute(claims)
            assert all(stamp(since + 600) <= one <= stamp(int(time.time())) for one in sql.fetchone().values())
    put_cursors(pipeline, *ahead, moved_at=since + 100)
    assert "poller_behind" in [one["kind"] for one in pipeline.report("status", HEALTH_MAX_AGE=300)["problems"]]


def test_history_is_whole_only_from_the_first_poll_a_backfill_or_an_outage(pipeline, erp, since):
    def history_from():
        return pipeline.completeness()["history_from"]

    def next_second():
        now = int(time.time())
        wait_until(lambda: time.time() >= now + 1)
        return now + 1

    def as_of(second):
        check = statements("concepts/history")["As of a time"][1].replace("@at", f"'{stamp(second)}'")
        return pipeline.column(check), [
            row[0] for row in run_documented(pipeline, "concepts/history", "As of a time", at=stamp(second))
        ]

    place(erp, trade(1, [1]), since + 10)
    began = int(time.time())
    pipeline.catch_up(since)
    first = history_from()
    assert began <= first <= time.time()
    next_second()
    pipeline.catch_up(since)
    assert pipeline.report("status")["streams"]["trades"]["history_from"] == stamp(first)
    assert (as_of(since + 300), as_of(first)) == (([0], []), ([1], [1]))

    began = next_second()
    pipeline.run("wdtsync", "backfill", "--stream", "trades", "--since", stamp(since - 60), "--until", stamp(since))
    assert (second := history_from()) >= began
    began = next_second()
    pipeline.run("wdtsync", "backfill", "--stream", "trades", "--since", stamp(since - 30), "--until", stamp(since))
    assert history_from() == second  # that one added no time

    pipeline.rows("UPDATE @sync_cursor SET caught_up_at = caught_up_at - INTERVAL 1 HOUR WHERE name = 'live'")
    pipeline.catch_up(since)
    assert history_from() >= began


def test_history_is_not_whole_where_it_was_pruned_or_not_kept(pipeline, since):
    pipeline.rows("INSERT INTO @sync_history_start VALUES ('trades', 'poller', %s)", stamp(since - 90 * DAY))
    Writer(pipeline.database, 40).write([order(trade(1), since - days * DAY) for days in (50, 40, 20)])
    pipeline.run("consumer", "--drain", HISTORY_RETENTION_DAYS=30)
    assert pipeline.completeness()["history_from"] == since - 40 * DAY
    Writer(pipeline.database, 40, keep_history=False).write([order(trade(1), since)])
    assert pipeline.completeness()["history_from"] is None
    run_documented(pipeline, "concepts/history", "Retention, and turning it off")
    assert pipeline.completeness()["history_from"] == since - 40 * DAY


def test_an_erp_that_is_steadily_an_hour_ahead_gets_a_claim_up_to_our_present(pipeline, erp, since):
    erp.quirks.seconds_ahead = 3600
    began = int(time.time())
    pipeline.catch_up(since)
    pipeline.catch_up(since)
    claim = pipeline.completeness()
    assert pipeline.cursor() > time.time() + 3000
    assert all(began - 1 <= claim[name] <= time.time() for name in ("complete_through", "landed_through"))
