"""Compares a large table's target with its source, and mends the rows that no poll can see."""

import time
from collections import Counter
from collections.abc import Sequence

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
_MOST_SECONDS_TO_A_RECHECK = 900

log = structlog.get_logger()


class LooksEmpty(Failure):
    """The source has lost nearly all its rows, which is more likely a reload or a mistake than the truth."""


class Reconciler:
    """Runs the comparison that the cursor asks for, a turn at a time. After a failure or a restart it begins again."""

    def __init__(self, extractor: TableExtractor, bookmark: Bookmark) -> None:
        self._extractor, self._bookmark = extractor, bookmark
        self._under_way: _Run | None = None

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
        if self._under_way and self._under_way.comparison == comparison:
            return True
        if time.time() < comparison.not_before:
            return False
        database = self._extractor.database
        with database.transaction() as sql:
            return cursor.has_landed(database, sql, self._extractor.topic, comparison.waits_for)

    def take_turn(self, table: SourceTable, position: TablePosition, comparison: Comparison) -> None:
        run, self._under_way = self._under_way, None
        if not (run and (run.comparison, run.cursor_start) == (comparison, position.start)):
            run = _Run(self._extractor, self._bookmark, table, comparison, position.start)
        self._bookmark.begin(position)
        if run.go_on(time.monotonic() + _SECONDS_A_TURN):
            self._bookmark.commit(position, self._ended(position, run))
        elif self._bookmark.commit(position, position._replace(place=position.place.moved())):
            self._under_way = run

    def _ended(self, position: TablePosition, run: "_Run") -> TablePosition:
        """Returns the position after a comparison."""
        place = position.place.moved(comparison=None)
        if run.deletes_all:
            place = place.moved(compared_at=time.time())
        if run.comparison.holds_the_claim:
            place = place.moved(recent=None)  # so that a sweep comes next, and brings the claim back
        if not run.may_have_met_a_reload:
            return position._replace(place=place)
        # The rows may be on their way back with their old times, which no poll would see.
        seconds = min(self._extractor.settings.overlap, _MOST_SECONDS_TO_A_RECHECK)
        log.warning("Many rows differed, so they will be compared again", stream=self._extractor.stream, after=seconds)
        again = Comparison(reason="recheck", waits_for=position.through + 1, not_before=time.time() + seconds)
        return position._replace(vouched=0, place=place.moved(comparison=again))


class _Run:
    """One comparison, from its start to its end."""

    def __init__(
        self, extractor: TableExtractor, bookmark: Bookmark, table: SourceTable, comparison: Comparison, start: int
    ) -> None:
        self.comparison, self.cursor_start = comparison, start
        self._extractor, self._bookmark, self._source = extractor, bookmark, table
        self._target = extractor.open_target(table.layout)
        self._held = self._target.count()
        self._counts = Counter(mended=0, deleted=0, only_in_mysql=0)
        is_unsure = comparison.reason == "restore" and not comparison.deletes_after
        self.deletes_all = comparison.reason == "download" or bool(extractor.settings.reconcile and not is_unsure)
        self._suspects = self._find_suspects()

    @property
    def may_have_met_a_reload(self) -> bool:
        reason, counts = self.comparison.reason, self._counts
        rows = counts["deleted"] + (counts["mended"] if reason == "recheck" else 0)
        return reason != "download" and rows > max(self._held // 10, _MANY_ROWS)

    def go_on(self, until: float) -> bool:
        """Works until about that time, and returns whether the comparison has ended."""
        for keys in self._suspects:
            if keys:
                self._mend(keys)
            self._extractor.lifecycle.check()
            if time.monotonic() >= until:
                return False
        if self._held:
            log.info("Compared every row", stream=self._extractor.stream, reason=self.comparison.reason, **self._counts)
        return True

    def _find_suspects(self) -> differences.Suspects:
        if self.comparison.reason != "download":
            if self.deletes_all:
                self._require_not_emptied()
            self._source.require_unique_key()
            return differences.suspects(self._source, self._target)
        if self._held and not self._source.has_at_least(1):
            log.warning("The source has no rows, so those in the target are kept", stream=self._extractor.stream)
            return iter(())
        return differences.strays(self._source, self._target)  # the download mends the rest

    def _mend(self, keys: Sequence[str]) -> None:
        version = self._bookmark.take_version(self._source.clock()[0])
        gone = publish_found(self._extractor, self._source, keys, version)
        if unwanted := gone if self.deletes_all else self._lost_in_the_restore(gone):
            self._require_not_emptied()  # after the look-up, as the source may be emptied at any moment
            self._extractor.publish_deletions(self._source.layout, version, unwanted)
        for key in keys:
            self._bookmark.published.pop(key, None)
        self._counts.update(
            mended=len(keys) - len(gone), deleted=len(unwanted), only_in_mysql=len(gone) - len(unwanted)
        )

    def _lost_in_the_restore(self, keys: Sequence[str]) -> list[str]:
        if not (cut := self.comparison.deletes_after):
            return []
        ours, theirs = self._target.keys_and_stamps(), self._source.keys_and_stamps()
        return [ours.layout.key_of(row) for row in ours.with_keys(keys) if (theirs.time_of(row) or cut) > cut]

    def _require_not_emptied(self) -> None:
        # A new filter may rightly leave only a few rows.
        held = min(self._held, 1) if self.comparison.reason == "download" else self._held
        require_not_emptied(self._extractor.stream, self._source, held)


def require_not_emptied(stream: str, source: SourceTable, held: int) -> None:
    """Fails if the source has next to none of the rows that the target holds."""
    if held and not source.has_at_least(held // 10 if held > _MANY_ROWS else 1):
        raise LooksEmpty(
            f"[tables.{stream}]: {source.layout.table} suddenly looks empty, so no row is deleted from "
            f"{source.layout.target}. If the rows are meant to be gone, run "
            f"`wdtsync verify --stream {stream} --repair --delete`."
        )
