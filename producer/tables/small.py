"""Reads a small table, which is published whole each time that it has changed."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import reduce
from operator import xor

import structlog

from core.errors import SettingsError
from core.tables.cursor import TablePosition
from producer.tables.bookmark import Bookmark
from producer.tables.extractor import TableExtractor
from producer.tables.queries import Row, SourceTable

# A small table is replaced in one transaction, which holds up every other stream of that consumer.
MOST_ROWS_IF_SMALL = 500_000
_WHOLE = ""  # the key under which the hash of all rows is remembered

log = structlog.get_logger()


class SmallTableReader:
    def __init__(self, extractor: TableExtractor, bookmark: Bookmark) -> None:
        self._extractor, self._bookmark = extractor, bookmark
        self.rows_read = 0

    def read(self, table: SourceTable, position: TablePosition | None = None) -> bool:
        """Publishes all rows, unless they are as at our last read. Returns False if someone else moved the cursor."""
        bookmark, digest = self._bookmark, 0
        position = position or bookmark.position(table)
        require_small(table)
        now, _ = table.clock()
        bookmark.begin(position)
        version, after = bookmark.take_version(now), position._replace(through=int(now), vouched=int(now))
        if bookmark.published and bookmark.published[_WHOLE] == reduce(xor, map(hash, table.everything()), 0):
            return bookmark.commit(position, after)

        def taken_in(rows: Iterable[Row]) -> Iterator[Row]:
            nonlocal digest
            for row in rows:
                digest ^= hash(row)
                yield row

        table.require_unique_key()
        with closing(table.everything()) as rows:
            sent = self._extractor.publish(table.layout, "PART", version, taken_in(rows))
        self._extractor.publish_end(table.layout, version, sent.rows)
        self.rows_read += sent.rows
        bookmark.published = {_WHOLE: digest}
        moved = bookmark.commit(position, after)
        log.info("Published the whole table", stream=self._extractor.stream, rows=sent.rows)
        return moved


def require_small(table: SourceTable) -> None:
    """Fails if the table is too large to be replaced whole."""
    if (rows := table.count()) > MOST_ROWS_IF_SMALL:
        raise SettingsError(
            f"{table.layout.table} has {rows:,} rows, and only {MOST_ROWS_IF_SMALL:,} can be replaced whole. "
            "Name its last-update column in `updated`."
        )
