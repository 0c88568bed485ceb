"""Single orders: fetched by their number, and published outside any window."""

import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from core.errors import Unavailable
from core.in_flight import Published
from core.orders import Order
from core.streams import TRANSFERS, Stream
from core.times import Window, to_second
from producer.cleaning import Cleaner, Unusable, to_message
from producer.erp.client import Query
from producer.reader import queries_for
from producer.station import Station


class Found(NamedTuple):
    order: Order
    archived: bool


def likeliest_first(streams: Iterable[Stream], number: str) -> list[Stream]:
    """Saves a call or two. Accounts can choose other prefixes, so it rules nothing out."""
    return sorted(streams, key=lambda stream: (stream is TRANSFERS) != number.upper().startswith("TF"))


def look_up_typed(station: Station, streams: Sequence[Stream], typed: str, *, archive: bool) -> Found | None:
    """The ERP may match exactly, and people type "jy" for "JY"."""
    for spelling in dict.fromkeys([typed, typed.upper()]):
        if found := look_up(station, streams, spelling, archive=archive):
            return found
    return None


def look_up(station: Station, streams: Sequence[Stream], number: str, *, archive: bool = True) -> Found | None:
    """Raises `Unusable` if the ERP has such a record, but it cannot become an order."""
    queries = {(q.stream, q.endpoint): q for s in streams for q in queries_for(s, station.settings, archive=archive)}
    for query in sorted(queries.values(), key=lambda query: query.archive):
        stream, now = query.stream, int(station.erp.clock.at(time.time()))
        # A number is said to override the window, which Qimen wants all the same. In case it does not, ask widely.
        window = Window(now - stream.longest_window // 2, now)
        page = station.erp.fetch(Query(stream, query.endpoint, {stream.number: number}, query.archive), window, 0, 1)
        cleaner = Cleaner(stream, station.settings.erp.sid, station.settings.privacy)
        if page.records and (cleaner.peek(page.records[0], stream.number) or "").casefold() == number.casefold():
            if cleaner.lacks_lines(page.records[0]):
                raise Unusable(f"the ERP sent it without a readable {stream.line_list}")
            return Found(cleaner.clean(page.records[0], page.fetched_at), query.archive)
        if page.doubt:
            raise Unavailable(f"It is not clear whether the ERP has {number}. {page.doubt}")
    return None


def publish_one(station: Station, order: Order, name: str) -> None:
    """`name` says why, in the record of what is in flight."""
    second = min(to_second(order.header["modified"]), to_second(order.version.modified))
    station.publisher.publish(order.stream.name, str(order.id), to_message(order))
    station.note_in_flight(name, Published(Window(second, second), 1, [], station.publisher.confirm()))
