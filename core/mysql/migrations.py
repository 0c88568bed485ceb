"""Applies `schemas/migrations/` in order. DDL commits by itself, so every statement is safe to repeat."""

import hashlib
import re
from collections.abc import Iterator
from importlib.resources import files
from string import Template

import pymysql
from pymysql.constants import ER
from pymysql.cursors import Cursor

from core.errors import Failure, Unavailable
from core.mysql.database import Database
from core.mysql.errors import NoDatabase

OWN_MARK = "wdtsync:"
_LOG_TABLE = """CREATE TABLE IF NOT EXISTS {} (
  `version` INT NOT NULL PRIMARY KEY COMMENT '迁移文件的序号',
  `applied_at` DATETIME NOT NULL DEFAULT CURRENT_TIMESTAMP COMMENT '完成时间'
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COMMENT='wdtsync: 已完成的迁移'"""


def migrate(database: Database) -> list[int]:
    """Applies the pending migrations, and returns their versions. It creates the database if that is missing."""
    try:
        return _apply_pending(database)
    except NoDatabase:
        database.create()
        return _apply_pending(database)
    finally:
        database.close()  # releases the lock


def require_current(database: Database) -> None:
    with database.transaction() as sql:
        if pending(database, sql):
            raise Failure(f"The tables in MySQL at {database.address} are missing or out of date. Run `wdtsync init`.")


def scripts(database: Database) -> dict[int, str]:
    found = {
        int(file.name.partition("_")[0]): Template(file.read_text("utf-8")).substitute(prefix=database.prefix)
        for file in (files("schemas") / "migrations").iterdir()
    }
    return dict(sorted(found.items()))


def pending(database: Database, sql: Cursor) -> dict[int, str]:
    known, applied = scripts(database), set[int]()
    if f"{database.prefix}sync_migration".lower() in _table_comments(sql):
        sql.execute(f"SELECT version FROM {database.table('sync_migration')}")
        applied = {version for (version,) in sql.fetchall()}
    if applied - known.keys():
        raise Failure(f"The tables in MySQL at {database.address} are from a newer wdtsync. Upgrade wdtsync.")
    return {version: script for version, script in known.items() if version not in applied}


def statements(database: Database, chosen: dict[int, str]) -> Iterator[str]:
    """Yields the statements of these migrations. The first one makes the table that lists the migrations."""
    log_table = database.table("sync_migration")
    yield _LOG_TABLE.format(log_table)
    for version, script in chosen.items():
        yield from filter(None, map(str.strip, script.split(";\n")))
        yield f"INSERT IGNORE INTO {log_table} (version) VALUES ({version})"
    yield "COMMIT"


def tables_made_by(chosen: dict[int, str]) -> list[str]:
    return re.findall(r"CREATE TABLE IF NOT EXISTS `(\w+)`", "".join(chosen.values()))


def _apply_pending(database: Database) -> list[int]:
    with database.transaction(patient=True) as sql:
        sql.execute("SELECT CONCAT('wdtsync', DATABASE(), %s)", [database.prefix])
        [(name,)] = sql.fetchall()
        # Every release must take the same lock. MySQL 9.6 has no MD5() of its own.
        sql.execute("SELECT GET_LOCK(%s, 30)", [hashlib.md5(name.encode(), usedforsecurity=False).hexdigest()])
        if sql.fetchone() != (1,):
            raise Unavailable("Another `wdtsync init` is changing these tables. Try again when it is done.")
        chosen = pending(database, sql)
        _refuse_foreign_tables(database, sql, tables_made_by(chosen))
        table = ""  # the last that a statement named: `EXECUTE ddl` names none
        try:
            for statement in statements(database, chosen) if chosen else ():
                table = next(iter(re.findall(r"ALTER TABLE `(\w+)`", statement)), table)
                sql.execute(statement)
        except pymysql.Error as error:
            if error.args[0] == ER.DUP_FIELDNAME:
                raise _name_taken(table, error) from None
            if error.args[0] not in (ER.TABLEACCESS_DENIED_ERROR, ER.DBACCESS_DENIED_ERROR):
                raise
            raise Failure(
                f"The tables in MySQL at {database.address} must be made or changed, but this user may not do that: "
                f"{error.args[1]}. Grant the right, or have a DBA run what `wdtsync init --print-sql` prints."
            ) from None
        return list(chosen)


def _name_taken(table: str, error: pymysql.Error) -> Failure:
    """Says that a user's column has the name of a new one. Only the user knows what writes to it, so they rename it."""
    column = error.args[1].partition("'")[2].rstrip("'")
    return Failure(
        f"This release adds the column {column} to {table}, which has a column of that name that wdtsync did not "
        f"make. Its values are untouched. Run `ALTER TABLE {table} RENAME COLUMN {column} TO my_{column}`, change "
        "whatever uses that column, and then run `wdtsync init` again."
    )


def _refuse_foreign_tables(database: Database, sql: Cursor, wanted: list[str]) -> None:
    comments = _table_comments(sql)
    if foreign := [name for name in wanted if not comments.get(name.lower(), OWN_MARK).startswith(OWN_MARK)]:
        raise Failure(
            f"MySQL at {database.address} already has {', '.join(foreign)}, which wdtsync did not make. Choose another "
            "database or WDTSYNC_MYSQL_TABLE_PREFIX. `wdtsync compare` and `wdtsync import` then read those tables; "
            "see docs/how-to/switch.md."
        )


def _table_comments(sql: Cursor) -> dict[str, str]:
    """Returns each table's comment by its name in lower case, since many servers lower table names."""
    sql.execute("SELECT table_name, table_comment FROM information_schema.tables WHERE table_schema = DATABASE()")
    return {name.lower(): comment for name, comment in sql.fetchall()}
