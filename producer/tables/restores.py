"""Notices that a source was restored from a backup, which gives rows older times that no poll asks for.

A witness is one of the newest rows that were published. A restore takes its last change away.
"""

import heapq
from datetime import datetime

import sqlalchemy as sa

from core.tables.cursor import Comparison, TablePosition, Watermark
from producer.tables.queries import Row, SourceTable
from producer.tables.stamps import FIRST_REAL_TIME

_WITNESSES = 16
_LONGEST_KEY = 200  # so that all fit in the cursor's row


class Witnesses:
    """Follows the rows that a poll publishes."""

    def __init__(self, table: SourceTable, watermark: Watermark, known: dict[str, datetime]) -> None:
        self._stamps, self._place = table.stamps, table.layout.names.index(str(table.layout.updated))
        self._end = watermark.clock + table.stamps.unit
        self._known = dict(known)

    def see(self, key: str, row: Row | None) -> None:
        """Takes in a row, or None if it is gone."""
        self._known.pop(key, None)
        moment = self._stamps.parse(row[self._place]) if row else None
        if moment and moment < self._end and len(key) <= _LONGEST_KEY:
            self._known[key] = moment
        if len(self._known) > 100 * _WITNESSES:
            self._known = self.newest()

    def newest(self) -> dict[str, datetime]:
        return dict(heapq.nlargest(_WITNESSES, self._known.items(), key=lambda pair: pair[1]))


def witnesses_of(table: SourceTable, watermark: Watermark) -> dict[str, datetime]:
    """Asks the source for its newest rows."""
    brief = table.keys_and_stamps()
    witnesses = Witnesses(brief, watermark, {})
    for row in brief.newest_rows(watermark.clock + table.stamps.unit, _WITNESSES):
        witnesses.see(brief.layout.key_of(row), row)
    return witnesses.newest()


def noticed(table: SourceTable, position: TablePosition, swept_from: datetime | None) -> Comparison | None:
    """Returns the comparison that is needed if the source seems to have been restored. It fetches no row.

    `swept_from` is where the next sweep starts. A row whose time has gone back only that far is read anyway.
    """
    if not (witnesses := position.place.witnesses) or not swept_from:
        return None
    went_back = [
        table.has_key_in([key]) & table.stamps.between(FIRST_REAL_TIME, min(moment, swept_from))
        for key, moment in witnesses.items()
    ]
    if table.restricted(table.has_key_in(witnesses), sa.or_(*went_back)).has_at_least(1):
        newest_left = table.newest_before(max(witnesses.values()))
        return Comparison(reason="restore", waits_for=position.through + 1, deletes_after=newest_left)
    # They may also have been deleted on purpose, so this is no ground for deleting them.
    if not table.unfiltered().restricted(table.has_key_in(witnesses)).has_at_least(1):
        return Comparison(reason="restore", waits_for=position.through + 1)
    return None
