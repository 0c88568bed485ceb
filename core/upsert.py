"""Many rows in few statements."""

from collections.abc import Iterable, Sequence
from typing import Any

from pymysql.cursors import Cursor


def upsert(
    sql: Cursor, table: str, columns: Sequence[str], rows: Sequence[Sequence[Any]], updates: Iterable[str]
) -> None:
    """`updates` are the assignments for a row that exists."""
    # Only placeholders in VALUES: a constant there makes PyMySQL send one statement a row.
    sql.executemany(
        f"INSERT INTO {table} (`{'`, `'.join(columns)}`) VALUES ({', '.join(['%s'] * len(columns))}) "
        f"ON DUPLICATE KEY UPDATE {', '.join(updates)}",
        rows,
    )
