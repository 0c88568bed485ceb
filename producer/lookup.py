"""Fetches a single order by its number, and publishes it outside any window."""

import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from core.errors import Failure, Unavailable
from core.model.orders import Order, Row
from core.state.differences import stored_rows
from core.state.in_flight import Published
from core.times import Window, to_second
from producer.cleaning.cleaner import Cleaner, Unusable, to_message
from producer.cleaning.values import list_lacking_lines
from producer.connections import Connections
from producer.erp.client import Query
from producer.windows.proof import Sighting
from producer.windows.reader import Effort, WindowReader, queries_for
from schemas.declaration import Stream


class Unclear(Unavailable):
    """The ERP's answer to a look-up contradicts itself."""


class Found(NamedTuple):
    order: Order
    archived: bool


def likeliest_first(streams: Iterable[Stream], number: str) -> list[Stream]:
    """Returns the streams that have numbers, sorted to save a call or two. An account may use other prefixes."""
    numbered = [stream for stream in streams if stream.number]
    return sorted(numbered, key=lambda stream: not _has_prefix(stream, number))


def look_up_typed(connections: Connections, streams: Sequence[Stream], typed: str, *, archive: bool) -> Found | None:
    """Looks a number up as it was typed, and then in capitals: people type "jy" for "JY"."""
    for spelling in dict.fromkeys([typed, typed.upper()]):
        if found := look_up(connections, streams, spelling, archive=archive):
            return found
    return None


def look_up(connections: Connections, streams: Sequence[Stream], number: str, *, archive: bool = True) -> Found | None:
    """Asks the ERP for one order. It raises `Unusable` if the ERP has such a record, but it cannot become an order.

    None does not show that the order is gone if the stream's look-up is not confirmed.
    """
    # The number takes the place of any filter, so queries that differ only in that are one.
    queries: list[Query] = []
    for stream in (stream for stream in streams if stream.number):
        own = queries_for(stream, connections.settings, archive=archive)
        if not stream.look_up_is_confirmed:
            stored = _stored_header(connections, stream, number)
            if stored and (found := _read_where_last_seen(connections, own, stored)):
                return found
            if not (stored or len(streams) == 1 or _has_prefix(stream, number)):
                continue  # a call for each pass is too much for so small a chance
        for query in own:
            if (by_number := replace(query, filter={stream.number: number})) not in queries:
                queries.append(by_number)
    for query in sorted(queries, key=lambda query: query.archive):
        try:
            if found := _ask_by_number(connections, query, number):
                return found
        except Failure as failure:
            if not query.may_be_skipped_after(failure):
                raise
    return None


def _ask_by_number(connections: Connections, query: Query, number: str) -> Found | None:
    stream, now = query.stream, int(connections.erp.clock.at(time.time()))
    # A number is said to override the window, which Qimen wants all the same. In case it does not, ask widely.
    page = connections.erp.fetch(query, Window(now - stream.longest_window // 2, now), 0, 1)
    cleaner = connections.cleaner(stream)
    if page.records and (cleaner.peek(page.records[0], stream.number) or "").casefold() == number.casefold():
        return _found(cleaner, query, page.records[0], page.fetched_at)
    if page.doubt:
        raise Unclear(f"It is not clear whether the ERP has {number}. {page.doubt}")
    return None


def _stored_header(connections: Connections, stream: Stream, number: str) -> Row | None:
    database = connections.database
    with suppress(Unavailable), database.snapshot() as sql:
        if sql.execute(f"SELECT {stream.key} FROM {database.table(stream.table)} WHERE {stream.number} = %s", [number]):
            order_id = sql.fetchall()[0][0]
            return stored_rows(database, sql, stream, [order_id])[order_id].header
    return None


def _read_where_last_seen(connections: Connections, queries: Sequence[Query], stored: Row) -> Found | None:
    """Looks for a stored order in the seconds of its own times. This works even if the ERP ignores a number."""
    stream = queries[0].stream
    cleaner, status = connections.cleaner(stream), str(stored.get(stream.status))
    times = [stored[stream.time], stream.counted_by and stored.get(stream.counted_by.field)]
    effort = Effort.brief(connections.settings.erp.calls_per_minute)
    for query in (query for query in queries if status in query.parameters.get(stream.status, status).split(",")):
        for second in dict.fromkeys(to_second(one) for one in times if one):
            seen: list[Sighting] = []
            WindowReader(connections.erp, [query], cleaner, None, effort=effort).read(
                Window(second, second), seen.append
            )
            for sighting in (one for one in seen if one.identity == stored[stream.key]):
                return _found(cleaner, query, sighting.record, sighting.fetched_at)
    return None


def _found(cleaner: Cleaner, query: Query, record: Any, fetched_at: int) -> Found:
    if lacking := list_lacking_lines(record, query.stream):
        raise Unusable(f"the ERP sent it without a readable {lacking}")
    return Found(cleaner.clean(record, fetched_at), query.archive)


def _has_prefix(stream: Stream, number: str) -> bool:
    return bool(stream.number_prefix) and number.upper().startswith(stream.number_prefix)


def publish_one(connections: Connections, order: Order, name: str, vouched: int = 0) -> None:
    """Publishes one order. `name` says why, in the record of what is in flight."""
    second = to_second(order.modified if order.version.is_imported else min(order.modified, order.version.modified))
    checkpoint = connections.checkpoint(order.stream.name)
    checkpoint.publish([(str(order.id), to_message(order))])
    save = partial(connections.note_in_flight, name, vouched=vouched)
    checkpoint.commit(lambda spans: Published(Window(second, second), 1, [], spans), save)
