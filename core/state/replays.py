"""Records the replays that are running, so that their time is not called complete."""

from pymysql.cursors import Cursor

from core.kafka.partitions import Offsets, Partition
from core.mysql.database import Database
from core.times import to_text

_TABLE = "sync_replay"


def begin(database: Database, sql: Cursor, until: Offsets, since: int) -> None:
    sql.executemany(
        f"INSERT INTO {database.table(_TABLE)} (topic, partition_no, until_offset, since) VALUES (%s, %s, %s, %s) "
        "ON DUPLICATE KEY UPDATE until_offset = GREATEST(until_offset, VALUES(until_offset)), "
        "since = LEAST(since, VALUES(since))",
        [(*partition, offset, to_text(since)) for partition, offset in sorted(until.items())],
    )


def under_way(database: Database, sql: Cursor) -> Offsets:
    sql.execute(f"SELECT topic, partition_no, until_offset FROM {database.table(_TABLE)}")
    return {Partition(topic, number): offset for topic, number, offset in sql.fetchall()}


def finish(database: Database, sql: Cursor, until: Offsets) -> None:
    sql.executemany(
        f"DELETE FROM {database.table(_TABLE)} WHERE topic = %s AND partition_no = %s AND until_offset = %s",
        [(*partition, offset) for partition, offset in sorted(until.items())],
    )
