"""Moves one table's cursor: through the first download, then through its changes, or over all of a small table."""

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
from producer.tables.extractor import TableExtractor
from producer.tables.overlap import read_from
from producer.tables.queries import Row, SourceTable

# Its replacement is one transaction, which holds up every other stream of that consumer.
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
        """Returns whether the table has been read up to now."""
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
        position = position or self._position(table)
        require_small(table)
        now, _ = table.clock()
        remembered, digest = self._begin(now, position), 0
        if remembered and {reduce(xor, map(hash, table.everything()), 0)} == remembered:
            return self._move(position, position._replace(through=int(now), vouched=int(now)), remembered)

        def take_in(row: Row) -> bool:
            nonlocal digest
            digest ^= hash(row)
            return True

        table.require_unique_key()
        with closing(table.everything()) as rows:
            sent = self.extractor.publish(table.layout, "PART", self._version, self._counted(rows, take_in))
        self.extractor.publish_end(table.layout, self._version, sent.rows)
        moved = self._move(position, position._replace(through=int(now), vouched=int(now)), {digest})
        log.info("Published the whole table", stream=self.extractor.stream, rows=sent.rows)
        return moved

    def _read_changes(self, table: SourceTable, position: TablePosition, last: Watermark) -> bool:
        now, mark = table.mark(last)
        overlap = self.extractor.settings.overlap
        since = read_from(last, mark, timedelta(seconds=overlap), only_dates=table.has_only_dates)
        remembered, seen, read_before = self._begin(now, position), set[int](), self.rows_read

        def is_news(row: Row) -> bool:
            if len(seen) < _MOST_REMEMBERED:
                seen.add(hash(row))
            return hash(row) not in remembered

        with closing(table.changed(since)) as rows:
            sent = self.extractor.publish(table.layout, "ROW", self._version, self._counted(rows, is_news))
        moved = self._move(
            position,
            TablePosition(position.start, int(now), int(now - overlap), new_place(table.layout.id, mark)),
            seen,
        )
        counts = {"read": self.rows_read - read_before, "published": sent.rows}
        (log.info if sent.rows else log.debug)(
            "Read the changes", stream=self.extractor.stream, since=str(since), **counts
        )
        return moved

    def _download(self, table: SourceTable, position: TablePosition, so_far: Download) -> None:
        """The mark stays as it was at the start, so what changes meanwhile is read afterwards."""
        self._begin(table.clock()[0], position)
        with closing(table.after(so_far.after, _ROWS_A_STEP)) as reading:
            sent = self.extractor.publish(table.layout, "ROW", self._version, reading)
        self.rows_read += sent.rows
        rows, done = so_far.rows + sent.rows, sent.rows < _ROWS_A_STEP
        download = None if done else Download(after=sent.last_key, rows=rows, expected=so_far.expected)
        self._move(position, position._replace(place=new_place(table.layout.id, position.place.mark, download)), set())
        if done or time.monotonic() >= self._next_progress:
            self._next_progress = time.monotonic() + _PROGRESS_SECONDS
            percent = round(100 * download.share, 1) if download else 100
            log.info("Progress", stream=self.extractor.stream, rows=rows, percent=percent)

    def _position(self, table: SourceTable) -> TablePosition:
        database, stream = self.extractor.database, self.extractor.stream
        while True:
            with database.transaction() as sql:
                if (position := cursor.saved(database, sql, stream)) and position.place.layout == table.layout.id:
                    return position
                if position:  # placed while `wdtsync init` changed the layout
                    cursors.forget(database, sql, stream, cursors.LIVE)
            if table.layout.updated:
                table.require_unique_key()
                now, mark = table.mark(None)
                place = new_place(table.layout.id, mark, Download(expected=table.count()))
                log.info("Downloading", stream=stream, table=table.layout.table)
            else:
                now, place = table.clock()[0], new_place(table.layout.id)
            with database.transaction() as sql:
                cursor.begin(database, sql, stream, int(min(now, time.time())), place)

    def _begin(self, now: float, position: TablePosition) -> set[int]:
        """Returns what the last read published, if that read was ours and it ended well."""
        remembered, ours, self._remembered = self._remembered, self._version, set()
        last, self._version = self.extractor.take_version(now)
        return remembered if (last, position.place.token) == (ours, self._token) else set()

    def _move(self, before: TablePosition, after: TablePosition, published: set[int]) -> bool:
        """The poller's half of the guarantee: the cursor moves only after the broker has confirmed."""
        spans = self.extractor.confirm()
        # A source's clock may be ahead, and a time in the future would cover rows that are yet to be read.
        now = int(time.time())
        ahead = max(after.through - now, 0)
        least = before if before.through <= now else before._replace(through=0, vouched=0)
        after = after._replace(
            through=max(least.through, after.through - ahead), vouched=max(least.vouched, after.vouched - ahead, 0)
        )
        with self.extractor.database.transaction() as sql:
            moved = cursor.move(self.extractor.database, sql, self.extractor.stream, before, after, spans)
        self._remembered, self._token = published if moved else set(), after.place.token
        return moved

    def _counted(self, rows: Iterable[Row], wanted: Callable[[Row], bool]) -> Iterator[Row]:
        for row in rows:
            self.rows_read += 1
            if not self.rows_read % _ROWS_A_STEP:
                self.extractor.lifecycle.check()
            if wanted(row):
                yield row


def require_small(table: SourceTable) -> None:
    if (rows := table.count()) > MOST_ROWS_IF_SMALL:
        raise SettingsError(
            f"{table.layout.table} has {rows:,} rows, and only {MOST_ROWS_IF_SMALL:,} can be replaced whole. "
            "Name its last-update column in `updated`."
        )
