"""`wdtsync status`, and the metrics and health of running programs."""

import signal
import socket
import time
from concurrent.futures import Future
from types import SimpleNamespace

import pytest
import requests
from confluent_kafka import KafkaError, KafkaException
from prometheus_client.parser import text_string_to_metric_families

from core.errors import Unavailable
from core.kafka import group
from core.kafka.group_members import describe
from core.runtime.lifecycle import Lifecycle
from core.settings.loader import validate
from core.settings.sections import ConsumerSettings
from core.status import metrics
from core.status.metrics_server import HUNG_SECONDS, serve_metrics
from sandbox.erp.books import Entry
from sandbox.erp.contract import TRADE, stamp, unstamp
from sandbox.erp.server import Reply
from sandbox.ports import HOST, free_port
from tests.support.pipeline import wait_for_log, wait_until
from tests.support.records import TEN, place_trades

KEYS = {"healthy", "at", "problems", "servers", "streams", "directories", "unknown_codes"}
KEYS |= {"group", "erp_calls", "backfills", "tables", "blind_spots"}
STREAM_KEYS = {
    *("poller", "read_from", "read_through", "swept_through", "landed_through", "complete_from", "complete_through"),
    *("held_by", "freshness_seconds", "dead_letters", "unproven_windows", "lost_ranges", "lag", "partitions"),
    *("history_from", "crowded_seconds", "accepted_ranges", "audited_at", "audit", "first_load", "snapshots"),
}


def kinds(report):
    return {problem["kind"] for problem in report["problems"]}


def scrape(port):
    """Each sample by its name and label values, such as `wdtsync_consumer_lag 0 trades`."""
    text = requests.get(f"http://{HOST}:{port}/metrics", timeout=30).text
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    return {" ".join([s.name, *(value for _, value in sorted(s.labels.items()))]): s.value for s in samples}


def test_check_fails_for_each_kind_of_trouble_and_passes_once_it_is_mended(pipeline, erp, since):
    assert kinds(pipeline.report("status", "--check", status=1)) == {"never_read"}
    place_trades(erp, [since] * 7)
    erp.books.plant(TRADE, Entry(8, since + 9, {"modified": stamp(since + 9)}))
    pipeline.run("poller", "--window", "--since", stamp(since), POLL_SWEEP_DELAY=60)
    report = pipeline.report("status", HEALTH_MAX_AGE=300)
    trades = report["streams"]["trades"]
    assert kinds(report) == {"no_consumer", "consumers_behind", "dead_letters"}
    assert trades["lag"] == sum(one["lag"] for one in trades["partitions"]) == len(pipeline.published())
    assert (trades["landed_through"], trades["read_through"]) == (None, stamp(pipeline.cursor()))
    assert report["erp_calls"]["last_minute"] == len(erp.calls)

    pipeline.run("consumer", "--drain")
    output = pipeline.run("wdtsync", "status", "--check", status=1, HEALTH_MAX_AGE=100, POLL_SWEEP_DELAY=60).output
    assert "held back by a dead letter" in output
    assert "it has 1 open dead letter." in output
    assert "Landed      What was read up to this time is in MySQL." in output
    pipeline.run("wdtsync", "dlq", "dismiss")
    assert pipeline.report("status", "--check")["healthy"]
    wait_until(lambda: time.time() > pipeline.cursor() + 2)
    assert kinds(pipeline.report("status", HEALTH_MAX_AGE=1)) >= {"poller_behind"}


@pytest.mark.parametrize("down", ["kafka", "mysql"])
def test_with_one_server_down_it_shows_the_other_under_the_same_keys(pipeline, since, down):
    pipeline.catch_up(since)
    nowhere = f"{HOST}:{free_port()}"
    away = {"KAFKA_BOOTSTRAP_SERVERS": nowhere} if down == "kafka" else {"MYSQL_URL": f"mysql://u:secret@{nowhere}/d"}
    text = pipeline.start("wdtsync", "status", **away)
    report = pipeline.report("status", "--check", status=1, **away)
    trades = report["streams"]["trades"]
    assert set(report) == KEYS
    assert set(trades) == STREAM_KEYS
    assert kinds(report) == {f"{down}_down"}
    assert (trades["lag"] is None, trades["complete_through"] is None) == (down == "kafka", down == "mysql")
    assert ("Complete through" if down == "kafka" else "by partition") in pipeline.finish(text).output
    assert nowhere in text.output
    assert "secret" not in text.output


def test_it_shows_members_the_lease_and_backfills_and_watch_keeps_going(pipeline, erp):
    erp.intercept = lambda call: Reply(b"", 403) if unstamp(call.parameters["start_time"]) == TEN + 3599 else None
    backfill = ("wdtsync", "backfill", "--since", stamp(TEN), "--until", stamp(TEN + 4 * 3600 - 1))
    pipeline.run(*backfill, status=1)
    poller, watcher = pipeline.start("poller", "--since", "1m"), pipeline.start("wdtsync", "status", "--watch")
    pipeline.start("consumer")
    wait_for_log(watcher, "6 partitions")
    wait_for_log(watcher, f":{poller.pid}")
    watcher.send_signal(signal.SIGINT)
    assert "24%" in pipeline.finish(watcher).output
    assert [one["percent"] for one in pipeline.report("status")["backfills"]] == [24.9, 100]
    erp.intercept = lambda call: None
    pipeline.run(*backfill)
    assert [one["percent"] for one in pipeline.report("status")["backfills"]] == [100, 100]


def test_both_programs_serve_their_metrics_and_lag_shows_with_every_consumer_dead(pipeline, erp, since):
    place_trades(erp, [since] * 6)
    ports = free_port(), free_port()
    poller = pipeline.start("poller", "--since", stamp(since - 600), METRICS_PORT=ports[0])
    consumer = pipeline.start("consumer", METRICS_PORT=ports[1])
    wait_until(lambda: pipeline.committed() == 6 and pipeline.completeness()["complete_through"])
    for port, own in zip(ports, (metrics.POLLER, metrics.CONSUMER), strict=True):
        served = {name.split()[0].removesuffix("_count") for name in scrape(port)}
        unserved = {one.name for one in metrics.PIPELINE.declared + own.declared} - served
        # No table is copied here, and the audit is off.
        assert {name for name in unserved if "audit" not in name} == {"wdtsync_table_stopped"}
        assert requests.get(f"http://{HOST}:{port}/health", timeout=30).status_code == 200
    assert [scrape(ports[1])[f"wdtsync_{name}"] for name in ("written_total", "assigned_partitions")] == [6, 6]

    consumer.kill()
    place_trades(erp, [time.time() + 1] * 5, first_id=7)
    wait_until(lambda: scrape(ports[0])["wdtsync_published_total live trades"] == 11)
    assert sum(value for name, value in scrape(ports[0]).items() if name.startswith("wdtsync_consumer_lag")) == 5
    poller.terminate()
    pipeline.finish(poller)


def test_a_port_in_use_is_named_but_does_not_stop_a_one_shot_run(pipeline):
    with socket.create_server((HOST, 0)) as taken:
        port = taken.getsockname()[1]
        assert "WDTSYNC_METRICS_PORT" in pipeline.run("consumer", status=2, METRICS_PORT=port).output
        pipeline.run("consumer", "--drain", METRICS_PORT=port)


def test_a_program_that_waits_for_a_server_is_healthy_and_says_which_is_down(pipeline):
    port = free_port()
    consumer = pipeline.start("consumer", METRICS_PORT=port, MYSQL_URL=f"mysql://u:p@{HOST}:{free_port()}/d")
    wait_for_log(consumer, "Waiting to try again")
    wait_until(lambda: [scrape(port)[f"wdtsync_server_up {name}"] for name in ("kafka", "mysql")] == [1, 0])
    assert requests.get(f"http://{HOST}:{port}/health", timeout=30).status_code == 200


def test_a_hung_main_loop_is_unhealthy(pipeline, monkeypatch):
    port, lifecycle = free_port(), Lifecycle()
    monkeypatch.setattr(
        "core.status.metrics_server.StatusReader", lambda *_, **__: SimpleNamespace()
    )  # or its client outlives the test
    settings = validate(ConsumerSettings, pipeline.programs.settings | {"WDTSYNC_METRICS_PORT": port})
    serve_metrics(settings, lifecycle, metrics.CONSUMER)
    lifecycle.alive_at -= HUNG_SECONDS + 1
    assert requests.get(f"http://{HOST}:{port}/health", timeout=30).status_code == 503
    lifecycle.check()
    assert requests.get(f"http://{HOST}:{port}/health", timeout=30).status_code == 200


@pytest.mark.parametrize("code", ["COORDINATOR_LOAD_IN_PROGRESS", "COORDINATOR_NOT_AVAILABLE", "NOT_COORDINATOR"])
def test_a_broker_that_is_still_loading_its_groups_is_asked_again(bare_pipeline, monkeypatch, code):
    refusal, admin = Future(), bare_pipeline.kafka.admin
    refusal.set_exception(KafkaException(KafkaError(getattr(KafkaError, code))))
    replies, ask = [{"group": refusal}], admin.describe_consumer_groups
    monkeypatch.setattr(admin, "describe_consumer_groups", lambda *a, **k: (replies or [ask(*a, **k)]).pop())
    assert (describe(admin, "group", 30), replies) == ({"members": []}, [])


@pytest.mark.parametrize("fault", ["os.kill(os.getpid(), 9)", "signal.pause()"])
def test_a_client_that_dies_or_hangs_asking_for_members_costs_one_answer(bare_pipeline, monkeypatch, tmp_path, fault):
    (tmp_path / "sitecustomize.py").write_text(f"import os, signal; {fault}")
    with monkeypatch.context() as broken:
        broken.setenv("PYTHONPATH", str(tmp_path))
        broken.setattr(group, "REQUEST_SECONDS", 0.2)
        with pytest.raises(Unavailable, match="did not name the group's members"):
            group.members(bare_pipeline.kafka)
    assert group.members(bare_pipeline.kafka) == []
