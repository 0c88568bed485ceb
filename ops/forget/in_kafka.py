"""Erases what it can in Kafka, where no message can be changed and only the oldest can be deleted."""

import json
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

from confluent_kafka import KafkaException, TopicPartition
from confluent_kafka.admin import ConfigResource

from core.errors import Failure
from core.kafka.clients import REQUEST_SECONDS, Kafka
from core.kafka.dead_letters import DEAD_LETTERS, DeadLetter, publish_letter
from core.kafka.publisher import Publisher
from core.model.avro import UnreadableMessage
from core.model.erasure import erased
from core.model.orders import Order
from core.mysql.database import Database
from core.settings.privacy import PrivacySettings
from core.state import forgotten
from core.state.forgotten import Forgotten
from core.times import to_text
from core.words import counted
from ops.dlq.letters import stored_letters
from ops.mirror.plain import topic_name
from ops.reporting.terminal import say
from producer.cleaning.cleaner import Cleaner
from schemas.editions import Edition


def rewrite_dead_letters(kafka: Kafka, publisher: Publisher, database: Database) -> None:
    """Moves the letters to the end of their topic, erased where due, and then deletes the start. It never expires."""
    listed = forgotten.current(database)
    cuts, ids = {}, set()
    for one in stored_letters(kafka):
        if _erased(one.letter, listed, database.edition) != one.letter:
            cuts[one.partition] = one.last_offset + 1
            ids.add(one.letter.id)
    if not cuts:
        return
    for one in stored_letters(kafka):
        if one.first_offset < cuts.get(one.partition, 0):
            publish_letter(publisher, _erased(one.letter, listed, database.edition))
    publisher.confirm()
    starts = [TopicPartition(*partition, offset) for partition, offset in cuts.items()]
    try:
        for reply in kafka.admin.delete_records(starts, request_timeout=4 * REQUEST_SECONDS).values():
            reply.result()
    except KafkaException as error:
        raise Failure(
            f"Kafka would not delete the old dead letters: {error.args[0].str()}. This user needs the right Delete on "
            f"the topic {kafka.settings.topic(DEAD_LETTERS)}."
        ) from None
    say(f"Erased them in {counted(len(ids), 'dead letter')}.", "green")
    say("Nobody can read their old copies now, but those stay on the broker's disk until it starts a new segment.")


def _erased(letter: DeadLetter, listed: Forgotten, edition: Edition) -> DeadLetter:
    if stream := edition.streams.get(letter.stream):
        with suppress(UnreadableMessage, ValueError):  # then nothing says whose it is
            if letter.source == "poller":
                cleaner, record = (
                    Cleaner(stream, "", PrivacySettings(key=None), lambda _: listed),
                    json.loads(letter.record),
                )
                if (left := cleaner.forget(record, 0)) != record:
                    return replace(letter, record=json.dumps(left).encode())
            elif listed.covers(order := Order.decode(stream, letter.record)):
                return replace(letter, record=erased(order).encode())
    return letter


def say_when_copies_expire(kafka: Kafka, streams: Collection[str]) -> None:
    """Says when retention will have deleted every message of today. Kafka deletes only whole, closed segments."""
    existing = kafka.topics()
    topics = [kafka.settings.topic(name) for stream in sorted(streams) for name in (stream, topic_name(stream))]
    asked = [ConfigResource("topic", topic) for topic in topics if topic in existing]
    lifetimes = []
    for topic, reply in kafka.admin.describe_configs(asked, request_timeout=REQUEST_SECONDS).items() if asked else ():
        try:
            retention, segment = (int(reply.result()[name].value) for name in ("retention.ms", "segment.ms"))
        except (KafkaException, KeyError):
            say(
                f"Kafka does not say how long {topic.name} keeps its messages. Those that have the details will have "
                "expired once the topic's retention.ms and segment.ms have both passed, one after the other.",
                "yellow",
            )
            return
        if retention < 0:
            say(f"Kafka's copies will never expire, since {topic.name} has no retention.ms. Set one.", "yellow")
            return
        lifetimes.append((retention + segment) / 1000)
    if lifetimes:
        day = to_text(time.time() + max(lifetimes) + 86400)[:10]
        say(f"Older messages in Kafka still have the details. They will have expired by {day}.")
