"""Writes the lists of shops and warehouses, and a placeholder for each that an order names before it is listed."""

from collections.abc import Sequence

from pymysql.cursors import Cursor

from core.model.listings import Listing
from core.model.orders import Order
from core.mysql.database import Database
from core.state import directories


class DirectorySink:
    def __init__(self, database: Database) -> None:
        self._database = database

    def write(self, sql: Cursor, messages: Sequence[object]) -> int:
        listings = [message for message in messages if isinstance(message, Listing)]
        orders = [message for message in messages if isinstance(message, Order)]
        for directory in self._database.edition.directories.values():
            directories.store(self._database, sql, directory, (one for one in listings if one.stream is directory))
            directories.add_placeholders(self._database, sql, directory, orders)
        return 0
