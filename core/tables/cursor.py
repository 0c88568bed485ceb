"""Reads and moves a copied table's cursor, a row of `sync_cursor`. Without one, the table is downloaded afresh."""

import secrets
from datetime import datetime
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel
from pymysql.cursors import Cursor

from core.kafka.partitions import Partition
from core.kafka.publisher import Span
from core.mysql.database import Database
from core.state import in_flight
from core.state.cursors import LIVE
from core.state.in_flight import Published
from core.times import Window, to_second, to_text

_ROW = f"stream = %s AND name = '{LIVE}'"


class Watermark(BaseModel, frozen=True):
    """How the source stood when a read began. Times are as its `updated` column would hold them."""

    clock: datetime
    newest: datetime | None  # of `updated`, leaving out the future
    newest_since: datetime | None = None  # when that was first seen, by `clock`
    our_time: float  # only to tell how much time has passed
    last_key: int | None = None  # the greatest, if the key is one integer


class Download(BaseModel, frozen=True):
    """How far the first full read of a large table has come."""

    after: str | None = None  # the last row's key
    rows: int = 0
    expected: int

    @property
    def share(self) -> float:
        return min(self.rows / max(self.expected, 1), 0.999)


class Comparison(BaseModel, frozen=True):
    """A comparison of the whole target with its source, which has not ended yet."""

    reason: Literal["schedule", "download", "restore", "recheck"]
    not_before: float = 0
    waits_for: int = 0  # windows that had begun by this time must land first, or they could undo the mending
    deletes_after: datetime | None = None  # after a restore, a row that is newer than this was lost with it

    @property
    def holds_the_claim(self) -> bool:
        return self.reason in ("restore", "recheck")


class Place(BaseModel, frozen=True):
    """Where reading goes on in the source. It is stored as JSON, in the column `place`."""

    token: str  # tells a reader whether anyone else has moved the cursor, or created it afresh
    layout: str  # its id
    mark: Watermark | None = None  # of the last sweep; None for a small table, which is always read whole
    download: Download | None = None
    recent: Watermark | None = None  # of the last poll; None if a sweep must come next
    witnesses: dict[str, datetime] | None = None  # the keys and times of some published rows, by which a restore shows
    comparison: Comparison | None = None
    compared_at: float | None = None  # when the last comparison, or else the download, ended

    def moved(self, **changes: Any) -> "Place":
        return self.model_copy(update=changes | {"token": secrets.token_hex(8)})


class TablePosition(NamedTuple):
    start: int
    through: int
    vouched: int  # every change up to here is published, even one that the source committed late
    place: Place


def new_place(layout: str, mark: Watermark | None = None, download: Download | None = None) -> Place:
    return Place(token=secrets.token_hex(8), layout=layout, mark=mark, download=download)


def saved(database: Database, sql: Cursor, stream: str, *, lock: bool = False) -> TablePosition | None:
    sql.execute(
        f"SELECT read_from, read_through, vouched_through, place FROM {database.table('sync_cursor')} "
        f"WHERE {_ROW} {'FOR UPDATE' if lock else ''}",
        [stream],
    )
    for start, through, vouched, place in sql.fetchall():
        return TablePosition(to_second(start), to_second(through), to_second(vouched), Place.model_validate_json(place))
    return None


def has_landed(database: Database, sql: Cursor, topic: str, through: int) -> bool:
    """Returns whether every window that had begun by that time is in the target."""
    waiting = f"SELECT 1 FROM {database.table('sync_in_flight')} WHERE topic = %s AND window_start <= %s LIMIT 1"
    return not sql.execute(waiting, [topic, to_text(through)])


def begin(database: Database, sql: Cursor, stream: str, now: int, place: Place) -> None:
    """Creates the cursor, unless it exists."""
    sql.execute(
        f"INSERT IGNORE INTO {database.table('sync_cursor')} "
        "(stream, name, kind, place, read_from, read_through, caught_up_through, caught_up_at, vouched_through) "
        "VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s)",
        [stream, LIVE, LIVE, place.model_dump_json(), *map(to_text, (now, now - 1, 0, 0, 0))],
    )


def move(
    database: Database,
    sql: Cursor,
    stream: str,
    before: TablePosition,
    after: TablePosition,
    spans: dict[Partition, Span],
) -> bool:
    """Saves `after`, and records the confirmed `spans` as in flight. Returns False if the cursor is not at `before`."""
    if saved(database, sql, stream, lock=True) != before:
        return False
    window = Window(before.through + 1, max(after.through, before.through + 1))
    in_flight.record(database, sql, LIVE, [Published(window, 0, [], spans)], before.vouched)
    sql.execute(
        f"UPDATE {database.table('sync_cursor')} SET read_through = %s, vouched_through = %s, place = %s WHERE {_ROW}",
        [to_text(after.through), to_text(after.vouched), after.place.model_dump_json(), stream],
    )
    return True
