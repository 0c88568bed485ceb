"""Extends the range that `sync_status` calls complete over imported orders, once a repair has checked them."""

from core.state.cursors import BACKFILL, CursorKind, StreamCursor
from core.state.in_flight import Published
from core.times import to_text
from producer.connections import Connections


class Claim:
    """A backfill cursor for `verify --repair`, which publishes all that a backfill of imported time would need to."""

    def __init__(self, connections: Connections, stream: str, since: int) -> None:
        name = f"backfill by verify {to_text(since)}"
        self._cursor = StreamCursor(
            connections.database,
            connections.settings.erp.sid,
            stream,
            name,
            since=since,
            kind=CursorKind(BACKFILL, with_archive=True),
        )

    @classmethod
    def if_imported(cls, connections: Connections, stream: str, since: int) -> "Claim | None":
        with connections.database.transaction() as sql:
            imported = sql.execute(
                f"SELECT 1 FROM {connections.database.table('sync_import')} WHERE stream = %s", [stream]
            )
        return cls(connections, stream, since) if imported else None

    def extend(self, published: Published) -> None:
        """Moves the cursor past a window, if that follows with no break. The caller leaves out windows in doubt."""
        if published.window.start <= self._cursor.through + 1:
            self._cursor.advance(published)
            self._cursor.save()
