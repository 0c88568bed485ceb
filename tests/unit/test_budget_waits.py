"""When the call budget makes a caller wait, with no MySQL to share it through."""

import pytest
from structlog.testing import capture_logs

from core.errors import Unavailable
from core.settings.sections import MysqlSettings
from producer.erp.budget import OwnBudget, Priority
from sandbox.ports import HOST, free_port
from tests.support.budget import MustWait, calls_granted, refuse_to_wait


def test_a_wait_for_calls_is_announced():
    budget = OwnBudget(1, refuse_to_wait)
    budget.take()
    with capture_logs() as logged, pytest.raises(MustWait):
        budget.take()
    assert [entry["event"] for entry in logged] == ["Waiting for this minute's ERP calls to become free"]


def test_with_mysql_away_only_live_reads_go_on_and_within_the_budget():
    away = MysqlSettings(url=f"mysql://user@{HOST}:{free_port()}/db")
    assert calls_granted(away, Priority.LIVE) == 20
    with pytest.raises(Unavailable):
        calls_granted(away, Priority.BACKFILL)
