"""Compares a copied table with its source, a thousand rows at a time. The two sides need not sort alike."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

import structlog

from core.errors import Failure
from core.kafka.group import lags
from core.kafka.partitions import Partitions
from core.runtime.lifecycle import Lifecycle
from core.settings.sections import ProgramSettings
from core.tables import cursor
from core.tables.cursor import Place
from core.tables.layout import Layout
from core.words import counted
from ops.tables.values import meaning_in
from ops.verify.backlog import Backlog
from producer.tables.extractor import TableExtractor
from producer.tables.finishing import UnreadableRow
from producer.tables.mending import publish_again
from producer.tables.queries import Row, SourceTable

MOST_LISTED = 1000
_ROWS_AT_ONCE = 1000
_LONGEST_BACKLOG = 100_000
_PROGRESS_SECONDS = 10

Kind = Literal["missing", "different", "only_in_mysql"]

log = structlog.get_logger()


class Difference(NamedTuple):
    kind: Kind
    key: str
    columns: list[str]  # never their values, which may be personal


@dataclass
class TableTally:
    stream: str
    layout: Layout
    source_rows: int = 0
    mysql_rows: int = 0
    in_flight: int = 0
    repaired: int = 0
    counts: Counter[Kind] = field(default_factory=Counter)
    differences: list[Difference] = field(default_factory=list)  # the first MOST_LISTED


class _RowDigest(NamedTuple):
    """Just enough of a row to tell it from another, however large it is."""

    hashes: tuple[int, ...]
    updated: datetime | None


Rows = dict[str, _RowDigest]


def verify_table(
    settings: ProgramSettings, lifecycle: Lifecycle, stream: str, *, repair: bool, delete: bool
) -> TableTally:
    extractor = TableExtractor(settings, lifecycle, stream)
    extractor.check_setup()
    with closing(extractor):
        source = extractor.open()
        source.require_unique_key()
        target = extractor.open_target(source.layout)
        return _Comparison(extractor, source, target, repair=repair, delete=delete).run()


class _Comparison:
    def __init__(
        self, extractor: TableExtractor, source: SourceTable, target: SourceTable, *, repair: bool, delete: bool
    ) -> None:
        self._extractor, self._copied, self._layout = extractor, source, source.layout
        self._source, self._target = source.as_stored(), target.as_stored()
        self._repair, self._delete = repair, delete
        self._tally = TableTally(extractor.stream, source.layout)
        self._meanings = [meaning_in(kind) for _, kind in source.layout.columns]
        self._backlog = Backlog(extractor.kafka, extractor.database, extractor.stream)
        self._just_repaired: list[str] = []
        self._next_progress = time.monotonic() + _PROGRESS_SECONDS

    def run(self) -> TableTally:
        extractor, tally = self._extractor, self._tally
        self._place()
        lag = sum(one.messages for one in lags(Partitions(extractor.kafka, [extractor.stream])))
        if lag > _LONGEST_BACKLOG:
            raise Failure(
                f"{extractor.stream} has {counted(lag, 'row')} still in Kafka. Let the consumers catch up first."
            )
        for rows in self._chunks(self._source):
            tally.source_rows += len(rows)
            held = self._digest(self._target.with_keys(list(rows)))
            self._recheck([key for key in rows if rows[key] != held.get(key)], ("missing", "different"))
        for rows in self._chunks(self._target):
            tally.mysql_rows += len(rows)
            self._recheck(sorted(rows.keys() - self._digest(self._source.with_keys(list(rows)))), ("only_in_mysql",))
        if self._repair and tally.counts and not self._layout.updated:
            publish_again(extractor, self._copied, [], delete=True)
            tally.repaired = tally.counts.total()
        return tally

    def _chunks(self, table: SourceTable) -> Iterator[Rows]:
        last = None
        while rows := self._digest(table.after(last, _ROWS_AT_ONCE)):
            self._extractor.lifecycle.check()
            yield rows
            *_, last = rows
            if time.monotonic() >= self._next_progress:
                self._next_progress = time.monotonic() + _PROGRESS_SECONDS
                tally = self._tally
                log.info("Progress", stream=tally.stream, source_rows=tally.source_rows, mysql_rows=tally.mysql_rows)

    def _recheck(self, suspects: Sequence[str], kinds: Sequence[Kind]) -> None:
        """Looks again at rows that seemed to differ, and counts those that are not merely on their way.

        The order of the reads matters: any change is then after the watermark, or in Kafka's backlog, or in the target.
        """
        if not suspects:
            return
        place = self._place()
        self._backlog.refresh(ignoring=self._just_repaired)  # or a million repairs would all be held
        held, rows = (self._digest(table.with_keys(suspects)) for table in (self._target, self._source))
        tally, found, clock = self._tally, [], self._source.clock()[1]
        for key in suspects:
            ours, theirs = held.get(key), rows.get(key)
            kind: Kind = "different" if ours and theirs else "missing" if theirs else "only_in_mysql"
            if ours == theirs or kind not in kinds:
                continue
            waits_whole = not self._layout.updated and "" in self._backlog  # the key of a small table's END
            if key in self._backlog or waits_whole or self._is_unpolled(ours, theirs, place, clock):
                tally.in_flight += 1
                continue
            pairs = zip(self._layout.names, ours.hashes, theirs.hashes, strict=True) if ours and theirs else ()
            found.append(Difference(kind, key, [name for name, a, b in pairs if a != b]))
        tally.counts.update(difference.kind for difference in found)
        tally.differences += found[: MOST_LISTED - len(tally.differences)]
        wanted = [one.key for one in found if self._delete or one.kind != "only_in_mysql"]
        if self._repair and wanted and self._layout.updated:
            publish_again(self._extractor, self._copied, wanted, delete=self._delete)
            self._just_repaired = wanted
            tally.repaired += len(wanted)

    def _place(self) -> Place:
        with self._extractor.database.transaction() as sql:
            position = cursor.saved(self._extractor.database, sql, self._extractor.stream)
        if not position or position.place.download:
            stream = self._extractor.stream
            raise Failure(f"{stream} is not downloaded yet. Run `poller --stream {stream} --window`.")
        return position.place

    def _digest(self, rows: Iterable[Row]) -> Rows:
        layout, found = self._layout, {}
        for row in rows:
            hashes = [hash(meaning(value)) for meaning, value in zip(self._meanings, row, strict=True)]
            for unread in row.places if isinstance(row, UnreadableRow) else ():
                hashes[unread] = 0  # or it would pass for a NULL
            updated = self._source.time_of(row) if layout.updated else None
            found[layout.key_of(row)] = _RowDigest(tuple(hashes), updated)
        return found

    def _is_unpolled(self, ours: _RowDigest | None, theirs: _RowDigest | None, place: Place, clock: datetime) -> bool:
        """Returns whether the source's row has a new time, which the next poll or sweep will ask for."""
        if not (place.mark and theirs and theirs.updated) or (ours and ours.updated == theirs.updated):
            return False
        began = (place.recent or place.mark).clock
        if ours and place.recent not in (None, place.mark):  # a running poller leaves a late change to its sweep
            began = place.mark.clock - timedelta(seconds=self._extractor.settings.overlap)
        elif ours and not theirs.updated.microsecond:  # the time may have been rounded down
            began = self._source.stamps.floor(began)
        return began <= theirs.updated <= clock
