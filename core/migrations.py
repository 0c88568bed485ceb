"""Applies `schemas/migrations/` in order. DDL commits by itself, so every statement is safe to repeat."""

import re
from importlib.resources import files
from string import Template

from pymysql.cursors import Cursor

from core.errors import Failure, Unavailable
from core.mysql import Database, NoDatabase

_OWN_MARK = "wdtsync:"
_LOG_TABLE = """CREATE TABLE IF NOT EXISTS {} (
  `version` INT NOT NULL PRIMARY KEY COMMENT '迁移文件的序号',
  `applied_at` DATETIME NOT NULL DEFAULT CURRENT_TIMESTAMP COMMENT '完成时间'
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COMMENT='wdtsync: 已完成的迁移'"""


def migrate(database: Database) -> list[int]:
    """Creates the database if need be, and returns the versions that it applied."""
    try:
        return _apply_pending(database)
    except NoDatabase:
        database.create()
        return _apply_pending(database)
    finally:
        database.close()  # releases the lock


def require_current(database: Database) -> None:
    with database.transaction() as sql:
        if _pending(database, sql):
            raise Failure(f"The tables in MySQL at {database.address} are missing or out of date. Run `wdtsync init`.")


def _apply_pending(database: Database) -> list[int]:
    with database.transaction() as sql:
        sql.execute("SELECT GET_LOCK(MD5(CONCAT('wdtsync', DATABASE(), %s)), 30)", [database.prefix])
        if sql.fetchone() != (1,):
            raise Unavailable("Another `wdtsync init` is changing these tables. Try again when it is done.")
        pending = _pending(database, sql)
        _refuse_foreign_tables(database, sql, "".join(pending.values()))
        log_table = database.table("sync_migration")
        if pending:
            sql.execute(_LOG_TABLE.format(log_table))
        for version, script in pending.items():
            for statement in script.split(";\n"):
                if statement.strip():
                    sql.execute(statement)
            sql.execute(f"INSERT INTO {log_table} (version) VALUES (%s)", [version])
        return list(pending)


def _pending(database: Database, sql: Cursor) -> dict[int, str]:
    scripts = {
        int(file.name.partition("_")[0]): Template(file.read_text("utf-8")).substitute(prefix=database.prefix)
        for file in (files("schemas") / "migrations").iterdir()
    }
    applied: set[int] = set()
    if f"{database.prefix}sync_migration".lower() in _table_comments(sql):
        sql.execute(f"SELECT version FROM {database.table('sync_migration')}")
        applied = {version for (version,) in sql.fetchall()}
    if applied - scripts.keys():
        raise Failure(f"The tables in MySQL at {database.address} are from a newer wdtsync. Upgrade this one.")
    return {version: scripts[version] for version in sorted(scripts.keys() - applied)}


def _refuse_foreign_tables(database: Database, sql: Cursor, script: str) -> None:
    comments = _table_comments(sql)
    wanted = re.findall(r"CREATE TABLE IF NOT EXISTS `(\w+)`", script)
    if foreign := [name for name in wanted if not comments.get(name.lower(), _OWN_MARK).startswith(_OWN_MARK)]:
        raise Failure(
            f"MySQL at {database.address} already has {', '.join(foreign)}, which wdtsync did not make. "
            "Choose another database or WDTSYNC_MYSQL_TABLE_PREFIX."
        )


def _table_comments(sql: Cursor) -> dict[str, str]:
    """By lower-case name, since many servers fold table names."""
    sql.execute("SELECT table_name, table_comment FROM information_schema.tables WHERE table_schema = DATABASE()")
    return {name.lower(): comment for name, comment in sql.fetchall()}
