"""Writes copied tables: newer rows one by one, or a small table whole once all of it has come."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import pymysql
from pymysql.constants import ER
from pymysql.cursors import Cursor

from core.errors import Failure
from core.mysql.database import Database, quoted, taking_zero_dates
from core.mysql.errors import describe, meaning
from core.mysql.upsert import literals, overwrite, row_literals, upsert
from core.tables import catalogue
from core.tables.catalogue import STAGE_VERSION
from core.tables.layout import Layout
from core.tables.rows import Head, TableRow

_LONGEST_LEDGER_KEY = 200
_MOST_STAGED_VERSIONS = 3
_DAMAGE = {ER.NO_SUCH_TABLE, ER.BAD_FIELD_ERROR, ER.NO_DEFAULT_FOR_FIELD}


class PreparedRow(NamedTuple):
    """A row of a copied table, with its values already escaped for SQL."""

    stream: str
    head: Head
    key: str
    values: bytes
    ledger_key: bytes  # the escaped key


def prepare_row(stream: str, row: TableRow) -> PreparedRow:
    key = row.key if len(row.key.encode()) <= _LONGEST_LEDGER_KEY else hashlib.blake2b(row.key.encode()).hexdigest()
    return PreparedRow(stream, row.head, row.key, row_literals(row.values), row_literals([key]))


class TableSink:
    def __init__(self, database: Database) -> None:
        self._database = database

    def write(self, sql: Cursor, messages: Sequence[object]) -> int:
        return write_rows(self._database, sql, [message for message in messages if isinstance(message, PreparedRow)])


def write_rows(database: Database, sql: Cursor, rows: Sequence[PreparedRow]) -> int:
    """Writes each row to the copy of its table. Returns how many were not outdated."""
    by_stream: dict[str, list[PreparedRow]] = defaultdict(list)
    for row in rows:
        by_stream[row.stream].append(row)
    if not by_stream:
        return 0
    entries, written = catalogue.entries(database, sql), 0
    with taking_zero_dates(sql):
        for stream in sorted(by_stream.keys() & entries.keys()):
            # Rows of another layout can be skipped: whenever `wdtsync init` enters a layout, the table is read afresh.
            layout = entries[stream].layout
            if layout and (fitting := [row for row in by_stream[stream] if row.head.layout == layout.id]):
                written += _write_or_withdraw(database, sql, stream, layout, fitting)
    return written


def _write_or_withdraw(
    database: Database, sql: Cursor, stream: str, layout: Layout, rows: Sequence[PreparedRow]
) -> int:
    """Writes one table's rows. If its copy is gone or damaged, it stops copying that table and records why."""
    reason = f"{layout.target} is gone, or has lost wdtsync's comment."
    if catalogue.has_target(database, sql, stream, layout):
        sql.execute("SAVEPOINT one_table")
        try:
            target = _Target(database, sql, stream, layout)
            return target.update(rows) if layout.updated else target.replace(rows)
        except pymysql.Error as error:
            if error.args[0] not in _DAMAGE and meaning(error) is not Failure:
                raise
            sql.execute("ROLLBACK TO one_table")
            reason = f"MySQL cannot write {layout.target}: {describe(error)}"
    catalogue.withdraw(database, sql, stream, reason)
    return 0


class _Target:
    """The copy of one table. Creating this locks out other members until the transaction ends."""

    def __init__(self, database: Database, sql: Cursor, stream: str, layout: Layout) -> None:
        self._sql, self._layout, self._stream = sql, layout, stream
        self._table, self._stage = quoted(layout.target), catalogue.stage(database, stream)
        self._ledger, self._snapshots = database.table("sync_row_ledger"), database.table("sync_snapshot")
        self._versions = database.table("sync_table_version")
        self._raise_version(0)
        sql.execute(f"SELECT version FROM {self._versions} WHERE stream = %s", [stream])
        [(self._version,)] = sql.fetchall()

    def update(self, rows: Sequence[PreparedRow]) -> int:
        """Writes or deletes single rows. An equal version is written again, so that a replay mends a damaged table."""
        newest = {row.ledger_key: row for row in sorted(rows, key=lambda row: row.head.version)}
        held = self._held_versions([key for key, row in newest.items() if row.head.version < self._version])
        admitted = [row for key, row in newest.items() if row.head.version >= held.get(key, 0)]
        stream = literals([self._stream])
        entries = (b"%b,%b,%d" % (stream, row.ledger_key, row.head.version) for row in admitted)
        upsert(self._sql, self._ledger, ["stream", "row_key", "version"], entries, overwrite(["version"]))
        self._raise_version(max(row.head.version for row in rows))

        if keys := [literals(self._layout.key_values(row.key)) for row in admitted if row.head.kind == "DELETED"]:
            key = ", ".join(map(quoted, self._layout.key))
            self._sql.execute(f"DELETE FROM {self._table} WHERE ({key}) IN (({b'),('.join(keys).decode()}))")
        self._upsert(self._table, self._layout.names, (row.values for row in admitted if row.head.kind == "ROW"))
        return len(admitted)

    def replace(self, rows: Sequence[PreparedRow]) -> int:
        """Collects the rows of a snapshot in a staging table, and replaces the copy once all of them have come.

        The rows may come in any order. The snapshot's END message says how many there are.
        """
        sql, current = self._sql, [row for row in rows if row.head.version >= self._version]
        parts = [b"%d,%b" % (row.head.version, row.values) for row in current if row.head.kind == "PART"]
        self._upsert(self._stage, [STAGE_VERSION, *self._layout.names], parts)
        ends = [literals([self._stream, r.head.version, r.head.total]) for r in current if r.head.kind == "END"]
        upsert(sql, self._snapshots, ["stream", "version", "total"], ends, overwrite(["total"]))

        sql.execute(f"SELECT version, total FROM {self._snapshots} WHERE stream = %s ORDER BY 1 DESC", [self._stream])
        for version, total in sql.fetchall():
            sql.execute(f"SELECT COUNT(*) FROM {self._stage} WHERE {STAGE_VERSION} = {version}")
            if sql.fetchone() == (total,):
                self._swap_in(version)
                break
        # A failed read, or a dead letter, leaves parts that will never be whole.
        sql.execute(f"SELECT DISTINCT {STAGE_VERSION} FROM {self._stage} ORDER BY 1 DESC")
        if abandoned := sql.fetchall()[_MOST_STAGED_VERSIONS:]:
            self._forget_through(abandoned[0][0])
        return len(parts)

    def _swap_in(self, version: int) -> None:
        """Makes the copy match the snapshot row by row, so as not to disturb readers or users' columns and indexes."""
        table, stage, names = self._table, self._stage, ", ".join(map(quoted, self._layout.names))
        ours = f"{STAGE_VERSION} = {version}"
        same_key = " AND ".join(f"{stage}.{name} = {table}.{name}" for name in map(quoted, self._layout.key))
        self._sql.execute(f"DELETE FROM {table} WHERE NOT EXISTS (SELECT 1 FROM {stage} WHERE {ours} AND {same_key})")
        updates = ", ".join(f"{table}.{name} = {stage}.{name}" for name in map(quoted, self._layout.names))
        # Not an upsert, which would take a match in a user's unique index for the row to update.
        self._sql.execute(f"UPDATE {table} JOIN {stage} ON {ours} AND {same_key} SET {updates}")
        self._sql.execute(
            f"INSERT INTO {table} ({names}) SELECT {names} FROM {stage} "
            f"WHERE {ours} AND NOT EXISTS (SELECT 1 FROM {table} WHERE {same_key})"
        )
        self._raise_version(version)
        self._forget_through(version)

    def _forget_through(self, version: int) -> None:
        self._sql.execute(f"DELETE FROM {self._stage} WHERE {STAGE_VERSION} <= {version}")
        self._sql.execute(f"DELETE FROM {self._snapshots} WHERE stream = %s AND version <= %s", [self._stream, version])

    def _upsert(self, table: str, columns: Sequence[str], rows: Iterable[bytes]) -> None:
        upsert(self._sql, table, columns, rows, overwrite(columns), key=self._layout.key, unchecked=True)

    def _held_versions(self, keys: Sequence[bytes]) -> dict[bytes, int]:
        if not keys:
            return {}
        self._sql.execute(
            f"SELECT row_key, version FROM {self._ledger} "
            f"WHERE stream = {literals([self._stream]).decode()} AND row_key IN ({b','.join(keys).decode()})"
        )
        return {row_literals([key.decode()]): version for key, version in self._sql.fetchall()}

    def _raise_version(self, version: int) -> None:
        updates = ["version = GREATEST(version, VALUES(version))"]
        upsert(self._sql, self._versions, ["stream", "version"], [literals([self._stream, version])], updates)
