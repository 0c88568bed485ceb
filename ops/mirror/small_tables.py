"""Finds the deleted rows of small tables. The poller publishes such a table whole, and never names a deletion."""

import hashlib
from collections.abc import Iterable

from core.mysql.database import Database
from core.tables.rows import Head, TableRow

_TABLE = "sync_mirror_key"


def note_rows(database: Database, stream: str, rows: Iterable[TableRow]) -> None:
    """Records the newest snapshot that has each of these keys."""
    keys = [(stream, _hash(row.key), row.key.encode(), row.head.version) for row in rows]
    with database.transaction() as sql:
        sql.executemany(
            f"INSERT INTO {database.table(_TABLE)} (stream, key_hash, row_key, version) "
            "VALUES (%s, %s, %s, %s) "
            "ON DUPLICATE KEY UPDATE version = GREATEST(version, VALUES(version))",
            sorted(keys),
        )


def missing_from(database: Database, stream: str, end: Head) -> list[str] | None:
    """Returns the keys that only earlier snapshots have, or None unless all rows of this one have come."""
    ours = f"FROM {database.table(_TABLE)} WHERE stream = %s AND version"
    with database.transaction() as sql:
        sql.execute(f"SELECT COUNT(*) {ours} = %s", [stream, end.version])
        if sql.fetchone() != (end.total,):
            return None
        sql.execute(f"SELECT row_key {ours} < %s", [stream, end.version])
        return [key.decode() for (key,) in sql.fetchall()]


def drop_missing(database: Database, stream: str, end: Head) -> None:
    """Drops those keys. Call it only once Kafka has confirmed their deletions."""
    with database.transaction() as sql:
        sql.execute(f"DELETE FROM {database.table(_TABLE)} WHERE stream = %s AND version < %s", [stream, end.version])


def _hash(key: str) -> bytes:
    return hashlib.blake2b(key.encode(), digest_size=16).digest()
