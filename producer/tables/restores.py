"""Notices that a source was restored from a backup, which gives rows older times that no poll asks for.

A witness is a row whose time we have seen. A restore takes the last change of some witnesses away.
"""

import heapq
from collections import defaultdict
from datetime import datetime

import sqlalchemy as sa

from core.tables.cursor import Comparison, TablePosition, Watermark
from producer.tables.queries import SourceTable
from producer.tables.stamps import DAY, FIRST_REAL_TIME

_NEWEST = 12
_OF_EACH_AGE = 2
_MOST_HELD = 2000
_LONGEST_KEY = 200  # so that all fit in the cursor's row


class Witnesses:
    """Chooses the witnesses among the rows that polls publish."""

    def __init__(self, watermark: Watermark, known: dict[str, datetime]) -> None:
        self._end = watermark.clock + DAY  # a writer's zone may be ahead of the server's
        self._known = dict(known)

    def see(self, key: str, moment: datetime | None) -> None:
        self._known.pop(key, None)
        if moment and moment < self._end and len(key) <= _LONGEST_KEY:
            self._known[key] = moment
        if len(self._known) > _MOST_HELD:
            self._known = self.chosen()

    def chosen(self) -> dict[str, datetime]:
        """Returns the newest rows, and a few of each age up to years, since the newest may all be deleted."""
        known, by_age = self._known, defaultdict[int, list[str]](list)
        keys = heapq.nlargest(_NEWEST, known, key=known.__getitem__)
        for key, moment in known.items():
            by_age[int((known[keys[0]] - moment).total_seconds()).bit_length() // 2].append(key)
        # A low key is more likely an update than an insert, and only an update shows a restore beyond doubt.
        for alike in by_age.values():
            keys += heapq.nsmallest(_OF_EACH_AGE, alike, key=lambda key: (len(key), key))
        return {key: known[key] for key in keys}


def witnesses_of(table: SourceTable, watermark: Watermark) -> dict[str, datetime]:
    """Asks the source for its newest rows."""
    brief, witnesses = table.keys_and_stamps(), Witnesses(watermark, {})
    for row in brief.newest_rows(watermark.clock + DAY, _NEWEST):
        witnesses.see(brief.layout.key_of(row), brief.time_of(row))
    return witnesses.chosen()


def noticed(table: SourceTable, position: TablePosition, swept_from: datetime | None) -> Comparison | None:
    """Returns the comparison that is needed if the source seems to have been restored. It fetches no row.

    `swept_from` is where the next sweep starts. A row whose time has gone back only that far is read anyway.
    """
    if not (witnesses := position.place.witnesses) or not swept_from:
        return None
    each_went_back = [
        table.has_key_in([key]) & table.stamps.between(FIRST_REAL_TIME, min(moment, swept_from))
        for key, moment in witnesses.items()
    ]
    rows = table.unfiltered() if table.has_sure_key else table  # or another company's row could have the same key
    present, went_back = rows.restricted(table.has_key_in(witnesses)).count_among(sa.or_(*each_went_back))
    if present and not went_back:
        return None
    # Rows that have merely vanished may be on their way back, as in a reload, so they are no ground for deleting.
    newest_left = table.newest_before(max(witnesses.values())) if went_back else None
    return Comparison(reason="restore", waits_for=position.through + 1, deletes_after=newest_left)
