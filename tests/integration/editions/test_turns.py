"""The programs of a Flagship account make one call at a time."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from structlog.testing import capture_logs

from core.errors import Stopped
from core.mysql.database import Database
from core.runtime.lifecycle import Lifecycle
from producer.erp.turns import Turns
from sandbox.erp.contract import TRADE, stamp
from tests.support.pipeline import wait_until
from tests.support.reading import poller_settings

pytestmark = pytest.mark.flagship

OUT_OF_TURN = "Calling the ERP out of turn"


class Caller:
    """A thread with a connection of its own. Callers with the same `process` share the lock between threads."""

    def __init__(self, pipeline, process, **mysql):
        self.database, self.lifecycle = Database(pipeline.settings.mysql.model_copy(update=mysql)), Lifecycle()
        settings = poller_settings(pipeline.erp, "direct", "flagship", erp={"sid": process}).erp
        self.turn = Turns(settings, self.lifecycle, self.database).take

    def ask(self, expression):
        with self.database.transaction() as sql:
            sql.execute(f"SELECT {expression}")
            return sql.fetchone()[0]

    def drop_locks(self):
        return self.ask("RELEASE_ALL_LOCKS()")

    def call(self):
        """Returns whether the call had the lock in MySQL."""
        with closing(self.database), self.turn():
            return self.drop_locks() == 1


def is_anyone_waiting(pipeline):
    waiting = "SELECT 1 FROM information_schema.processlist WHERE db = %s AND state = 'User lock'"
    return pipeline.rows(waiting, pipeline.name)


@pytest.mark.parametrize("command", ["poller --window", "wdtsync backfill --since 10m", "wdtsync doctor"])
def test_a_program_waits_until_the_call_of_another_has_ended(pipeline, erp, command):
    holder = Caller(pipeline, "one")
    with holder.turn():
        program = pipeline.start(*command.split())
        wait_until(lambda: holder.ask("'not silent'") and (is_anyone_waiting(pipeline) or erp.calls))
        assert not erp.calls
    assert holder.drop_locks() == 0
    assert OUT_OF_TURN not in pipeline.finish(program).output
    assert erp.calls


def test_a_program_that_goes_silent_in_a_call_loses_its_turn(pipeline, erp, since):
    order = erp.documents.add(TRADE, since + 5)
    with Caller(pipeline, "one").turn():
        poller = pipeline.run("poller", "--window", "--since", stamp(since))
    assert OUT_OF_TURN not in poller.output
    pipeline.run("consumer", "--drain")
    assert pipeline.trade_ids() == {order}


def test_the_threads_that_wait_for_a_hung_one_leave_the_turn_to_other_programs(pipeline, monkeypatch):
    monkeypatch.setattr("producer.erp.turns._PATIENCE_SECONDS", 10)
    hung, waiting = Caller(pipeline, "one"), Caller(pipeline, "one")
    with ThreadPoolExecutor() as pool, hung.turn():
        sibling = pool.submit(waiting.call)
        wait_until(lambda: hung.ask("'not silent'") and is_anyone_waiting(pipeline))
        hung.drop_locks()  # as MySQL does after a silence
        assert Caller(pipeline, "two").call()
        assert not sibling.done()
    assert sibling.result()


def test_a_lock_that_is_never_freed_holds_up_a_call_only_for_a_while(pipeline, monkeypatch):
    monkeypatch.setattr("producer.erp.turns._PATIENCE_SECONDS", 0)
    with Caller(pipeline, "one").turn(), capture_logs() as logs:
        assert not Caller(pipeline, "two").call()
        assert Caller(pipeline, "three", table_prefix="other_account_").call()
    assert [OUT_OF_TURN in line["event"] for line in logs] == [True]


def test_a_stop_ends_the_wait(pipeline, monkeypatch):
    monkeypatch.setattr("producer.erp.turns.GRACE_SECONDS", 0.5)
    waiting = Caller(pipeline, "two")
    waiting.lifecycle.stop()
    with Caller(pipeline, "one").turn(), pytest.raises(Stopped):
        waiting.call()
