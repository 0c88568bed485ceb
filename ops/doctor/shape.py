"""Checks that tables and views are still as wdtsync made them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pymysql
from pymysql.constants import ER
from pymysql.cursors import Cursor

from core.errors import Failure
from core.mysql import expected_schema
from core.mysql.database import Database, quoted
from core.mysql.errors import meaning
from core.state import streams
from core.tables.types import holds
from core.words import counted
from ops.doctor import Check, fail, ok

_IS_TABLE = "table_schema = DATABASE() AND table_name = %s"
_HIDDEN = {ER.NO_SUCH_TABLE, ER.TABLEACCESS_DENIED_ERROR}


class _Column(NamedTuple):
    type: str
    charset: str | None
    nullable: bool
    required: bool


def check_shape(database: Database, sql: Cursor) -> Iterator[Check]:
    wrong: list[Check] = []
    installed = streams.installed(database, sql)
    for name, table in expected_schema.tables(database, installed).items():
        wrong += _compare(sql, name, table)
    for view in expected_schema.views(database, installed):
        wrong += _check_view(sql, view)
    yield from wrong or [ok("Tables", "every column is in place, and text is utf8mb4")]


def check_table(sql: Cursor, table: str, wanted: dict[str, str], key: Sequence[str] = ()) -> Iterator[Check]:
    """Checks a table that no migration made. `wanted` has each column's type."""
    columns = {
        name: expected_schema.Column(kind.lower(), nullable=False, is_ascii=False) for name, kind in wanted.items()
    }
    return _compare(sql, table, expected_schema.Table(columns, tuple(key)))


def _compare(sql: Cursor, table: str, as_made: expected_schema.Table) -> Iterator[Check]:
    """Yields each way in which the table differs from how it was made. A column that was widened is fine."""
    wanted = as_made.columns
    sql.execute(
        "SELECT column_name, column_type, character_set_name, is_nullable = 'YES', "
        f"is_nullable = 'NO' AND column_default IS NULL AND extra = '' "
        f"FROM information_schema.columns WHERE {_IS_TABLE}",
        [table],
    )
    spelled = {name.lower(): name for name in wanted}  # MySQL's names are the same in any case
    columns = {spelled.get(name.lower(), name): _Column(*column) for name, *column in sql.fetchall()}
    if not columns:
        yield fail("Tables", f"{table} is missing, or hidden from this user. Restore it, or grant access to it.")
        return
    if missing := [name for name in wanted if name not in columns]:
        yield fail("Tables", f"{table} lacks {', '.join(missing)}. Add what is missing back to the table.")
    ours = {name: column for name, column in columns.items() if name in wanted}
    for name, column in ours.items():
        if not holds(column.type, wanted[name].type):
            yield fail("Tables", f"{table}.{name} is {column.type}. Change it back to {wanted[name].type}.")
        if wanted[name].nullable and not column.nullable:
            yield fail("Tables", f"{table}.{name} is NOT NULL. Let it be NULL again.")
    if any(column.charset not in (None, "utf8mb4") for name, column in ours.items() if not wanted[name].is_ascii):
        yield fail(
            "Character set", f"Emoji would be refused. Run: ALTER TABLE {table} CONVERT TO CHARACTER SET utf8mb4;"
        )
    if required := [name for name, column in columns.items() if column.required and name not in wanted]:
        added = f"{counted(len(required), 'added column')} that wdtsync cannot fill: {', '.join(required)}"
        yield fail("Tables", f"{table} has {added}. Give each a default, or allow NULL.")
    yield from _check_indexes(sql, table, as_made.key)


def _check_indexes(sql: Cursor, table: str, key: Sequence[str]) -> Iterator[Check]:
    sql.execute(
        f"SELECT index_name, column_name FROM information_schema.statistics WHERE {_IS_TABLE} AND NOT non_unique",
        [table],
    )
    parts = sql.fetchall()
    if key and {column.lower() for index, column in parts if index == "PRIMARY"} != {name.lower() for name in key}:
        yield fail("Tables", f"{table} must have the primary key ({', '.join(key)}). Restore it.")
    for index in sorted({index for index, _ in parts} - {"PRIMARY"}):
        text = f"The unique index {index} of {table} keeps out rows that share a value."
        yield fail("Tables", f"{text} Replace it with an index that is not unique.")


def _check_view(sql: Cursor, view: str) -> Iterator[Check]:
    try:
        sql.execute(f"SELECT 1 FROM {quoted(view)} WHERE FALSE")
    except pymysql.Error as error:
        if meaning(error) is not Failure and error.args[0] not in _HIDDEN:
            raise
        yield fail(
            "Views", f"{view} cannot be read (error {error.args[0]}). Restore it and its tables, or grant access."
        )
