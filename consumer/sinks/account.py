"""Ties the tables to the ERP account of their first message, and refuses the messages of any other account."""

from collections.abc import Sequence

from pymysql.cursors import Cursor

from core.model.listings import Listing
from core.model.orders import Order
from core.mysql.database import Database
from core.state.account import claim_account


class AccountSink:
    def __init__(self, database: Database) -> None:
        self._database = database

    def write(self, sql: Cursor, messages: Sequence[object]) -> int:
        for sid in {message.sid for message in messages if isinstance(message, (Order, Listing))}:
            claim_account(self._database, sql, sid)
        return 0
