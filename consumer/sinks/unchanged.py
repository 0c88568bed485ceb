"""Finds the orders whose rows are exactly right already. Reading a row costs MySQL a fifth of writing it again."""

from collections import defaultdict
from collections.abc import Sequence

from pymysql.cursors import Cursor

from consumer.sinks.prepared import PreparedOrder, row_text
from core.mysql.database import Database
from core.mysql.row_text import as_we_escape
from core.mysql.upsert import id_list, literals
from schemas.declaration import DELETED_AT, Stream


def ids_of_unchanged(database: Database, sql: Cursor, stream: Stream, orders: Sequence[PreparedOrder]) -> set[int]:
    """Compares every value of the header and the lines, so that a replay still mends any damage."""
    by_id = {order.id: order for order in orders if not order.deleted_at}
    if not by_id or any(lines.partial for lines in stream.lines):
        return set()
    # The time comes first, so that an order that was edited costs no more than a look.
    times = b",".join(b"(%d,%b)" % (key, literals([order.modified])) for key, order in by_id.items()).decode()
    sql.execute(
        f"SELECT {stream.key}, {row_text(stream).of_stored_row} FROM {database.table(stream.table)} "
        f"FORCE INDEX (PRIMARY) WHERE ({stream.key}, {stream.time}) IN ({times}) AND {DELETED_AT} IS NULL"
    )
    same = {key for key, text in sql.fetchall() if as_we_escape(text) == by_id[key].header_values}
    for lines in stream.lines:
        if not same:
            break
        sql.execute(
            f"SELECT {stream.key}, CONCAT({row_text(lines).of_stored_row}, ',', QUOTE(header_modified)) "
            f"FROM {database.table(stream.table_of(lines))} FORCE INDEX (PRIMARY) "
            f"WHERE {stream.key} IN ({id_list(same)})"
        )
        stored = defaultdict[int, set[bytes]](set)
        for key, text in sql.fetchall():
            stored[key].add(as_we_escape(text))
        same = {key for key in same if stored[key] == {*by_id[key].lines_with(by_id[key].modified, of=lines)}}
    return same
