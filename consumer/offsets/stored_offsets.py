"""MySQL's own note of each partition's offset. It is written with the orders, so a backup holds both or neither."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pymysql.cursors import Cursor

from consumer.offsets import receipts
from consumer.offsets.receipts import Receipt
from core.errors import Unavailable
from core.kafka.partitions import Partition
from core.mysql.database import Database

_TABLE = "sync_offset"
_VALUES = "topic_id = %s, next_offset = %s, newest_timestamp = %s"
_ROW = "topic = %s AND partition_no = %s"


class StoredOffset(NamedTuple):
    topic_id: str | None
    next_offset: int  # every message before it has been dealt with
    newest_timestamp: int  # of those messages


class Stretch(NamedTuple):
    """What a batch covers of one partition."""

    partition: Partition
    start: int
    end: int
    newest_timestamp: int


class ReadStretch(Stretch):
    """A stretch that also knows what was read in it."""

    receipts: Sequence[Receipt] = ()


class Behind(Unavailable):
    """MySQL lacks messages from before this batch."""


def marks(database: Database, sql: Cursor) -> dict[Partition, StoredOffset]:
    sql.execute(f"SELECT topic, partition_no, topic_id, next_offset, newest_timestamp FROM {database.table(_TABLE)}")
    return {Partition(topic, number): StoredOffset(*mark) for topic, number, *mark in sql.fetchall()}


def advance(database: Database, sql: Cursor, stretches: Iterable[Stretch]) -> None:
    """Never leaves a hole behind a mark, so the evidence of a restore cannot be written over."""
    stretches = sorted(stretches)
    for partition, start, end, newest in stretches:
        mark = lock(database, sql, partition)
        if not mark or mark.next_offset < start:
            raise Behind(f"MySQL's offset for {partition.topic} partition {partition.number} is behind the group's.")
        further = StoredOffset(mark.topic_id, max(mark.next_offset, end), max(mark.newest_timestamp, newest))
        _update(database, sql, partition, further)
    read = [one for one in stretches if isinstance(one, ReadStretch)]
    receipts.record(database, sql, [(one.partition, receipt) for one in read for receipt in one.receipts])


def swap(
    database: Database, sql: Cursor, partition: Partition, seen: StoredOffset | None, mark: StoredOffset | None
) -> bool:
    """Does nothing, and returns False, if another process has moved the mark since it was seen."""
    table = database.table(_TABLE)
    if lock(database, sql, partition) != seen:
        return False
    if mark is None:
        sql.execute(f"DELETE FROM {table} WHERE {_ROW}", [*partition])
    elif seen is None:
        insert = f"INSERT IGNORE INTO {table} SET {_VALUES}, topic = %s, partition_no = %s"
        return bool(sql.execute(insert, [*mark, *partition]))
    else:
        _update(database, sql, partition, mark)
    return True


def lock(database: Database, sql: Cursor, partition: Partition) -> StoredOffset | None:
    columns = ", ".join(StoredOffset._fields)
    sql.execute(f"SELECT {columns} FROM {database.table(_TABLE)} WHERE {_ROW} FOR UPDATE", [*partition])
    return StoredOffset(*row) if (row := sql.fetchone()) else None


def _update(database: Database, sql: Cursor, partition: Partition, mark: StoredOffset) -> None:
    sql.execute(f"UPDATE {database.table(_TABLE)} SET {_VALUES} WHERE {_ROW}", [*mark, *partition])
