"""The sandbox's ports and processes, and that the simulated ERP can say no."""

import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from core.errors import Failure
from core.times import Window
from producer.erp.refusals import PageTooLarge, RateLimited, WindowTooLong
from sandbox.erp.contract import TRADE
from sandbox.ports import HOST, PORTS, free_port
from sandbox.servers import Server, start
from schemas.streams.transfers import TRANSFERS
from tests.support.reading import client, fetch
from tests.support.records import HOUR, TEN, place, trade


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
