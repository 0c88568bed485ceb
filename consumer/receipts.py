"""What the consumers really read at each offset. A log that loses its tail gives the same offsets to other messages."""

import struct
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from pymysql.cursors import Cursor

from core import in_flight
from core.mysql import Database
from core.partitions import Partition
from core.times import Window

_TABLE = "sync_receipt"
_OF_PARTITION = "topic = %s AND partition_no = %s"
_MOST_IN_A_ROW = 1000
_MOST_PRUNED = 1000
# A window goes on record only after its last message, which may be long after its first has landed.
_KEPT_HOURS = 6


class Receipt(NamedTuple):
    """For messages at consecutive offsets."""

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
    """Yields the windows at whose offsets other messages landed. Without both checksums there is no verdict."""
    if not passed:
        return
    sql.execute(
        f"SELECT landed_at, first_offset, checksums FROM {database.table(_TABLE)} "
        f"WHERE {_OF_PARTITION} AND last_offset >= %s AND first_offset <= %s",
        [*partition, min(one.first_offset for one in passed), max(one.last_offset for one in passed)],
    )
    landed: dict[int, int] = {}
    for _, first, text in sorted(sql.fetchall()):  # of two readings of an offset, the later counts
        landed.update(enumerate(struct.unpack(f">{len(text) // 8}I", bytes.fromhex(text)), first))
    for flight in passed:
        try:
            total = sum(map(landed.__getitem__, range(flight.first_offset, flight.last_offset + 1)))
        except KeyError:
            continue
        if flight.checksum not in (None, total):
            yield flight.window


def forget(database: Database, sql: Cursor, partition: Partition) -> None:
    sql.execute(f"DELETE FROM {database.table(_TABLE)} WHERE {_OF_PARTITION}", [*partition])


def prune(database: Database, sql: Cursor) -> None:
    """Removes some old receipts that no window in flight needs."""
    table, key = database.table(_TABLE), "topic, partition_no, last_offset, first_offset"
    sql.execute(
        f"SELECT {key} FROM {table} r WHERE landed_at < NOW(6) - INTERVAL {_KEPT_HOURS} HOUR AND NOT EXISTS ("
        f"SELECT 1 FROM {database.table('sync_in_flight')} f WHERE f.topic = r.topic "
        "AND f.partition_no = r.partition_no AND f.last_offset >= r.first_offset AND f.first_offset <= r.last_offset"
        f") LIMIT {_MOST_PRUNED}"
    )
    if old := sql.fetchall():
        sql.execute(f"DELETE FROM {table} WHERE ({key}) IN %s", [old])
