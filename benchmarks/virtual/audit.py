"""Measures how long the audit takes to find an order of the past that vanished or came very late."""

import os
import time
from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

from benchmarks.virtual.merges import check_marks
from benchmarks.virtual.stage import SWEEP_DELAY, Case, Outcome, Question, Stage, duration
from core.errors import Failure
from sandbox.erp.contract import ARCHIVED_TRADE, KINDS, TRADE, Kind, stamp

_HOUR, _DAY = 3600, 86400
_USUAL_ORDERS, _PEAK_ORDERS = 5, 150  # in an hour; one hour of each day is a peak
_ARCHIVED_SHARE = 0.9  # of the archived days' orders; the rest are still open
_COMPLETED = "110"
_SCATTERED, _JUST_BEHIND = 8, 8
# The sweep asks about nothing older than this, for as long as it keeps up.
_BEYOND_THE_SWEEP = SWEEP_DELAY + 600


class _Past:
    """The backfilled days, and the faults that are planted in them. Hours are numbered from 1970."""

    def __init__(self, stage: Stage, days: int, archived_days: int) -> None:
        self._stage, self._rng = stage, stage.workload.rng
        now = int(time.time()) // _HOUR
        self.hours = range(now - 24 * days, now)
        self._archived_before = self.hours.start + 24 * archived_days
        self.vanished: dict[int, float] = {}  # when it was planted, by id
        self.late: dict[int, float] = {}
        self.spoiled: set[int] = set()
        self._orders: dict[int, list[tuple[Kind, int]]] = defaultdict(list)
        for hour in self.hours:
            for _ in range(_PEAK_ORDERS if hour % 24 == 12 else _USUAL_ORDERS):
                self._orders[hour].append(self._place(hour))
            if hour % 6 == 0:
                stage.workload.transfer(hour * _HOUR)

    @property
    def orders(self) -> int:
        return sum(map(len, self._orders.values()))

    def spoil(self, hour: int, at: float) -> None:
        """Plants one fault, of each kind in turn. An hour gets only one, since two would cancel out in a count."""
        if len(self.spoiled) % 2:
            self.late[self._place(hour)[1]] = at
        else:
            kind, trade_id = self._rng.choice(self._orders[hour])
            self._stage.erp.books.remove(kind, trade_id)
            self.vanished[trade_id] = at
        self.spoiled.add(hour)

    def _place(self, hour: int) -> tuple[Kind, int]:
        old = hour < self._archived_before
        kind = ARCHIVED_TRADE if old and self._rng.random() < _ARCHIVED_SHARE else TRADE
        at = hour * _HOUR + self._rng.randrange(1, _HOUR - 1)
        return kind, self._stage.workload.order(at, status=_COMPLETED, kind=kind).id


@dataclass(frozen=True)
class Audit(Case):
    allowance: int
    days: int = 62
    archived_days: int = 0  # the oldest
    minutes: float = 36 * 60
    paging: str = ""

    @property
    def settings(self) -> dict[str, str]:
        return {"WDTSYNC_POLL_INTERVAL": "300"}  # or a day of live polls would take most of the real time

    @property
    def name(self) -> str:
        archived = f", {self.archived_days} days archived" if self.archived_days else ""
        return f"{self.allowance:,} audit calls a day{archived}"

    def measure(self, stage: Stage) -> Outcome:
        stage.workload.open(shops=4)
        past = _Past(stage, self.days, self.archived_days)
        self._backfill(stage, past)
        # These are still among the audit's days when the run ends.
        watched = past.hours[min(int(self.minutes / 60) + 2, len(past.hours) // 2) :]
        for hour in watched[:: len(watched) // _SCATTERED][:_SCATTERED]:
            past.spoil(hour, time.time())
        stage.questions.clear()
        stage.workload.repeat(stage.workload.order, a_second=1 / 600)
        stage.start("poller", "--since", stamp(past.hours.stop * _HOUR))

        started, seen = time.time(), 0
        asked: dict[int, list[float]] = defaultdict(list)  # when the audit asked about each hour
        delays: dict[int, float] = {}
        for now in stage.every(60, minutes=self.minutes):
            fresh = stage.questions[seen:]
            seen += len(fresh)
            for question in filter(_is_the_audits, fresh):
                for hour in _hours_in(question.window(TRADE, ARCHIVED_TRADE)):
                    asked[hour].append(question.at)
            # A few minutes let the audit finish with an hour. The fault counts as made right after its last question.
            untouched = (hour for hour in asked if hour in watched and hour not in past.spoiled)
            just_passed = [hour for hour in untouched if now - 240 < asked[hour][-1] <= now - 180]
            for hour in just_passed[: min(_SCATTERED + _JUST_BEHIND - len(past.spoiled), _JUST_BEHIND // 2)]:
                past.spoil(hour, asked[hour][-1])
            all_planted = len(past.spoiled) == _SCATTERED + _JUST_BEHIND
            found = stage.ids(
                "SELECT trade_id FROM @sales_trade WHERE trade_id IN %s OR trade_id IN %s AND deleted_at IS NOT NULL",
                list(past.late),
                list(past.vanished),
            )
            for trade_id in found:
                delays.setdefault(trade_id, now - (past.late | past.vanished)[trade_id])
            if all_planted and len(delays) == len(past.spoiled) and asked.keys() >= set(watched):
                break
        check_marks(stage)

        ended = time.time()
        unasked = max(b - a for hour in watched for a, b in pairwise([started, *asked.get(hour, []), ended]))
        calls = [question.at for question in stage.questions if _is_the_audits(question)]
        busiest = max((bisect_left(calls, at + _DAY) - place for place, at in enumerate(calls)), default=0)
        pace = len(calls) * _DAY / (ended - started)
        figures = {}
        values: dict[str, float | None] = {"unasked": unasked, "most_calls_in_a_day": busiest, "calls_a_day": pace}
        for key, title, planted in [
            ("vanished", "A vanished order is marked", past.vanished),
            ("late", "A very late order lands", past.late),
        ]:
            times = [delays[trade_id] for trade_id in planted if trade_id in delays]
            values[key] = worst = max(times) if len(times) == len(planted) else None
            shown = f"{duration(worst, self.minutes)}; {len(times)} of {len(planted)} found"
            figures[f"{title} within, at {self.name}"] = shown
        figures[f"The longest that an hour went unasked, at {self.name}"] = (
            duration(unasked) if asked.keys() >= set(watched) else duration(None, self.minutes)
        )
        if ended - started >= _DAY or busiest > self.allowance:
            spent = f"{'kept' if busiest <= self.allowance else 'exceeded'}: at most {busiest:,} in any 24 hours"
        else:
            spent = f"{busiest:,} in {duration(ended - started)}, a pace of {pace:,.0f} a day"
        figures[f"The audit's calls, at {self.name}"] = spent
        return Outcome(figures, values)

    def _backfill(self, stage: Stage, past: _Past) -> None:
        os.environ.update(WDTSYNC_AUDIT_CALLS_PER_DAY=str(self.allowance), WDTSYNC_AUDIT_DAYS=str(self.days))
        since, until = stamp(past.hours.start * _HOUR), stamp(past.hours.stop * _HOUR - 1)
        backfill = stage.start("wdtsync", "backfill", "--since", since, "--until", until)
        for _ in stage.every(60, minutes=10 * self.days + 30):
            if backfill.done():
                break
        stage.start("consumer")  # only now, as a few large batches take far less time than one for each window
        for _ in stage.every(5, minutes=30):
            if backfill.done() and stage.rows("SELECT COUNT(*) FROM @sales_trade") == [(past.orders,)]:
                return
        raise Failure(f"The backfill did not land all {past.orders:,} orders.")


def _is_the_audits(question: Question) -> bool:
    """Judges by what the ERP sees, and not by the product's own accounts."""
    window = question.window(*KINDS, ARCHIVED_TRADE)
    if any(kind.number_key in question.parameters for kind in KINDS):
        return True
    return bool(window) and window.start < question.at - _BEYOND_THE_SWEEP


def _hours_in(window: range) -> range:
    """Returns the hours whose middle lies in the window."""
    return range((window.start + _HOUR // 2) // _HOUR, (window.stop + _HOUR // 2) // _HOUR)
