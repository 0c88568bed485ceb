"""Reads one copied table. A large one is downloaded and then read for changes, and a small one is read whole."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from datetime import timedelta
from functools import reduce
from operator import xor

import structlog

from core.errors import SettingsError
from core.state import cursors
from core.tables import cursor
from core.tables.cursor import Download, TablePosition, Watermark, new_place
from producer.checkpoint import Spans
from producer.tables.extractor import TableExtractor
from producer.tables.overlap import read_from
from producer.tables.queries import Row, SourceTable

# A small table is replaced in one transaction, which holds up every other stream of that consumer.
MOST_ROWS_IF_SMALL = 500_000
_ROWS_A_STEP = 20_000
_MOST_REMEMBERED = 200_000
_PROGRESS_SECONDS = 5

log = structlog.get_logger()


class TableReader:
    def __init__(self, extractor: TableExtractor) -> None:
        self.extractor = extractor
        self.rows_read = 0
        # Hashes of what the last read published, so that the overlap does not fill Kafka with the same rows.
        self._remembered: set[int] = set()
        self._version, self._token = 0, ""
        self._next_progress = 0.0

    def step(self) -> bool:
        """Reads the next part, and returns whether the table has now been read up to the present."""
        table = self.extractor.open()
        position = self._position(table)
        place = position.place
        if not place.mark:
            return self.read_whole(table, position)
        if not place.download:
            return self._read_changes(table, position, place.mark)
        self._download(table, position, place.download)
        return False

    def read_whole(self, table: SourceTable, position: TablePosition | None = None) -> bool:
        """Publishes all of a small table, unless it is the same as at our last read."""
        position = position or self._position(table)
        require_small(table)
        now, _ = table.clock()
        remembered, digest = self._begin(now, position), 0
        if remembered and {reduce(xor, map(hash, table.everything()), 0)} == remembered:
            return self._commit(position, position._replace(through=int(now), vouched=int(now)), remembered)

        def take_in(row: Row) -> bool:
            nonlocal digest
            digest ^= hash(row)
            return True

        table.require_unique_key()
        with closing(table.everything()) as rows:
            sent = self.extractor.publish(table.layout, "PART", self._version, self._counted(rows, take_in))
        self.extractor.publish_end(table.layout, self._version, sent.rows)
        moved = self._commit(position, position._replace(through=int(now), vouched=int(now)), {digest})
        log.info("Published the whole table", stream=self.extractor.stream, rows=sent.rows)
        return moved

    def _read_changes(self, table: SourceTable, position: TablePosition, last: Watermark) -> bool:
        now, watermark = table.watermark(last)
        overlap = self.extractor.settings.overlap
        since = read_from(last, watermark, timedelta(seconds=overlap), only_dates=table.has_only_dates)
        remembered, seen, read_before = self._begin(now, position), set[int](), self.rows_read

        def is_new(row: Row) -> bool:
            if len(seen) < _MOST_REMEMBERED:
                seen.add(hash(row))
            return hash(row) not in remembered

        with closing(table.changed(since)) as rows:
            sent = self.extractor.publish(table.layout, "ROW", self._version, self._counted(rows, is_new))
        moved = self._commit(
            position,
            TablePosition(position.start, int(now), int(now - overlap), new_place(table.layout.id, watermark)),
            seen,
        )
        counts = {"read": self.rows_read - read_before, "published": sent.rows}
        (log.info if sent.rows else log.debug)(
            "Read the changes", stream=self.extractor.stream, since=str(since), **counts
        )
        return moved

    def _download(self, table: SourceTable, position: TablePosition, so_far: Download) -> None:
        """Publishes the next rows by key. The watermark stays as at the start, so later changes are read afterwards."""
        self._begin(table.clock()[0], position)
        with closing(table.after(so_far.after, _ROWS_A_STEP)) as next_rows:
            sent = self.extractor.publish(table.layout, "ROW", self._version, next_rows)
        self.rows_read += sent.rows
        rows, done = so_far.rows + sent.rows, sent.rows < _ROWS_A_STEP
        download = None if done else Download(after=sent.last_key, rows=rows, expected=so_far.expected)
        self._commit(
            position, position._replace(place=new_place(table.layout.id, position.place.mark, download)), set()
        )
        if done or time.monotonic() >= self._next_progress:
            self._next_progress = time.monotonic() + _PROGRESS_SECONDS
            percent = round(100 * download.share, 1) if download else 100
            log.info("Progress", stream=self.extractor.stream, rows=rows, percent=percent)

    def _position(self, table: SourceTable) -> TablePosition:
        """Returns the saved position, and first creates one if there is none for this layout."""
        database, stream = self.extractor.database, self.extractor.stream
        while True:
            with database.transaction() as sql:
                if (position := cursor.saved(database, sql, stream)) and position.place.layout == table.layout.id:
                    return position
                if position:  # placed while `wdtsync init` changed the layout
                    cursors.forget(database, sql, stream, cursors.LIVE)
            if table.layout.updated:
                table.require_unique_key()
                now, watermark = table.watermark(None)
                place = new_place(table.layout.id, watermark, Download(expected=table.count()))
                log.info("Downloading", stream=stream, table=table.layout.table)
            else:
                now, place = table.clock()[0], new_place(table.layout.id)
            with database.transaction() as sql:
                cursor.begin(database, sql, stream, int(min(now, time.time())), place)

    def _begin(self, now: float, position: TablePosition) -> set[int]:
        """Takes a new version. Returns the hashes that the last read published, if it was ours and ended well."""
        remembered, ours, self._remembered = self._remembered, self._version, set()
        last, self._version = self.extractor.take_version(now)
        return remembered if (last, position.place.token) == (ours, self._token) else set()

    def _commit(self, before: TablePosition, after: TablePosition, published: set[int]) -> bool:
        """Ends a read at the checkpoint. Returns False if someone else has moved the cursor meanwhile."""
        database, moved = self.extractor.database, False

        def save(spans: Spans) -> None:
            nonlocal moved
            with database.transaction() as sql:
                moved = cursor.move(database, sql, self.extractor.stream, before, _up_to_now(before, after), spans)

        self.extractor.commit(save)
        self._remembered, self._token = published if moved else set(), after.place.token
        return moved

    def _counted(self, rows: Iterable[Row], wanted: Callable[[Row], bool]) -> Iterator[Row]:
        for row in rows:
            self.rows_read += 1
            if not self.rows_read % _ROWS_A_STEP:
                self.extractor.lifecycle.check()
            if wanted(row):
                yield row


def _up_to_now(before: TablePosition, after: TablePosition) -> TablePosition:
    """Keeps a new position out of the future, where it would cover unread rows. The source's clock may be ahead."""
    now = int(time.time())
    ahead = max(after.through - now, 0)
    least = before if before.through <= now else before._replace(through=0, vouched=0)
    return after._replace(
        through=max(least.through, after.through - ahead), vouched=max(least.vouched, after.vouched - ahead, 0)
    )


def require_small(table: SourceTable) -> None:
    """Fails if the table is too large to be replaced whole."""
    if (rows := table.count()) > MOST_ROWS_IF_SMALL:
        raise SettingsError(
            f"{table.layout.table} has {rows:,} rows, and only {MOST_ROWS_IF_SMALL:,} can be replaced whole. "
            "Name its last-update column in `updated`."
        )
