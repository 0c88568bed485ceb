"""Cuts the programs' MySQL sessions, and draws them into deadlocks."""

from contextlib import suppress
from random import Random

import pymysql
from pymysql.cursors import DictCursor

from chaos.faults.programs import leading_poller, running_consumer
from chaos.relay import Moment
from chaos.slot import Slot
from chaos.stage import DATABASE, Stage

_PATIENCE_SECONDS = 4
_DIGITS = "(VALUES " + ", ".join(f"ROW({digit})" for digit in range(10)) + ")"


def cut_connections(stage: Stage, rng: Random) -> bool:
    if cut := sum(slot.relay.cut_all() for slot in [*stage.pollers, *stage.consumers, stage.backfill]):
        stage.injected("connection: all cut", f"{cut} connections")
    return cut > 0


def cut_before_commit(stage: Stage, rng: Random) -> bool:
    slot = rng.choice([leading_poller(stage), running_consumer(stage, rng)])
    return _cut(stage, slot, Moment.BEFORE_COMMIT, "connection: cut before COMMIT")


def lose_consumers_commit_reply(stage: Stage, rng: Random) -> bool:
    slot = running_consumer(stage, rng)
    return _cut(stage, slot, Moment.BEFORE_COMMIT_REPLY, "connection: consumer's COMMIT reply lost")


def lose_pollers_commit_reply(stage: Stage, rng: Random) -> bool:
    return _cut(stage, leading_poller(stage), Moment.BEFORE_COMMIT_REPLY, "connection: poller's COMMIT reply lost")


def deadlock(stage: Stage, rng: Random) -> bool:
    """Causes a deadlock with a consumer. It counts only if MySQL is seen to send that consumer error 1213."""

    def reported() -> int:
        return sum(slot.relay.deadlocks for slot in stage.consumers)

    before = reported()
    # Closing rolls back. An error means that MySQL is away, or that a frozen consumer has the locks.
    with suppress(pymysql.OperationalError, pymysql.InterfaceError), stage.mysql.connect(DATABASE) as connection:
        _lock_in_the_opposite_order(stage, connection.cursor())
    stage.sleep(0.3)
    if victims := reported() - before:
        stage.injected("mysql: deadlock", f"{victims} victims")
    return victims > 0


def _lock_in_the_opposite_order(stage: Stage, sql: DictCursor) -> None:
    """Takes a consumer's locks in reverse. A consumer locks its ledger rows first and its offsets last."""
    sql.execute("CREATE TABLE IF NOT EXISTS chaos_ballast (n INT)")
    sql.execute(f"SET innodb_lock_wait_timeout = {_PATIENCE_SECONDS}, transaction_isolation = 'READ-COMMITTED'")
    sql.execute("BEGIN")
    # InnoDB rolls back the transaction that has written less, and that should be the consumer's.
    sql.execute(f"INSERT INTO chaos_ballast SELECT 0 FROM {_DIGITS} a, {_DIGITS} b, {_DIGITS} c, {_DIGITS} d")
    sql.execute("SELECT COUNT(*) FROM jry_wdt_sync_offset FOR UPDATE")
    for _ in range(10 * _PATIENCE_SECONDS):
        if sql.execute("SELECT 1 FROM performance_schema.data_lock_waits"):
            sql.execute("SELECT COUNT(digest) FROM jry_wdt_sync_ledger FOR UPDATE")
            return
        stage.sleep(0.1)


def _cut(stage: Stage, slot: Slot, moment: Moment, kind: str) -> bool:
    with slot.relay.holding(moment, _PATIENCE_SECONDS) as link:
        if link:
            link.cut()
            stage.injected(kind, slot.name)
    return link is not None
