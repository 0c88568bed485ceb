"""Compares a large table's target with its source, and mends the rows that no poll can see."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial

import structlog

from core.errors import Failure
from core.tables import cursor
from core.tables.cursor import Comparison, TablePosition
from producer.tables import differences
from producer.tables.bookmark import Bookmark
from producer.tables.extractor import TableExtractor
from producer.tables.mending import publish_found
from producer.tables.queries import SourceTable

_SECONDS_A_TURN = 5  # after which a poll comes between
# Above this many rows in the target, a source that has less than a tenth of them looks empty too.
_MANY_ROWS = 100

log = structlog.get_logger()


class LooksEmpty(Failure):
    """The source has lost nearly all its rows, which is more likely a reload or a mistake than the truth."""


@dataclass
class _Counts:
    mended: int = 0
    deleted: int = 0
    only_in_mysql: int = 0


class Reconciler:
    """Runs the comparison that the cursor asks for, a turn at a time. After a failure or a restart it begins again."""

    def __init__(self, extractor: TableExtractor, bookmark: Bookmark) -> None:
        self._extractor, self._bookmark = extractor, bookmark
        self._under_way: tuple[tuple[object, ...], Iterator[bool]] | None = None

    def schedule(self, position: TablePosition) -> bool:
        """Asks for a comparison if one is due, and returns whether it did."""
        place, seconds = position.place, self._extractor.settings.reconcile
        if place.comparison or not seconds or 0 <= time.time() - (place.compared_at or 0) < seconds:
            return False
        self._bookmark.begin(position)
        comparison = Comparison(reason="schedule", waits_for=position.through + 1)
        self._bookmark.commit(position, position._replace(place=place.moved(comparison=comparison)))
        return True

    def can_go_on(self, comparison: Comparison) -> bool:
        if self._under_way and comparison in self._under_way[0]:
            return True
        database = self._extractor.database
        with database.transaction() as sql:
            return cursor.has_landed(database, sql, self._extractor.topic, comparison.waits_for)

    def take_turn(self, table: SourceTable, position: TablePosition, comparison: Comparison) -> None:
        which = position.start, table.layout.id, comparison
        under_way, self._under_way = self._under_way, None
        work = under_way[1] if under_way and under_way[0] == which else self._compare(table, comparison)
        self._bookmark.begin(position)
        until, is_done = time.monotonic() + _SECONDS_A_TURN, False
        while not is_done and time.monotonic() < until:
            self._extractor.lifecycle.check()
            is_done = next(work)
        ending = {"comparison": None, "compared_at": time.time()} if is_done else {}
        # The claim that a restore took back returns with the next sweep.
        place = position.place.moved(**ending | ({"recent": None} if is_done and not position.vouched else {}))
        if self._bookmark.commit(position, position._replace(place=place)) and not is_done:
            self._under_way = which, work

    def _compare(self, table: SourceTable, comparison: Comparison) -> Iterator[bool]:
        """Yields after each short piece of work, and says whether that was the last."""
        target, counts = self._extractor.open_target(table.layout), _Counts()
        is_before_download = comparison.reason == "download"
        deletes_all = is_before_download or bool(self._extractor.settings.reconcile)
        # A new filter may rightly leave only a few rows.
        held = min(target.count(), 1) if is_before_download else target.count()
        guard = partial(require_not_emptied, self._extractor.stream, table, held)
        if is_before_download and held and not table.has_at_least(1):
            log.warning("The source has no rows, so those in the target are kept", stream=self._extractor.stream)
            yield True
        if deletes_all:
            guard()
        if not is_before_download:
            table.require_unique_key()
        for keys in (differences.strays if is_before_download else differences.suspects)(table, target):
            if keys:
                version = self._bookmark.take_version(table.clock()[0])
                gone = publish_found(self._extractor, table, keys, version)
                unwanted = gone if deletes_all else _newer(table, target, gone, comparison.deletes_after)
                if unwanted:
                    guard()  # after the look-up, as the source may be emptied at any moment
                self._extractor.publish_deletions(table.layout, version, unwanted)
                for key in keys:
                    self._bookmark.published.pop(key, None)
                counts.mended += len(keys) - len(gone)
                counts.deleted += len(unwanted)
                counts.only_in_mysql += len(gone) - len(unwanted)
            yield False
        if held:
            log.info("Compared every row", stream=self._extractor.stream, reason=comparison.reason, **vars(counts))
        yield True


def require_not_emptied(stream: str, source: SourceTable, held: int) -> None:
    """Fails if the source has next to none of the rows that the target holds."""
    if held and not source.has_at_least(held // 10 if held > _MANY_ROWS else 1):
        raise LooksEmpty(
            f"[tables.{stream}]: {source.layout.table} suddenly looks empty, so no row is deleted from "
            f"{source.layout.target}. If the rows are meant to be gone, run "
            f"`wdtsync verify --stream {stream} --repair --delete`."
        )


def _newer(source: SourceTable, target: SourceTable, keys: Sequence[str], than: datetime | None) -> list[str]:
    """Returns the keys whose rows in the target were updated after that time."""
    if not than:
        return []
    brief = target.keys_and_stamps()
    place = brief.layout.names.index(str(brief.layout.updated))
    return [
        brief.layout.key_of(row) for row in brief.with_keys(keys) if (source.stamps.parse(row[place]) or than) > than
    ]
