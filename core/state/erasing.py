"""Finds the stored documents that have certain tags, and erases the buyer's details from their rows and history."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from pymysql.cursors import Cursor

from core.errors import Failure
from core.model.erasure import (
    AFTER_SHOP,
    PLATFORM,
    SHOP,
    Tag,
    buyers_columns,
    erased_extra,
    link_columns,
    linked_tags,
    own_tags,
)
from core.mysql.database import Database
from core.state import forgotten, streams
from core.state.differences import list_and_key, stored_rows
from schemas.declaration import EXTRA, Field, Lines, Stream


class TooMany(Failure):
    pass


class Document(NamedTuple):
    stream: Stream
    id: int
    number: str
    own: frozenset[Tag]
    linked: frozenset[Tag]


def buyers_streams(database: Database, sql: Cursor) -> list[Stream]:
    """Returns the installed streams of sales: those of orders from a platform, and those that follow from them."""

    def is_of_sales(stream: Stream) -> bool:
        return PLATFORM in stream.found_by.values() or any(map(is_of_sales, stream.follows.values()))

    return [one for one in streams.installed(database, sql).values() if isinstance(one, Stream) and is_of_sales(one)]


def related(
    database: Database, sql: Cursor, tags: Collection[Tag], *, both_ways: bool = False, most: int | None = None
) -> list[Document]:
    """Returns the documents that have these tags, and all that follow from them.

    With `both_ways`, it also goes to the documents that they follow from, and to those of the same platform order.
    It then scans some columns too, so hold no lock meanwhile.
    """
    found: dict[tuple[Stream, int], Document] = {}
    among, seen, waiting = buyers_streams(database, sql), {*tags}, [*tags]
    while waiting:
        tag = waiting.pop()
        for stream in among:
            ids = {
                one for one in _ids_with(database, sql, stream, tag, may_scan=both_ways) if (stream, one) not in found
            }
            if most and len(found) + len(ids) > most:
                raise TooMany(f"more than {most} documents, the last of them by the number {tag.value}")
            for document in _documents(database, sql, stream, sorted(ids)):
                found[stream, document.id] = document
                new = (document.own | document.linked if both_ways else document.own) - seen
                seen |= new
                waiting += new
    return sorted(found.values(), key=lambda one: (among.index(one.stream), one.id))


def erase(database: Database, sql: Cursor, tags: Collection[Tag]) -> list[Document]:
    """Lists these tags as forgotten, and erases what has them or follows from that. Returns those documents."""
    documents = related(database, sql, tags)
    forgotten.add(database, sql, {*tags}.union(*(one.own for one in documents)))
    for stream, order_id, *_ in documents:
        parts = {stream.table: stream.fields} | {stream.table_of(lines): lines.fields for lines in stream.lines}
        for table, fields in parts.items():
            for name in (table, f"{table}_history") if stream.history else (table,):
                _erase_rows(sql, database.table(name), f"{stream.key} = {order_id}", fields)
        # So that an incremental export takes the row again.
        sql.execute(f"UPDATE {database.table(stream.table)} SET synced_at = NOW(6) WHERE {stream.key} = {order_id}")
    return documents


def _erase_rows(sql: Cursor, table: str, which: str, fields: Sequence[Field]) -> None:
    if columns := buyers_columns(fields):
        sql.execute(f"UPDATE {table} SET {', '.join(f'`{name}` = NULL' for name in columns)} WHERE {which}")
    as_bytes = f"CAST({EXTRA} AS BINARY)"
    sql.execute(f"SELECT {as_bytes} FROM {table} WHERE {which} AND {EXTRA} IS NOT NULL FOR UPDATE")
    changes = [(erased_extra(text.decode(), fields), text) for (text,) in set(sql.fetchall())]
    sql.executemany(f"UPDATE {table} SET {EXTRA} = %s WHERE {which} AND {as_bytes} = %s", changes)


def _ids_with(database: Database, sql: Cursor, stream: Stream, tag: Tag, *, may_scan: bool) -> Iterator[int]:
    if tag.kind == f"{stream.name}.id":
        yield int(tag.value)
    shop, _, number = tag.value.rpartition(AFTER_SHOP) if tag.kind == PLATFORM else ("", "", tag.value)
    of_shop = f"AND COALESCE(h.{SHOP}, '') = %(shop)s" if tag.kind == PLATFORM else ""
    parts: dict[str, Stream | Lines] = {stream.table: stream} | {stream.table_of(one): one for one in stream.lines}
    for table, part in parts.items():
        columns = link_columns(part) | ({stream.number: stream.name} if part is stream else {})
        for column in (column for column, kind in columns.items() if kind == tag.kind):
            has_it, in_list = f"t.{column} = %(number)s", f"FIND_IN_SET(%(number)s, t.{column})"
            if part is stream and column in stream.platform_numbers:
                if not may_scan:
                    continue
                # A document that names its order is found by that, and the index narrows the scan to the others.
                has_it = " AND ".join([*(f"t.{name} IS NULL" for name in stream.follows), in_list])
            elif may_scan and column.endswith("_list"):
                has_it = in_list
            sql.execute(
                f"SELECT {stream.key} FROM {database.table(table)} t "
                f"STRAIGHT_JOIN {database.table(stream.table)} h USING ({stream.key}) WHERE {has_it} {of_shop}",
                {"shop": shop, "number": number},
            )
            yield from [order_id for (order_id,) in sql.fetchall()]


def _documents(database: Database, sql: Cursor, stream: Stream, ids: list[int]) -> Iterator[Document]:
    for order_id, rows in stored_rows(database, sql, stream, ids).items() if ids else ():
        header = rows.header or {stream.key: order_id}
        lists = {
            lines: [row for line_id, row in rows.lines.items() if list_and_key(stream, line_id)[0] is lines]
            for lines in stream.lines
        }
        own = own_tags(stream, header)
        if stream.history:  # other documents may still name a number that it had before
            history = database.table(f"{stream.table}_history")
            sql.execute(f"SELECT DISTINCT {stream.number} FROM {history} WHERE {stream.key} = %s", [order_id])
            own |= {Tag.of(stream.name, number) for (number,) in sql.fetchall() if number}
        number = header.get(stream.number, str(order_id))
        yield Document(stream, order_id, number, frozenset(own), frozenset(linked_tags(stream, header, lists)))
