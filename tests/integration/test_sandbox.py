"""The sandbox's commands, and that the simulator and the comparison can say no."""

import ipaddress
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from core.errors import Failure
from core.model.streams import TRANSFERS
from core.times import Window
from producer.erp.refusals import PageTooLarge, RateLimited, WindowTooLong
from sandbox.comparison import Comparison
from sandbox.demo import judge
from sandbox.erp.contract import TRADE
from sandbox.install import ensure_installed
from sandbox.ports import HOST, PORTS, free_port
from sandbox.programs import Programs
from sandbox.servers import ErpServer, KafkaServer, MysqlServer, Server, start
from tests.support.reading import client, fetch
from tests.support.records import HOUR, TEN, place, trade


def test_up_env_and_down(tmp_path):
    installation, cache = ensure_installed(), tmp_path / "缓存 folder" / "wdtsync"
    cache.mkdir(parents=True)
    for installed in (installation.prefix, installation.kafka_jars):
        (cache / installed.name).symlink_to(installed)

    with Programs(tmp_path, {"XDG_CACHE_HOME": str(cache.parent)}) as programs:

        def run(*command, status=0, **settings):
            program = programs.start(*command, **settings)
            assert program.wait() == status, program.output
            return program.output

        assert "WDTSYNC_" not in run("wdtsync", "sandbox", "env", status=1)
        try:
            run("wdtsync", "sandbox", "up")
            processes = [kind(cache / "sandbox").process for kind in (KafkaServer, MysqlServer, ErpServer)]
            listening = [c.laddr.ip for p in processes for c in p.net_connections() if c.status == psutil.CONN_LISTEN]
            assert len(listening) >= 3
            assert all(ipaddress.ip_address(ip.removeprefix("::ffff:")).is_loopback for ip in listening)
            printed = run("wdtsync", "sandbox", "env")
            run("wdtsync", "sandbox", "up")
            assert run("wdtsync", "sandbox", "env") == printed
            settings = dict(line.split("=", 1) for line in printed.splitlines())
            settings["WDTSYNC_MYSQL_URL"] += "_new"
            for command in (["wdtsync", "init"], ["poller", "--window"], ["consumer", "--drain"]):
                run(*command, **settings)
        finally:
            run("wdtsync", "sandbox", "down")
        assert not any(p.is_running() and p.status() != psutil.STATUS_ZOMBIE for p in processes)
        assert "WDTSYNC_" not in run("wdtsync", "sandbox", "env", status=1)


def test_the_kernel_gives_none_of_the_sandboxs_ports_to_a_connection():
    lowest, highest = map(int, Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split())
    assert free_port() in PORTS
    assert not set(PORTS) & set(range(lowest, highest + 1))


def test_a_port_is_given_once_across_processes_and_its_server_can_bind_it():
    port = free_port()
    only = range(port, port + 1)
    with pytest.raises(Failure, match=f"No port from {port}"):
        free_port(only)
    other = [sys.executable, "-c", f"from sandbox.ports import free_port; free_port({only})"]
    assert f"No port from {port}" in subprocess.run(other, capture_output=True, text=True).stderr
    socket.create_server((HOST, port)).close()


def test_a_port_that_something_listens_on_is_not_given():
    with socket.create_server((HOST, 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(Failure, match="No port"):
            free_port(range(port, port + 1))


def test_a_broker_that_cannot_start_names_the_cause(tmp_path, request):
    kafka = KafkaServer(tmp_path)
    request.addfinalizer(lambda: kafka.stop(kill=True))
    kafka.folder.mkdir()
    with socket.create_server((HOST, 0)) as taken:
        (kafka.folder / "controller-port").write_text(str(taken.getsockname()[1]))
        with pytest.raises(Failure, match="Address already in use"):
            start([kafka])


class Lingering(Server):
    """Its main thread ends and another goes on, as in a server that has just been killed."""

    name = "lingering"
    program = "import ctypes, signal, _thread as t; t.start_new(signal.pause, ()); ctypes.CDLL(None).pthread_exit(0)"

    def settings(self):
        return {}

    def _prepare(self):
        return [sys.executable, "-c", self.program]

    def _answers(self):
        return self.process and self.process.status() == psutil.STATUS_ZOMBIE


def test_a_server_has_not_stopped_while_a_thread_of_it_is_left(tmp_path):
    server = Lingering(tmp_path)
    start([server])
    process = server.process
    assert process.num_threads() == 2
    server.stop(kill=True)
    assert not process.is_running() or process.num_threads() == 1


def test_a_killed_mysql_leaves_no_lock_that_could_bar_its_restart(servers):
    mysql = servers[1]
    mysql.stop(kill=True)
    assert not list(mysql.folder.rglob("*.lock"))
    start([mysql])
    with mysql.connect() as connection:
        assert connection.query("SELECT 1") == 1


def test_the_comparison_names_each_kind_of_difference(pipeline, erp):
    for number in (1, 2, 3):
        place(erp, trade(number, [1, 2], paid="1.0000"))
    pipeline.sync()
    assert pipeline.differences() == []
    pipeline.rows("UPDATE @sales_trade SET paid = 1.0001 WHERE trade_id = 1")
    pipeline.rows("UPDATE @sales_trade_goods_list SET rec_id = 9 WHERE trade_id = 2 AND rec_id = 2")
    differences = pipeline.differences()
    assert differences == [
        "jry_wdt_sales_trade 1: paid is Decimal('1.0001'), but the ERP has Decimal('1.0000')",
        "jry_wdt_sales_trade_goods_list 2/2: only in the ERP",
        "jry_wdt_sales_trade_goods_list 2/9: only in MySQL",
    ]
    with pytest.raises(Failure, match="3 places"):
        judge([Comparison("table", 0, 0, differences=differences)])


@pytest.mark.parametrize("gateway", ["qimen", "direct"])
def test_the_simulator_enforces_its_limits(erp, gateway):
    erp_client = client(erp, gateway)
    with pytest.raises(WindowTooLong):
        fetch(erp_client, window=Window(TEN, TEN + 3600))
    with pytest.raises(Failure, match="2105"):
        fetch(erp_client, window=Window(TEN, TEN))
    with pytest.raises(PageTooLarge):
        fetch(erp_client, TRANSFERS, size=31)
    erp.quirks.calls_per_minute = 3
    with pytest.raises(RateLimited):
        fetch(erp_client)


def test_the_direct_gateway_leaves_out_taobao_orders(erp):
    place(erp, trade(1, platform_id="1"))
    assert [fetch(client(erp, gateway)).total for gateway in ("qimen", "direct")] == [1, 0]


def test_simulated_orders_live_every_kind_of_life(erp):
    erp.business.write_history(1000, HOUR.start, HOUR.end)
    assert {"pay", "approve", "split", "merge", "ship", "refund", "cancel"} <= erp.business.sales.events.keys()
    assert any(entry.record["split_from_trade_id"] != "0" for entry in erp.books.entries(TRADE))
    assert any("," in entry.record["src_tids"] for entry in erp.books.entries(TRADE))
