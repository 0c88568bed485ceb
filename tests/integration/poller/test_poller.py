"""The `poller` command, as a process, on a real broker."""

import signal
import time

import pytest

from core.times import Window, start_of_day
from sandbox.erp import gate
from sandbox.erp.contract import TRADE, stamp, unstamp
from sandbox.erp.server import Reply
from tests.support.pipeline import events, wait_for_log, wait_until
from tests.support.records import HOUR, ONE_WINDOW, TEN, place, place_trades, trade, transfer


def published_ids(pipeline, name="trades"):
    return sorted(order.id for order in pipeline.published(name))


def test_one_shots_go_on_from_the_cursor_and_since_only_places_it(pipeline, erp):
    since = int(time.time()) - 7200
    place_trades(erp, [since - 1, since, since + 3600])
    pipeline.run("poller", "--window", "--since", stamp(since))
    first = pipeline.cursor()
    assert since + 7200 <= first <= time.time()
    assert published_ids(pipeline) == [2, 3]

    place(erp, trade(4), first + 1)
    wait_until(lambda: time.time() > first + 2)
    second_run = pipeline.run("poller", "--window", "--since", stamp(since - 60))
    assert published_ids(pipeline) == [2, 3, 4]
    assert "--since is ignored" in second_run.output


def test_a_first_run_that_read_nothing_does_not_pin_the_start(pipeline, erp):
    since = int(time.time()) - 600
    place_trades(erp, [since])
    pipeline.run("poller", "--window", "--since", stamp(since + 300), ERP_APP_SECRET="mistyped", status=1)
    pipeline.run("poller", "--window", "--since", stamp(since))
    assert published_ids(pipeline) == [1]


def test_a_new_cursor_starts_at_midnight_in_beijing_and_stays_behind_now(pipeline):
    started = time.time()
    pipeline.run("poller", "--window", "--stream", "transfers", TZ="America/Los_Angeles", POLL_SETTLE=30)
    [start] = pipeline.column("SELECT read_from FROM @sync_cursor WHERE name = 'live'")
    assert unstamp(str(start)) in (start_of_day(started), start_of_day(time.time()))
    assert pipeline.cursor("transfers") <= max(time.time() - 30, unstamp(str(start)))


def test_a_range_leaves_the_cursors_alone_and_is_capped_at_now(pipeline, erp):
    now = int(time.time())
    place_trades(erp, [now - 61, now - 60])
    place(erp, transfer(9), now - 60)
    pipeline.run("poller", "--window", Window(now - 60, now + 86400 * 400))
    assert (published_ids(pipeline), published_ids(pipeline, "transfers")) == ([2], [9])
    assert pipeline.rows("SELECT 1 FROM @sync_cursor") == []
    assert max(unstamp(call.parameters["end_time"]) for call in erp.calls) <= time.time()


def test_messages_are_keyed_by_id_and_partitioned_as_java_clients_do(pipeline, erp):
    ids = place_trades(erp, [TEN] * 40)
    pipeline.run("poller", "--window", HOUR)
    partitions = {message.key(): message.partition() for message in pipeline.messages("trades")}
    assert java_murmur2(b"21") == -973932308 & 0xFFFFFFFF  # from Kafka's own tests
    assert partitions == {str(n).encode(): java_murmur2(str(n).encode()) % 2 for n in ids}


def java_murmur2(short_key):
    mix = 0x5BD1E995
    value = (0x9747B28C ^ len(short_key) ^ int.from_bytes(short_key, "little")) * mix & 0xFFFFFFFF
    value = (value ^ value >> 13) * mix & 0xFFFFFFFF
    return value ^ value >> 15


def test_a_failed_page_leaves_the_cursor_where_it_was(pipeline, erp):
    since = int(time.time()) - 1800
    ids = place_trades(erp, [since + n for n in range(250)])
    erp.intercept = lambda call: Reply(b"", 502) if call.parameters["page_no"] == "1" else None
    failed = pipeline.run("poller", "--window", "--since", stamp(since), status=1)
    assert "HTTP 502" in failed.output
    assert pipeline.cursor() == since - 1

    erp.intercept = lambda call: None
    pipeline.run("poller", "--window")
    assert set(published_ids(pipeline)) == ids


def test_a_refused_delivery_leaves_the_cursor_where_it_was(pipeline, erp):
    since = int(time.time()) - 1800
    place_trades(erp, [since])
    pipeline.limit_message_size("trades", 100)
    failed = pipeline.run("poller", "--window", "--since", stamp(since), status=1)
    assert "did not accept message 1" in failed.output
    running = pipeline.start("poller")
    wait_for_log(running, "did not accept message 1")
    assert pipeline.cursor() == since - 1

    pipeline.limit_message_size("trades", 2**20)
    wait_until(lambda: pipeline.cursor() >= since)
    assert published_ids(pipeline) == [1]


@pytest.mark.parametrize("gateway", ["qimen", "direct"])
@pytest.mark.parametrize("form", [[], ["--window"]], ids=["running", "one-shot"])
def test_a_fatal_error_exits_1_with_code_text_and_remedy_and_no_secret(pipeline, erp, gateway, form):
    pipeline.gateway = gateway
    refusal = {"message": f"余额不足 {gate.APP_SECRET}\x1b[2J"}
    erp.intercept = lambda call: Reply.of(refusal | {"code": 1060, "response": refusal | {"errorcode": 1060}})
    output = pipeline.run("poller", *form, status=1, LOG_LEVEL="debug").output
    assert all(part in output for part in ("1060", "余额不足", "Top up"))
    assert not any(part in output for part in (gate.APP_SECRET, pipeline.mysql.password, "\x1b"))
    assert len(erp.calls) <= (1 if form else 2)  # no retry, but a running poller has a thread for each stream


def test_a_second_account_is_refused_but_a_mistyped_one_does_not_stick(pipeline, erp):
    arguments = ["poller", "--window", "--since", stamp(time.time() - 60)]
    pipeline.run(*arguments, ERP_SID="mistyped", status=1)
    pipeline.run(*arguments)
    erp.gate.sid = "other"
    assert "WDTSYNC_ERP_SID" in pipeline.run(*arguments, ERP_SID="other", status=2).output


def test_an_unproven_window_is_recorded_and_read_again_until_it_is_proven(pipeline, erp):
    since = int(time.time()) - 600
    erp.intercept = lambda call: Reply.of({"response": {"errorcode": 0, "total_count": 1}})
    failed = pipeline.run("poller", "--window", "--stream", "trades", "--since", stamp(since), status=1)
    assert "not proven" in failed.output
    assert pipeline.cursor() >= since + 600
    assert len(pipeline.rows("SELECT 1 FROM @sync_unproven")) == 1

    place(erp, trade(1), since + 5)
    erp.intercept = lambda call: None
    pipeline.start("poller", "--stream", "trades")
    wait_until(lambda: not pipeline.rows("SELECT 1 FROM @sync_unproven"))
    assert published_ids(pipeline) == [1]


def test_the_cursor_never_passes_the_clock_of_an_erp_that_is_behind(pipeline, erp):
    erp.quirks.seconds_ahead = -200
    pipeline.run("poller", "--window", "--since", stamp(time.time() - 900))
    assert erp.books.now() - 60 < pipeline.cursor() <= erp.books.now()


@pytest.mark.parametrize("lag", [0, 2])
def test_settling_waits_for_reads_that_lag_writes(pipeline, erp, lag):
    erp.quirks.read_lag_seconds = lag
    pipeline.start("poller", "--stream", "trades", "--since", stamp(time.time() - 10), POLL_SETTLE=3)
    wait_until(lambda: erp.calls)
    erp.books.save(TRADE, trade(1))
    wait_until(lambda: pipeline.cursor() >= erp.books.entries(TRADE)[0].modified)
    assert published_ids(pipeline) == [1]


def test_a_stream_on_cron_is_read_at_its_times_and_the_other_on_the_interval(pipeline, erp):
    now = int(time.time())
    minute_long_past = (now // 60 - 30) % 60
    poller = pipeline.start(
        "poller", "--since", stamp(now - 3000), POLL_SWEEP_DELAY=3600, TRANSFERS_CRON=f"{minute_long_past} * * * *"
    )
    wait_until(lambda: pipeline.cursor("transfers") >= now)  # the missed time is made up
    wait_until(lambda: pipeline.cursor("trades") >= pipeline.cursor("transfers") + 4)
    assert sum("transfer" in call.parameters["method"] for call in erp.calls) == 1
    poller.terminate()
    pipeline.finish(poller)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_in_mid_window_lets_that_window_finish(pipeline, erp, number):
    since = int(time.time()) - 3 * 3600
    ids = place_trades(erp, [since + n for n in range(250)])
    erp.intercept = lambda call: poller.send_signal(number) if len(erp.calls) == 2 else None
    poller = pipeline.start("poller", "--stream", "trades", "--since", stamp(since))
    assert events(pipeline.finish(poller), "Stopped")
    assert pipeline.cursor() == since + ONE_WINDOW.seconds - 1
    assert set(published_ids(pipeline)) == ids
