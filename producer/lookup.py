"""Fetches a single order by its number, and publishes it outside any window."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from core.errors import Unavailable
from core.model.orders import Order
from core.state.in_flight import Published
from core.times import Window, to_second
from producer.cleaning.cleaner import Cleaner, Unusable, to_message
from producer.cleaning.values import list_lacking_lines
from producer.connections import Connections
from producer.erp.client import Query
from producer.windows.reader import queries_for
from schemas.declaration import Stream


class Unclear(Unavailable):
    """The ERP's answer to a look-up contradicts itself."""


class Found(NamedTuple):
    order: Order
    archived: bool


def likeliest_first(streams: Iterable[Stream], number: str) -> list[Stream]:
    """Returns the streams that have numbers, sorted to save a call or two. An account may use other prefixes."""
    numbered = [stream for stream in streams if stream.number]
    return sorted(numbered, key=lambda s: not (s.number_prefix and number.upper().startswith(s.number_prefix)))


def look_up_typed(connections: Connections, streams: Sequence[Stream], typed: str, *, archive: bool) -> Found | None:
    """Looks a number up as it was typed, and then in capitals: people type "jy" for "JY"."""
    for spelling in dict.fromkeys([typed, typed.upper()]):
        if found := look_up(connections, streams, spelling, archive=archive):
            return found
    return None


def look_up(connections: Connections, streams: Sequence[Stream], number: str, *, archive: bool = True) -> Found | None:
    """Asks the ERP for one order. It raises `Unusable` if the ERP has such a record, but it cannot become an order."""
    # The number takes the place of any filter, so queries that differ only in that are one.
    queries: list[Query] = []
    for stream in (stream for stream in streams if stream.number):
        for query in queries_for(stream, connections.settings, archive=archive):
            if (by_number := replace(query, filter={stream.number: number})) not in queries:
                queries.append(by_number)
    for query in sorted(queries, key=lambda query: query.archive):
        stream, now = query.stream, int(connections.erp.clock.at(time.time()))
        # A number is said to override the window, which Qimen wants all the same. In case it does not, ask widely.
        window = Window(now - stream.longest_window // 2, now)
        page = connections.erp.fetch(query, window, 0, 1)
        cleaner = Cleaner(stream, connections.settings.erp.sid, connections.settings.privacy)
        if page.records and (cleaner.peek(page.records[0], stream.number) or "").casefold() == number.casefold():
            if lacking := list_lacking_lines(page.records[0], stream):
                raise Unusable(f"the ERP sent it without a readable {lacking}")
            return Found(cleaner.clean(page.records[0], page.fetched_at), query.archive)
        if page.doubt:
            raise Unclear(f"It is not clear whether the ERP has {number}. {page.doubt}")
    return None


def publish_one(connections: Connections, order: Order, name: str) -> None:
    """Publishes one order. `name` says why, in the record of what is in flight."""
    second = to_second(order.modified if order.version.is_imported else min(order.modified, order.version.modified))
    checkpoint = connections.checkpoint(order.stream.name)
    checkpoint.publish([(str(order.id), to_message(order))])
    save = partial(connections.note_in_flight, name)
    checkpoint.commit(lambda spans: Published(Window(second, second), 1, [], spans), save)
