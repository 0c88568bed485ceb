"""Stores the ERP's last refusal of each stream, so that `status` and the alerts can name it."""

from pymysql.cursors import Cursor

from core.mysql.database import Database
from core.state.cursors import LIVE
from core.state.streams import installed
from core.state.unproven import storable
from schemas.declaration import Stream


def record(database: Database, stream: str, reason: str) -> None:
    with database.transaction() as sql:
        sql.execute(
            f"INSERT INTO {database.table('sync_refusal')} VALUES (%s, %s, NOW()) "
            "ON DUPLICATE KEY UPDATE reason = VALUES(reason), refused_at = VALUES(refused_at)",
            [stream, storable(reason)],
        )


def standing(database: Database, sql: Cursor) -> dict[str, str]:
    """Returns the refusals that still hold, by stream.

    One ends when a poll of its stream succeeds. It also ends when only other streams have been polled for an hour,
    since the user has then given the stream up.
    """
    streams = [name for name, one in installed(database, sql).items() if isinstance(one, Stream)]
    sql.execute(
        f"SELECT stream, reason FROM {database.table('sync_refusal')} refusal WHERE NOT EXISTS (SELECT 1 FROM "
        f"{database.table('sync_cursor')} live WHERE live.stream IN %s AND name = %s AND read_through >= read_from "
        "AND moved_at > refused_at + INTERVAL (live.stream <> refusal.stream) HOUR)",
        [streams, LIVE],
    )
    return dict(sql.fetchall())
