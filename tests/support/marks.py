"""Marks orders as deleted, without waiting for the audit to find them."""

import time

from core.state.marks import mark_for
from sandbox.erp.gate import SID
from schemas.streams.trades import TRADES


def mark(pipeline, ids, stream=TRADES, at=None):
    """`at` is in Unix seconds. An order that has no row is passed over."""
    marks = (mark_for(pipeline.database, stream, one, SID, at=int((at or time.time()) * 10**6)) for one in ids)
    pipeline.publish(*filter(None, marks))
    pipeline.run("consumer", "--drain")
