"""Gets every message of a batch into MySQL or, if it can never go there, onto the dead-letter topic."""

from collections.abc import Mapping, Sequence

import structlog

from consumer.batch import Delivery, next_offsets
from consumer.writer import Position, Writer
from core.avro import UnreadableMessage
from core.dead_letters import DeadLetter, DeadLetters
from core.mysql import Database, Rejected
from core.orders import Order
from core.publisher import Publisher
from core.settings import ConsumerSettings
from core.streams import STREAMS

log = structlog.get_logger()


class Lander:
    def __init__(
        self,
        settings: ConsumerSettings,
        database: Database,
        publisher: Publisher,
        topic_ids: Mapping[str, str | None],
    ) -> None:
        self.dead_letters = DeadLetters(publisher, settings.dlq.limit)
        self._group = settings.kafka.group
        self._topic_ids = topic_ids
        self._streams = {settings.kafka.topic(name): stream for name, stream in STREAMS.items()}
        self._writer = Writer(database, settings.transfers.min_status)
        self._publisher = publisher

    def land(self, deliveries: Sequence[Delivery]) -> None:
        """Safe to repeat. Once it returns, the batch's offsets may be committed."""
        readable = []
        for delivery in deliveries:
            try:
                readable.append((delivery, Order.decode(self._streams[delivery.partition.topic], delivery.value)))
            except UnreadableMessage as problem:
                self._set_aside(delivery, None, str(problem))
        self._publisher.confirm()
        positions = [
            Position(self._group, topic, number, self._topic_ids[topic], offset)
            for (topic, number), offset in next_offsets(deliveries).items()
        ]
        try:
            written = self._writer.write([order for _, order in readable], positions)
        except Rejected:
            written = self._isolate(readable)
            self._publisher.confirm()
            self._writer.write([], positions)
        log.info("Wrote a batch", messages=len(deliveries), orders=written)

    def _isolate(self, orders: Sequence[tuple[Delivery, Order]]) -> int:
        """Writes all that MySQL will take, halving the batch to find what it will not."""
        try:
            return self._writer.write([order for _, order in orders])
        except Rejected as problem:
            if half := len(orders) // 2:
                return self._isolate(orders[:half]) + self._isolate(orders[half:])
            [(delivery, order)] = orders
            self._set_aside(delivery, order.number, str(problem))
            return 0

    def _set_aside(self, delivery: Delivery, number: str | None, reason: str) -> None:
        topic, partition = delivery.partition
        origin = f"{topic} partition {partition} offset {delivery.offset}"
        stream = self._streams[topic].name
        self.dead_letters.set_aside(DeadLetter(stream, "consumer", origin, number, reason, delivery.value))
