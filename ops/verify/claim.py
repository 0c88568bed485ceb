"""Lets imported time count as complete, once a repair has read it from the ERP."""

from core.cursors import Cursor
from core.in_flight import Published
from core.times import to_text
from producer.station import Station


class Claim:
    """Such a repair publishes all that a backfill would need to, so `sync_status` may take its cursor for one's."""

    def __init__(self, station: Station, stream: str, since: int) -> None:
        name = f"backfill by verify {to_text(since)}"
        self._cursor = Cursor(station.database, station.settings.erp.sid, stream, name, since=since)

    @classmethod
    def if_imported(cls, station: Station, stream: str, since: int) -> "Claim | None":
        with station.database.transaction() as sql:
            imported = sql.execute(f"SELECT 1 FROM {station.database.table('sync_import')} WHERE stream = %s", [stream])
        return cls(station, stream, since) if imported else None

    def extend(self, published: Published) -> None:
        """Only without a break: a window that was in doubt is never offered."""
        if published.window.start <= self._cursor.through + 1:
            self._cursor.advance(published)
            self._cursor.save()
