"""Judges whether the tables hold every document of a period.

The ERP selects documents by when they last changed, and the figures book them by when they were paid, shipped or
settled. A document of the period can have changed at any time since. So each stream must be free of doubt from the
period's start up to the present, and not only up to the period's end.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

from pymysql.cursors import Cursor

from core.mysql.database import Database
from core.settings.sources import own_variable, variable
from core.state.cursors import BACKFILL, LIVE
from core.status.pipeline import age_limits
from core.status.stored_state import Shop, read_shops
from core.times import Window, to_second, to_text, without
from ops.close.counts import Count
from ops.close.language import Phrase
from ops.close.period import day_of
from ops.close.reasons import WAITS_FOR, Reason, joined, reason
from ops.close.settings import CloseSettings
from ops.reporting import blind_spots
from ops.reporting.blind_spots import BlindSpot
from schemas.declaration import Stream
from schemas.streams import STREAMS
from schemas.views.figures import rules_of

_DOUBTS = ("unproven", "lost_range", "dead_letter")
_LIMITS = {
    "accepted",
    "dismissed",
    "kept",
    "filter",
    "min_status",
    "gateway",
    "unknown_gateway",
    "pinduoduo",
    "other_platforms",
    "not_counted",
    "not_audited",
}
_DAY = 86400


@dataclass(frozen=True)
class Evidence:
    """What is known of one stream. A time is None if there is none."""

    stream: Stream
    synced: bool
    complete_from: int | None = None
    complete_through: int | None = None
    audited_at: int | None = None  # since when the audit has checked all from the period's start on
    count: Count | None = None
    held_by: str = ""
    live_from: int | None = None


@dataclass(frozen=True)
class Verdict:
    period: Window
    at: int
    evidence: list[Evidence]
    reasons: list[Reason]
    blind_spots: list[BlindSpot]
    knows_shops: bool

    @property
    def days(self) -> tuple[date, date]:
        """Returns the period's first day, and its last one that has begun."""
        return day_of(self.period.start), day_of(min(self.period.end, self.at))

    @property
    def obstacles(self) -> list[Reason]:
        return [one for one in self.reasons if one.is_obstacle]

    @property
    def notes(self) -> list[Reason]:
        return [one for one in self.reasons if not one.is_obstacle]

    @property
    def complete(self) -> bool:
        return not self.obstacles

    @property
    def is_limited(self) -> bool:
        """Says whether the figures may leave something out by a person's choice or the gateway's, or went uncounted."""
        # Documents that were read as they changed had no time to be archived.
        late = {one.stream.name for one in self.evidence if (one.live_from or 0) > self.period.start}
        lacks_archive = any(spot.cause == "archive" and spot.stream in late for spot in self.blind_spots)
        return lacks_archive or any(one.kind in _LIMITS for one in self.reasons)

    @property
    def headline(self) -> Phrase:
        return headline(complete=self.complete, is_limited=self.is_limited)

    def is_complete(self, stream: str) -> bool:
        return not any(stream in one.streams or not one.streams for one in self.obstacles)

    @property
    def unseen_shops(self) -> dict[Shop, str]:
        """Returns the shops whose documents may be missing, each with the first cause."""
        shops: dict[Shop, str] = {}
        for spot in self.blind_spots:
            for shop in spot.shops or ():
                shops.setdefault(shop, spot.cause)
        return shops


def headline(*, complete: bool, is_limited: bool) -> Phrase:
    if not complete:
        return Phrase("NOT COMPLETE: do not close the books on these figures", "数据不完整，请勿据此结账")
    if is_limited:
        return Phrase("Complete, except for what the notes name", "除下列说明所述之外，数据完整")
    return Phrase("Complete", "数据完整")


@dataclass(frozen=True)
class Judge:
    """Reads the evidence in the caller's snapshot, so that it holds for the figures that are read beside it."""

    settings: CloseSettings
    database: Database
    sql: Cursor
    period: Window
    archive: bool  # False if a person says that the account has none

    def verdict(
        self, streams: Sequence[Stream], synced: Collection[str], counts: dict[str, Count], more: Sequence[Reason]
    ) -> Verdict:
        self.sql.execute("SELECT NOW()")
        now = to_second(self.sql.fetchall()[0][0])
        found = [reason("not_ended", None, until=to_text(self.period.end))] if self.period.end >= now else []
        evidence = []
        for stream in streams:
            is_on = stream.name in synced
            evidence.append(self._evidence(stream, counts.get(stream.name)) if is_on else Evidence(stream, False))
            found += self._of_stream(evidence[-1], now)
        read = [one.stream for one in evidence if one.synced]
        shops = read_shops(self.database, self.sql)
        spots = blind_spots.find(self.settings, shops, read, archive=self.archive)
        found += [self._of_blind_spot(spot) for spot in spots]
        return Verdict(self.period, now, evidence, joined([*found, *more]), spots, bool(shops))

    def _evidence(self, stream: Stream, count: Count | None) -> Evidence:
        status = self._rows("complete_from, complete_through, held_by", "sync_status", stream)
        if not status:
            return Evidence(stream, synced=False)
        [(since, until, held_by)] = status
        since, until = since and to_second(since), until and to_second(until)
        live = self._rows("read_from", "sync_cursor", stream, "name = %s", LIVE)
        live_from = next((to_second(start) for (start,) in live), None)
        return Evidence(stream, True, since, until, self._audited_at(stream, until or 0), count, held_by, live_from)

    def _audited_at(self, stream: Stream, complete_through: int) -> int | None:
        wanted = Window(self.period.start, max(self.period.end, complete_through - _DAY))  # a round takes a day
        ends = to_text(wanted.start), to_text(wanted.end)
        checked = "checked_at IS NOT NULL AND window_end >= %s AND window_start <= %s"
        rows = self._rows("window_start, window_end, checked_at", "sync_audit", stream, checked, *ends)
        unchecked = without(wanted, [_window(start, end) for start, end, _ in rows])
        return None if unchecked else to_second(min(at for *_, at in rows))

    def _of_stream(self, evidence: Evidence, now: int) -> Iterator[Reason]:
        stream = evidence.stream
        if not evidence.synced:
            yield self._reason("not_synced", stream.name, switch=own_variable(variable(stream.name, "enabled")))
            return
        if (live_from := evidence.live_from) is None:
            yield self._reason("never_read", stream.name)
            return
        cursors = self._rows("with_archive, read_from, read_through", "sync_cursor", stream, "kind = %s", BACKFILL)
        backfills = [(_window(*ends), bool(flag)) for flag, *ends in cursors]
        yield from self._of_range(evidence, now, live_from, [window for window, _ in backfills])
        yield from self._of_archive(evidence, live_from, backfills)
        yield from self._of_vanished(stream)
        yield from self._of_choices(stream)
        if not evidence.audited_at:
            yield self._reason("not_audited", stream.name)
        if (count := evidence.count) and count.why_not:
            yield self._reason("not_counted", stream.name, why=count.why_not)
        elif count and (wrong := count.differing):
            values = {"first": _span(wrong[0].window), "erp": wrong[0].erp, "ours": wrong[0].ours, "count": len(wrong)}
            yield self._reason("counts_differ", stream.name, **values)

    def _of_range(self, evidence: Evidence, now: int, live_from: int, backfilled: list[Window]) -> Iterator[Reason]:
        stream, period, name = evidence.stream, self.period, evidence.stream.name
        # An earlier doubt counts too if it lies after the live cursor's start, as it stops the complete range.
        reach = to_text(min(period.start, live_from))
        doubts = self._rows("cause, window_start, window_end", "sync_doubt", stream, "window_end >= %s", reach)
        by_cause = {cause: sorted(_window(*ends) for of, *ends in doubts if of == cause) for cause in _DOUBTS}
        for cause, windows in by_cause.items():
            if windows:
                yield self._reason(cause, name, count=len(windows), first=_span(windows[0]))

        since, until, held_by = evidence.complete_from, evidence.complete_through, evidence.held_by
        doubt_ends = {window.end for windows in by_cause.values() for window in windows}
        if unread := without(Window(period.start, live_from - 1), backfilled):
            yield self._reason("starts_late", name, since=to_text(since or unread[-1].end + 1))
        elif since and since > period.start and since - 1 not in doubt_ends:
            yield self._reason("starts_late", name, since=to_text(since))

        if by_cause.get(held_by):
            return  # the doubt above says it better
        if until is None:
            yield self._reason("no_range", name, cause=WAITS_FOR[held_by])
        elif until < period.end < now:
            yield self._reason("behind", name, until=to_text(until), cause=WAITS_FOR[held_by])
        elif now - until > age_limits(self.settings.health, self.settings.poll)["complete_through"]:
            yield self._reason("stale", name, until=to_text(until), cause=WAITS_FOR[held_by])

    def _of_archive(self, evidence: Evidence, live_from: int, backfills: list[tuple[Window, bool]]) -> Iterator[Reason]:
        stream, gateway = evidence.stream, self.settings.erp.gateway
        has_archive = self.settings.of_stream(stream.name).archive_on(stream, gateway) if gateway else None
        if not (self.archive and (has_archive or (stream.archive_endpoints and not gateway))):
            return  # a blind spot says so
        with_archive = [window for window, flag in backfills if flag]
        holes = without(Window(self.period.start, live_from - 1), with_archive)
        if bare := [hole for hole in holes if any(hole.overlaps(window) for window, flag in backfills if not flag)]:
            yield self._reason("archive_not_read", stream.name, first=_span(bare[0]))
        # Live reading never asks the archive, which matters if it came late. Only a count can then speak for it.
        live = without(Window(max(self.period.start, live_from), self.period.end), with_archive)
        if live and not (evidence.count and evidence.count.with_archive):
            last_outage = self._rows("whole_from", "sync_history_start", stream, "cause = 'poller'")
            if any(not at or to_second(at) > live[0].start + _DAY for (at,) in last_outage):
                yield self._reason("archive", stream.name)

    def _of_vanished(self, stream: Stream) -> Iterator[Reason]:
        # One that was booked after the period, or never, is in none of its figures.
        self.sql.execute(
            f"SELECT v.state, COUNT(*), MIN(v.number) FROM {self.database.table('sync_vanished')} v "
            f"JOIN {self.database.table(stream.table)} t ON t.{stream.key} = v.order_id "
            f"WHERE v.stream = %s AND v.state <> 'found' AND t.{stream.time} = v.modified AND t.deleted_at IS NULL "
            f"AND v.modified >= %s AND t.{rules_of(self.database.edition).source(stream.name).time} <= %s GROUP BY 1",
            [stream.name, to_text(self.period.start), to_text(self.period.end)],
        )
        for state, count, number in self.sql.fetchall():
            kind = "kept" if state == "kept" else "suspected_deletion"
            yield self._reason(kind, stream.name, count=count, first=number)

    def _of_choices(self, stream: Stream) -> Iterator[Reason]:
        """Yields a note for each thing that a person has chosen to do without."""
        since, columns = to_text(self.period.start), "window_start, window_end, accepted_by, reason"
        if accepted := sorted(self._rows(columns, "sync_accepted", stream, "window_end >= %s", since)):
            start, end, by, why = accepted[0]
            first = _span(_window(start, end))
            yield self._reason("accepted", stream.name, count=len(accepted), first=first, by=by, why=why)
        # A letter that is dated 1971-01-01 may belong to any time.
        dismissed = "state = 'dismissed' AND (modified >= %s OR modified = '1971-01-01')"
        if count := self._rows("COUNT(*)", "sync_dead_letter", stream, dismissed, since)[0][0]:
            yield self._reason("dismissed", stream.name, count=count)
        if least := self.settings.min_statuses()[stream.name]:
            yield self._reason("min_status", stream.name, least=least, setting=variable(stream.name, "min_status"))

    def _of_blind_spot(self, spot: BlindSpot) -> Reason:
        lists = self.settings.of_stream(spot.stream).filters(STREAMS[spot.stream])
        filters = [f"{variable(spot.stream, name)}={','.join(codes)}" for name, codes in lists.items()]
        return self._reason(spot.cause, spot.stream, filters=Phrase(" or ".join(filters), " 或 ".join(filters)))

    def _reason(self, kind: str, stream: str, **values: object) -> Reason:
        scope = f"--stream {stream} --since {to_text(self.period.start)[:10]}"
        commands = {"backfill": f"wdtsync backfill {scope}", "verify": f"wdtsync verify {scope} --repair"}
        return reason(kind, stream, **commands, **values)

    def _rows(self, columns: str, table: str, stream: Stream, where: str = "TRUE", *values: object) -> list[Any]:
        self.sql.execute(
            f"SELECT {columns} FROM {self.database.table(table)} WHERE stream = %s AND {where}", [stream.name, *values]
        )
        return list(self.sql.fetchall())


def _window(start: datetime, end: datetime) -> Window:
    return Window(to_second(start), to_second(end))


def _span(window: Window) -> Phrase:
    since, until = to_text(window.start), to_text(window.end)
    return Phrase(f"{since} to {until}", f"{since} 至 {until}")
