"""Many rows in few statements."""

from collections.abc import Iterable, Sequence
from typing import Any

import pymysql
from pymysql.constants import ER
from pymysql.converters import encoders, escape_item
from pymysql.cursors import Cursor

from core.errors import Failure
from core.memo import Memo
from core.mysql.database import quoted
from core.mysql.errors import Rejected

# One more than the largest number is an error in every SQL mode, and SQL has no plainer way to fail in an expression.
_LARGEST = str(2**64 - 1)

_literals = Memo(lambda value: escape_item(value, "utf8mb4").encode())
_order_literals = Memo(lambda value: escape_item(None if value == "" else value, "utf8mb4").encode())


def literals(values: Iterable[Any]) -> bytes:
    """With commas between them. It is PyMySQL's escaping and needs no connection, so it can be done beforehand."""
    return b",".join(map(_literals.__getitem__, values))


def order_literals(values: Iterable[Any]) -> bytes:
    """The same for an order's row, in which empty text is NULL."""
    return b",".join(map(_order_literals.__getitem__, values))


def row_literals(values: Iterable[Any]) -> bytes:
    """The same for a copied table's row, most of whose values are seen only once."""
    return ",".join([encoders[type(value)](value) for value in values]).encode()


def overwrite(columns: Iterable[str]) -> list[str]:
    """Names only our columns, so that users' own keep their values."""
    return [f"{column} = VALUES({column})" for column in map(quoted, columns)]


def upsert(
    sql: Cursor,
    table: str,
    columns: Sequence[str],
    rows: Iterable[bytes],
    updates: Iterable[str],
    *,
    key: Sequence[str] = (),
    unchecked: bool = False,
) -> None:
    """Each row is made by `literals`. `updates` are the assignments for a row that exists.

    `key` is the primary key of a table that users may index. MySQL would take a match in any unique index for the
    row to update. With `key`, a match with another row is a duplicate error that names the index.
    `unchecked` is for values that nothing has measured against their columns. Even a strict MySQL rounds decimals.
    """
    if sql.mogrify("%s", ["'"]).encode() != literals(["'"]):
        raise Failure("MySQL's session is in NO_BACKSLASH_ESCAPES mode, though wdtsync set another. Is it a proxy's?")
    start = f"INSERT INTO {table} ({', '.join(map(quoted, columns))}) VALUES (".encode()
    end = f") ON DUPLICATE KEY UPDATE {', '.join([*_fail_on_another_row(key), *updates])}".encode()

    def write(group: Sequence[bytes]) -> None:
        try:
            sql.execute(b"".join([start, b"),(".join(group), end]))  # type: ignore[call-overload]
        except pymysql.Error as error:
            if not key or f"({_LARGEST} + " not in str(error):
                raise
            # The statement was undone. A plain INSERT of the row at fault has MySQL name the index.
            if half := len(group) // 2:
                write(group[:half])
                write(group[half:])
                return
            sql.execute(b"".join([start, *group, b")"]))  # type: ignore[call-overload]
        if unchecked and sql.execute("SHOW WARNINGS") and ER.WARN_DATA_TRUNCATED in (row[1] for row in sql.fetchall()):
            raise Rejected("MySQL would round or cut a value")

    for group in _groups(rows, sql.max_stmt_length - len(start) - len(end)):
        write(group)


def _fail_on_another_row(key: Sequence[str]) -> list[str]:
    """An assignment that changes nothing. It must come first, while the row found still has its own key."""
    if not key:
        return []
    names = [*map(quoted, key)]
    differs = " OR ".join(f"{name} <> VALUES({name})" for name in names)
    return [f"{names[0]} = IF({_LARGEST} + ({differs}), {names[0]}, {names[0]})"]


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
