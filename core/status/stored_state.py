"""Reads what MySQL knows about the pipeline, in one snapshot."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from pymysql.cursors import Cursor

from core.mysql.database import Database
from core.mysql.migrations import require_current
from core.state import (
    audit,
    calls,
    codes,
    directories,
    first_load,
    privacy_key,
    refusals,
    snapshots,
    unproven,
    vanished,
)
from core.state.calls import Calls, Priority
from core.state.cursors import BACKFILL, LIVE, SWEEP
from core.state.first_load import Progress
from core.state.snapshots import Day
from core.state.streams import installed
from core.tables import catalogue, cursor
from core.tables.cursor import Download
from core.times import BEIJING, Window, to_second, to_text
from schemas.declaration import Directory, Stream

_SNAPSHOTS_SHOWN = timedelta(days=62)  # this month and the last


class Backfill(NamedTuple):
    stream: str
    range: Window
    through: int
    moved_at: int

    @property
    def share(self) -> float:
        return min((self.through + 1 - self.range.start) / max(self.range.seconds, 1), 1)


class Crowd(NamedTuple):
    """A crowded second that is being read in spare calls."""

    window: Window
    orders: int
    landed: int


class AuditState(NamedTuple):
    audited_at: int | None
    progress: audit.Summary
    vanished: vanished.Summary


@dataclass(frozen=True)
class StreamState:
    name: str
    read_from: int | None
    positions: dict[str, int | None]  # by each of POSITIONS
    held_by: str
    poller: str | None
    dead_letters: int
    unproven: list[Window]
    lost_ranges: list[Window]
    history_from: int | None = None
    why_unproven: str = ""  # the first of those windows
    crowds: Sequence[Crowd] = ()
    accepted: Sequence[Window] = ()
    audit: AuditState | None = None  # a copied table has none
    first_load: Progress | None = None
    snapshots: Sequence[Day] | None = None  # of the last days, if the stream keeps any
    letter_times: Sequence[Window] = ()  # that its open dead letters put in doubt


class DirectoryState(NamedTuple):
    name: str
    rows: int
    placeholders: list[str]
    read_at: int | None
    dead_letters: int


class Shop(NamedTuple):
    shop_no: str
    shop_name: str | None
    platform_id: int | None
    is_disabled: bool
    has_orders: bool = False


class TableState(NamedTuple):
    """What a copied table has beside its `StreamState`."""

    entry: catalogue.Entry
    download: Download | None


@dataclass(frozen=True)
class State:
    streams: list[StreamState]
    tables: dict[str, TableState]
    directories: list[DirectoryState]
    unknown_codes: list[codes.Code]
    backfills: list[Backfill]
    calls_last_minute: int
    banned_until: int | None
    refusals: dict[str, str]  # by stream
    key_changed_at: int | None = None  # the privacy key's, until that is confirmed
    shops: Sequence[Shop] = ()
    calls_last_hour: Sequence[Calls] = ()
    audit_calls_last_day: int = 0
    installed: Sequence[str] = ()  # the declared streams that have tables, whether or not they are turned on


POSITIONS = ("read_through", "swept_through", "landed_through", "complete_from", "complete_through")


def read_state(database: Database) -> State:
    require_current(database)
    with database.snapshot() as sql:
        sql.execute(
            f"SELECT stream, read_from, goal, read_through, moved_at FROM {database.table('sync_cursor')} "
            "WHERE kind = %s AND goal IS NOT NULL AND name NOT LIKE %s ORDER BY name, stream",
            [BACKFILL, f"{first_load.NAME} %"],
        )
        backfills = [
            Backfill(stream, Window(to_second(start), to_second(goal)), to_second(through), to_second(moved_at))
            for stream, start, goal, through, moved_at in sql.fetchall()
        ]
        sql.execute(
            f"SELECT (SELECT COUNT(*) FROM {database.table('sync_call')} "
            "WHERE called_at > NOW(6) - INTERVAL 1 MINUTE), "
            f"(SELECT banned_until FROM {database.table('sync_budget')} WHERE banned_until > NOW(6))"
        )
        [(last_minute, ban)] = sql.fetchall()
        listed = [_directory(database, sql, directory) for directory in database.edition.directories.values()]
        declared = installed(database, sql)
        streams, unknown = _streams(database, sql, declared), codes.unknown(database, sql)
        tables, refused = _tables(database, sql), refusals.standing(database, sql)
        refused = {name: why for name, why in refused.items() if any(stream.name == name for stream in streams)}
        key_changed_at, shops = privacy_key.changed_at(database, sql), read_shops(database, sql)
        return State(
            streams,
            tables,
            listed,
            unknown,
            backfills,
            last_minute,
            ban and to_second(ban),
            refused,
            key_changed_at,
            shops,
            calls.of_last_hour(database, sql),
            calls.made(database, sql, Priority.AUDIT, hours=24),
            [*declared],
        )


def read_shops(database: Database, sql: Cursor) -> list[Shop]:
    """Returns the shops that the ERP has listed, without placeholders."""
    has_orders = f"(SELECT 1 FROM {database.table('sales_trade')} WHERE shop_no = s.shop_no LIMIT 1)"
    sql.execute(
        f"SELECT shop_no, shop_name, platform_id, is_disabled, {has_orders} FROM {database.table('shop')} s "
        "WHERE NOT is_placeholder ORDER BY 1"
    )
    return [Shop(number, name, platform, bool(off), bool(used)) for number, name, platform, off, used in sql.fetchall()]


def _tables(database: Database, sql: Cursor) -> dict[str, TableState]:
    entries = catalogue.entries(database, sql)
    positions = {stream: cursor.saved(database, sql, stream) for stream in entries}
    return {name: TableState(entries[name], at.place.download if at else None) for name, at in positions.items()}


def _directory(database: Database, sql: Cursor, directory: Directory) -> DirectoryState:
    sql.execute(
        f"SELECT COUNT(*), MAX(last_seen_at), (SELECT COUNT(*) FROM {database.table('sync_dead_letter')} "
        f"WHERE state = 'open' AND stream = %s) FROM {database.table(directory.table)} WHERE NOT is_placeholder",
        [directory.name],
    )
    [(rows, last_seen, letters)] = sql.fetchall()
    read_at = last_seen and to_second(last_seen)
    return DirectoryState(directory.name, rows, directories.placeholders(database, sql, directory), read_at, letters)


def _streams(database: Database, sql: Cursor, declared: Container[str]) -> list[StreamState]:
    sql.execute(
        f"SELECT stream, cause, window_start, window_end FROM {database.table('sync_doubt')} "
        "WHERE cause IN ('dead_letter', 'unproven', 'lost_range') ORDER BY window_start"
    )
    doubts = sql.fetchall()

    sql.execute(f"SELECT stream, reason FROM {database.table('sync_unproven')} ORDER BY window_start DESC")
    reasons = dict(sql.fetchall())

    def doubted(stream: str, cause: str) -> list[Window]:
        return [Window(to_second(start), to_second(end)) for *key, start, end in doubts if key == [stream, cause]]

    cursors = database.table("sync_cursor")
    sql.execute(
        "SELECT s.stream, s.held_by, lease.holder, live.read_from, s.history_from, s.audited_at, "
        # A cursor that stands in the future must not look fresh.
        "IF(live.read_through >= live.read_from, LEAST(live.read_through, live.moved_at), NULL), "
        "IF(sweep.read_through >= sweep.read_from, LEAST(sweep.read_through, sweep.moved_at), NULL), "
        f"s.landed_through, s.complete_from, s.complete_through FROM {database.table('sync_status')} s "
        f"LEFT JOIN {cursors} live ON live.stream = s.stream AND live.name = %s "
        f"LEFT JOIN {cursors} sweep ON sweep.stream = s.stream AND sweep.name = %s "
        f"LEFT JOIN {database.table('sync_lease')} lease ON lease.stream = s.stream AND lease.expires_at > NOW(6) "
        "ORDER BY s.stream",
        [LIVE, SWEEP],
    )
    return [
        StreamState(
            name,
            read_from and to_second(read_from),
            {position: moment and to_second(moment) for position, moment in zip(POSITIONS, moments, strict=True)},
            held_by,
            holder,
            len(doubted(name, "dead_letter")),
            doubted(name, "unproven"),
            doubted(name, "lost_range"),
            history_from and to_second(history_from),
            reasons.get(name) or "",
            _crowds(database, sql, name),
            unproven.accepted(database, sql, name),
            _audit(database, sql, name, audited_at and to_second(audited_at)) if name in declared else None,
            first_load.progress(database, sql, name),
            _snapshots(database, sql, database.edition.streams[name]) if name in declared else None,
            doubted(name, "dead_letter"),
        )
        for name, held_by, holder, read_from, history_from, audited_at, *moments in sql.fetchall()
    ]


def _crowds(database: Database, sql: Cursor, name: str) -> list[Crowd]:
    crowds = []
    for window, orders in sorted({row.window: row.crowd for row in unproven.read(database, sql, name)}.items()):
        if orders and (stream := database.edition.streams.get(name)):
            held = f"SELECT COUNT(*) FROM {database.table(stream.table)} WHERE {stream.time} = %s"
            sql.execute(held, [to_text(window.start)])
            crowds.append(Crowd(window, orders, min(sql.fetchall()[0][0], orders)))
    return crowds


def _snapshots(database: Database, sql: Cursor, stream: Stream) -> list[Day] | None:
    first = datetime.now(BEIJING).date() - _SNAPSHOTS_SHOWN
    return snapshots.days(database, sql, stream, first) if stream.snapshot else None


def _audit(database: Database, sql: Cursor, name: str, audited_at: int | None) -> AuditState:
    return AuditState(audited_at, audit.summary(database, sql, name), vanished.summary(database, sql, name))
