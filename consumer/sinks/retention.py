"""Deletes old versions from history, a few at a time."""

import time
from datetime import datetime

import structlog
from pymysql.cursors import Cursor

from consumer.sinks.history_shortcuts import twin
from core.errors import Failure
from core.mysql.database import Database
from core.state import history_start, streams
from core.times import to_second
from schemas.declaration import Stream

# With a step at every loss check, this outruns what the ERP's call budget can bring.
_PRUNED_AT_ONCE = 1000
_ROUND_SECONDS = 3600
_SPANS_NO_MONTHS_END = "EXTRACT(YEAR_MONTH FROM valid_from) = EXTRACT(YEAR_MONTH FROM valid_to)"

log = structlog.get_logger()


class Retention:
    def __init__(self, days: int, *, keep_month_ends: bool = False) -> None:
        self._days, self._keep_month_ends = days, keep_month_ends
        # By stream, so that not every step looks through the kept versions. Each round starts from the oldest again.
        self._reached: dict[str, datetime] = {}
        self._round_ends_at = 0.0

    def prune(self, database: Database) -> bool:
        """Deletes some of the versions that ended before the retention began. Returns whether more are left."""
        if not self._keep_month_ends or time.monotonic() > self._round_ends_at:
            self._reached, self._round_ends_at = {}, time.monotonic() + _ROUND_SECONDS
        more = False
        try:
            with database.transaction() as sql:
                installed = streams.installed(database, sql).values()
        except Failure as failure:
            log.warning("Old history is deleted later", reason=str(failure))
            return False
        for stream in (one for one in installed if isinstance(one, Stream) and one.history):
            try:
                with database.transaction() as sql:
                    more |= self._prune_stream(database, sql, stream)
            except Failure as failure:  # never a reason for orders to wait
                self._reached.pop(stream.name, None)
                log.warning("Old history is deleted later", stream=stream.name, reason=str(failure))
        return more

    def _prune_stream(self, database: Database, sql: Cursor, stream: Stream) -> bool:
        headers, lines = twin(database, stream.table), [twin(database, stream.table_of(one)) for one in stream.lines]
        sql.execute("SELECT NOW() - INTERVAL %s DAY", [self._days])
        [(start,)] = sql.fetchall()
        # A deleted order keeps its last version too. If the order came back, an earlier one would be stretched instead.
        spared = (
            f"AND {_SPANS_NO_MONTHS_END} AND EXISTS (SELECT 1 FROM {headers} n WHERE n.{stream.key} = h.{stream.key} "
            "AND (n.valid_from, n.last_seen_at, n.digest) > (h.valid_from, h.last_seen_at, h.digest))"
        )
        sql.execute(
            f"SELECT {stream.key}, valid_from, digest, valid_to FROM {headers} h "
            "WHERE valid_to >= %s AND valid_to < %s "
            f"{spared if self._keep_month_ends else ''} "
            "ORDER BY valid_to LIMIT %s FOR UPDATE SKIP LOCKED",
            [self._reached.get(stream.name, "1000-01-01"), start, _PRUNED_AT_ONCE],
        )
        old = sql.fetchall()
        for table in (*lines, headers):
            sql.executemany(
                f"DELETE FROM {table} WHERE {stream.key} = %s AND valid_from = %s AND digest = %s",
                [version[:3] for version in old],
            )
        sql.executemany(
            f"UPDATE {headers} FORCE INDEX (PRIMARY) SET follows_pruned = 1 "
            f"WHERE {stream.key} = %s AND valid_from = %s",
            [(order_id, valid_to) for order_id, *_, valid_to in old],
        )
        if old:
            cause: history_start.Cause = "thinning" if self._keep_month_ends else "retention"
            history_start.restart(database, sql, stream.name, cause, to_second(old[-1][-1]))
        more = len(old) == _PRUNED_AT_ONCE
        self._reached[stream.name] = old[-1][-1] if more else start
        return more


def prune(database: Database, retention_days: int) -> bool:
    """Takes one step of a retention that keeps nothing. Returns whether more versions are left to delete."""
    return Retention(retention_days).prune(database)
