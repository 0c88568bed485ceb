"""Sets MySQL's offsets against Kafka's logs. Kafka itself says nothing when unread messages are gone."""

import time
from collections.abc import Collection

import structlog
from pymysql.cursors import Cursor

from consumer.offsets import receipts, stored_offsets
from consumer.offsets.stored_offsets import StoredOffset
from core.errors import Unavailable
from core.kafka.clients import Kafka
from core.kafka.partitions import ASK_AGAIN_SECONDS, Offsets, Partition, SoundPartitions
from core.mysql.database import Database
from core.state import cursors, gaps, in_flight, replays
from core.state.cursors import LIVE, saved_position
from core.tables import catalogue
from core.times import Window
from schemas.streams import DECLARATIONS

_EVERY_OFFSET = 2**63 - 1

log = structlog.get_logger()


class LossCheck:
    def __init__(self, kafka: Kafka, database: Database) -> None:
        self.partitions = SoundPartitions(kafka, DECLARATIONS)
        self.gaps: list[gaps.Gap] = []
        self._database = database
        self._stream_of = kafka.settings.stream

    def find_tables(self) -> None:
        """`wdtsync init` may add one at any time."""
        self.partitions.follow(catalogue.streams(self._database))

    def run(self, needed: Collection[str] | None = None) -> Offsets:
        """Does as `check`, but raises `Unavailable` if any stream, or any that is `needed`, is left in doubt."""
        landed = self.check()
        while self.partitions.undecided:
            time.sleep(ASK_AGAIN_SECONDS)
            landed = self.check()
        if reasons := [why for stream, why in self.partitions.stuck.items() if needed is None or stream in needed]:
            raise Unavailable(" ".join(reasons))
        return landed

    def check(self) -> Offsets:
        """Records what Kafka has lost as gaps, and returns where MySQL needs each partition to go on from.

        A partition that is in doubt stays as it is, and so do its windows in flight.
        """
        self.find_tables()
        database, logs = self._database, self.partitions
        # MySQL first: whatever it knows of was in Kafka before we ask there.
        with database.transaction() as sql:
            marks, published = stored_offsets.marks(database, sql), in_flight.ends(database, sql)
            replaying = replays.under_way(database, sql)
        reached = published | {p: max(mark.next_offset, published.get(p, 0)) for p, mark in marks.items()}
        ids = logs.topic_ids()
        starts = logs.starts(ids)
        later = logs.first_after({p: marks[p].newest_timestamp for p in ids if p in marks})
        replaced = {p for p in ids if p in marks and _is_another_log(marks[p], ids[p], later.get(p))}
        ends = logs.ends(ids, {p: offset for p, offset in reached.items() if p not in replaced})
        read = logs.committed(list(ids)) if replaying else {}
        vanished = logs.vanished(reached.keys() | replaying.keys())
        sound = logs.sound(ids)

        for partition in vanished:
            self._restart(partition, marks.get(partition), None, _EVERY_OFFSET)
        intact = []
        for partition in sound:
            seen, topic_id = marks.get(partition), ids[partition]
            mark = seen or StoredOffset(topic_id, 0, 0)
            if partition in replaced or ends[partition] < reached.get(partition, 0):
                self._restart(partition, seen, StoredOffset(topic_id, starts[partition], 0), _EVERY_OFFSET)
            elif mark.next_offset < starts[partition]:
                with database.transaction() as sql:
                    self._settle(sql, partition)
                self._restart(partition, seen, mark._replace(next_offset=starts[partition]), starts[partition])
            elif not seen or topic_id != mark.topic_id:
                with database.transaction() as sql:
                    stored_offsets.swap(database, sql, partition, seen, mark._replace(topic_id=topic_id))
            else:
                intact.append(partition)

        finished = {
            p: until
            for p, until in replaying.items()
            if p in vanished
            or p.topic not in logs.topics
            or (p in sound and max(read[p], starts[p]) >= min(until, ends[p]))
        }
        with database.transaction() as sql:
            replays.finish(database, sql, finished)
            for partition in sorted(published.keys() & intact):
                self._settle(sql, partition)
        with database.transaction() as sql:  # apart, so that each locks the marks in the writers' order
            receipts.prune(database, sql)
            marks, self.gaps = stored_offsets.marks(database, sql), gaps.open_gaps(database, sql)
        return {partition: mark.next_offset for partition, mark in marks.items() if partition.topic in logs.topics}

    def _settle(self, sql: Cursor, partition: Partition) -> None:
        """Takes the windows that the consumers have passed off the record. Those that they did not read are lost."""
        database = self._database
        if not (mark := stored_offsets.lock(database, sql, partition)):
            return
        passed = in_flight.take_passed(database, sql, partition, mark.next_offset)
        if lost := list(receipts.contradicted(database, sql, partition, passed)):
            self._have_read_again(sql, self._stream_of(partition.topic), lost)
            log.warning("A partition was cut short and grew again", topic=partition.topic, partition=partition.number)

    def _restart(
        self, partition: Partition, seen: StoredOffset | None, mark: StoredOffset | None, lost_before: int
    ) -> None:
        database, stream = self._database, self._stream_of(partition.topic)
        with database.transaction() as sql:
            if not stored_offsets.swap(database, sql, partition, seen, mark):
                return
            if lost_before == _EVERY_OFFSET:
                receipts.forget(database, sql, partition)
            at_risk = in_flight.take_lost(database, sql, partition, lost_before)
            if not (seen or at_risk):
                return  # new tables on an old topic
            self._have_read_again(sql, stream, at_risk + self._not_yet_on_record(sql, stream))
        cause = "was recreated or cut short" if lost_before == _EVERY_OFFSET else "lost unread messages to retention"
        log.warning(f"A partition {cause}", topic=partition.topic, partition=partition.number)

    def _have_read_again(self, sql: Cursor, stream: str, windows: list[Window]) -> None:
        if stream in DECLARATIONS:
            gaps.add(self._database, sql, stream, windows)
        else:
            cursors.forget(self._database, sql, stream, LIVE)  # the source has it all, and its next read is a download

    def _not_yet_on_record(self, sql: Cursor, stream: str) -> list[Window]:
        """A poller goes on publishing past its saved cursor while MySQL is away."""
        live = saved_position(self._database, sql, stream, LIVE) if stream in DECLARATIONS else None
        return [Window(live.through + 1, max(live.through + 1, int(time.time())))] if live else []


def _is_another_log(mark: StoredOffset, topic_id: str | None, first_newer: int | None) -> bool:
    """Goes by the topic's id or, on any broker, by a message below the mark that is newer than all that were read."""
    if topic_id and mark.topic_id and topic_id != mark.topic_id:
        return True
    return bool(mark.newest_timestamp) and first_newer is not None and first_newer < mark.next_offset
