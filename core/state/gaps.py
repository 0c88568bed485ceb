"""Records the ranges whose messages Kafka lost before they reached MySQL. `wdtsync recover` reads them again."""

import secrets
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pymysql.cursors import Cursor

from core.mysql.database import Database
from core.state.claim import Vouched
from core.times import Window, merge, to_second, to_text

_JOINED_SECONDS = 3600  # one ERP call
_NOT_LIVE = Vouched()


class Gap(NamedTuple):
    id: str
    stream: str
    window: Window
    vouched_before: int | None = None  # where the claim stays until the range has landed


def open_gaps(database: Database, sql: Cursor) -> list[Gap]:
    sql.execute(
        f"SELECT id, stream, window_start, window_end, vouched_before FROM {database.table('sync_gap')} ORDER BY 2, 3"
    )
    return [
        Gap(key, stream, Window(to_second(start), to_second(end)), at and to_second(at))
        for key, stream, start, end, at in sql.fetchall()
    ]


def add(database: Database, sql: Cursor, stream: str, windows: Iterable[Window], vouched: Vouched = _NOT_LIVE) -> None:
    """Records new gaps. All the stream's gaps get new ids, so that a running recovery cannot close a new loss."""
    earlier = [gap for gap in open_gaps(database, sql) if gap.stream == stream]
    for gap in earlier:
        close(database, sql, gap)
    merged = merge([*windows, *(gap.window for gap in earlier)], apart=_JOINED_SECONDS)
    sql.executemany(
        f"INSERT INTO {database.table('sync_gap')} (id, stream, window_start, window_end, vouched_before) "
        "VALUES (%s, %s, %s, %s, %s)",
        [
            (secrets.token_hex(8), stream, to_text(one.start), to_text(one.end), vouched.before(one.end))
            for one in merged
        ],
    )


def close(database: Database, sql: Cursor, gap: Gap) -> None:
    sql.execute(f"DELETE FROM {database.table('sync_gap')} WHERE id = %s", [gap.id])


def describe(gaps: Sequence[Gap]) -> str:
    ranges = ", ".join(f"{gap.stream} {gap.window}" for gap in gaps)
    return (
        f"Kafka no longer has messages that may not have reached MySQL. At risk: {ranges}. "
        "Run `wdtsync recover` to fetch them from the ERP again. "
        "If MySQL was restored too, also repeat any backfill or range read since its backup."
    )
