"""Polls a large table for its changes.

Most polls read only what is new. Now and then a *sweep* reads the whole overlap, and the rows that have no time. Only a
sweep finds every row, so only a sweep moves the claim of completeness.
"""

from collections.abc import Iterator
from contextlib import closing
from datetime import datetime, timedelta
from functools import cache, partial
from itertools import islice

import structlog

from core.tables.cursor import Comparison, TablePosition, Watermark
from producer.tables import restores
from producer.tables.bookmark import Bookmark
from producer.tables.extractor import TableExtractor
from producer.tables.overlap import read_from
from producer.tables.queries import Row, SourceTable
from producer.tables.restores import Witnesses
from producer.tables.stamps import DAY, FIRST_REAL_TIME
from producer.tables.verbatim import Expression, untyped

_MOST_SECONDS_BETWEEN_SWEEPS = 900
_SLACK = 1 / 300  # of the overlap, by which any poll reaches back: enough for a short transaction
_MOST_REMEMBERED = 200_000
_GONE = 0  # in place of a row's hash
_KEYS_AT_ONCE = 1000
_ROWS_BETWEEN_CHECKS = 20_000

log = structlog.get_logger()


class ChangeReader:
    def __init__(self, extractor: TableExtractor, bookmark: Bookmark) -> None:
        self._extractor, self._bookmark = extractor, bookmark
        self._has_swept = False  # so that `poller --window` always sweeps
        self.rows_read = 0

    def poll(self, table: SourceTable, position: TablePosition, swept: Watermark) -> bool:
        """Publishes the changes. Returns False if there is more to do at once."""
        place, overlap = position.place, self._extractor.settings.overlap
        now, watermark = table.watermark(place.recent or swept)
        since = _read_from(table, swept, watermark, overlap)
        self._bookmark.begin(position)
        if comparison := restores.noticed(table, position, since):
            return self._start_over(table, position, watermark, comparison)
        last = None if self._is_sweep_due(swept, watermark) else place.recent
        vouched, is_sweep = position.vouched, last is None
        if last:
            since = _read_from(table, last, watermark, overlap * _SLACK)
            wanted = _is_new(table, last, watermark, since)
        else:
            wanted, swept = table.has_changed(since), watermark
            if not (place.comparison and place.comparison.holds_the_claim):
                vouched = int(now - overlap)
        if not last or last.newest != watermark.newest:  # on a view or a query, the check may be costly
            table.require_unique_key(wanted)
        witnesses = Witnesses(watermark, place.witnesses or restores.witnesses_of(table, watermark))
        read = _Read(self._extractor, self._bookmark, witnesses, is_sweep=is_sweep)
        try:
            published = read.publish(table, wanted, now)
        finally:
            self.rows_read += read.rows
        after = place.moved(mark=swept, recent=watermark, witnesses=witnesses.chosen())
        moved = self._bookmark.commit(position, TablePosition(position.start, int(now), vouched, after))
        self._has_swept |= moved
        counts = {"read": read.rows, "published": published, "sweep": is_sweep}
        (log.info if published else log.debug)(
            "Read the changes", stream=self._extractor.stream, since=str(since), **counts
        )
        return moved

    def _is_sweep_due(self, swept: Watermark, now: Watermark) -> bool:
        period = min(self._extractor.settings.overlap, _MOST_SECONDS_BETWEEN_SWEEPS)
        return not (self._has_swept and 0 <= now.our_time - swept.our_time < period)

    def _start_over(
        self, table: SourceTable, position: TablePosition, watermark: Watermark, comparison: Comparison
    ) -> bool:
        """Takes the claim of completeness back, until every row has been compared."""
        log.warning(
            "The source's rows have gone back in time or vanished, as after a restore. Comparing every row",
            stream=self._extractor.stream,
        )
        # A second restore must not spare the rows that the first one lost.
        cuts = [one.deletes_after for one in (comparison, position.place.comparison) if one and one.deletes_after]
        comparison = comparison.model_copy(update={"deletes_after": min(cuts, default=None)})
        place = position.place.moved(comparison=comparison, witnesses=restores.witnesses_of(table, watermark))
        self._bookmark.commit(position, position._replace(vouched=0, place=place))
        return False


class _Read:
    """One poll's pass over the rows. It leaves out those that were published as they are."""

    def __init__(self, extractor: TableExtractor, bookmark: Bookmark, witnesses: Witnesses, *, is_sweep: bool) -> None:
        self._extractor, self._bookmark, self._witnesses = extractor, bookmark, witnesses
        self._is_sweep = is_sweep
        self._seen: dict[str, int] = {}
        self.rows = 0

    def publish(self, table: SourceTable, wanted: Expression, now: float) -> int:
        """Returns how many rows and deletions it published."""
        deleted = self._publish_leavers(table, wanted, now) if table.layout.where else 0
        version = self._bookmark.take_version(now)
        with closing(table.restricted(wanted).everything()) as rows:
            unseen = (row for row in self._counted(rows) if self._is_news(table, row, hash(row)))
            sent = self._extractor.publish(table.layout, "ROW", version, unseen)
        if self._is_sweep:  # a row that a sweep no longer reads need not be remembered
            self._bookmark.published = self._seen
        return deleted + sent.rows

    def _publish_leavers(self, table: SourceTable, wanted: Expression, now: float) -> int:
        """Publishes a deletion for each changed row that does not meet `where`, as it may have met it before."""
        brief, version, count = table.keys_and_stamps(), self._bookmark.take_version(now), 0
        target = cache(partial(self._extractor.open_target, table.layout))  # most polls never need it
        with closing(brief.filtered_out().restricted(wanted).everything()) as rows:
            counted = self._counted(rows)
            while some := {brief.layout.key_of(row): row for row in islice(counted, _KEYS_AT_ONCE)}:
                # A key may be unique only among the rows that meet it, as when each company has its own codes.
                spared = brief.keys_among(list(some))
                # Every sweep reads a row that has no time. So it can wait until the target is seen to hold it.
                if timeless := [key for key, row in some.items() if not brief.time_of(row)]:
                    spared |= {*timeless} - target().keys_among(timeless)
                gone = [key for key, row in some.items() if key not in spared and self._is_news(brief, row, _GONE)]
                self._extractor.publish_deletions(table.layout, version, gone)
                count += len(gone)
        return count

    def _is_news(self, table: SourceTable, row: Row, digest: int) -> bool:
        published, key = self._bookmark.published, table.layout.key_of(row)
        is_news = published.get(key) != digest
        for memory in (published, self._seen) if self._is_sweep else (published,):
            if key in memory or len(memory) < _MOST_REMEMBERED:
                memory[key] = digest
        if is_news:
            self._witnesses.see(key, table.time_of(row))
        return is_news

    def _counted(self, rows: Iterator[Row]) -> Iterator[Row]:
        for row in rows:
            self.rows += 1
            if not self.rows % _ROWS_BETWEEN_CHECKS:
                self._extractor.lifecycle.check()
            yield row


def _read_from(table: SourceTable, last: Watermark, now: Watermark, seconds: float) -> datetime | None:
    return read_from(last, now, timedelta(seconds=seconds), only_dates=table.has_only_dates, unit=table.stamps.unit)


def _is_new(table: SourceTable, last: Watermark, now: Watermark, since: datetime | None) -> Expression:
    """Returns the condition for the rows that have a recent time, or a key above any that the last poll saw.

    Many programs leave `updated` NULL in a new row. A writer's zone may be up to a day ahead of the server's.
    """
    recent = table.stamps.between(since or FIRST_REAL_TIME, now.clock + DAY + table.stamps.unit)
    if last.last_key is None or last.last_key == now.last_key:
        return recent
    return recent | (table.key[0] > untyped(last.last_key))
