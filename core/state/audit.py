"""Stores the audit's progress, one row for each window of the past, and what the audit has found."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, fields
from typing import Literal, NamedTuple, get_args

from pymysql.cursors import Cursor

from core.mysql.database import Database
from core.state.cursors import BACKFILL, LIVE, SWEEP
from core.times import Window, merge, to_second, to_text
from schemas.declaration import Stream

Kind = Literal["missing", "different", "deleted"]
KINDS: tuple[Kind, ...] = get_args(Kind)
KEPT_DAYS = 7  # for findings
_LATEST_SHOWN = 20


@dataclass
class AuditWindow:
    """A row of `sync_audit`. A time is in Unix seconds, and 0 means never."""

    window_start: int
    window_end: int
    checked_at: int = 0  # when it was last found to agree, or was mended
    read_at: int = 0
    tried_at: int = 0
    counted_at: int = 0  # by the ERP's clock; only while that count waits to be judged
    erp_count: int = 0
    tries: int = 0  # since it was last checked
    surplus: int = 0  # by how much our count is known to exceed the ERP's, as it does by the archived orders

    @property
    def window(self) -> Window:
        return Window(self.window_start, self.window_end)


_COLUMNS = [one.name for one in fields(AuditWindow)]
_TIMES = 6  # the first so many columns


class Finding(NamedTuple):
    stream: str
    kind: Kind
    order_id: int
    number: str | None
    found_at: int


def covered(database: Database, sql: Cursor, stream: Stream) -> list[Window]:
    """Returns the ranges that the sweep has passed, or that a backfill or an import has filled."""
    sql.execute(
        f"SELECT kind, read_from, read_through FROM {database.table('sync_cursor')} WHERE stream = %s", [stream.name]
    )
    rows = [(kind, Window(to_second(start), to_second(end))) for kind, start, end in sql.fetchall()]
    ranges = [window for kind, window in rows if kind in (SWEEP, BACKFILL)]
    sql.execute(
        f"SELECT (SELECT MIN({stream.time}) FROM {database.table(stream.table)}) "
        f"FROM {database.table('sync_import')} WHERE stream = %s LIMIT 1",
        [stream.name],
    )
    imported_from = [to_second(first) for (first,) in sql.fetchall() if first]
    ranges += [Window(first, live.start - 1) for first in imported_from for kind, live in rows if kind == LIVE]
    return merge((one for one in ranges if one.seconds > 0), apart=0)


def plan(database: Database, sql: Cursor, stream: str, wanted: Sequence[Window]) -> list[AuditWindow]:
    """Makes the stream's rows be these windows, and returns them. A window keeps its progress as its end grows."""
    table = database.table("sync_audit")
    sql.execute(f"SELECT {', '.join(_COLUMNS)} FROM {table} WHERE stream = %s", [stream])
    stored = [
        AuditWindow(*(to_second(at) if at else 0 for at in row[:_TIMES]), *row[_TIMES:]) for row in sql.fetchall()
    ]
    by_start = {one.window_start: one for one in stored}
    planned, changed = [], []
    for window in wanted:
        one = by_start.pop(window.start, None)
        if not one or (one.window_end != window.end and not one.counted_at):
            one = one or AuditWindow(window.start, window.end)
            one.window_end = window.end
            changed.append(one)
        planned.append(one)
    if by_start:
        sql.execute(
            f"DELETE FROM {table} WHERE stream = %s AND window_start IN %s", [stream, [*map(to_text, by_start)]]
        )
    save(database, sql, stream, changed)
    return planned


def save(database: Database, sql: Cursor, stream: str, windows: Iterable[AuditWindow]) -> None:
    rows = [astuple(one) for one in windows]
    sql.executemany(
        f"REPLACE INTO {database.table('sync_audit')} (stream, {', '.join(_COLUMNS)}) "
        f"VALUES (%s{', %s' * len(_COLUMNS)})",
        [(stream, *(to_text(at) if at else None for at in row[:_TIMES]), *row[_TIMES:]) for row in rows],
    )


def record(database: Database, sql: Cursor, stream: str, kind: Kind, numbers: Mapping[int, str | None]) -> None:
    """Lists these orders, given by id, as found and mended."""
    table = database.table("sync_finding")
    sql.executemany(
        f"REPLACE INTO {table} (stream, order_id, kind, number) VALUES (%s, %s, %s, %s)",
        [(stream, order_id, kind, number) for order_id, number in sorted(numbers.items())],
    )
    sql.execute(f"DELETE FROM {table} WHERE stream = %s AND found_at < NOW() - INTERVAL {KEPT_DAYS} DAY", [stream])


class Summary(NamedTuple):
    """One stream's audit, for `status`."""

    windows: int
    checked: int  # at least once
    found: dict[Kind, int]
    latest: list[Finding]


def summary(database: Database, sql: Cursor, stream: str) -> Summary:
    sql.execute(f"SELECT COUNT(*), COUNT(checked_at) FROM {database.table('sync_audit')} WHERE stream = %s", [stream])
    [(windows, checked)] = sql.fetchall()
    recent = f"FROM {database.table('sync_finding')} WHERE stream = %s AND found_at >= NOW() - INTERVAL {KEPT_DAYS} DAY"
    sql.execute(f"SELECT kind, COUNT(*) {recent} GROUP BY 1", [stream])
    found = dict.fromkeys(KINDS, 0) | dict(sql.fetchall())
    sql.execute(
        f"SELECT kind, order_id, number, found_at {recent} ORDER BY found_at DESC LIMIT {_LATEST_SHOWN}", [stream]
    )
    latest = [Finding(stream, kind, order_id, number, to_second(at)) for kind, order_id, number, at in sql.fetchall()]
    return Summary(windows, checked, found, latest)
