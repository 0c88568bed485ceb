"""Serves the overview: whether the figures can be trusted, and how the pipeline stands."""

import time
from collections import defaultdict
from concurrent.futures import wait
from contextlib import closing, suppress
from datetime import datetime
from functools import partial
from typing import NamedTuple

from flask import Blueprint, g, render_template
from pymysql.cursors import Cursor

from core.errors import Failure
from core.finance import figures
from core.mysql.database import Database
from core.settings.sections import ConsoleSettings
from core.state.audit import Finding
from core.state.calls import Calls, Priority
from core.state.streams import installed
from core.status.pipeline import PipelineStatus, StatusReader
from core.status.stored_state import Backfill, State, StreamState
from core.times import Window, to_text
from ops.close.reasons import WAITS_FOR
from ops.console import charts
from ops.console.accounts import Accounts, Served
from ops.console.charts import Column, Scale
from ops.console.latest import WAIT_SECONDS, Latest
from ops.console.trust import Caveats, Trust, read_caveats, trust
from ops.reporting import blind_spots
from ops.reporting.blind_spots import BlindSpot
from ops.status.problems import Problem, problems
from ops.status.report import PATIENCE
from schemas.streams import STREAMS
from schemas.streams.trades import TRADES

_HOUR, _DAY = 3600, 86400
_LONGEST_AXIS = 62 * _DAY
_LETTERS_SHOWN, _FINDINGS_SHOWN, _BACKFILLS_SHOWN = 20, 10, 4


class Letter(NamedTuple):
    stream: str
    number: str | None
    set_aside_at: datetime
    reason: str


class Reading(NamedTuple):
    status: PipelineStatus
    problems: list[Problem]
    spots: list[BlindSpot]
    letters: list[Letter] | None  # None if MySQL did not tell
    caveats: Caveats | None  # likewise

    @property
    def trust(self) -> Trust:
        return trust(self.status.state, self.problems, self.spots, self.caveats)


def pages(accounts: Accounts) -> Blueprint:
    blueprint, latest, latest_hours = Blueprint("overview", __name__), {}, {}
    for name, one in accounts.items():
        latest[name] = Latest(partial(_read, StatusReader(one.settings, with_members=True), one), fresh=2, usable=20)
        latest_hours[name] = Latest(partial(_documents_by_hour, one.settings), fresh=20, usable=120)

    @blueprint.get("/")
    def show() -> str:
        counting = latest_hours[g.account].soon()
        others = {name: one.soon() for name, one in latest.items() if name != g.account}
        status, found, spots, letters, caveats = reading = latest[g.account].get()
        state, hours = status.state, None
        with suppress(Failure):
            hours = counting.result() if state else None
        ready = wait(others.values(), WAIT_SECONDS).done
        trusts = {name: one.result().trust for name, one in others.items() if one in ready} | {g.account: reading.trust}
        places = {name: place for place, name in enumerate(dict.fromkeys([*figures.STREAMS, *STREAMS]))}
        streams = sorted(state.streams if state else (), key=lambda one: places.get(one.name, len(places)))
        axis = _axis(status.at, streams)
        return render_template(
            "overview.html",
            refresh=5,
            settings=accounts[g.account].settings,
            status=status,
            state=state,
            trust=reading.trust,
            trusts=trusts,
            caveats=caveats or {},
            is_unaudited=any(one.audit and not one.audit.audited_at for one in streams if one.name in figures.STREAMS),
            problems=_by_kind(found),
            unseen=_by_cause(spots),
            off=[name for name in figures.STREAMS if all(one.name != name for one in streams)] if state else [],
            streams=streams,
            axis=axis,
            timelines={one.name: charts.timeline(one, axis) for one in streams},
            waits_for=WAITS_FOR,
            hours=hours,
            hour_scale=Scale.of([value for hour in hours or () for value in hour.values]),
            calls=_by_priority(state),
            backfills=_backfills(status),
            findings=_findings(streams),
            searched=figures.STREAMS,
            letters=letters,
            letter_count=_letter_count(state),
        )

    return blueprint


def _read(reader: StatusReader, account: Served) -> Reading:
    status = reader.status(patience=PATIENCE)
    reading = Reading(status, problems(status), [], None, None)
    if state := status.state:
        turned_on = [account.settings.edition.streams[one.name] for one in state.streams if one.name in state.installed]
        spots = blind_spots.find(account.of_close, state.shops, turned_on, archive=account.previews.archive)
        reading = reading._replace(spots=spots)
        with (
            suppress(Failure),
            closing(Database(account.settings.mysql, impatient=True)) as database,
            database.snapshot() as sql,
        ):
            return reading._replace(letters=_letters(database, sql), caveats=read_caveats(database, sql, state))
    return reading


def _letter_count(state: State | None) -> int:
    return (
        sum(one.dead_letters for one in state.streams) + sum(one.dead_letters for one in state.directories)
        if state
        else 0
    )


def _letters(database: Database, sql: Cursor) -> list[Letter]:
    sql.execute(
        f"SELECT {', '.join(Letter._fields)} FROM {database.table('sync_dead_letter')} "
        f"WHERE state = 'open' ORDER BY set_aside_at DESC LIMIT {_LETTERS_SHOWN}"
    )
    return [*map(Letter._make, sql.fetchall())]


def _documents_by_hour(settings: ConsoleSettings) -> list[Column]:
    """Counts the sales orders, and the other documents, that were last changed in each of the last 24 hours."""
    this_hour = int(time.time()) // _HOUR * _HOUR
    hours = [
        (to_text(start), to_text(start + _HOUR - 1)) for start in range(this_hour - 23 * _HOUR, this_hour + 1, _HOUR)
    ]
    orders, others = [0] * len(hours), [0] * len(hours)
    with closing(Database(settings.mysql, impatient=True)) as database, database.transaction() as sql:
        names = installed(database, sql)
        # Goods and stock, which have a first load, are not documents.
        for stream in (one for one in database.edition.streams.values() if one.name in names and not one.first_load):
            count = f"(SELECT COUNT(*) FROM {database.table(stream.table)} WHERE {stream.time} BETWEEN %s AND %s)"
            sql.execute(f"SELECT {', '.join([count] * len(hours))}", [end for hour in hours for end in hour])
            sums = orders if stream.name == TRADES.name else others
            sums[:] = map(sum, zip(sums, sql.fetchall()[0], strict=True))
    return [Column(start[11:13], start[:16], counts) for (start, _), *counts in zip(hours, orders, others, strict=True)]


def _axis(now: int, streams: list[StreamState]) -> Window:
    """Returns the last day, or enough more to show where the stream that is furthest behind has stopped."""
    behind = max((now - (one.positions["complete_through"] or now) for one in streams), default=0)
    return Window(now - min(max(_DAY, behind * 5 // 4), _LONGEST_AXIS), now)


def _backfills(status: PipelineStatus) -> list[Backfill]:
    """Returns those that are under way, and then those that ended last."""
    backfills = sorted(status.state.backfills if status.state else (), key=lambda one: (one.share >= 1, -one.moved_at))
    return backfills[: max(sum(one.share < 1 for one in backfills), _BACKFILLS_SHOWN)]


def _findings(streams: list[StreamState]) -> list[Finding]:
    latest = [finding for one in streams if one.audit for finding in one.audit.progress.latest]
    return sorted(latest, key=lambda one: -one.found_at)[:_FINDINGS_SHOWN]


def _by_kind(found: list[Problem]) -> dict[str, list[Problem]]:
    return {kind: [one for one in found if one.kind == kind] for kind in dict.fromkeys(one.kind for one in found)}


def _by_cause(spots: list[BlindSpot]) -> dict[str, tuple[list[str], list[str]]]:
    """Returns the streams and the shops that each cause hides."""
    return {
        cause: (
            [spot.stream for spot in spots if spot.cause == cause],
            [
                *dict.fromkeys(
                    shop.shop_name or shop.shop_no for spot in spots if spot.cause == cause for shop in spot.shops or ()
                )
            ],
        )
        for cause in dict.fromkeys(spot.cause for spot in spots)
    }


def _by_priority(state: State | None) -> dict[Priority, list[Calls]]:
    calls = defaultdict(list)
    for one in state.calls_last_hour if state else ():
        calls[one.priority].append(one)
    return dict(calls)
