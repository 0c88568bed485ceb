"""Sets MySQL's offsets against Kafka's logs. Kafka itself says nothing when unread messages are gone."""

import time

import structlog
from pymysql.cursors import Cursor

from consumer import offsets
from consumer.offsets import Mark
from core import cursors, gaps, in_flight, replays
from core.cursors import LIVE, saved_position
from core.kafka import Kafka
from core.mysql import Database
from core.partitions import Offsets, Partition, Partitions
from core.streams import SOURCES
from core.tables import catalogue
from core.times import Window

_EVERY_OFFSET = 2**63 - 1

log = structlog.get_logger()


class Audit:
    def __init__(self, kafka: Kafka, database: Database) -> None:
        self.partitions = Partitions(kafka, SOURCES)
        self.gaps: list[gaps.Gap] = []
        self._database = database
        self._stream_of = kafka.settings.stream

    def find_tables(self) -> None:
        """`wdtsync init` may add one at any time."""
        self.partitions.follow(catalogue.streams(self._database))

    def run(self) -> Offsets:
        """Records what Kafka has lost as gaps, and returns where MySQL needs each partition to go on from."""
        self.find_tables()
        database = self._database
        # MySQL first: whatever it knows of was in Kafka before we ask there.
        with database.transaction() as sql:
            marks, published = offsets.marks(database, sql), in_flight.ends(database, sql)
            replaying = replays.under_way(database, sql)
        ids = self.partitions.topic_ids()
        starts, ends = self.partitions.starts(ids), self.partitions.ends(ids)
        later = self.partitions.first_after({p: marks[p].newest_timestamp for p in ids if p in marks})

        # A topic may come back with fewer partitions.
        for partition in sorted((marks.keys() | published.keys()) - ids.keys()):
            if partition.topic in self.partitions.topics:
                self._restart(partition, marks.get(partition), None, _EVERY_OFFSET)
        landed: Offsets = {}
        for partition, topic_id in ids.items():
            seen = marks.get(partition)
            mark = seen or Mark(topic_id, 0, 0)
            # The last two also work on brokers that have no topic ids.
            replaced = (
                (topic_id and mark.topic_id and topic_id != mark.topic_id)
                or ends[partition] < max(mark.next_offset, published.get(partition, 0))
                or (mark.newest_timestamp and later.get(partition, _EVERY_OFFSET) < mark.next_offset)
            )
            if replaced:
                self._restart(partition, seen, Mark(topic_id, starts[partition], 0), _EVERY_OFFSET)
            elif mark.next_offset < starts[partition]:
                with database.transaction() as sql:
                    in_flight.forget_landed(database, sql, {partition: mark.next_offset})
                self._restart(partition, seen, mark._replace(next_offset=starts[partition]), starts[partition])
            elif not seen or topic_id != mark.topic_id:
                with database.transaction() as sql:
                    offsets.swap(database, sql, partition, seen, mark._replace(topic_id=topic_id))
            else:
                landed[partition] = mark.next_offset

        read = self.partitions.committed(list(ids)) if replaying else {}
        finished = {
            p: until for p, until in replaying.items() if p not in ids or max(read[p], starts[p]) >= min(until, ends[p])
        }
        with database.transaction() as sql:
            replays.finish(database, sql, finished)
            in_flight.forget_landed(database, sql, {p: offset for p, offset in landed.items() if p in published})
            marks, self.gaps = offsets.marks(database, sql), gaps.open_gaps(database, sql)
        return {partition: marks[partition].next_offset for partition in ids if partition in marks}

    def _restart(self, partition: Partition, seen: Mark | None, mark: Mark | None, lost_before: int) -> None:
        database, stream = self._database, self._stream_of(partition.topic)
        with database.transaction() as sql:
            if not offsets.swap(database, sql, partition, seen, mark):
                return
            at_risk = in_flight.take_lost(database, sql, partition, lost_before)
            if not (seen or at_risk):
                return  # new tables on an old topic
            if stream in SOURCES:
                gaps.add(database, sql, stream, at_risk + self._not_yet_on_record(sql, stream))
            else:
                cursors.forget(database, sql, stream, LIVE)  # the source has it all, and its next read is a download
        cause = "was recreated or cut short" if lost_before == _EVERY_OFFSET else "lost unread messages to retention"
        log.warning(f"A partition {cause}", topic=partition.topic, partition=partition.number)

    def _not_yet_on_record(self, sql: Cursor, stream: str) -> list[Window]:
        """A poller goes on publishing past its saved cursor while MySQL is away."""
        live = saved_position(self._database, sql, stream, LIVE)
        return [Window(live.through + 1, max(live.through + 1, int(time.time())))] if live else []
