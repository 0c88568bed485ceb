"""Records a checksum of the message that was read at each offset, to compare with what the poller published there.

Offsets alone prove nothing, because a log that loses its tail gives the same offsets to other messages.
"""

import struct
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from pymysql.cursors import Cursor

from core.kafka.partitions import Partition
from core.mysql.database import Database
from core.state import in_flight
from core.times import Window

_TABLE = "sync_receipt"
_OFFSETS = "sync_offset"
_OF_PARTITION = "topic = %s AND partition_no = %s"
_MOST_IN_A_ROW = 1000
_MOST_PRUNED = 1000
# A window goes on record only after its last message, which may be long after its first was written.
_KEPT_HOURS = 6
# A window that went on record sooner than this has kept all its receipts from being pruned.
_PROMPT_SECONDS = (_KEPT_HOURS - 1) * 3600


class Receipt(NamedTuple):
    """The checksums of messages at consecutive offsets."""

    first_offset: int
    checksums: list[int]


def for_messages(messages: Iterable[tuple[int, int]]) -> list[Receipt]:
    """Makes the receipts for these offsets and checksums."""
    made: list[Receipt] = []
    checksums: list[int] = []
    expected = None
    for offset, checksum in messages:
        if offset != expected or len(checksums) == _MOST_IN_A_ROW:
            made.append(Receipt(offset, checksums := []))
        checksums.append(checksum)
        expected = offset + 1
    return made


def record(database: Database, sql: Cursor, receipts: Iterable[tuple[Partition, Receipt]]) -> None:
    sql.executemany(
        f"INSERT INTO {database.table(_TABLE)} (topic, partition_no, first_offset, last_offset, checksums) "
        "VALUES (%s, %s, %s, %s, %s) ON DUPLICATE KEY UPDATE checksums = VALUES(checksums), landed_at = NOW(6)",
        [
            (*partition, first, first + len(sums) - 1, struct.pack(f">{len(sums)}I", *sums).hex())
            for partition, (first, sums) in receipts
        ],
    )


def contradicted(
    database: Database, sql: Cursor, partition: Partition, passed: Sequence[in_flight.Flight]
) -> Iterator[Window]:
    """Yields the windows at whose offsets the consumers read other messages than the poller published."""
    if not passed:
        return
    sql.execute(
        f"SELECT landed_at, first_offset, checksums FROM {database.table(_TABLE)} "
        f"WHERE {_OF_PARTITION} AND last_offset >= %s AND first_offset <= %s",
        [*partition, min(one.first_offset for one in passed), max(one.last_offset for one in passed)],
    )
    read: dict[int, int] = {}
    for _, first, text in sorted(sql.fetchall()):  # of two readings of an offset, the later counts
        read.update(enumerate(struct.unpack(f">{len(text) // 8}I", bytes.fromhex(text)), first))
    sql.execute(f"SELECT receipts_from FROM {database.table(_OFFSETS)} WHERE {_OF_PARTITION}", [*partition])
    receipts_from = max((offset for (offset,) in sql.fetchall()), default=0)
    yield from (flight.window for flight in passed if _is_lost(flight, read, receipts_from))


def _is_lost(flight: in_flight.Flight, read: dict[int, int], receipts_from: int) -> bool:
    if flight.checksum in (None, in_flight.MATCHES_NOTHING):
        return flight.checksum is not None
    try:
        return flight.checksum != sum(map(read.__getitem__, range(flight.first_offset, flight.last_offset + 1)))
    except KeyError as missing:
        # Before `receipts_from`, the offset was passed before this message was published. From there on, it may
        # have been compacted away, or written by a release that keeps no receipts.
        return missing.args[0] < receipts_from and flight.delay_seconds < _PROMPT_SECONDS


def forget(database: Database, sql: Cursor, partition: Partition) -> None:
    """Deletes the receipts of a partition whose offsets have started again."""
    sql.execute(f"UPDATE {database.table(_OFFSETS)} SET receipts_from = 0 WHERE {_OF_PARTITION}", [*partition])
    sql.execute(f"DELETE FROM {database.table(_TABLE)} WHERE {_OF_PARTITION}", [*partition])


def prune(database: Database, sql: Cursor) -> None:
    """Removes some old receipts that no window in flight needs, and notes how far they reached."""
    table, key = database.table(_TABLE), "topic, partition_no, last_offset, first_offset"
    sql.execute(
        f"SELECT {key} FROM {table} r WHERE landed_at < NOW(6) - INTERVAL {_KEPT_HOURS} HOUR AND NOT EXISTS ("
        f"SELECT 1 FROM {database.table('sync_in_flight')} f WHERE f.topic = r.topic "
        "AND f.partition_no = r.partition_no AND f.last_offset >= r.first_offset AND f.first_offset <= r.last_offset"
        f") LIMIT {_MOST_PRUNED}"
    )
    if old := sql.fetchall():
        ends = {(topic, number): last + 1 for topic, number, last, _ in sorted(old)}
        sql.executemany(
            f"UPDATE {database.table(_OFFSETS)} SET receipts_from = GREATEST(receipts_from, LEAST(%s, next_offset)) "
            f"WHERE {_OF_PARTITION}",
            [(end, *partition) for partition, end in ends.items()],
        )
        sql.execute(f"DELETE FROM {table} WHERE ({key}) IN %s", [old])
