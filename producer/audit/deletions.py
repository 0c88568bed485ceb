"""Decides whether a suspected order is really deleted, and publishes its mark.

Marking a live order is worse than keeping a dead one. So an order is marked only when all of these hold:

1. A look-up by number finds it neither in the current endpoint nor in the archive.
2. Right after that, a look-up finds a witness: a similar order of the same shop.
3. Both happen twice, at least the sweep delay apart.
4. It is not one of many that vanished at once, unless a merge explains it.

Where a look-up that finds nothing proves nothing, the first rule cannot hold, and a person decides.
"""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

import structlog

from core.errors import Unavailable
from core.model.orders import Order, Version
from core.state import audit, vanished
from core.state.differences import differences
from core.state.holdings import Holdings
from core.state.marks import mark_for
from core.state.vanished import Suspect
from core.status import metrics
from core.times import Window, start_of_day
from producer.audit.witnesses import Witnesses
from producer.cleaning.cleaner import Unusable
from producer.cleaning.privacy import StoredPrivacy
from producer.connections import Connections
from producer.erp.budget import NoCallLeft
from producer.erp.fit import MOST_ASKS
from producer.erp.refusals import AccountRefused, Refused
from producer.lookup import Unclear, look_up, publish_one
from schemas.declaration import Stream

_AT_ONCE = 20
_CALLS_FOR_ONE = 4  # with its witnesses
_PASSING_FAILURES = 2  # that are not yet reported as a problem
# Many are more than the first number if that is also a fifth of their days' orders, and always more than the second.
_FEW, _NEVER_FEW = 10, 100
_TOO_MANY = "Too many vanished at once. The account may have lost a permission, or the ERP may be hiding old orders."
_CANNOT_TELL = "The ERP no longer shows it. It may be deleted, or may have a status that wdtsync does not read."
_LONGEST_WAIT = 6 * 3600
_CLOCK_MARGIN = 60

log = structlog.get_logger()


class _Miss(NamedTuple):
    suspect: Suspect
    asked_at: int  # Unix microseconds, by the ERP's clock


class Deletions:
    def __init__(self, connections: Connections, stream: Stream) -> None:
        self.marked: set[int] = set()
        self._connections = connections
        self._database = connections.database
        self._stream = stream
        self._delay = connections.settings.poll.sweep_delay
        self._holdings = Holdings(self._database, stream, {})

    def due(self) -> list[Suspect]:
        """Returns the suspects to look up now, and holds back those that are too many."""
        database, name, now = self._database, self._stream.name, time.time()
        with database.transaction() as sql:
            vanished.tidy(database, sql, self._stream)
            if not (suspects := vanished.suspects(database, sql, name)):
                return []
            # One that was noticed while the ERP's clock was ahead would wait until that time really comes.
            erp_now = math.ceil(self._connections.erp.clock.now())
            ahead = [one.order_id for one in suspects if one.noticed_at > erp_now + _CLOCK_MARGIN]
            vanished.notice_again(database, sql, name, ahead, erp_now)
            landed = self._holdings.position(sql)
            all_landed = min(landed, self._holdings.before_unread(sql))
        # A crowded second can make thousands of orders look absent until it is read. It makes none look merged.
        ready = [one for one in suspects if one.noticed_at <= (landed if one.merged_into else all_landed)]
        ready = [one for one in ready if one.held_back != _CANNOT_TELL]  # another look-up would tell no more
        unexplained = [one for one in ready if not one.merged_into]
        too_many = {one.order_id for one in unexplained} if self._are_too_many(unexplained) else set()
        held = {one.order_id for one in ready if one.held_back == _TOO_MANY}
        with database.transaction() as sql:
            vanished.hold_back(database, sql, name, too_many - held, _TOO_MANY)
            vanished.hold_back(database, sql, name, held - too_many, None)
        if too_many and not held:
            log.error("Many orders have vanished, and none is marked", stream=name, orders=len(too_many))
        return [one for one in ready if one.order_id not in too_many and now >= self._next_look_up(one)]

    def look_up_some(self, suspects: Sequence[Suspect], *, calls_left: float = math.inf) -> list[Suspect]:
        """Looks up the first few, marks those that are missing for the second time, and returns the rest."""
        count = int(min(max(calls_left / _CALLS_FOR_ONE / len(self._stream.passes), 1), _AT_ONCE))
        some = sorted(suspects[:count], key=lambda one: one.modified)  # the oldest's witness serves the later ones
        misses: list[_Miss] = []
        for one in some:
            with self._undecided_on_failure(one):
                misses += filter(None, [self._look_up(one, archive=True)])
        witnesses = Witnesses(self._connections, self._stream)
        for miss in misses:
            with self._undecided_on_failure(miss.suspect):
                if doubt := witnesses.doubt_about(miss.suspect) if self._stream.look_up_is_confirmed else _CANNOT_TELL:
                    self._note_undecided(miss.suspect, doubt)
                else:
                    self._note_miss(miss)
        return list(suspects[count:])

    def mark_if_absent(self, suspect: Suspect, *, archive: bool) -> bool:
        """Marks an order on a person's word, unless one more look-up finds it. Returns whether it did."""
        if miss := self._look_up(suspect, archive=archive):
            self._mark(miss)
        return suspect.order_id in self.marked

    @contextmanager
    def _undecided_on_failure(self, suspect: Suspect) -> Iterator[None]:
        """Makes a suspect wait longer after each failure, so that it cannot hold up the others."""
        try:
            yield
        except (AccountRefused, NoCallLeft):
            raise
        except Refused as refused:
            self._note_undecided(suspect, f"A look-up was refused. {refused.said or refused}")
        except Unavailable as failure:
            self._note_undecided(suspect, str(failure), is_passing=suspect.tries < _PASSING_FAILURES)
            if not isinstance(failure, Unclear):  # an outage, which the other look-ups would meet too
                raise

    def _note_undecided(self, suspect: Suspect, why: str, *, is_passing: bool = False) -> None:
        name = self._stream.name
        log.warning("Cannot tell whether an order is deleted", stream=name, number=suspect.number, reason=why)
        with self._database.transaction() as sql:
            reported = suspect.held_back if is_passing else why
            vanished.note_undecided(self._database, sql, name, [suspect.order_id], int(time.time()), reported)

    def _next_look_up(self, suspect: Suspect) -> float:
        if suspect.tries:
            return float(suspect.tried_at + min(max(self._delay, 1) * 2 ** min(suspect.tries, 20), _LONGEST_WAIT))
        return suspect.missed_at + self._delay

    def _are_too_many(self, suspects: Sequence[Suspect]) -> bool:
        if not _FEW < len(suspects) <= _NEVER_FEW:
            return len(suspects) > _NEVER_FEW
        with self._database.transaction() as sql:
            days = {start_of_day(one.modified) for one in suspects}
            others = sum(self._holdings.count(sql, Window(day, day + 86399)) for day in days)
        return 5 * len(suspects) > len(suspects) + others

    def _look_up(self, suspect: Suspect, *, archive: bool) -> _Miss | None:
        """Returns None if the ERP has an order of that number, which it then publishes if ours differs."""
        connections, stream = self._connections, self._stream
        asked_at = int(connections.erp.clock.now() * 1e6)
        try:
            if not (found := look_up(connections, [stream], suspect.number, archive=archive)):
                return _Miss(suspect, asked_at)
        except Unusable:
            pass
        else:
            least_status = connections.settings.min_statuses()[stream.name]
            for order, held in differences(self._database, [found.order], least_status):
                if not held or held.fetched_at < order.version.fetched_at:
                    self._confirm_an_odd_time(order, held, archive=archive)
                    publish_one(connections, order.above(held), "audit")
        with self._database.transaction() as sql:
            vanished.note_found(self._database, sql, stream.name, [suspect.order_id])
        return None

    def _confirm_an_odd_time(self, order: Order, held: Version | None, *, archive: bool) -> None:
        """Asks again if the order's time has gone backwards or is in the future, since no window vouches for it."""
        if order.modified == order.version.modified and not (held and held.modified > order.modified):
            return
        for _ in range(MOST_ASKS - 1):
            with suppress(Unusable):
                again = look_up(self._connections, [self._stream], str(order.number), archive=archive)
                if again and again.order.modified == order.modified:
                    continue
            raise Unclear(f"The ERP's replies disagree about when {order.number} was modified.")

    def _note_miss(self, miss: _Miss) -> None:
        first = miss.suspect.missed_at
        if first and time.time() >= first + self._delay:
            self._mark(miss)
            return
        with self._database.transaction() as sql:
            at = first or math.ceil(time.time())
            vanished.note_missed(self._database, sql, self._stream.name, [miss.suspect.order_id], at)

    def _mark(self, miss: _Miss) -> None:
        connections, database, name, suspect = self._connections, self._database, self._stream.name, miss.suspect
        sid, hide = connections.settings.erp.sid, StoredPrivacy(connections.settings.privacy, self._stream).hide_row
        if mark := mark_for(database, self._stream, suspect.order_id, sid, at=miss.asked_at, hide=hide):
            publish_one(connections, mark, "mark")
        with database.transaction() as sql:
            vanished.note_marked(database, sql, name, [suspect.order_id], math.ceil(connections.erp.clock.now()))
            if mark:
                audit.record(database, sql, name, "deleted", {suspect.order_id: suspect.number})
        if mark:
            self.marked.add(suspect.order_id)
            metrics.AUDIT_FINDINGS.labels(name, "deleted").inc()
            log.info("Marked an order as deleted", stream=name, number=suspect.number)
