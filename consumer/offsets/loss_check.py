"""Notices messages that Kafka lost before they were read, by comparing MySQL's offsets with Kafka's logs.

Kafka itself reports nothing when retention deletes unread messages, or when a topic is recreated or cut short.
"""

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
from core.state import claim, cursors, gaps, in_flight, replays, streams
from core.state.cursors import LIVE, saved_position
from core.times import Window
from schemas.streams import ALWAYS_INSTALLED

_EVERY_OFFSET = 2**63 - 1

log = structlog.get_logger()


class LossCheck:
    def __init__(self, kafka: Kafka, database: Database) -> None:
        self.partitions = SoundPartitions(kafka, ALWAYS_INSTALLED)
        self.gaps: list[gaps.Gap] = []
        self._database = database
        self._stream_of = kafka.settings.stream

    def find_tables(self) -> None:
        """Adds the topics of the optional streams and copied tables that `wdtsync init` has made so far."""
        self.partitions.follow(streams.with_topics(self._database))

    def run(self, needed: Collection[str] | None = None) -> Offsets:
        """Repeats `check` until Kafka's answers have settled.

        It raises `Unavailable` if a stream could not be checked. If `needed` is given, only those streams count.
        """
        next_offsets = self.check()
        while self.partitions.undecided:
            time.sleep(ASK_AGAIN_SECONDS)
            next_offsets = self.check()
        if reasons := [why for stream, why in self.partitions.stuck.items() if needed is None or stream in needed]:
            raise Unavailable(" ".join(reasons))
        return next_offsets

    def check(self) -> Offsets:
        """Records what Kafka has lost as gaps, and returns where MySQL needs each partition to go on from.

        If Kafka gives no clear answer about a partition, its stored offset and its windows in flight stay as they are.
        """
        self.find_tables()
        database, logs = self._database, self.partitions
        # Read MySQL first, so that whatever it knows of was in Kafka before we ask there.
        with database.transaction() as sql:
            stored, published = stored_offsets.read_all(database, sql), in_flight.ends(database, sql)
            replaying = replays.under_way(database, sql)
        reached = published | {p: max(one.next_offset, published.get(p, 0)) for p, one in stored.items()}
        ids = logs.topic_ids()
        starts = logs.starts(ids)
        later = logs.first_after({p: stored[p].newest_timestamp for p in ids if p in stored})
        replaced = {p for p in ids if p in stored and _is_another_log(stored[p], ids[p], later.get(p))}
        ends = logs.ends(ids, {p: offset for p, offset in reached.items() if p not in replaced})
        read = logs.committed(list(ids)) if replaying else {}
        vanished = logs.vanished(reached.keys() | replaying.keys())
        sound = logs.sound(ids)

        for partition in vanished:
            self._restart(partition, stored.get(partition), None, _EVERY_OFFSET)
        intact = []
        for partition in sound:
            seen, topic_id = stored.get(partition), ids[partition]
            current = seen or StoredOffset(topic_id, 0, 0)
            if partition in replaced or ends[partition] < reached.get(partition, 0):
                self._restart(partition, seen, StoredOffset(topic_id, starts[partition], 0), _EVERY_OFFSET)
            elif current.next_offset < starts[partition]:
                with database.transaction() as sql:
                    self._close_passed_windows(sql, partition)
                self._restart(partition, seen, current._replace(next_offset=starts[partition]), starts[partition])
            elif not seen or topic_id != current.topic_id:
                with database.transaction() as sql:
                    stored_offsets.swap(database, sql, partition, seen, current._replace(topic_id=topic_id))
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
                self._close_passed_windows(sql, partition)
        # These are two transactions, so that each locks the stored offsets in the same order as the writers do.
        with database.transaction() as sql:
            receipts.prune(database, sql)
            stored, self.gaps = stored_offsets.read_all(database, sql), gaps.open_gaps(database, sql)
        return {partition: one.next_offset for partition, one in stored.items() if partition.topic in logs.topics}

    def _close_passed_windows(self, sql: Cursor, partition: Partition) -> None:
        """Closes the windows in flight that the stored offset has passed. Any that were not really read are lost."""
        database = self._database
        if not (stored := stored_offsets.lock(database, sql, partition)):
            return
        passed = in_flight.take_passed(database, sql, partition, stored.next_offset)
        if lost := list(receipts.contradicted(database, sql, partition, passed)):
            stream = self._stream_of(partition.topic)
            since, through = claim.vouched(database, sql, stream)
            through = min(through, *(one.vouched_before for one in passed))
            self._record_loss(sql, stream, lost, claim.Vouched(since, through))
            log.warning("A partition was cut short and grew again", topic=partition.topic, partition=partition.number)

    def _restart(
        self, partition: Partition, seen: StoredOffset | None, new: StoredOffset | None, lost_before: int
    ) -> None:
        """Replaces the stored offset, and records the windows in flight below the offset `lost_before` as lost."""
        database, stream = self._database, self._stream_of(partition.topic)
        with database.transaction() as sql:
            if not stored_offsets.swap(database, sql, partition, seen, new):
                return
            if lost_before == _EVERY_OFFSET:
                receipts.forget(database, sql, partition)
            vouched = claim.vouched(database, sql, stream)
            at_risk = in_flight.take_lost(database, sql, partition, lost_before)
            if not (seen or at_risk):
                return  # new tables on an old topic
            self._record_loss(sql, stream, at_risk + self._not_yet_on_record(sql, stream), vouched)
        cause = "was recreated or cut short" if lost_before == _EVERY_OFFSET else "lost unread messages to retention"
        log.warning(f"A partition {cause}", topic=partition.topic, partition=partition.number)

    def _record_loss(self, sql: Cursor, stream: str, windows: list[Window], vouched: claim.Vouched) -> None:
        if stream in streams.installed(self._database, sql):
            gaps.add(self._database, sql, stream, windows, vouched)
        else:
            cursors.forget(self._database, sql, stream, LIVE)  # the source has it all, and its next read is a download

    def _not_yet_on_record(self, sql: Cursor, stream: str) -> list[Window]:
        """Returns the time since the saved cursor, because a poller goes on publishing while MySQL is away."""
        is_declared = stream in streams.installed(self._database, sql)
        live = saved_position(self._database, sql, stream, LIVE) if is_declared else None
        return [Window(live.through + 1, max(live.through + 1, int(time.time())))] if live else []


def _is_another_log(stored: StoredOffset, topic_id: str | None, first_newer: int | None) -> bool:
    """Returns whether the log is no longer the one that the stored offset counts in.

    A new topic id shows this. On any broker, so does a message below that offset that is newer than all that were read.
    """
    if topic_id and stored.topic_id and topic_id != stored.topic_id:
        return True
    return bool(stored.newest_timestamp) and first_newer is not None and first_newer < stored.next_offset
