"""Many rows in few statements."""

from collections.abc import Iterable, Sequence
from typing import Any

from pymysql.converters import escape_item
from pymysql.cursors import Cursor

from core.errors import Failure
from core.memo import Memo

_literals = Memo(lambda value: escape_item(value, "utf8mb4").encode())
_order_literals = Memo(lambda value: escape_item(None if value == "" else value, "utf8mb4").encode())


def literals(values: Iterable[Any]) -> bytes:
    """With commas between them. It is PyMySQL's escaping and needs no connection, so it can be done beforehand."""
    return b",".join(map(_literals.__getitem__, values))


def order_literals(values: Iterable[Any]) -> bytes:
    """The same for an order's row, in which empty text is NULL."""
    return b",".join(map(_order_literals.__getitem__, values))


def upsert(sql: Cursor, table: str, columns: Sequence[str], rows: Iterable[bytes], updates: Iterable[str]) -> None:
    """Each row is made by `literals`. `updates` are the assignments for a row that exists."""
    if sql.mogrify("%s", ["'"]).encode() != literals(["'"]):
        raise Failure("MySQL's session is in NO_BACKSLASH_ESCAPES mode, though wdtsync set another. Is it a proxy's?")
    start = f"INSERT INTO {table} (`{'`, `'.join(columns)}`) VALUES (".encode()
    end = f") ON DUPLICATE KEY UPDATE {', '.join(updates)}".encode()
    for group in _groups(rows, sql.max_stmt_length - len(start) - len(end)):
        sql.execute(b"".join([start, b"),(".join(group), end]))  # type: ignore[call-overload]


def _groups(rows: Iterable[bytes], most_bytes: int) -> Iterable[list[bytes]]:
    group: list[bytes] = []
    size = 0
    for row in rows:
        if group and size + len(row) > most_bytes:
            yield group
            group, size = [], 0
        group.append(row)
        size += len(row) + 3
    if group:
        yield group
