"""Adds the columns that users have given our tables to the views of those tables, and takes dropped ones out."""

from collections import defaultdict
from collections.abc import Iterator

import pymysql
import structlog
from pymysql.cursors import Cursor

from core.mysql.database import Database, quoted
from core.state import streams
from schemas.declaration import Stream
from schemas.generator.views import columns_of, views_of

Columns = dict[str, str | None]  # the collation of each, if it holds text

log = structlog.get_logger()


def find(database: Database, sql: Cursor) -> dict[str, Columns]:
    """Returns the users' columns of each table that has a view. One whose name the view has already is left out."""
    present = _columns(database, sql)
    return {table: _added(present[table], select) for table, select in _views(database, sql)}


def statements(database: Database, sql: Cursor) -> Iterator[str]:
    """Yields a statement for each view that lacks a column, or has one that is gone."""
    present = _columns(database, sql)
    for table, select in _views(database, sql):
        added = _added(present[table], select)
        if [*present[f"v_{table}"]] != [*columns_of(select), *added]:
            columns, _, source = select.replace("${prefix}", database.prefix).rpartition("\nFROM ")
            alias = source.split()[1]
            listed = "".join(f",\n  {alias}.{quoted(name)}" for name in added)
            view = database.table(f"v_{table}")
            yield f"CREATE OR REPLACE SQL SECURITY INVOKER VIEW {view} AS\n{columns}{listed}\nFROM {source}"


def update_views(database: Database) -> None:
    with database.transaction() as sql:
        try:
            for statement in [*statements(database, sql)]:
                sql.execute(statement)
        except pymysql.Error as error:  # the pipeline itself does not need these views
            log.warning(
                "The views do not have the same columns as your tables. "
                "Have a DBA run what `wdtsync init --print-sql` prints",
                reason=str(error.args[-1]),
            )


def _views(database: Database, sql: Cursor) -> list[tuple[str, str]]:
    """Returns each table with the SELECT of its view. A header comes before its lines, whose view uses the header's."""
    installed = [one for one in streams.installed(database, sql).values() if isinstance(one, Stream)]
    tables = [(one, table) for one in installed for table in (one.table, *map(one.table_of, one.lines))]
    return [(table, views_of(stream)[f"v_{table}"]) for stream, table in tables]


def _added(columns: Columns, select: str) -> Columns:
    ours = {name.lower() for name in columns_of(select)}
    return {name: collation for name, collation in columns.items() if name.lower() not in ours}


def _columns(database: Database, sql: Cursor) -> dict[str, Columns]:
    """Returns the visible columns of each table and view, by its name without the prefix. A broken view has none."""
    sql.execute(
        "SELECT table_name, column_name, collation_name FROM information_schema.columns "
        "WHERE table_schema = DATABASE() "
        "AND table_name LIKE %s AND extra NOT LIKE '%%INVISIBLE%%' ORDER BY ordinal_position",
        [f"{database.prefix}%"],
    )
    found = defaultdict[str, Columns](dict)
    for table, column, collation in sql.fetchall():
        found[table[len(database.prefix) :]][column] = collation
    return found
