"""The sandbox's commands, and that the comparison can say no."""

import ipaddress
import socket

import psutil
import pytest

from core.errors import Failure
from sandbox.comparison import Comparison
from sandbox.demo import judge
from sandbox.install import ensure_installed
from sandbox.ports import HOST
from sandbox.programs import Programs
from sandbox.servers import ErpServer, KafkaServer, MysqlServer, start
from tests.support.records import place, trade


@pytest.mark.servers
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
            # From midnight, the calls would be more than a minute's, and the poller would wait.
            for command in (["wdtsync", "init"], ["poller", "--window", "--since", "10m"], ["consumer", "--drain"]):
                run(*command, **settings)
        finally:
            run("wdtsync", "sandbox", "down")
        assert not any(p.is_running() and p.status() != psutil.STATUS_ZOMBIE for p in processes)
        assert "WDTSYNC_" not in run("wdtsync", "sandbox", "env", status=1)


@pytest.mark.servers
def test_a_broker_that_cannot_start_names_the_cause(tmp_path, request):
    kafka = KafkaServer(tmp_path)
    request.addfinalizer(lambda: kafka.stop(kill=True))
    kafka.folder.mkdir()
    with socket.create_server((HOST, 0)) as taken:
        (kafka.folder / "controller-port").write_text(str(taken.getsockname()[1]))
        with pytest.raises(Failure, match="Address already in use"):
            start([kafka])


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
