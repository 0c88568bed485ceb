"""Two running pollers."""

import time

import psutil
import pytest

from sandbox.erp.contract import TRADE, stamp
from sandbox.ports import HOST, free_port
from tests.support.pipeline import events, frozen, stopped, wait_for_log, wait_until
from tests.support.records import trade


@pytest.fixture
def pollers(pipeline):
    holder = pipeline.start("poller", "--since", stamp(time.time()))
    wait_for_log(holder, "Took the lease", 2)
    standby = pipeline.start("poller")
    wait_for_log(standby, "Standing by", 2)
    return holder, standby


def publish_one_more(pipeline, erp):
    trade_id = len(erp.books.entries(TRADE)) + 1
    erp.books.save(TRADE, trade(trade_id))
    wait_until(lambda: trade_id in {order.id for order in pipeline.published()}, seconds=30)


@pytest.mark.parametrize("ending", ["kill", "terminate"])
def test_the_standby_waits_and_then_goes_on_from_the_holders_cursor(pipeline, erp, pollers, ending):
    holder, standby = pollers
    publish_one_more(pipeline, erp)
    wait_until(lambda: pipeline.cursor() >= erp.books.entries(TRADE)[0].modified)
    assert not events(standby, "Published a window")
    getattr(holder, ending)()
    holder.wait()
    publish_one_more(pipeline, erp)
    assert sorted(order.id for order in pipeline.published()) == [1, 2]


def test_a_holder_that_cannot_reach_the_erp_gives_way(pipeline, erp):
    cut_off = pipeline.start("poller", "--since", stamp(time.time()), ERP_URL=f"http://{HOST}:{free_port()}/router/qm")
    wait_for_log(cut_off, "Took the lease", 2)
    pipeline.start("poller")
    publish_one_more(pipeline, erp)
    wait_for_log(cut_off, "Standing by", 2)


def test_a_frozen_holder_that_wakes_up_stands_by_and_moves_no_cursor_back(pipeline, erp, pollers):
    holder, _ = pollers
    with frozen(psutil.Process(holder.pid)):
        publish_one_more(pipeline, erp)
        reached = pipeline.cursor()
    wait_for_log(holder, "Standing by", 2)
    assert pipeline.cursor() >= reached
    publish_one_more(pipeline, erp)
    pipeline.run("consumer", "--drain")
    assert pipeline.differences() == []


@pytest.mark.parametrize("outage", [stopped, lambda server: frozen(server.process)], ids=["stopped", "frozen"])
def test_with_mysql_away_the_holder_goes_on_and_saves_its_cursor_later(pipeline, erp, pollers, outage):
    holder, standby = pollers
    with outage(pipeline.mysql):
        publish_one_more(pipeline, erp)
        wait_for_log(holder, "the cursor is saved later")
        assert not events(standby, "Published a window")
    wait_until(lambda: pipeline.cursor() >= erp.books.entries(TRADE)[0].modified)


def test_a_stream_is_listed_only_while_some_poller_has_it_turned_on(pipeline):
    def listed():
        return pipeline.column("SELECT stream FROM @sync_status ORDER BY 1")

    running = pipeline.start("poller", "--since", stamp(time.time()))
    wait_for_log(running, "Took the lease", 2)
    pipeline.run("poller", "--window", TRANSFERS_ENABLED=False)
    wait_until(lambda: listed() == ["trades", "transfers"])

    running.terminate()
    pipeline.finish(running)
    pipeline.run("poller", "--window", TRANSFERS_ENABLED=False)
    assert listed() == list(pipeline.report("status")["streams"]) == ["trades"]
    refused = pipeline.run("poller", "--window", "--stream", "transfers", status=2, TRANSFERS_ENABLED=False)
    assert "WDTSYNC_TRANSFERS_ENABLED is false" in refused.output
