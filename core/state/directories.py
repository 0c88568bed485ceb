"""Writes the shop and warehouse tables. A code that is used before the ERP lists it gets a placeholder row."""

from collections.abc import Iterable, Sequence

from pymysql.cursors import Cursor

from core.model.listings import Listing
from core.model.orders import Order
from core.mysql.database import Database
from core.mysql.upsert import literals, upsert
from core.times import from_microseconds
from schemas.declaration import Directory


def store(database: Database, sql: Cursor, directory: Directory, listings: Iterable[Listing]) -> None:
    """Stores the listings, and the later fetch wins. Nothing is deleted, since old orders may refer to any code."""
    names = [*directory.header_columns, "is_placeholder", "last_seen_at"]
    rows = [
        literals([*map(listing.header.get, directory.header_columns), 0, from_microseconds(listing.fetched_at)])
        for listing in sorted(listings, key=lambda listing: listing.number)
    ]
    # MySQL assigns from left to right, so `last_seen_at`, which the condition reads, comes last.
    # A stored time in the future comes from a clock that was wrong, and yields.
    outdated = "VALUES(last_seen_at) < last_seen_at AND last_seen_at <= NOW(6) + INTERVAL 10 MINUTE"
    updates = [f"`{name}` = IF({outdated}, `{name}`, VALUES(`{name}`))" for name in names]
    upsert(sql, database.table(directory.table), names, rows, updates, key=[directory.key])


def add_placeholders(database: Database, sql: Cursor, directory: Directory, orders: Sequence[Order]) -> None:
    used = {
        code
        for order in orders
        for column, target in order.stream.references.items()
        if target is directory and (code := order.header.get(column))
    }
    if not used:
        return
    table, key = database.table(directory.table), directory.key
    # Asked first, since an insert would lock even the rows that exist, and every batch names the same few.
    sql.execute(f"SELECT {key} FROM {table} WHERE {key} IN %s", [list(used)])
    unseen = used - {code for (code,) in sql.fetchall()}
    rows = [literals([code, 1]) for code in sorted(unseen)]
    upsert(sql, table, [key, "is_placeholder"], rows, [f"{key} = {key}"], key=[key])


def placeholders(database: Database, sql: Cursor, directory: Directory) -> list[str]:
    sql.execute(f"SELECT {directory.key} FROM {database.table(directory.table)} WHERE is_placeholder ORDER BY 1")
    return [code for (code,) in sql.fetchall()]


def listed(database: Database, sql: Cursor, directory: Directory) -> list[str]:
    """Returns every known code, those of placeholders too."""
    sql.execute(f"SELECT {directory.key} FROM {database.table(directory.table)} ORDER BY 1")
    return [code for (code,) in sql.fetchall()]
