"""`wdtsync run`, with no Kafka but its own."""

from contextlib import suppress

import psutil
import pytest
import requests

from sandbox.erp.contract import stamp
from sandbox.ports import HOST, free_port
from tests.support.pipeline import wait_for_log, wait_until
from tests.support.records import place, trade

NO_KAFKA = {"KAFKA_BOOTSTRAP_SERVERS": ""}


def family(program):
    return {" ".join(child.cmdline()[-2:]): child for child in psutil.Process(program.pid).children()}


def alive(processes):
    def is_alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    return [process for process in processes if is_alive(process)]


@pytest.mark.timeout(300)
def test_it_restarts_what_dies_loses_nothing_to_kill_9_and_can_move_to_a_shared_broker(
    migrated_pipeline, erp, since, tmp_path
):
    pipeline, port = migrated_pipeline, free_port()
    settings = NO_KAFKA | {"CONSOLE_PORT": port, "KAFKA_SESSION_TIMEOUT_MS": 6000}
    place(erp, trade(1), since)
    first = pipeline.start(
        "wdtsync", "run", "--since", stamp(since), ALERT_WEBHOOK_URL=f"http://{HOST}:{port}/", **settings
    )
    wait_until(lambda: pipeline.trade_ids() == {1}, 120)
    wait_for_log(first, "The console is ready")
    wait_for_log(first, "Watching")  # the alerts have started
    assert requests.get(f"http://{HOST}:{port}/", timeout=30).ok
    assert "Another `wdtsync run`" in pipeline.run("wdtsync", "run", status=1, **settings).output
    broker = family(first)["kafka.Kafka server.properties"]
    assert {one.laddr.ip[-9:] for one in broker.net_connections() if one.status == psutil.CONN_LISTEN} == {HOST}
    family(first)["ops console"].kill()
    wait_until(lambda: first.output.count("The console is ready") == 2)

    # This order is then only in the broker: the cursor has passed it, and no sweep will come in time.
    family(first)["-m consumer"].suspend()
    place(erp, trade(2), now := int(erp.books.now()) + 1)
    wait_until(lambda: pipeline.cursor() > now)
    for process in [psutil.Process(first.pid), *family(first).values()]:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    first.wait()
    assert pipeline.trade_ids() == {1}
    (tmp_path / "data/wdtsync/kafka/process").write_text("")  # as a power cut may leave it
    second = pipeline.start("wdtsync", "run", "--without", "console", **settings)
    wait_until(lambda: pipeline.trade_ids() == {1, 2}, 120)
    assert "JY2" in pipeline.run("wdtsync", "tail", "--no-follow", **NO_KAFKA).output
    children = family(second).values()
    second.terminate()
    pipeline.finish(second)
    assert (len(children), alive(children)) == (3, [])

    place(erp, trade(3), now := int(erp.books.now()) + 1)
    pipeline.initialise()
    pipeline.run("wdtsync", "recover")
    wait_until(lambda: erp.books.now() > now + 1)
    pipeline.catch_up(since)
    assert (pipeline.trade_ids(), pipeline.differences()) == ({1, 2, 3}, [])


def test_a_mistake_in_the_settings_ends_it_before_any_download(bare_pipeline, tmp_path):
    bare_pipeline.programs.settings["XDG_CACHE_HOME"] = str(tmp_path / "cache")
    for name, value in {"ERP_SID": "", "KAFKA_BOOTSTRAP_SERVER": "kafka:9092", "MYSQL_PASSWORD": "other"}.items():
        assert name in bare_pipeline.run("wdtsync", "run", status=2, **NO_KAFKA | {name: value}).output
    assert not (tmp_path / "cache").exists()
    assert "BOOTSTRAP_SERVERS is not set" in bare_pipeline.run("wdtsync", "status", status=2, **NO_KAFKA).output
