"""Records the windows that a cursor has passed without proof, and the ranges that a person has accepted as they are."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Self

from pymysql.cursors import Cursor

from core.mysql.database import Database
from core.times import Window, to_second, to_text, without

MISCOUNTED = "The ERP's count and the orders that it sent do not agree."
OUT_OF_CALLS = "Proving it takes more calls than newer orders can wait for."
_LONGEST_WAIT = 3600
_ONE_ROW = "stream = %s AND name = %s AND window_start = %s AND window_end = %s"


class Crowded(str):
    """The reason for a second that holds too many orders to be read at once."""

    orders: int

    def __new__(cls, orders: int) -> Self:
        reason = super().__new__(cls, f"It is a single second with {orders:,} orders, which are read in spare calls.")
        reason.orders = orders
        return reason


class Unproven(NamedTuple):
    stream: str
    cursor: str  # the name of the one that passed it
    window: Window
    attempts: int = 0
    reason: str = ""
    crowd: int | None = None  # the ERP's count, if the window is a crowded second
    # Only for live reading. The window may hide an order of an earlier time that was edited before any poll saw it.
    vouched_before: int | None = None

    @property
    def is_unread(self) -> bool:
        """Says whether live reading has left most of the window for later."""
        return self.vouched_before is not None and bool(self.crowd or self.reason == OUT_OF_CALLS)

    @property
    def key(self) -> list[str]:
        return [self.stream, self.cursor, to_text(self.window.start), to_text(self.window.end)]

    def for_each(self, windows: Iterable[Window], reasons: Mapping[Window, str]) -> list["Unproven"]:
        """Returns a row like this one for each window, with that window's reason."""
        rows = [self._replace(window=window, reason=reasons.get(window, "")) for window in windows]
        return [row._replace(crowd=row.reason.orders) if isinstance(row.reason, Crowded) else row for row in rows]


def add(database: Database, sql: Cursor, rows: Sequence[Unproven]) -> None:
    """Records these windows, without the parts that are accepted."""
    for row in rows:
        sql.executemany(
            f"INSERT IGNORE INTO {database.table('sync_unproven')} (stream, name, window_start, window_end, attempts, "
            "reason, crowd, vouched_before) VALUES (%s, %s, %s, %s, %s, %s, %s, %s)",
            [
                (
                    *row._replace(window=part).key,
                    row.attempts,
                    storable(row.reason),
                    row.crowd,
                    _text(row.vouched_before),
                )
                for part in without(row.window, accepted(database, sql, row.stream))
            ],
        )


def remove(database: Database, sql: Cursor, row: Unproven) -> None:
    sql.execute(f"DELETE FROM {database.table('sync_unproven')} WHERE {_ONE_ROW}", row.key)


def read(database: Database, sql: Cursor, stream: str, *, first_wait: float = 0, lock: bool = False) -> list[Unproven]:
    """Returns a stream's windows that are due again, the longest untried first. Each attempt doubles the wait."""
    sql.execute(
        "SELECT name, window_start, window_end, attempts, reason, crowd, vouched_before "
        f"FROM {database.table('sync_unproven')} WHERE stream = %s AND "
        "GREATEST(TIMESTAMPDIFF(SECOND, tried_at, NOW()), 0) >= LEAST(%s, %s * POW(2, LEAST(attempts, 20))) "
        f"ORDER BY tried_at, window_start, name {'FOR UPDATE' if lock else ''}",
        [stream, _LONGEST_WAIT, first_wait],
    )
    return [
        Unproven(stream, name, Window(to_second(start), to_second(end)), tries, why or "", crowd, at and to_second(at))
        for name, start, end, tries, why, crowd, at in sql.fetchall()
    ]


def accept(database: Database, sql: Cursor, stream: str, wanted: Window, *, by: str, reason: str) -> list[Unproven]:
    """Accepts the unproven windows of a range as they are, and returns them."""
    rows = [row for row in read(database, sql, stream, lock=True) if row.window.overlaps(wanted)]
    # Only the windows themselves, or a wide range would hide what is yet to be found between them.
    parts = {Window(max(wanted.start, row.window.start), min(wanted.end, row.window.end)): row.reason for row in rows}
    sql.executemany(
        f"INSERT INTO {database.table('sync_accepted')} "
        "(stream, window_start, window_end, accepted_by, reason, doubt) VALUES (%s, %s, %s, %s, %s, %s)",
        [
            (stream, to_text(part.start), to_text(part.end), *map(storable, (by, reason, doubt)))
            for part, doubt in sorted(parts.items())
        ],
    )
    for row in rows:
        remove(database, sql, row)
    add(database, sql, rows)
    return rows


def accepted(database: Database, sql: Cursor, stream: str) -> list[Window]:
    sql.execute(f"SELECT window_start, window_end FROM {database.table('sync_accepted')} WHERE stream = %s", [stream])
    return [Window(to_second(start), to_second(end)) for start, end in sql.fetchall()]


def storable(reason: str) -> str:
    """Makes the ERP's words fit a text column."""
    return reason.encode(errors="replace").decode()[:4000]


def _text(second: int | None) -> str | None:
    return None if second is None else to_text(second)
