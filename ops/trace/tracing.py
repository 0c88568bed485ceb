"""Looks for one order in the ERP, in Kafka and in MySQL, and collects what each of them holds."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from confluent_kafka import murmur2

from core.errors import Failure
from core.kafka.partitions import Partition, Partitions
from core.model.avro import UnreadableMessage
from core.model.orders import Order, Row
from core.mysql.migrations import require_current
from core.state import ledger
from core.state.cursors import LIVE, SWEEP, CursorPosition, saved_position
from core.state.differences import Comparison, Rows, compare, stored_rows
from core.state.streams import installed
from core.times import to_second
from ops.dlq.letters import Letter, LetterBox
from ops.reporting import blind_spots
from ops.reporting.blind_spots import BlindSpot
from ops.reporting.terminal import working
from ops.trace.related import Follower, followers, streams_after
from ops.trace.search import look_up
from producer.cleaning.cleaner import Unusable
from producer.connections import Connections
from producer.lookup import Found, likeliest_first, look_up_typed
from schemas.declaration import Stream

_CLOCK_MARGIN = 3600


class Passage(NamedTuple):
    """One of the order's messages in Kafka."""

    partition: Partition
    offset: int
    published_at: int
    modified: str
    digest: str
    ahead: int | None  # how many messages the group must write first; None once it is past this one
    deleted_at: str | None = None  # if it is a mark


@dataclass
class Trace:
    number: str
    searched: Sequence[Stream]
    errors: dict[str, str] = field(default_factory=dict)  # by the place that could not be asked
    found: Found | None = None
    unusable: str | None = None
    stream: Stream | None = None
    id: int | None = None
    passages: list[Passage] = field(default_factory=list)
    stored: Rows = field(default_factory=lambda: Rows(None, {}))
    synced_at: str | None = None
    entry: ledger.Entry | None = None
    compared: Comparison | None = None
    letters: list[Letter] = field(default_factory=list)
    live: CursorPosition | None = None
    swept_through: int | None = None
    unseen: list[BlindSpot] = field(default_factory=list)  # where it may be, if the ERP did not show it
    former_number: str | None = None  # the one that was typed, if the document has another now
    later_streams: list[Stream] = field(default_factory=list)  # that are on, and whose documents may follow this one
    followers: list[Follower] = field(default_factory=list)

    @property
    def header(self) -> Row | None:
        return self.found.order.header if self.found else self.stored.header


def trace(connections: Connections, streams: Sequence[Stream], number: str, *, archive: bool) -> Trace:
    result = Trace(number, streams)
    streams = likeliest_first(streams, number)
    # The places are asked in the order that a message travels, so that it cannot slip by between two questions.
    steps: list[tuple[str, Callable[[], None]]] = [
        ("MySQL", partial(require_current, connections.database, streams)),
        ("MySQL", partial(_find_new_number, connections, result, streams)),
        ("ERP", partial(_ask_erp, connections, result, streams, archive)),
        ("MySQL", partial(_find_id, connections, result, streams)),
        ("Kafka", partial(_ask_kafka, connections, result)),
        ("MySQL", partial(_ask_mysql, connections, result)),
    ]
    for place, ask in steps:
        try:
            with working(f"Asking {place}"):
                if place not in result.errors:
                    ask()
        except Failure as failure:
            result.errors[place] = str(failure)
    if not (result.found or result.unusable or "ERP" in result.errors):
        result.unseen = _blind_spots(connections, result, archive)
    return result


def _blind_spots(connections: Connections, result: Trace, archive: bool) -> list[BlindSpot]:
    shops = [] if "MySQL" in result.errors else blind_spots.shops_in(connections.database)
    streams = [result.stream] if result.stream else result.searched
    shop_no = (result.stored.header or {}).get("shop_no")
    return [
        spot
        for spot in blind_spots.find(connections.settings, shops, streams, archive=archive)
        if spot.cause != "filter"  # a look-up by number ignores the filters
        and (not (shop_no and spot.shops) or any(shop.shop_no == shop_no for shop in spot.shops))
    ]


def _find_new_number(connections: Connections, result: Trace, streams: Sequence[Stream]) -> None:
    """Goes on with the present number, if only a document's history has the typed one."""
    with connections.database.snapshot() as sql:
        hits = look_up(connections.database, sql, streams, result.number)
    if hits and hits[0].kind == "former" and hits[0].number:
        result.former_number, result.number = result.number, hits[0].number


def _ask_erp(connections: Connections, result: Trace, streams: Sequence[Stream], archive: bool) -> None:
    try:
        if found := look_up_typed(connections, streams, result.number, archive=archive):
            result.found, result.stream, result.id = found, found.order.stream, found.order.id
    except Unusable as problem:
        result.unusable = str(problem)


def _find_id(connections: Connections, result: Trace, streams: Sequence[Stream]) -> None:
    database = connections.database
    with database.snapshot() as sql:
        for stream in [] if result.id else likeliest_first(streams, result.number):
            table = database.table(stream.table)
            if sql.execute(f"SELECT {stream.key} FROM {table} WHERE {stream.number} = %s", [result.number]):
                result.stream, result.id = stream, (order_id := sql.fetchall()[0][0])
                result.stored = stored_rows(database, sql, stream, [order_id])[order_id]
                return


def _ask_kafka(connections: Connections, result: Trace) -> None:
    if not (result.stream and result.id):
        return
    logs, key = Partitions(connections.kafka, [result.stream.name]), b"%d" % result.id
    partitions = list(logs.topic_ids())
    partition = partitions[murmur2(key, len(partitions))]
    # No message is older than its order, so most of a long log need not be read.
    created = (result.header or {}).get("created")
    starts, ends = logs.starts([partition]), logs.ends([partition])
    since = logs.first_after({partition: max(to_second(created) - _CLOCK_MARGIN, 0) * 1000}) if created else starts
    group_at = max(logs.committed([partition])[partition], starts[partition])
    for _, message in logs.messages(since, ends):
        connections.lifecycle.check()
        if message.key() == key:
            with suppress(UnreadableMessage):
                order, offset = Order.decode(result.stream, message.value() or b""), message.offset() or 0
                ahead = offset - group_at if offset >= group_at else None
                at = message.timestamp()[1] // 1000
                passage = Passage(partition, offset, at, order.modified, order.digest, ahead, order.deleted_at)
                result.passages.append(passage)


def _ask_mysql(connections: Connections, result: Trace) -> None:
    database, stream, order_id = connections.database, result.stream, result.id
    wanted = result.number.casefold()
    result.letters = [
        one for one in LetterBox(connections.kafka, database).letters() if (one.number or "").casefold() == wanted
    ]
    if not (stream and order_id):
        return
    with database.snapshot() as sql:
        result.stored = stored_rows(database, sql, stream, [order_id])[order_id]
        result.entry = ledger.entries(database, sql, stream, [order_id]).get(order_id)
        if sql.execute(f"SELECT synced_at FROM {database.table(stream.table)} WHERE {stream.key} = %s", [order_id]):
            result.synced_at = str(sql.fetchall()[0][0])[:19]
        result.live = saved_position(database, sql, stream.name, LIVE)
        sweep = saved_position(database, sql, stream.name, SWEEP)
        result.swept_through = sweep.through if sweep else None
        readable = [one for one in connections.settings.enabled_streams() if one.name in installed(database, sql)]
        result.later_streams = streams_after(stream, readable)
        result.followers = followers(database, sql, readable, stream, result.number)
    if result.found:
        min_status = connections.settings.min_statuses()[result.found.order.stream.name]
        [result.compared] = compare(database, [result.found.order], min_status)
