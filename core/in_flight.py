"""Which windows are in Kafka and not yet in the tables. If Kafka loses messages, this says what to read again."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from pymysql.cursors import Cursor

from core.mysql import Database
from core.partitions import Offsets, Partition
from core.publisher import Span
from core.times import Window, to_second, to_text

_TABLE = "sync_in_flight"


@dataclass(frozen=True)
class Published:
    """A window whose every message the broker has confirmed."""

    window: Window
    records: int
    unproven: list[Window]
    spans: Mapping[Partition, Span]


def record(database: Database, sql: Cursor, name: str, windows: Iterable[Published], vouched: int = 0) -> None:
    sql.executemany(
        f"INSERT IGNORE INTO {database.table(_TABLE)} "
        "(topic, partition_no, first_offset, last_offset, name, window_start, window_end, vouched_before) "
        "VALUES (%s, %s, %s, %s, %s, %s, %s, %s)",
        [
            (*partition, *span, name, *map(to_text, (published.window.start, published.window.end, vouched)))
            for published in windows
            for partition, span in published.spans.items()
        ],
    )


def ends(database: Database, sql: Cursor) -> Offsets:
    """How far each partition must reach, if Kafka has lost nothing."""
    sql.execute(f"SELECT topic, partition_no, MAX(last_offset) FROM {database.table(_TABLE)} GROUP BY 1, 2")
    return {Partition(topic, number): last + 1 for topic, number, last in sql.fetchall()}


def forget_landed(database: Database, sql: Cursor, landed: Offsets) -> None:
    sql.executemany(
        f"DELETE FROM {database.table(_TABLE)} WHERE topic = %s AND partition_no = %s AND last_offset < %s",
        [(*partition, offset) for partition, offset in sorted(landed.items())],
    )


def take_lost(database: Database, sql: Cursor, partition: Partition, before: int) -> list[Window]:
    """Removes and returns the windows with a message before that offset."""
    rows = f"FROM {database.table(_TABLE)} WHERE topic = %s AND partition_no = %s AND first_offset < %s"
    sql.execute(f"SELECT window_start, window_end {rows} FOR UPDATE", [*partition, before])
    windows = [Window(to_second(start), to_second(end)) for start, end in sql.fetchall()]
    sql.execute(f"DELETE {rows}", [*partition, before])
    return windows
