"""Writes copied tables: newer rows one by one, or a small table whole once all of it has come."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import NamedTuple

import pymysql
from pymysql.constants import ER
from pymysql.cursors import Cursor

from consumer.sinks.documents import document_literal
from consumer.sinks.row_ledger import RowLedger, ledger_key
from core.errors import Failure
from core.mysql.database import Database, column_list, quoted, taking_zero_dates
from core.mysql.errors import Rejected, describe, meaning
from core.mysql.upsert import WouldAlter, literals, overwrite, row_literals, upsert
from core.tables import catalogue
from core.tables.catalogue import STAGE_VERSION
from core.tables.layout import Layout, Values
from core.tables.rows import Head, Kind, TableRow

_NEVER_WHOLE = -1  # as a snapshot's total
_MOST_STAGED_VERSIONS = 3
_DAMAGE = {ER.NO_SUCH_TABLE, ER.BAD_FIELD_ERROR, ER.NO_DEFAULT_FOR_FIELD}


class PreparedRow(NamedTuple):
    """A row of a copied table, with its values already escaped for SQL."""

    stream: str
    head: Head
    key: str
    values: bytes
    ledger_key: bytes  # the key as the ledger has it, escaped
    unescaped: Values = ()  # the same values


def prepare_row(stream: str, row: TableRow) -> PreparedRow:
    head, key, values = row
    return PreparedRow(stream, head, key, row_literals(values), row_literals([ledger_key(key)]), values)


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
        except WouldAlter as problem:
            raise _naming_the_column(problem, problem.warning, layout) from None
        except pymysql.Error as error:
            if meaning(error) is Rejected:
                raise _naming_the_column(Rejected(describe(error)), str(error.args[1]), layout) from None
            if error.args[0] not in _DAMAGE and meaning(error) is not Failure:
                raise
            sql.execute("ROLLBACK TO one_table")
            reason = f"MySQL cannot write {layout.target}: {describe(error)}"
    catalogue.withdraw(database, sql, stream, reason)
    return 0


def _naming_the_column(problem: Rejected, said: str, layout: Layout) -> Rejected:
    """Adds the column that MySQL has named, and the remedy. The rest of its words may hold a value."""
    for name in layout.names:
        if re.search(rf"(?i)for column '(.*\.)?{re.escape(name)}'( at row \d+|\.)$", said):
            column = layout.source_names[name]
            return Rejected(f"{problem} in {column}; list that column under `text`, or correct it in the source")
    return problem


def note_refused_end(database: Database, sql: Cursor, end: PreparedRow) -> None:
    """Records that a small table could not be replaced, so that it is not called complete until it has been."""
    row = literals([end.stream, end.head.version, _NEVER_WHOLE])
    upsert(sql, database.table("sync_snapshot"), ["stream", "version", "total"], [row], overwrite(["total"]))


class _Target:
    """The copy of one table. Creating this locks out other members until the transaction ends."""

    def __init__(self, database: Database, sql: Cursor, stream: str, layout: Layout) -> None:
        self._sql, self._layout, self._stream = sql, layout, stream
        self._table, self._stage = quoted(layout.target), catalogue.stage(database, stream)
        self._ledger, self._snapshots = RowLedger(database, sql, stream), database.table("sync_snapshot")
        self._is_document = [kind == "json" for _, kind in layout.columns]
        self._versions = database.table("sync_table_version")
        self._raise_version(0)
        sql.execute(f"SELECT version FROM {self._versions} WHERE stream = %s", [stream])
        [(self._version,)] = sql.fetchall()

    def update(self, rows: Sequence[PreparedRow]) -> int:
        """Writes or deletes single rows. An equal version is written again, so that a replay mends a damaged table."""
        newest = {row.key: row for row in sorted(rows, key=attrgetter("head.version"))}
        late = {key: row.head.version for key, row in newest.items() if row.head.version < self._version}
        outdated = self._ledger.outdated(late)
        admitted = [row for key, row in newest.items() if key not in outdated]
        self._raise_version(max(row.head.version for row in rows))

        if keys := [literals(self._layout.key_values(row.key)) for row in admitted if row.head.kind == "DELETED"]:
            key = column_list(self._layout.key)
            self._sql.execute(f"DELETE FROM {self._table} WHERE ({key}) IN (({b'),('.join(keys).decode()}))")
        count = self._upsert(self._table, self._layout.names, self._values(admitted, "ROW"))
        self._ledger.record([(row.key, row.head.version) for row in admitted], are_new=count == len(admitted))
        return len(admitted)

    def replace(self, rows: Sequence[PreparedRow]) -> int:
        """Collects the rows of a snapshot in a staging table, and replaces the copy once all of them have come.

        The rows may come in any order. The snapshot's END message says how many there are.
        """
        sql, current = self._sql, [row for row in rows if row.head.version >= self._version]
        versions = [row.head.version for row in current if row.head.kind == "PART"]
        parts = [b"%d,%b" % pair for pair in zip(versions, self._values(current, "PART"), strict=True)]
        self._upsert(self._stage, [STAGE_VERSION, *self._layout.names], parts)
        ends = [literals([self._stream, r.head.version, r.head.total]) for r in current if r.head.kind == "END"]
        upsert(sql, self._snapshots, ["stream", "version", "total"], ends, overwrite(["total"]))

        sql.execute(f"SELECT version, total FROM {self._snapshots} WHERE stream = %s ORDER BY 1 DESC", [self._stream])
        snapshots = sql.fetchall()
        for version, total in snapshots:
            sql.execute(f"SELECT COUNT(*) FROM {self._stage} WHERE {STAGE_VERSION} = {version}")
            if sql.fetchone() == (total,):
                self._swap_in(version)
                break
        # A failed read, or a dead letter, leaves parts that will never be whole.
        sql.execute(f"SELECT DISTINCT {STAGE_VERSION} FROM {self._stage} ORDER BY 1 DESC")
        if abandoned := sql.fetchall()[_MOST_STAGED_VERSIONS:]:
            sql.execute(f"DELETE FROM {self._stage} WHERE {STAGE_VERSION} <= {abandoned[0][0]}")
        # The newest snapshot stays on record, as it is what says that the target is behind.
        for version, _ in snapshots[_MOST_STAGED_VERSIONS:]:
            sql.execute(f"DELETE FROM {self._snapshots} WHERE stream = %s AND version = %s", [self._stream, version])
        return len(parts)

    def _swap_in(self, version: int) -> None:
        """Makes the copy match the snapshot row by row, so as not to disturb readers or users' columns and indexes."""
        table, stage, names = self._table, self._stage, column_list(self._layout.names)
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
        self._sql.execute(f"DELETE FROM {self._stage} WHERE {STAGE_VERSION} <= {version}")
        self._sql.execute(f"DELETE FROM {self._snapshots} WHERE stream = %s AND version <= %s", [self._stream, version])

    def _values(self, rows: Sequence[PreparedRow], kind: Kind) -> list[bytes]:
        """Returns the values of each row of that kind, as SQL."""
        if not any(self._is_document):
            return [row.values for row in rows if row.head.kind == kind]
        return [self._with_exact_documents(row) for row in rows if row.head.kind == kind]

    def _with_exact_documents(self, row: PreparedRow) -> bytes:
        if len(row.unescaped) != len(self._is_document):
            return row.values
        pairs = zip(row.unescaped, self._is_document, strict=True)
        return b",".join(document_literal(value) if is_json else row_literals([value]) for value, is_json in pairs)

    def _upsert(self, table: str, columns: Sequence[str], rows: Iterable[bytes]) -> int:
        return upsert(self._sql, table, columns, rows, overwrite(columns), key=self._layout.key, unchecked=True)

    def _raise_version(self, version: int) -> None:
        updates = ["version = GREATEST(version, VALUES(version))"]
        upsert(self._sql, self._versions, ["stream", "version"], [literals([self._stream, version])], updates)
