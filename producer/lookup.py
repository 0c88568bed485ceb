"""Single orders: fetched by their number, and published outside any window."""

import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from core.errors import Unavailable
from core.model.orders import Order
from core.state.in_flight import Published
from core.times import Window, to_second
from producer.cleaning.cleaner import Cleaner, Unusable, to_message
from producer.connections import Connections
from producer.erp.client import Query
from producer.windows.reader import queries_for
from schemas.declaration import Stream
from schemas.streams.transfers import TRANSFERS


class Found(NamedTuple):
    order: Order
    archived: bool


def likeliest_first(streams: Iterable[Stream], number: str) -> list[Stream]:
    """Saves a call or two. Accounts can choose other prefixes, so it rules nothing out."""
    return sorted(streams, key=lambda stream: (stream is TRANSFERS) != number.upper().startswith("TF"))


def look_up_typed(connections: Connections, streams: Sequence[Stream], typed: str, *, archive: bool) -> Found | None:
    """The ERP may match exactly, and people type "jy" for "JY"."""
    for spelling in dict.fromkeys([typed, typed.upper()]):
        if found := look_up(connections, streams, spelling, archive=archive):
            return found
    return None


def look_up(connections: Connections, streams: Sequence[Stream], number: str, *, archive: bool = True) -> Found | None:
    """Raises `Unusable` if the ERP has such a record, but it cannot become an order."""
    queries = {
        (q.stream, q.endpoint): q for s in streams for q in queries_for(s, connections.settings, archive=archive)
    }
    for query in sorted(queries.values(), key=lambda query: query.archive):
        stream, now = query.stream, int(connections.erp.clock.at(time.time()))
        # A number is said to override the window, which Qimen wants all the same. In case it does not, ask widely.
        window = Window(now - stream.longest_window // 2, now)
        page = connections.erp.fetch(
            Query(stream, query.endpoint, {stream.number: number}, query.archive), window, 0, 1
        )
        cleaner = Cleaner(stream, connections.settings.erp.sid, connections.settings.privacy)
        if page.records and (cleaner.peek(page.records[0], stream.number) or "").casefold() == number.casefold():
            if cleaner.lacks_lines(page.records[0]):
                raise Unusable(f"the ERP sent it without a readable {stream.line_list}")
            return Found(cleaner.clean(page.records[0], page.fetched_at), query.archive)
        if page.doubt:
            raise Unavailable(f"It is not clear whether the ERP has {number}. {page.doubt}")
    return None


def publish_one(connections: Connections, order: Order, name: str) -> None:
    """`name` says why, in the record of what is in flight."""
    second = min(to_second(order.header["modified"]), to_second(order.version.modified))
    connections.publisher.publish(order.stream.name, str(order.id), to_message(order))
    connections.note_in_flight(name, Published(Window(second, second), 1, [], connections.publisher.confirm()))
