"""Keeps the list of documents whose buyer is forgotten, which every program that publishes or writes must obey."""

from collections.abc import Iterable

from pymysql.cursors import Cursor

from core.model.erasure import Tag, erased, tags_of
from core.model.orders import Order
from core.mysql.database import Database

_TABLE = "sync_forgotten"


class Forgotten:
    """A program's copy of the list. Threads may share it."""

    def __init__(self) -> None:
        self.tags = frozenset[Tag]()
        self._state: object = None

    def refresh(self, database: Database, sql: Cursor) -> "Forgotten":
        """Reads the list again if it has changed."""
        sql.execute(f"SELECT COUNT(*), MAX(forgotten_at) FROM {database.table(_TABLE)}")
        if (state := sql.fetchone()) != self._state:
            sql.execute(f"SELECT kind, value FROM {database.table(_TABLE)}")
            self.tags, self._state = frozenset(map(Tag._make, sql.fetchall())), state
        return self

    def covers(self, order: Order) -> bool:
        return bool(self.tags) and not self.tags.isdisjoint(tags_of(order))

    def applied_to(self, order: Order) -> Order:
        return erased(order) if self.covers(order) else order


def current(database: Database) -> Forgotten:
    with database.transaction() as sql:
        return Forgotten().refresh(database, sql)


def add(database: Database, sql: Cursor, tags: Iterable[Tag]) -> None:
    sql.executemany(f"INSERT IGNORE INTO {database.table(_TABLE)} (kind, value) VALUES (%s, %s)", sorted(tags))


def lock(database: Database, sql: Cursor, *, to_change: bool) -> None:
    """Keeps the list from changing between a writer's look at it and its commit. Writers do not wait for each other."""
    sql.execute(f"SELECT 1 FROM {database.table('sync_account')} FOR {'UPDATE' if to_change else 'SHARE'}")
