"""Gives the mirror's readers a newer version of each forgotten document, to replace the one with the details."""

from collections.abc import Collection, Iterator
from contextlib import suppress

from core.errors import Unavailable
from core.kafka.clients import Kafka
from core.kafka.partitions import Partitions
from core.kafka.publisher import Publisher
from core.model.avro import UnreadableMessage
from core.model.erasure import Tag
from core.model.orders import Order
from core.mysql.database import Database
from core.runtime.lifecycle import Lifecycle
from core.settings.sections import ConsumerSettings
from core.state import erasing, forgotten, ledger
from core.state.differences import stored_rows
from core.state.marks import as_order
from ops.dlq.letters import stored_letters
from ops.mirror.plain import Converter, topic_name
from ops.reporting.terminal import say

_PATIENCE_SECONDS = 30


def update_mirror(
    settings: ConsumerSettings, lifecycle: Lifecycle, kafka: Kafka, database: Database, tags: Collection[Tag]
) -> None:
    with database.transaction() as sql:
        names = [stream.name for stream in erasing.buyers_streams(database, sql)]
    topics = kafka.topics()
    if not (mirrored := [name for name in names if kafka.settings.topic(topic_name(name)) in topics]):
        return
    _wait_for_the_consumers(Partitions(kafka, mirrored), lifecycle)
    converter, publisher = Converter(database, settings.min_statuses()), Publisher(kafka, lifecycle)
    converter.refresh()
    for order in (*_stored(database, tags), *_set_aside(kafka, database)):
        if order.stream.name in mirrored and (plain := converter.convert(order.stream.name, order)):
            publisher.publish(topic_name(plain.stream), plain.key, plain.text.encode())
    publisher.confirm()
    say("Sent the erased documents to the mirror's topics.", "green")


def _wait_for_the_consumers(logs: Partitions, lifecycle: Lifecycle) -> None:
    """Waits until MySQL has every version that the mirror may have published."""
    partitions = list(logs.topic_ids())
    starts, ends = logs.starts(partitions), logs.ends(partitions)

    def require_written() -> None:
        if any(
            max(offset, starts[partition]) < ends[partition] for partition, offset in logs.committed(partitions).items()
        ):
            raise Unavailable("The mirror may have newer versions than MySQL. Let the consumers catch up.")

    lifecycle.wait_out(require_written, patience=_PATIENCE_SECONDS)


def _stored(database: Database, tags: Collection[Tag]) -> list[Order]:
    orders = []
    with database.snapshot() as sql:
        for stream, order_id, *_ in erasing.related(database, sql, tags):
            entry = ledger.entries(database, sql, stream, [order_id]).get(order_id)
            rows = stored_rows(database, sql, stream, [order_id])[order_id]
            if entry and rows.header:
                orders.append(as_order(stream, "", entry.version, rows, deleted_at=rows.deleted_at))
    return orders


def _set_aside(kafka: Kafka, database: Database) -> Iterator[Order]:
    """Yields the forgotten documents that MySQL has refused, which the mirror has all the same."""
    listed, streams = forgotten.current(database), database.edition.streams
    for letter, *_ in stored_letters(kafka):
        with suppress(UnreadableMessage):
            is_order = letter.source == "consumer" and letter.stream in streams
            if is_order and listed.covers(order := Order.decode(streams[letter.stream], letter.record)):
                yield order
