"""Keeps a reader's cursor in one copied table, and its memory of the rows that it has published."""

import time

import structlog

from core.state import cursors
from core.tables import cursor
from core.tables.cursor import Comparison, Download, Place, TablePosition, new_place
from producer.checkpoint import Spans
from producer.tables import restores
from producer.tables.extractor import TableExtractor
from producer.tables.queries import SourceTable

log = structlog.get_logger()


class Bookmark:
    def __init__(self, extractor: TableExtractor) -> None:
        self._extractor = extractor
        # A hash of what was last published for some keys, so that reading a row again does not fill Kafka with it.
        self.published: dict[str, int] = {}
        self._version, self._token = 0, ""

    def position(self, table: SourceTable) -> TablePosition:
        """Returns the saved position, and first creates one if there is none for this layout."""
        database, stream = self._extractor.database, self._extractor.stream
        while True:
            with database.transaction() as sql:
                if (position := cursor.saved(database, sql, stream)) and position.place.layout == table.layout.id:
                    return position
                if position:  # placed while `wdtsync init` changed the layout
                    cursors.forget(database, sql, stream, cursors.LIVE)
            now, place = self._start(table) if table.layout.updated else (table.clock()[0], new_place(table.layout.id))
            with database.transaction() as sql:
                cursor.begin(database, sql, stream, int(min(now, time.time())), place)

    def begin(self, position: TablePosition) -> None:
        """Starts a read. What we have published is forgotten, unless the last read was ours and ended well."""
        if position.place.token != self._token:
            self.published = {}
        self._token = ""

    def take_version(self, now: float) -> int:
        """Returns a new version. Call it before the query whose rows it will stamp."""
        ours = self._version
        last, self._version = self._extractor.take_version(now)
        if last != ours:  # someone else has published since
            self.published = {}
        return self._version

    def commit(self, before: TablePosition, after: TablePosition) -> bool:
        """Ends a read at the checkpoint. Returns False if someone else has moved the cursor meanwhile."""
        database, moved = self._extractor.database, False

        def save(spans: Spans) -> None:
            nonlocal moved
            with database.transaction() as sql:
                moved = cursor.move(database, sql, self._extractor.stream, before, _up_to_now(before, after), spans)

        self._extractor.commit(save)
        self._token = after.place.token if moved else ""
        return moved

    def _start(self, table: SourceTable) -> tuple[float, Place]:
        """Returns the source's time, and the place at which a download starts."""
        layout = table.layout
        table.require_unique_key()
        now, watermark = table.watermark(None)
        place = new_place(layout.id, watermark, Download(expected=table.count()))
        # An earlier download may have left rows that are no longer wanted, or whose keys were read wrongly.
        may_have_strays = layout.where or layout.query or layout.encoding or self._extractor.settings.reconcile
        comparison = Comparison(reason="download") if may_have_strays else None
        log.info("Downloading", stream=self._extractor.stream, table=layout.table)
        return now, place.moved(witnesses=restores.witnesses_of(table, watermark), comparison=comparison)


def _up_to_now(before: TablePosition, after: TablePosition) -> TablePosition:
    """Keeps a new position out of the future, where it would cover unread rows. The source's clock may be ahead."""
    now = int(time.time())
    ahead = max(after.through - now, 0)
    least = before if before.through <= now else before._replace(through=0, vouched=0)
    vouched = max(least.vouched, after.vouched - ahead, 0) if after.vouched else 0  # 0 takes the claim back
    return after._replace(through=max(least.through, after.through - ahead), vouched=vouched)
