"""Takes orders out of the ERP's current endpoint during a campaign: it archives, deletes and merges some.

It takes only orders that MySQL holds as they are. Any other could not be marked, and live reading would never see
one that was archived at once.
"""

import itertools
import random
import threading
from collections import Counter
from collections.abc import Callable, Iterator

from chaos.history import OrderKey
from chaos.stage import Stage
from sandbox.erp.contract import TRADE, TRANSFER, Kind

# Each vanished order costs several look-ups, and wdtsync marks nothing if more than a hundred are in question at once.
_SECONDS_BETWEEN_DELETIONS = 5
_SECONDS_BETWEEN_VANISHING_MERGES = 3
_MOST_TRANSFERS = 10  # a company has few, so more would rightly be held back as too many at once
_ARCHIVED_A_SECOND = 2
_CANDIDATES = 300
_COUNTED_SECONDS = {TRADE: 3600, TRANSFER: 86400}
_BEIJING_OFFSET = 8 * 3600
_CLOSED = ("5", "110")


class Removals:
    def __init__(self, stage: Stage, has_landed: Callable[[OrderKey], bool]) -> None:
        self.counts: Counter[str] = Counter()
        self._stage = stage
        self._books = stage.erp.books
        self._has_landed = has_landed
        self._transfers = 0  # that were deleted
        self._rng = random.Random(f"{stage.plan.seed} removals")
        self._targets = itertools.cycle([(TRADE, False), (TRADE, True), (TRANSFER, False), (TRANSFER, True)])

    def keep_removing(self, closing_time: threading.Event) -> None:
        for second in itertools.count(1):
            if closing_time.wait(1):
                return
            with self._books.lock:
                self._archive_recent_orders()
                if second % _SECONDS_BETWEEN_DELETIONS == 0:
                    self._delete(*next(self._targets))
                if second % _SECONDS_BETWEEN_VANISHING_MERGES == 0:
                    merged = self._stage.workload.merge_away(lambda one: self._has_landed(OrderKey(TRADE, one)))
                    self.counts["Orders that vanished in a merge"] += merged

    def _archive_recent_orders(self) -> None:
        recent = self._candidates(TRADE, backfilled=False)
        closed = (key for key in recent if self._books.get(*key)["trade_status"] in _CLOSED)
        for key in itertools.islice(closed, _ARCHIVED_A_SECOND):
            self._books.archive(key.id)
            self.counts["Orders archived after live reading"] += 1

    def _delete(self, kind: Kind, backfilled: bool) -> None:
        if kind is TRANSFER and self._transfers == _MOST_TRANSFERS:
            return
        candidates = self._candidates(kind, backfilled=backfilled)
        for key in itertools.islice(filter(self._is_its_window_whole, candidates) if backfilled else candidates, 1):
            self._stage.workload.delete(*key)
            self._transfers += kind is TRANSFER
            self.counts["Orders deleted outright"] += 1

    def _is_its_window_whole(self, key: OrderKey) -> bool:
        """Says whether MySQL holds every order that the audit counts together with this one.

        In a count, a missing order or a draft transfer would cancel out a deleted one.
        """
        modified, seconds = self._books.entry(*key).modified, _COUNTED_SECONDS[key.kind]
        start = modified - (modified + _BEIJING_OFFSET) % seconds
        others = self._books.modified_between(key.kind, start, start + seconds - 1)
        return all(self._has_landed(OrderKey(key.kind, one.id)) for one in others)

    def _candidates(self, kind: Kind, *, backfilled: bool) -> Iterator[OrderKey]:
        """Yields some orders that have landed, and that nothing else will touch."""
        current = self._books.entries(kind)
        in_use = self._stage.workload.in_use(kind)
        for entry in self._rng.sample(current, min(len(current), _CANDIDATES)):
            key, is_old = OrderKey(kind, entry.id), entry.modified < self._stage.live_from
            if is_old == backfilled and key.id not in in_use and self._has_landed(key):
                yield key
