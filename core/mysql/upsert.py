"""Inserts or updates many rows in few statements, from values that were escaped beforehand."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import pymysql
from pymysql.constants import ER
from pymysql.converters import encoders, escape_item
from pymysql.cursors import Cursor

from core.errors import Failure
from core.memo import Memo
from core.mysql.database import column_list, quoted
from core.mysql.errors import Rejected

# One more than the largest number is an error in every SQL mode, and SQL has no plainer way to fail in an expression.
_LARGEST = str(2**64 - 1)
_needs_escaping = re.compile(r"[\0-\x1f'\"\\]").search  # far quicker than escaping, which most text does not need


class WouldAlter(Rejected):
    """MySQL has taken a value, but not as it was."""

    def __init__(self, warning: str) -> None:
        super().__init__("MySQL would round or cut a value")
        self.warning = warning


def _literal(value: Any) -> bytes:
    if type(value) is str and not _needs_escaping(value):
        return f"'{value}'".encode()
    return escape_item(value, "utf8mb4").encode()


_literals = Memo(_literal)
_order_literals = Memo(lambda value: _literal(None if value == "" else value))


def literals(values: Iterable[Any]) -> bytes:
    """Returns the values as SQL, with commas between them. It uses PyMySQL's escaping and needs no connection."""
    return b",".join(map(_literals.__getitem__, values))


def order_literals(values: Iterable[Any]) -> bytes:
    """Works like `literals`, but turns empty text into NULL, as an order's row needs."""
    return b",".join(map(_order_literals.__getitem__, values))


def row_literals(values: Iterable[Any]) -> bytes:
    """Works like `literals`, but with no cache, because most values of a copied table are seen only once."""
    return ",".join(
        [f"'{one}'" if type(one) is str and not _needs_escaping(one) else encoders[type(one)](one) for one in values]
    ).encode()


def id_list(ids: Iterable[int]) -> str:
    """Returns integers as SQL, with commas between them. PyMySQL would take a microsecond for each."""
    return ",".join([f"{one:d}" for one in ids])


def overwrite(columns: Iterable[str]) -> list[str]:
    """Returns the assignments that give these columns their new values. Columns that users added keep theirs."""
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
) -> int:
    """Inserts the rows, each made by `literals`. A row that exists already gets the assignments in `updates`.

    It returns MySQL's count, which is 1 for each new row, 2 for each changed one, and 0 for the rest.

    `key` is the primary key of a table that users may index. MySQL would take a match in any unique index for the
    row to update. With `key`, a match with another row is a duplicate error that names the index.
    With `unchecked`, a value that MySQL would round or cut raises `Rejected`. Use it for values that nothing has
    measured against their columns, because even a strict MySQL rounds decimals.
    """
    if sql.mogrify("%s", ["'"]).encode() != literals(["'"]):
        raise Failure("MySQL's session is in NO_BACKSLASH_ESCAPES mode, though wdtsync set another. Is it a proxy's?")
    start = f"INSERT INTO {table} ({column_list(columns)}) VALUES (".encode()
    end = f") ON DUPLICATE KEY UPDATE {', '.join([*_fail_on_another_row(key), *updates])}".encode()

    def write(group: Sequence[bytes]) -> int:
        try:
            count: int = sql.execute(b"".join([start, b"),(".join(group), end]))  # type: ignore[call-overload]
        except pymysql.Error as error:
            if not key or f"({_LARGEST} + " not in str(error):
                raise
            # The statement was undone. A plain INSERT of the row at fault has MySQL name the index.
            if half := len(group) // 2:
                return write(group[:half]) + write(group[half:])
            count = sql.execute(b"".join([start, *group, b")"]))  # type: ignore[call-overload]
        if unchecked and sql.execute("SHOW WARNINGS"):
            for warning in (text for _, code, text in sql.fetchall() if code == ER.WARN_DATA_TRUNCATED):
                raise WouldAlter(warning)
        return count

    return sum(map(write, groups(rows, sql.max_stmt_length - len(start) - len(end))))


def _fail_on_another_row(key: Sequence[str]) -> list[str]:
    """Returns an assignment that fails if the row found has another key, and otherwise changes nothing.

    It must come first, while that row still has its own key.
    """
    if not key:
        return []
    names = [*map(quoted, key)]
    differs = " OR ".join(f"{name} <> VALUES({name})" for name in names)
    return [f"{names[0]} = IF({_LARGEST} + ({differs}), {names[0]}, {names[0]})"]


def groups(rows: Iterable[bytes], most_bytes: int) -> Iterable[list[bytes]]:
    """Splits the rows into groups that each fit one statement."""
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
