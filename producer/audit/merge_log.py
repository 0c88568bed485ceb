"""Reads the ERP's own log of merges, where it has one, and suspects the orders that it names."""

import time
from typing import Any

import structlog

from core.state import vanished
from core.state.holdings import Holdings
from core.times import Window, to_second, to_text
from producer.cleaning.values import value_in
from producer.connections import Connections
from producer.erp.refusals import AccountRefused, MaybeOutage, QueryFailed, Refused
from schemas.declaration import MergeLog, Stream

_REST_SECONDS = 3600  # after a failure, or a method that is not granted would take the audit's calls
_LONGEST_STEP = 86400  # seconds, since the log comes in one reply
_MARGIN = 600  # seconds, to stay inside what the ERP keeps

log = structlog.get_logger()


class MergeLogReader:
    def __init__(self, connections: Connections, stream: Stream, merge_log: MergeLog) -> None:
        self._connections, self._database = connections, connections.database
        self._stream, self._log = stream, merge_log
        self._table = self._database.table("sync_merge_log")
        self._delay = max(int(connections.settings.poll.sweep_delay), 1)
        self._resting_until = 0.0

    def due(self) -> Window | None:
        """Returns the window to read, once every sweep delay. It ends where the orders that remain have landed."""
        if time.monotonic() < self._resting_until:
            return None
        with self._database.transaction() as sql:
            landed = Holdings(self._database, self._stream, {}).position(sql)
            sql.execute(f"SELECT read_through FROM {self._table} WHERE stream = %s", [self._stream.name])
            through = next((to_second(moment) for (moment,) in sql.fetchall()), 0)
        oldest = int(self._connections.erp.clock.now()) - self._log.days * 86400 + _MARGIN
        # An entry may show up late, so each window reaches back into the one before.
        start = max(through - self._delay, oldest)
        window = Window(start, min(landed, start + self._delay + _LONGEST_STEP))
        return window if abs(landed - through) >= self._delay and window.seconds > 1 else None

    def read(self, window: Window) -> None:
        connections, database, stream = self._connections, self._database, self._stream
        try:
            entries = connections.erp.fetch_merges(stream, self._log, window)
        except AccountRefused:
            raise
        except (Refused, QueryFailed, MaybeOutage) as failure:
            log.warning("Cannot read the log of merges, so they are found more slowly", reason=str(failure))
            self._resting_until = time.monotonic() + _REST_SECONDS
            return
        into = {order_id: number for order_id, number in map(self._ids, entries) if order_id}
        with database.transaction() as sql:
            headers = database.table(stream.table)
            numbers = [*into.values(), None]
            sql.execute(f"SELECT {stream.number}, {stream.key} FROM {headers} WHERE {stream.number} IN %s", [numbers])
            ids = dict(sql.fetchall())
            explained = {one: ids[number] for one, number in into.items() if ids.get(number, one) != one}
            vanished.suspect_merged(database, sql, stream, explained, window.end)
            vanished.suspect_absent(database, sql, stream, into.keys() - explained.keys(), window.end)
            sql.execute(f"REPLACE INTO {self._table} VALUES (%s, %s)", [stream.name, to_text(window.end)])

    def _ids(self, entry: Any) -> tuple[int | None, str | None]:
        """Returns the id of the order that was merged away, and the number of the one that remains."""
        key, number = self._stream.key, self._log.merged_into
        columns = {key: "bigint", number: "varchar(128)"}
        return value_in(entry, key, columns), value_in(entry, number, columns)
