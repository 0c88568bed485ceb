"""Reads one copied table. A large one is downloaded and then polled and compared, and a small one is read whole."""

import time
from contextlib import closing

import structlog

from core.tables.cursor import Comparison, Download, TablePosition
from producer.tables.bookmark import Bookmark
from producer.tables.changes import ChangeReader
from producer.tables.extractor import TableExtractor
from producer.tables.queries import SourceTable
from producer.tables.reconciling import LooksEmpty, Reconciler, require_not_emptied
from producer.tables.small import SmallTableReader

_ROWS_A_STEP = 20_000
_PROGRESS_SECONDS = 5

log = structlog.get_logger()


class TableReader:
    def __init__(self, extractor: TableExtractor) -> None:
        self.extractor = extractor
        self._bookmark = bookmark = Bookmark(extractor)
        self._small = SmallTableReader(extractor, bookmark)
        self._changes = ChangeReader(extractor, bookmark)
        self._reconciler = Reconciler(extractor, bookmark)
        self._downloaded = 0
        self._next_progress = 0.0

    @property
    def rows_read(self) -> int:
        return self._small.rows_read + self._downloaded + self._changes.rows_read

    def step(self) -> bool:
        """Reads the next part, and returns whether the table has now been read up to the present."""
        table = self.extractor.open()
        position = self._bookmark.position(table)
        place = position.place
        if not place.mark:
            if self.extractor.settings.reconcile:
                require_not_emptied(self.extractor.stream, table, self.extractor.open_target(table.layout).count())
            return self.read_whole(table, position)
        if place.download and place.comparison:
            self._reconciler.take_turn(table, position, place.comparison)
        elif place.download:
            self._download(table, position, place.download)
        elif place.comparison and self._reconciler.can_go_on(place.comparison):
            return self._compare_and_poll(table, position, place.comparison)
        elif not self._reconciler.schedule(position):
            return self._changes.poll(table, position, place.mark)
        return False

    def read_whole(self, table: SourceTable, position: TablePosition | None = None) -> bool:
        """Publishes all of a small table, unless it is the same as at our last read."""
        return self._small.read(table, position)

    def _compare_and_poll(self, table: SourceTable, position: TablePosition, comparison: Comparison) -> bool:
        """Gives the comparison a turn. Changes go on being copied between turns, and while the source looks empty."""
        try:
            self._reconciler.take_turn(table, position, comparison)
        except LooksEmpty:
            self._poll(table)
            raise
        return self._poll(table)

    def _poll(self, table: SourceTable) -> bool:
        """Polls from the saved position, and returns whether nothing is left to do."""
        position = self._bookmark.position(table)
        place = position.place
        if not place.mark or place.download:  # the cursor was deleted meanwhile
            return False
        is_under_way = place.comparison and self._reconciler.can_go_on(place.comparison)
        return self._changes.poll(table, position, place.mark) and not is_under_way

    def _download(self, table: SourceTable, position: TablePosition, so_far: Download) -> None:
        """Publishes the next rows by key. The watermark stays as at the start, so later changes are read afterwards."""
        self._bookmark.begin(position)
        version = self._bookmark.take_version(table.clock()[0])
        with closing(table.after(so_far.after, _ROWS_A_STEP)) as next_rows:
            sent = self.extractor.publish(table.layout, "ROW", version, next_rows)
        self._downloaded += sent.rows
        rows, done = so_far.rows + sent.rows, sent.rows < _ROWS_A_STEP
        download = None if done else Download(after=sent.last_key, rows=rows, expected=so_far.expected)
        place = position.place.moved(download=download, compared_at=time.time())
        self._bookmark.commit(position, position._replace(place=place))
        if done or time.monotonic() >= self._next_progress:
            self._next_progress = time.monotonic() + _PROGRESS_SECONDS
            percent = round(100 * download.share, 1) if download else 100
            log.info("Progress", stream=self.extractor.stream, rows=rows, percent=percent)
