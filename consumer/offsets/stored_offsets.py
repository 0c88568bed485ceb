"""Stores in MySQL how far each partition has been written. A restore takes this offset back with the rows."""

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
    """MySQL's record of one partition."""

    topic_id: str | None
    next_offset: int  # every message before it has been dealt with
    newest_timestamp: int  # the latest Kafka timestamp among those messages


class OffsetRange(NamedTuple):
    """The offsets that a batch covers in one partition, from `start` up to but not including `end`."""

    partition: Partition
    start: int
    end: int
    newest_timestamp: int


class RangeWithReceipts(OffsetRange):
    """A range of offsets, with the checksums of the messages that were read there."""

    receipts: Sequence[Receipt] = ()


class Behind(Unavailable):
    """MySQL lacks messages from before this batch."""


def read_all(database: Database, sql: Cursor) -> dict[Partition, StoredOffset]:
    sql.execute(f"SELECT topic, partition_no, topic_id, next_offset, newest_timestamp FROM {database.table(_TABLE)}")
    return {Partition(topic, number): StoredOffset(*values) for topic, number, *values in sql.fetchall()}


def advance(database: Database, sql: Cursor, ranges: Iterable[OffsetRange]) -> None:
    """Moves each stored offset to the end of its range, and records the receipts.

    It raises `Behind` rather than skip any offsets, so that the evidence of a restore cannot be written over.
    """
    ranges = sorted(ranges)
    for partition, start, end, newest in ranges:
        stored = lock(database, sql, partition)
        if not stored or stored.next_offset < start:
            raise Behind(f"MySQL's offset for {partition.topic} partition {partition.number} is behind the group's.")
        further = StoredOffset(stored.topic_id, max(stored.next_offset, end), max(stored.newest_timestamp, newest))
        _update(database, sql, partition, further)
    read = [one for one in ranges if isinstance(one, RangeWithReceipts)]
    receipts.record(database, sql, [(one.partition, receipt) for one in read for receipt in one.receipts])


def swap(
    database: Database, sql: Cursor, partition: Partition, seen: StoredOffset | None, new: StoredOffset | None
) -> bool:
    """Replaces `seen` with `new`, where None means no row. Returns False if another process changed it first."""
    table = database.table(_TABLE)
    if lock(database, sql, partition) != seen:
        return False
    if new is None:
        sql.execute(f"DELETE FROM {table} WHERE {_ROW}", [*partition])
    elif seen is None:
        insert = f"INSERT IGNORE INTO {table} SET {_VALUES}, topic = %s, partition_no = %s"
        return bool(sql.execute(insert, [*new, *partition]))
    else:
        _update(database, sql, partition, new)
    return True


def lock(database: Database, sql: Cursor, partition: Partition) -> StoredOffset | None:
    """Returns the partition's stored offset, and locks it until the transaction ends."""
    columns = ", ".join(StoredOffset._fields)
    sql.execute(f"SELECT {columns} FROM {database.table(_TABLE)} WHERE {_ROW} FOR UPDATE", [*partition])
    return StoredOffset(*row) if (row := sql.fetchone()) else None


def _update(database: Database, sql: Cursor, partition: Partition, new: StoredOffset) -> None:
    sql.execute(f"UPDATE {database.table(_TABLE)} SET {_VALUES} WHERE {_ROW}", [*new, *partition])
