"""The alerts and the dashboard under a real promtool and Prometheus, the cron file, and Compose's health checks."""

import re
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import requests
import yaml

from sandbox.erp.contract import stamp
from sandbox.erp.server import client_settings
from sandbox.ports import HOST, free_port
from tests.support.compose import check_health
from tests.support.monitoring import ALERTS, DEPLOY, GROUP, PANELS, TARGETS
from tests.support.pipeline import wait_for_log, wait_until
from tests.support.records import place, place_trades, transfer
from tests.support.tools import prometheus_program, run


@pytest.fixture(scope="module")
def promtool():
    return prometheus_program("promtool")


@pytest.fixture(scope="module")
def prometheus():
    return prometheus_program("prometheus")


@contextmanager
def scraping(prometheus, folder, ports):
    """Yields a function that runs a query."""
    config = yaml.safe_load((DEPLOY / "prometheus.yml").read_text("utf-8"))
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config["rule_files"] = [str(DEPLOY / name) for name in config["rule_files"]]
    for job in config["scrape_configs"]:
        [service] = job.pop("dns_sd_configs")[0]["names"]
        job["static_configs"] = [{"targets": [f"{HOST}:{ports[service]}"]}]
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    address = f"{HOST}:{free_port()}"

    def ready():
        assert server.poll() is None, "Prometheus exited"
        with suppress(requests.ConnectionError):
            return requests.get(f"http://{address}/-/ready", timeout=30).ok

    def query(expression):
        reply = requests.get(f"http://{address}/api/v1/query", {"query": expression}, timeout=30)
        assert reply.ok, f"{expression}: {reply.text}"
        return [series for series in reply.json()["data"]["result"] if series["value"][1] != "NaN"]

    options = ["--config.file=prometheus.yml", "--storage.tsdb.path=series", f"--web.listen-address={address}"]
    with subprocess.Popen([prometheus, *options], cwd=folder) as server:
        try:
            wait_until(ready)
            yield query
        finally:
            server.kill()


def shows(query, target):
    """Whether a panel would have a line for this query, and the labels to name it by."""
    # Without its fallback, which would hide a query that finds nothing.
    found = query(target["expr"].replace("$__rate_interval", "1m").removesuffix(" or vector(0)"))
    labels = set(re.findall(r"{{(\w+)}}", target["legendFormat"])) - {"account"}  # the default account has none
    return bool(found) and all(labels <= series["metric"].keys() for series in found)


def waiting(pipeline):
    return sum(len(pipeline.messages(name)) for name in pipeline.streams) - pipeline.committed()


@pytest.mark.servers
def test_promtool_accepts_the_configuration_and_its_rules(promtool):
    assert f"{len(GROUP['rules'])} rules found" in run(promtool, "check", "config", DEPLOY / "prometheus.yml")


@pytest.mark.servers
def test_each_alert_fires_when_it_should_and_not_otherwise(promtool):
    run(promtool, "test", "rules", DEPLOY / "alerts.test.yml")
    tests = yaml.safe_load((DEPLOY / "alerts.test.yml").read_text("utf-8"))["tests"]
    shown = {(case["alertname"], "exp_alerts" in case) for test in tests for case in test["alert_rule_test"]}
    assert shown == {(name, firing) for name in ALERTS for firing in (True, False)}


def test_prometheus_fills_the_dashboard_and_notices_the_consumer_stop(prometheus, pipeline, erp, tmp_path):
    ports = {"poller": free_port(), "consumer": free_port()}
    with scraping(prometheus, tmp_path, ports) as query:
        since = int(time.time()) - 60
        place_trades(erp, [since + 1])
        place(erp, transfer(1), since + 1)
        pipeline.publish_bytes([("trades", "0", b"not Avro")])  # so that an alert fires
        pipeline.start("poller", "--since", stamp(since), METRICS_PORT=ports["poller"], POLL_SWEEP_DELAY=2)
        consumer = pipeline.start("consumer", METRICS_PORT=ports["consumer"])

        # A rate needs a write between two scrapes.
        wait_until(lambda: query("wdtsync_written_total >= 2"))
        place_trades(erp, [int(time.time()) + 1], first_id=2)
        with suppress(AssertionError):  # the next line names the queries
            wait_until(lambda: all(shows(query, target) for target in TARGETS))
        assert [target["expr"] for target in TARGETS if not shows(query, target)] == []

        # Both programs report the letter, and it must be counted once.
        [lag] = next(panel["targets"] for panel in PANELS if panel["title"] == "Lag")
        [letters] = next(panel["targets"] for panel in PANELS if panel["title"] == "Open dead letters")
        assert query(f"sum({letters['expr']}) == 1")
        wait_until(lambda: query("wdtsync_written_total >= 3") and query(f"sum({lag['expr']}) == 0"))
        assert not query('ALERTS{alertname="WdtsyncNoConsumer"}')

        consumer.terminate()
        pipeline.finish(consumer)
        place_trades(erp, [int(time.time()) + 1] * 5, first_id=3)
        wait_until(lambda: query(f"sum({lag['expr']}) >= 5"))
        # Asked of Kafka, since the sweep may publish the five again.
        wait_until(lambda: query(f"sum({lag['expr']}) == {waiting(pipeline)}"))
        wait_until(lambda: query('ALERTS{alertname="WdtsyncNoConsumer"}'))  # pending; promtool shows it firing
        assert not query('ALERTS{alertname="WdtsyncProgramDown"}')


def test_the_cron_files_lines_sync_and_alert_and_a_failed_poller_fails_the_job_after_the_drain(
    pipeline, erp, since, tmp_path
):
    placed = place_trades(erp, [since])
    pipeline.run("poller", "--window", "--since", "1h")
    text = (DEPLOY / "wdtsync.cron").read_text().replace("/opt/wdtsync/bin", str(Path(sys.executable).parent))
    lines = re.sub("/etc/wdtsync|/var/lib/wdtsync", str(tmp_path), text).splitlines()
    environment = pipeline.programs.settings | dict(line.split("=") for line in lines if re.match(r"\w+=", line))
    environment |= client_settings("qimen", HOST, erp.port) | {"WDTSYNC_ALERT_WEBHOOK_URL": f"http://{HOST}:1"}
    sync, alert = (["sh", "-c", line.split(maxsplit=6)[6]] for line in lines if line.startswith("*"))
    wait_until(lambda: time.time() > pipeline.cursor() + 2)  # so that there is something to ask for
    assert subprocess.run(sync, env=environment | {"WDTSYNC_ERP_APP_SECRET": "wrong"}).returncode == 1
    assert pipeline.trade_ids() == placed
    run(*sync, env=environment)
    pipeline.rows("DELETE FROM @sync_refusal")
    run(*alert, env=environment)
    assert (tmp_path / "alerts.json").exists()


@pytest.mark.parametrize("name", ["poller", "consumer"])
def test_the_health_check_passes_only_while_the_program_runs(pipeline, name):
    port = free_port()
    program = pipeline.start(name, METRICS_PORT=port)
    wait_for_log(program, "Serving /metrics")
    assert check_health(name, port).returncode == 0
    assert check_health(name, port, HOST).returncode == 0
    program.kill()
    program.wait()
    closed = check_health(name, port)
    assert closed.returncode == 1
    assert "ConnectionRefusedError" in closed.stderr
