"""Records which windows are in Kafka and not yet in the tables, and so what to read again if Kafka loses messages."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from pymysql.cursors import Cursor

from core.kafka.partitions import Offsets, Partition
from core.kafka.publisher import Span, SpanOfRuns
from core.mysql.database import Database
from core.times import LAST_SECOND, Window, to_second, to_text

_TABLE = "sync_in_flight"
MATCHES_NOTHING = -1


@dataclass(frozen=True)
class Published:
    """A window whose every message the broker has confirmed."""

    window: Window
    records: int
    unproven: list[Window]
    spans: Mapping[Partition, Span]
    reasons: Mapping[Window, str] = field(default_factory=dict)  # for the unproven


class Flight(NamedTuple):
    """Some of a window's messages, at consecutive offsets of one partition."""

    window: Window
    first_offset: int
    last_offset: int
    checksum: int | None  # None in an earlier release's rows
    delay_seconds: int  # from its first message until it went on record
    vouched_before: int = LAST_SECOND  # where it holds the claim


def record(database: Database, sql: Cursor, name: str, windows: Iterable[Published], vouched: int = 0) -> None:
    """Records the offsets of these windows' messages. It is safe to repeat.

    If other messages are on record for the same offsets, Kafka has lost those or these, so the row matches nothing.
    `name` is the cursor's, and `vouched` is how far that cursor counted as complete before these windows.
    """
    sql.executemany(
        f"INSERT INTO {database.table(_TABLE)} "
        "(topic, partition_no, first_offset, last_offset, checksum, delay_seconds, "
        "name, window_start, window_end, vouched_before) VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s) "
        f"ON DUPLICATE KEY UPDATE checksum = IF(checksum <=> VALUES(checksum), checksum, {MATCHES_NOTHING})",
        [
            (*partition, *run, name, *map(to_text, (published.window.start, published.window.end, vouched)))
            for published in windows
            for partition, span in published.spans.items()
            for run in _runs(span)
        ],
    )


def _runs(span: Span) -> list[tuple[int, int, int | None, int]]:
    if not isinstance(span, SpanOfRuns):
        return [(*span, None, 0)]
    now = time.monotonic()
    return [(run.first_offset, run.last_offset, run.checksum, int(now - run.confirmed_at)) for run in span.runs]


def hold_claim(database: Database, sql: Cursor, stream: str, name: str, vouched: int) -> None:
    """Keeps the claim at `vouched` until that cursor's windows have landed, and the second tries of any of them."""
    sql.execute(
        f"UPDATE {database.table(_TABLE)} SET vouched_before = "
        "IF(name = 'retry' AND vouched_before < %(vouched)s, vouched_before, %(vouched)s), name = 'retry' "
        "WHERE SUBSTRING_INDEX(topic, '.', -1) = %(stream)s AND name IN (%(name)s, 'retry')",
        {"stream": stream, "name": name, "vouched": to_text(vouched)},
    )


def ends(database: Database, sql: Cursor) -> Offsets:
    """Returns how far each partition must reach, if Kafka has lost nothing."""
    sql.execute(f"SELECT topic, partition_no, MAX(last_offset) FROM {database.table(_TABLE)} GROUP BY 1, 2")
    return {Partition(topic, number): last + 1 for topic, number, last in sql.fetchall()}


def forget_landed(database: Database, sql: Cursor, landed: Offsets) -> None:
    """Removes what lies wholly before these offsets, without asking what was read there."""
    for partition, offset in sorted(landed.items()):
        take_passed(database, sql, partition, offset)


def take_passed(database: Database, sql: Cursor, partition: Partition, before: int) -> list[Flight]:
    """Removes and returns what lies wholly before that offset."""
    rows = f"FROM {database.table(_TABLE)} WHERE topic = %s AND partition_no = %s"
    key = "last_offset, window_start, window_end"
    columns = f"{key}, first_offset, checksum, delay_seconds, IF(name IN ('live', 'retry'), vouched_before, NULL)"
    sql.execute(f"SELECT {columns} {rows} AND last_offset < %s FOR UPDATE", [*partition, before])
    if found := sql.fetchall():
        # By key, as a poller may add a row for these offsets meanwhile.
        sql.execute(f"DELETE {rows} AND ({key}) IN %s", [*partition, [row[:3] for row in found]])
    return [
        Flight(
            Window(to_second(start), to_second(end)), first, last, checksum, delay, to_second(at) if at else LAST_SECOND
        )
        for last, start, end, first, checksum, delay, at in found
    ]


def take_lost(database: Database, sql: Cursor, partition: Partition, before: int) -> list[Window]:
    """Removes and returns the windows with a message before that offset."""
    rows = f"FROM {database.table(_TABLE)} WHERE topic = %s AND partition_no = %s AND first_offset < %s"
    sql.execute(f"SELECT window_start, window_end {rows} FOR UPDATE", [*partition, before])
    windows = [Window(to_second(start), to_second(end)) for start, end in sql.fetchall()]
    sql.execute(f"DELETE {rows}", [*partition, before])
    return windows
