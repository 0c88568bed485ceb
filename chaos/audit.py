"""Checks what the audit has done: that it left no vanished order unmarked, and hid no loss by mending it."""

from collections.abc import Iterator

from pymysql.cursors import DictCursor

from chaos.checker import Checker
from chaos.history import OrderKey
from chaos.stage import Stage
from chaos.topics import stream_of
from sandbox.erp.contract import ALL_KINDS

_KINDS = {kind.name: kind for kind in ALL_KINDS}


def left_to_do(stage: Stage, checker: Checker, sql: DictCursor) -> list[str]:
    """Returns a line for each order that only the audit can put right."""
    # A mark must outrank the stored version. If that was read while the ERP's clock was ahead, the mark has to wait.
    sql.execute(
        "SELECT stream, order_id FROM jry_wdt_sync_ledger WHERE fetched_at > %s", [int(stage.erp.books.now() * 10**6)]
    )
    unmarked = checker.unmarked() - _keys(sql)
    hidden = filter(stage.history.was_hidden, checker.behind())
    return [
        *(f"{key} has vanished and is not marked as deleted" for key in unmarked),
        *(f"{key}, of the shop that was hidden, is missing or outdated" for key in hidden),
    ]


def state(sql: DictCursor) -> Iterator[str]:
    """Yields the audit's own rows, for finding out why it left something undone."""
    for table in ("jry_wdt_sync_vanished WHERE state <> 'found'", "jry_wdt_sync_audit"):
        sql.execute(f"SELECT * FROM {table}")
        yield from (", ".join(f"{name} {value}" for name, value in row.items()) for row in sql.fetchall())


def mended(sql: DictCursor) -> set[OrderKey]:
    sql.execute("SELECT stream, order_id FROM jry_wdt_sync_finding WHERE kind <> 'deleted'")
    return _keys(sql)


def unexplained(stage: Stage, orders: set[OrderKey]) -> list[OrderKey]:
    """Returns those of the mended orders that the pipeline had no excuse to lose."""
    # After a lost log tail, the audit may get there before `wdtsync recover`.
    cut = {stream_of(topic) for topic, _ in stage.alarms.cut_since}
    return [key for key in orders if not (stage.history.was_hidden(key) or key.kind.name in cut)]


def _keys(sql: DictCursor) -> set[OrderKey]:
    return {OrderKey(_KINDS[row["stream"]], row["order_id"]) for row in sql.fetchall()}
