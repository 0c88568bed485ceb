"""The ERP's clock, or a source database's, jumps."""

import time
from datetime import datetime, timedelta

from core.tables.cursor import Watermark
from producer.erp.clock import ErpClock
from producer.tables.overlap import read_from


def test_a_jump_ahead_counts_only_once_it_has_lasted(monkeypatch):
    clock, ticks = ErpClock(), [1000]
    monkeypatch.setattr(time, "monotonic", lambda: ticks[0])
    clock.offset = 3600
    ticks[0] += 10
    assert (clock.at(0), clock.at(0, for_at_least=20), clock.at(0, for_at_least=5)) == (3600, 0, 3600)
    clock.offset = -50
    assert clock.at(0, for_at_least=20) == -50


def test_a_clock_that_was_put_back_is_followed():
    def mark(clock, our_time):
        return Watermark(clock=datetime.fromisoformat(clock), newest=datetime.fromisoformat(clock), our_time=our_time)

    last, now = mark("2026-10-25 02:50", 0), mark("2026-10-25 02:40", 3000)
    assert str(read_from(last, now, timedelta(minutes=5), only_dates=False)) == "2026-10-25 01:45:00"
