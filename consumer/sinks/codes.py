"""Records which of the ERP's codes, such as statuses, a batch uses, so that one without a label is noticed."""

from collections.abc import Sequence

from pymysql.cursors import Cursor

from core.model.listings import Listing
from core.model.orders import Order
from core.mysql.database import Database
from core.state import codes


class CodeSink:
    def __init__(self, database: Database) -> None:
        self._database = database

    def write(self, sql: Cursor, messages: Sequence[object]) -> int:
        orders = [message for message in messages if isinstance(message, Order)]
        listings = [message for message in messages if isinstance(message, Listing)]
        codes.note_seen(self._database, sql, _codes_used(orders, listings))
        return 0


def _codes_used(orders: Sequence[Order], listings: Sequence[Listing]) -> set[codes.Code]:
    used = set[codes.Code]().union(*(codes.used_in(one.stream.header_fields, [one.header]) for one in listings))
    for stream in {order.stream for order in orders}:
        ours = [order for order in orders if order.stream is stream]
        used |= codes.used_in(stream.header_fields, [order.header for order in ours])
        for lines in stream.lines:
            used |= codes.used_in(stream.fields_of(lines), [line for order in ours for line in order.lines_of(lines)])
    return used
