"""Puts names, values and users' SQL into statements, past SQLAlchemy's conversions."""

from collections.abc import Iterable
from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler

Expression = sa.ColumnElement[Any]


class Untyped(sa.types.UserDefinedType[Any]):
    """Leaves it to the server to read a parameter as the type of the column beside it."""

    cache_ok = True


class _UsersSql(sa.TextClause):
    """SQL in which a colon does not start a parameter."""

    inherit_cache = True


@compiles(_UsersSql)
def _as_typed(element: _UsersSql, compiler: SQLCompiler, **_: Any) -> str:
    return str(compiler.post_process_text(element.text))  # type: ignore[no-untyped-call]


def untyped(value: object) -> Expression:
    return sa.literal(value, Untyped())


def exact_name(name: str) -> str:
    return sa.quoted_name(name, quote=True)


def condition(sql: str) -> Expression:
    return sa.literal_column(f"({sql}\n)")  # on a new line, as the SQL may end in a comment


def relation(schema: str | None, name: str, query: str | None, columns: Iterable[str] = ()) -> sa.FromClause:
    """Returns a table or a query to select from. Its columns have no types, so that no value is converted."""
    clauses: list[sa.ColumnClause[Any]] = [sa.column(exact_name(column)) for column in columns]
    if query:
        return _UsersSql(f"{query}\n").columns(*clauses).subquery("source")
    return sa.table(exact_name(name), *clauses, schema=schema)


def no_rows_of(rows: sa.FromClause, *columns: Expression) -> sa.Select[Any]:
    """Returns a statement that is only planned. Its parameter makes PostgreSQL refuse a second statement within it."""
    return sa.select(*columns or [sa.literal_column("*")]).select_from(rows).limit(0)
