"""Asks Kafka which partitions there are, where they start and end, and where the group is.

Every answer is checked here. One that is missing, late or impossible is called a doubt, and is never used as an offset.
"""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import cached_property
from typing import NamedTuple

from confluent_kafka import Consumer, KafkaException, Message, TopicCollection, TopicPartition
from confluent_kafka.admin import OffsetSpec, TopicMetadata

from core.errors import Unavailable
from core.kafka.clients import REQUEST_SECONDS, Kafka
from core.kafka.coordinator import once_ready
from core.kafka.deafness import Deafness
from core.runtime.lifecycle import in_background

_NO_TOPIC_ID = "AAAAAAAAAAAAAAAAAAAAAA"
_NO_LATER_MESSAGE = -1
_SILENT_SECONDS = 20
# How long a log must stay too short to be believed. In a cluster, a new leader shows an old end until its followers
# have fetched or are dropped, and a deposed one answers until it learns of the election.
_SHORT_SECONDS_IN_A_CLUSTER = 15.0
_SHORT_SECONDS_ALONE = 0.25
ASK_AGAIN_SECONDS = 0.25


class Partition(NamedTuple):
    topic: str
    number: int


Offsets = dict[Partition, int]


def trouble_with(topic: str, metadata: TopicMetadata | None) -> str | None:
    """Says why the topic cannot take every message now, if that is so."""
    return _why_missing(topic, metadata) or next(iter(_leaderless(topic, metadata).values()), None)


def _why_missing(topic: str, metadata: TopicMetadata | None) -> str | None:
    if metadata is None:
        return f"Kafka has no topic {topic}. Run `wdtsync init`."
    if metadata.error or not metadata.partitions:
        cause = metadata.error.str() if metadata.error else "it lists no partition"
        return f"Kafka cannot describe the topic {topic}: {cause}. Check its brokers."
    return None


def _leaderless(topic: str, metadata: TopicMetadata | None) -> dict[Partition, str]:
    return {
        Partition(topic, number): f"Partition {number} of {topic} has no leader. Start a broker that holds it."
        for number, partition in (metadata.partitions.items() if metadata else ())
        if partition.leader < 0
    }


class Partitions:
    """Asks about the partitions of some streams. It answers in full, or raises `Unavailable`."""

    def __init__(self, kafka: Kafka, names: Iterable[str]) -> None:
        self._kafka = kafka
        self.topics: list[str] = []
        self._leaders: dict[Partition, int] = {}
        self._leaderless: dict[Partition, str] = {}
        self._in_a_cluster = False
        self._short_since: dict[Partition, tuple[int | None, float]] = {}  # under which leader, and when
        self._to_leaders, self._to_group = Deafness(), Deafness()
        self.follow(names)

    def follow(self, names: Iterable[str]) -> None:
        """Adds the topics of these streams to those that are asked about."""
        self.topics = list(dict.fromkeys([*self.topics, *map(self._kafka.settings.topic, names)]))

    def topic_ids(self) -> dict[Partition, str | None]:
        """Returns every partition with its topic's id. Brokers before 2.8 have no ids."""
        try:
            existing = self._kafka.topics()
        except Unavailable:
            self._short_since.clear()
            raise
        listed = {}
        for topic in self.topics:
            if absence := _why_missing(topic, existing.get(topic)):
                self._doubt(topic, absence)
            else:
                listed[topic] = existing[topic]
        self._leaders = {Partition(t, n): p.leader for t, one in listed.items() for n, p in one.partitions.items()}
        self._leaderless = {p: why for topic, one in listed.items() for p, why in _leaderless(topic, one).items()}
        brokers = {broker for one in existing.values() for p in one.partitions.values() for broker in p.replicas}
        self._in_a_cluster |= len(brokers) > 1
        return {
            Partition(topic, number): topic_id
            for topic, topic_id in self._ids([*listed]).items()
            for number in sorted(listed[topic].partitions)
        }

    def starts(self, partitions: Iterable[Partition]) -> Offsets:
        return self._offsets(dict.fromkeys(partitions, OffsetSpec.earliest()))

    def ends(self, partitions: Iterable[Partition], reached: Mapping[Partition, int] | None = None) -> Offsets:
        """Returns the offset at which each partition ends.

        An end that is below the offset that the partition has `reached` before is believed only if it lasts for a
        while.
        """
        ends = self._offsets(dict.fromkeys(partitions, OffsetSpec.latest()))
        if reached is None:
            return ends
        undecided = [p for p, end in ends.items() if not self._is_believable(p, short=end < reached.get(p, 0))]
        return self._handle_undecided(ends, undecided, reached) if undecided else ends

    def first_after(self, timestamps: Mapping[Partition, int]) -> Offsets:
        """Returns the offset of the first message after each time. A partition that has none is left out."""
        asked = {partition: OffsetSpec.for_timestamp(at + 1) for partition, at in timestamps.items()}
        return {p: offset for p, offset in self._offsets(asked, least=_NO_LATER_MESSAGE).items() if offset >= 0}

    def committed(self, partitions: Sequence[Partition]) -> Offsets:
        """Returns the group's offsets, with 0 where it has none."""
        known = self.known_to_group(partitions)
        return {partition: known.get(partition, 0) for partition in self.sound(partitions)}

    def known_to_group(self, partitions: Sequence[Partition]) -> Offsets:
        """Returns the group's offsets, leaving out the partitions for which it has none."""
        if not (asked := [TopicPartition(*partition) for partition in self.sound(partitions)]):
            return {}
        try:
            self._offset_reader.poll(0)  # or its log would pile up
            found = once_ready(lambda: self._offset_reader.committed(asked, REQUEST_SECONDS), REQUEST_SECONDS)
        except KafkaException as error:
            if self._to_group.missed():
                in_background(self._offset_reader.close)
                del self._offset_reader
            raise self._kafka.unavailable(error.args[0]) from None
        self._to_group.heard()
        for p in found:
            if p.error:  # its offset then reads as "none"
                self._note_unanswered(Partition(p.topic, p.partition), "the group's offset", p.error.str())
        return {Partition(p.topic, p.partition): p.offset for p in found if p.offset >= 0 and not p.error}

    def sound(self, partitions: Iterable[Partition]) -> list[Partition]:
        """Returns the partitions that are not in doubt. Here that is all of them, as a doubt raises an error."""
        return list(partitions)

    def messages(self, starts: Offsets, ends: Offsets) -> Iterator[tuple[Partition, Message]]:
        """Yields the messages from `starts` up to `ends`, without joining the group or committing."""
        if not (left := {partition: start for partition, start in starts.items() if start < ends[partition]}):
            return
        with closing(self._kafka.consumer(**{"fetch.wait.max.ms": 10})) as consumer:
            consumer.assign([TopicPartition(*partition, start) for partition, start in left.items()])
            deadline = time.monotonic() + _SILENT_SECONDS
            while left:
                if (message := consumer.poll(0.1)) is not None and not message.error():
                    partition, offset = Partition(str(message.topic()), message.partition() or 0), message.offset() or 0
                    if offset < ends[partition]:
                        yield partition, message
                    if offset + 1 >= ends[partition]:
                        left.pop(partition, None)
                    deadline = time.monotonic() + _SILENT_SECONDS
                elif time.monotonic() > deadline:
                    raise Unavailable(f"Kafka stopped sending {next(iter(left)).topic}.")

    @cached_property
    def _offset_reader(self) -> Consumer:
        """Returns a consumer that reads the group's offsets, and never joins the group.

        The admin client's call for them can abort or hang when a broker restarts.
        """
        return self._kafka.consumer()

    def _ids(self, topics: list[str]) -> dict[str, str | None]:
        admin, ids = self._kafka.admin, {}
        replies = admin.describe_topics(TopicCollection(topics), request_timeout=REQUEST_SECONDS) if topics else {}
        for topic, reply in replies.items():
            try:
                ids[topic] = str(reply.result().topic_id)
            except KafkaException as error:
                self._doubt(
                    topic, f"Kafka cannot describe the topic {topic}: {error.args[0].str()}. Check its brokers."
                )
        return {topic: None if ids[topic] == _NO_TOPIC_ID else ids[topic] for topic in topics if topic in ids}

    def _offsets(self, which: Mapping[Partition, OffsetSpec], *, least: int = 0) -> Offsets:
        # A call for each leader, since one broker's silence can fail a whole call.
        by_leader: dict[int | None, dict[TopicPartition, OffsetSpec]] = defaultdict(dict)
        for partition in self.sound(which):
            by_leader[self._leaders.get(partition)][TopicPartition(*partition)] = which[partition]
        calls = [self._kafka.admin.list_offsets(asked, request_timeout=REQUEST_SECONDS) for asked in by_leader.values()]
        found = {}
        for partition, reply in [(Partition(p.topic, p.partition), r) for call in calls for p, r in call.items()]:
            try:
                offset = reply.result().offset
            except KafkaException as error:
                self._note_unanswered(partition, "the offsets", error.args[0].str())
                continue
            if offset >= least:
                found[partition] = offset
            else:  # librdkafka gives -1001, and no error
                self._note_unanswered(partition, "the offsets", "the reply was late or lost")
        for partition in found:
            self._to_leaders.heard(self._leaders.get(partition))
        return found

    def _is_believable(self, partition: Partition, *, short: bool) -> bool:
        """Notes an answer. Returns False if the partition is too short and has not been so for long enough."""
        if not short:
            self._short_since.pop(partition, None)
            return True
        leader, now = self._leaders.get(partition), time.monotonic()
        earlier_leader, since = self._short_since.get(partition, (leader, now))
        if earlier_leader != leader:
            since = now
        self._short_since[partition] = leader, since
        return now - since >= (_SHORT_SECONDS_IN_A_CLUSTER if self._in_a_cluster else _SHORT_SECONDS_ALONE)

    def _handle_undecided(self, ends: Offsets, undecided: list[Partition], reached: Mapping[Partition, int]) -> Offsets:
        time.sleep(ASK_AGAIN_SECONDS)
        self.topic_ids()  # for the leaders
        return ends | self.ends(undecided, reached)

    def _note_unanswered(self, partition: Partition, what: str, cause: str) -> None:
        said = (
            f"Kafka at {self._kafka.settings.bootstrap_servers} did not give {what} of {partition.topic} "
            f"partition {partition.number}: {cause}. If this lasts, check its brokers."
        )
        self._short_since.pop(partition, None)
        if self._to_leaders.missed(self._leaders.get(partition)):  # another broker may well answer for the metadata
            self._kafka.replace_admin()
        self._doubt(partition, self._leaderless.get(partition, said))

    def _doubt(self, subject: Partition | str, reason: str) -> None:
        """Reports that there is no usable answer about `subject`, which is a partition or a whole topic."""
        raise Unavailable(reason)


class SoundPartitions(Partitions):
    """Leaves a partition in doubt out of its answers, so that it holds back no other.

    Each call of `topic_ids` forgets the earlier doubts.
    """

    def __init__(self, kafka: Kafka, names: Iterable[str]) -> None:
        super().__init__(kafka, names)
        self.doubts: dict[Partition | str, str] = {}
        self.undecided: set[Partition] = set()  # the doubts that asking again is sure to end
        self.missing: set[str] = set()  # topics

    @property
    def stuck(self) -> dict[str, str]:
        """Returns what is wrong with each stream that is in doubt, and what to do about it."""
        reasons: dict[str, list[str]] = defaultdict(list)
        for subject, reason in self.doubts.items():
            reasons[self._kafka.settings.stream(subject if isinstance(subject, str) else subject.topic)].append(reason)
        return {
            stream: f"{first} {len(more)} more of its partitions cannot be read." if more else first
            for stream, (first, *more) in reasons.items()
        }

    def topic_ids(self) -> dict[Partition, str | None]:
        self.doubts, self.undecided = {}, set()
        ids = super().topic_ids()
        self.missing = set(self.topics) - {partition.topic for partition in self._leaders}
        for partition in self.sound(self._leaderless):
            self._doubt(partition, self._leaderless[partition])
        self._short_since = {p: self._short_since[p] for p in self.sound(self._short_since)}
        return {partition: ids[partition] for partition in self.sound(ids)}

    def sound(self, partitions: Iterable[Partition]) -> list[Partition]:
        return [p for p in partitions if p not in self.doubts and p.topic not in self.doubts]

    def vanished(self, known: Iterable[Partition]) -> list[Partition]:
        """Returns the known partitions that their topic no longer lists, as when it was recreated with fewer."""
        unlisted = [p for p in self.sound(known) if p.topic in self.topics and p not in self._leaders]
        self._handle_undecided({}, [p for p in unlisted if not self._is_believable(p, short=True)], {})
        return sorted(self.sound(unlisted))

    def _handle_undecided(self, ends: Offsets, undecided: list[Partition], reached: Mapping[Partition, int]) -> Offsets:
        self.undecided.update(undecided)
        for p in undecided:
            self._doubt(p, f"Partition {p.number} of {p.topic} is shorter than it was. This may pass in a moment.")
        return {partition: ends[partition] for partition in self.sound(ends)}

    def _doubt(self, subject: Partition | str, reason: str) -> None:
        self.doubts[subject] = reason
