"""The table `sync_close`, which lists every close of each period with its totals."""

import hashlib
import json
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from pymysql.cursors import Cursor

from core.errors import Unavailable
from core.finance.figures import Figures
from core.mysql.database import Database
from core.times import Window, to_text

_TABLE = "sync_close"
LOCK_WAIT_SECONDS = 300  # about twice as long as the largest close takes


class Close(NamedTuple):
    number: int  # within its period, from 1
    closed_at: datetime
    complete: bool
    totals: Figures
    shops: list[str] | None = None  # None is all


def lock(database: Database, sql: Cursor, period: Window) -> None:
    """Waits until no other close of the period runs. The lock lasts as long as the connection."""
    name = f"wdtsync close {database.address.database} {database.prefix} {period}"
    # A lock's name is limited to 64 characters.
    sql.execute("SELECT GET_LOCK(%s, %s)", [hashlib.sha256(name.encode()).hexdigest(), LOCK_WAIT_SECONDS])
    if sql.fetchone() != (1,):
        raise Unavailable(f"Another `wdtsync close` of {period} is still running. Try again when it is done.")


def of_period(database: Database, sql: Cursor, period: Window) -> list[Close]:
    """Returns the closes of exactly this period, the oldest first."""
    sql.execute(
        f"SELECT {', '.join(Close._fields)} FROM {database.table(_TABLE)} "
        "WHERE period_start = %s AND period_end = %s ORDER BY number",
        [to_text(period.start), to_text(period.end)],
    )
    return [
        Close(number, closed_at, bool(complete), _figures(totals), json.loads(shops or "null"))
        for number, closed_at, complete, totals, shops in sql.fetchall()
    ]


def add(database: Database, sql: Cursor, period: Window, close: Close) -> None:
    totals = json.dumps(close.totals.as_dict(), default=str)
    shops = None if close.shops is None else json.dumps(close.shops)
    sql.execute(
        f"INSERT INTO {database.table(_TABLE)} (period_start, period_end, {', '.join(Close._fields)}) VALUES %s",
        [[to_text(period.start), to_text(period.end), close.number, close.closed_at, close.complete, totals, shops]],
    )


def _figures(text: str) -> Figures:
    return Figures(**{name: Decimal(amount) for name, amount in json.loads(text).items() if amount is not None})
