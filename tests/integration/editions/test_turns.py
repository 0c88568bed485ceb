"""The programs of a Flagship account make one call at a time."""

import threading
from contextlib import contextmanager

import pytest

from sandbox.erp.contract import TRADE, stamp
from tests.support.pipeline import wait_until

pytestmark = pytest.mark.flagship


@contextmanager
def backfill_in_a_call(pipeline, erp, since):
    """Yields the backfill, and all calls since it started. The first one gets its reply after the block."""
    calls, may_reply = [], threading.Event()

    def hold_the_first(call):
        calls.append(call)
        if len(calls) == 1:
            may_reply.wait()

    erp.intercept = hold_the_first
    backfill = pipeline.start("wdtsync", "backfill", "--since", stamp(since), ERP_TIMEOUT=120)
    try:
        wait_until(lambda: calls)
        yield backfill, calls
    finally:
        may_reply.set()


def waits_for_a_lock(pipeline):
    return pipeline.rows(
        "SELECT 1 FROM information_schema.processlist WHERE db = %s AND state = 'User lock'",
        pipeline.settings.mysql.url.database,
    )


@pytest.mark.parametrize("command", [("poller", "--window"), ("wdtsync", "doctor")])
def test_a_program_waits_until_the_call_of_another_has_ended(pipeline, erp, since, command):
    with backfill_in_a_call(pipeline, erp, since) as (backfill, calls):
        other = pipeline.start(*command)
        wait_until(lambda: waits_for_a_lock(pipeline) or len(calls) > 1)
        assert len(calls) == 1
    pipeline.finish(backfill)
    pipeline.finish(other)


def test_a_program_that_hangs_in_a_call_does_not_stop_the_others(pipeline, erp, since):
    order = erp.documents.add(TRADE, since + 5)
    with backfill_in_a_call(pipeline, erp, since) as (backfill, _):
        pipeline.catch_up(since)
        assert pipeline.trade_ids() == {order}
    pipeline.finish(backfill)
