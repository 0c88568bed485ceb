"""Records when each day's end was read, and returns how the snapshots stand. The views hold the reasoning."""

from collections.abc import Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Literal, NamedTuple

from pymysql.cursors import Cursor

from core.mysql.database import Database
from core.times import to_text
from schemas.declaration import Stream
from schemas.streams.stock import STOCK
from schemas.views.snapshots import days_view

State = Literal["taken", "missed", "pending", "unknown"]


class Day(NamedTuple):
    day: date
    state: State
    read_at: datetime | None = None
    uncertain_rows: int | None = None


class WarehouseStock(NamedTuple):
    warehouse_no: str
    warehouse_name: str | None
    skus: int
    uncertain_rows: int
    stock_num: Decimal | None  # None unless every row is known
    stock_value: Decimal | None
    known_stock_num: Decimal | None  # of the rows that are known
    known_stock_value: Decimal | None


class StockAtDayEnd(NamedTuple):
    day: date
    state: State
    read_at: datetime | None
    uncertain_rows: int | None
    warehouses: Sequence[WarehouseStock]


def stock_by_warehouse(database: Database, sql: Cursor, day: date) -> StockAtDayEnd:
    """Returns each warehouse's stock at the end of a day. There is none if the day is pending or unknown."""
    sql.execute(
        f"SELECT {', '.join(WarehouseStock._fields)} FROM {database.table('v_stock_by_warehouse')} "
        "WHERE day = %s ORDER BY warehouse_no",
        [day],
    )
    warehouses = [WarehouseStock(*row) for row in sql.fetchall()]
    return StockAtDayEnd(*state_of(database, sql, database.edition.streams[STOCK.name], day), warehouses)


def state_of(database: Database, sql: Cursor, stream: Stream, day: date) -> Day:
    """Returns how a day stands. It is unknown if it had ended before the poller first read the stream."""
    if found := days(database, sql, stream, day, day):
        return found[0]
    has_begun = sql.execute(f"SELECT 1 FROM {_days_table(database, stream)} WHERE day <= %s LIMIT 1", [day])
    return Day(day, "pending" if has_begun else "unknown")


def days(database: Database, sql: Cursor, stream: Stream, first: date, last: date = date.max) -> list[Day]:
    """Returns the days that the poller has noted, the oldest first."""
    sql.execute(
        f"SELECT {', '.join(Day._fields)} FROM {database.table(days_view(stream))} "
        "WHERE day BETWEEN %s AND %s ORDER BY day",
        [first, last],
    )
    return [Day(*row) for row in sql.fetchall()]


def note_today(database: Database, sql: Cursor, stream: Stream, now: float) -> None:
    """Adds today, and the days since the last call. If the clock went back, a day that is not over is open again."""
    table, today = _days_table(database, stream), date.fromisoformat(to_text(now)[:10])
    sql.execute(f"SELECT MAX(day) FROM {table}")
    [(last,)] = sql.fetchall()
    if last and last > today:
        sql.execute(f"DELETE FROM {table} WHERE day > %s", [today])
        reopen(database, sql, stream, int(now))
    missing = [[today - timedelta(ago)] for ago in range((today - last).days if last else 1)]
    sql.executemany(f"INSERT IGNORE INTO {table} (day) VALUES (%s)", missing)


def is_any_open(database: Database, sql: Cursor, stream: Stream, through: int) -> bool:
    """Says whether a day that had ended by this second is still to be read."""
    table = _days_table(database, stream)
    return bool(sql.execute(f"SELECT 1 FROM {table} WHERE read_at IS NULL AND day < DATE(%s)", [to_text(through + 1)]))


def note_read(database: Database, sql: Cursor, stream: Stream, through: int, *, at: int) -> None:
    """Notes, for the days that had ended by `through`, that every row was published as it stood at the time `at`."""
    sql.execute(
        f"UPDATE {_days_table(database, stream)} SET read_at = %s WHERE read_at IS NULL AND day < DATE(%s)",
        [to_text(at), to_text(through + 1)],
    )


def reopen(database: Database, sql: Cursor, stream: Stream, since: int) -> None:
    """Forgets the readings that relied on what was published from this second on."""
    sql.execute(f"UPDATE {_days_table(database, stream)} SET read_at = NULL WHERE read_at >= %s", [to_text(since)])


def _days_table(database: Database, stream: Stream) -> str:
    return database.table(f"{stream.snapshot_table}_day")
