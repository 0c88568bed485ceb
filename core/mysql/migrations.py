"""Applies `schemas/migrations/` in order. DDL commits by itself, so every statement is safe to repeat.

Migrations come in series. Every installation gets the main series. Each optional stream has a series of its own, in a
folder of its name. Last come the views that depend on which streams are installed: their series has one migration,
whose version is a checksum of its text.

The main series also makes Enterprise's tables of orders. Flagship leaves those statements out, and has its own series
under `flagship/`. The one named `flagship/first` runs before all others, and so tells whose tables these are.
"""

import hashlib
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from importlib.resources import files
from string import Template

import pymysql
from pymysql.constants import ER
from pymysql.cursors import Cursor

from core.errors import Failure, SettingsError, Unavailable
from core.mysql.database import Database
from core.mysql.errors import NoDatabase
from core.settings.sources import own_variable, variable
from schemas.declaration import Declaration
from schemas.editions import ENTERPRISE, FLAGSHIP
from schemas.streams import ALWAYS_INSTALLED, DECLARATIONS
from schemas.views import views

OWN_MARK = "wdtsync:"
COPY_MARK = f"{OWN_MARK} 同步表 "  # starts the comment of a copied table's target
MAIN = ""
VIEWS = "(views)"
GROUP_VIEWS = "(group views)"  # those that span all accounts; likewise by checksum
_FLAGSHIP_FIRST = "flagship/first"
SERIES_LOG = "sync_series_migration"
_HAS_LATERAL = 80014  # MySQL 8.0.14
_MAIN_LOG = "sync_migration"
_LOG_TABLE = """CREATE TABLE IF NOT EXISTS {} (
  `version` INT NOT NULL PRIMARY KEY COMMENT '迁移文件的序号',
  `applied_at` DATETIME NOT NULL DEFAULT CURRENT_TIMESTAMP COMMENT '完成时间'
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COMMENT='wdtsync: 已完成的迁移'"""
_SERIES_LOG_TABLE = """CREATE TABLE IF NOT EXISTS {} (
  `series` VARCHAR(64) NOT NULL COMMENT '可选数据流的名称，或 (views)',
  `version` BIGINT NOT NULL COMMENT '迁移文件的序号；(views) 为视图定义的校验和',
  `applied_at` DATETIME NOT NULL DEFAULT CURRENT_TIMESTAMP COMMENT '完成时间',
  PRIMARY KEY (`series`, `version`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COMMENT='wdtsync: 可选数据流与视图已完成的迁移'"""

_OF_ORDERS = re.compile(rf"\$\{{prefix\}}(v_)?({'|'.join(one.table for one in ALWAYS_INSTALLED.values())})")

Plan = dict[str, dict[int, str]]  # scripts by series and version, in the order in which they run


class WrongEdition(SettingsError):
    pass


def migrate(database: Database, streams: Iterable[Declaration] = ()) -> list[int]:
    """Applies the pending migrations and installs these streams. It creates the database if that is missing.

    Returns the versions that it applied of the main series.
    """
    try:
        return _apply_pending(database, streams)
    except NoDatabase:
        database.create()
        return _apply_pending(database, streams)
    finally:
        database.close()  # releases the lock


def require_current(database: Database, streams: Iterable[Declaration] = ()) -> None:
    """Fails unless all that is installed is up to date, and includes these streams."""
    with database.transaction() as sql:
        applied = _applied(database, sql)
    if _without(applied, database, ()):
        raise Failure(f"The tables in MySQL at {database.address} are missing or out of date. Run `wdtsync init`.")
    if missing := [one.name for one in streams if one.optional and one.name not in map(stream_of, applied)]:
        switches = " and ".join(f"{own_variable(variable(name, 'enabled'))}=true" for name in missing)
        raise Failure(
            f"MySQL at {database.address} has no tables for {', '.join(missing)} yet. "
            f"Run `wdtsync init` with {switches}."
        )


def scripts(database: Database, series: str = MAIN) -> dict[int, str]:
    found = {
        int(file.name[:4]): file.read_text("utf-8")
        for file in (files("schemas") / "migrations" / series).iterdir()
        if re.fullmatch(r"\d{4}_.*\.sql", file.name)
    }
    if series == MAIN and database.edition is not ENTERPRISE:
        found = {version: _without_orders(script) for version, script in found.items()}
    return {version: Template(found[version]).substitute(prefix=database.prefix) for version in sorted(found)}


def stream_of(series: str) -> str:
    """Returns the name of the optional stream that a series installs, or nothing."""
    return name if (name := series.rpartition("/")[2]) in DECLARATIONS else ""


def _without_orders(script: str) -> str:
    steps = re.split(r"(?<=;\n)(?!PREPARE |EXECUTE )", script)  # a conditional statement takes three
    return "".join(step for step in steps if not _OF_ORDERS.search(step))


def whole_plan(database: Database, names: Iterable[str] = ()) -> Plan:
    """Returns every migration of an installation that has these optional streams."""
    wanted = {*ALWAYS_INSTALLED, *names}
    edition, installed = database.edition, [name for name in DECLARATIONS if name in wanted]
    optional = [name for name in installed if name not in ALWAYS_INSTALLED]
    if edition is ENTERPRISE:
        in_order = [MAIN, *optional]
    else:
        in_order = [_FLAGSHIP_FIRST, MAIN, edition.name, *(f"{edition.name}/{name}" for name in optional)]
    of_views = as_migration(views(installed, edition), database.prefix)
    return {series: scripts(database, series) for series in in_order} | {VIEWS: of_views}


def as_migration(selects: Mapping[str, str], prefix: str, *, depends_on: str = "") -> dict[int, str]:
    """Returns the one migration that makes these views. Its version is a checksum of its text and of `depends_on`."""
    text = "".join(map(_view_statement, selects.items())).replace("${prefix}", prefix)
    return {zlib.crc32((text + depends_on).encode()): text}


def _view_statement(view: tuple[str, str]) -> str:
    """Returns the statement that makes a view. A server that is too old for it skips it, and can do all else."""
    name, select = view
    statement = f"CREATE OR REPLACE SQL SECURITY INVOKER VIEW `${{prefix}}{name}` AS\n{select}"
    return f"/*!{_HAS_LATERAL} {statement} */;\n" if re.search("LATERAL|v_finance_", select) else f"{statement};\n"


def pending_plan(database: Database, sql: Cursor, streams: Iterable[Declaration] = ()) -> Plan:
    """Returns the migrations that bring what is installed up to date, and install these streams."""
    return _without(_applied(database, sql), database, streams)


def pending(database: Database, sql: Cursor) -> dict[int, str]:
    return pending_plan(database, sql).get(MAIN, {})


def statements(database: Database, chosen: dict[int, str], series: str = MAIN) -> Iterator[str]:
    """Yields the statements of these migrations. The first one makes the table that lists the migrations."""
    log_table = database.table(SERIES_LOG if series else _MAIN_LOG)
    yield (_SERIES_LOG_TABLE if series else _LOG_TABLE).format(log_table)
    if series in (VIEWS, GROUP_VIEWS):
        yield f"DELETE FROM {log_table} WHERE series = '{series}'"  # or going back to an earlier text would do nothing
    for version, script in chosen.items():
        yield from filter(None, map(str.strip, script.split(";\n")))
        row = f"(series, version) VALUES ('{series}', {version})" if series else f"(version) VALUES ({version})"
        yield f"INSERT IGNORE INTO {log_table} {row}"
    yield "COMMIT"


def statements_of(database: Database, plan: Plan) -> Iterator[str]:
    for series, chosen in plan.items():
        yield from statements(database, chosen, series)


def tables_made_by(chosen: dict[int, str]) -> list[str]:
    return re.findall(r"CREATE TABLE IF NOT EXISTS `(\w+)`", "".join(chosen.values()))


def views_made_by(chosen: dict[int, str]) -> list[str]:
    return re.findall(r"\bVIEW `(\w+)` AS", "".join(chosen.values()))


def _applied(database: Database, sql: Cursor) -> dict[str, set[int]]:
    """Returns the versions that have been applied, by series."""
    tables, applied = _table_comments(sql), dict[str, set[int]]()
    for log_table, column in ((_MAIN_LOG, f"'{MAIN}'"), (SERIES_LOG, "series")):
        if f"{database.prefix}{log_table}".lower() in tables:
            sql.execute(f"SELECT {column}, version FROM {database.table(log_table)}")
            for series, version in sql.fetchall():
                applied.setdefault(series, set()).add(version)
    return applied


def _without(applied: dict[str, set[int]], database: Database, streams: Iterable[Declaration]) -> Plan:
    made_for = FLAGSHIP if _FLAGSHIP_FIRST in applied else ENTERPRISE if MAIN in applied else database.edition
    if made_for is not database.edition:
        raise WrongEdition(
            f"The tables {database.prefix}* in MySQL at {database.address} were made for the {made_for.title} edition, "
            f"but these settings are for {database.edition.title}. If it is the same account, set "
            f"{own_variable(variable('erp', 'edition'))}={made_for.name}. Otherwise give it tables of its own, "
            "under [accounts.NAME.erp] or with another WDTSYNC_MYSQL_TABLE_PREFIX."
        )
    known = whole_plan(database, [*map(stream_of, applied), *(one.name for one in streams)])
    numbered = {series: versions for series, versions in applied.items() if series not in (VIEWS, GROUP_VIEWS)}
    if any(versions - known.get(series, {}).keys() for series, versions in numbered.items()):
        raise Failure(f"The tables in MySQL at {database.address} are from a newer wdtsync. Upgrade wdtsync.")
    return {
        series: left
        for series, of_series in known.items()
        if (left := {n: script for n, script in of_series.items() if n not in applied.get(series, ())})
    }


def _apply_pending(database: Database, streams: Iterable[Declaration]) -> list[int]:
    with database.transaction(patient=True) as sql:
        sql.execute("SELECT CONCAT('wdtsync', DATABASE(), %s)", [database.prefix])
        [(name,)] = sql.fetchall()
        # Every release must take the same lock. MySQL 9.6 has no MD5() of its own.
        sql.execute("SELECT GET_LOCK(%s, 30)", [hashlib.md5(name.encode(), usedforsecurity=False).hexdigest()])
        if sql.fetchone() != (1,):
            raise Unavailable("Another `wdtsync init` is changing these tables. Try again when it is done.")
        plan = pending_plan(database, sql, streams)
        _refuse_clashes(database, sql, plan)
        table = ""  # the last that a statement named: `EXECUTE ddl` names none
        try:
            for statement in statements_of(database, plan):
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
        return list(plan.get(MAIN, ()))


def _name_taken(table: str, error: pymysql.Error) -> Failure:
    """Says that a user's column has the name of a new one. Only the user knows what writes to it, so they rename it."""
    column = error.args[1].partition("'")[2].rstrip("'")
    return Failure(
        f"This release adds the column {column} to {table}, which has a column of that name that wdtsync did not "
        f"make. Its values are untouched. Run `ALTER TABLE {table} RENAME COLUMN {column} TO my_{column}`, change "
        "whatever uses that column, and then run `wdtsync init` again."
    )


def _refuse_clashes(database: Database, sql: Cursor, plan: Plan) -> None:
    """Fails if the plan would take over another job's table, or the name or the target of a copied table."""
    comments = _table_comments(sql)
    copied = set[str]()
    if f"{database.prefix}sync_table".lower() in comments:
        sql.execute(f"SELECT stream FROM {database.table('sync_table')}")
        copied = {name for (name,) in sql.fetchall()}
    for series, chosen in plan.items():
        stream = stream_of(series)
        turn_off = f"set {variable(stream, 'enabled')}=false"
        if stream in copied:
            raise SettingsError(
                f"The stream {stream} cannot be turned on, because MySQL at {database.address} still has the copied "
                f"table of that name. Rename or drop its target and run `wdtsync init` again, or {turn_off}."
            )
        existing = [name for name in tables_made_by(chosen) if name.lower() in comments]
        foreign = [name for name in existing if not _is_ours(comments[name.lower()])]
        # A view has no comment. But a stream's first migration makes its tables before its views.
        if stream and 1 in chosen and foreign == existing:
            foreign += [name for name in views_made_by(chosen) if name.lower() in comments]
        if foreign and not stream:
            raise Failure(
                f"MySQL at {database.address} already has {', '.join(foreign)}, which wdtsync did not make. Choose "
                "another database or WDTSYNC_MYSQL_TABLE_PREFIX. `wdtsync compare` and `wdtsync import` then read "
                "those tables; see docs/how-to/switch.md."
            )
        if foreign:
            raise Failure(
                f"The stream {stream} needs the name {', '.join(foreign)}, which is taken in MySQL at "
                f"{database.address}. Rename what has that name, and if it is a copied table, change its "
                f"`target` to match. Then run `wdtsync init` again. Or else {turn_off}."
            )


def _is_ours(comment: str) -> bool:
    return comment.startswith(OWN_MARK) and not comment.startswith(COPY_MARK)


def _table_comments(sql: Cursor) -> dict[str, str]:
    """Returns each table's comment by its name in lower case, since many servers lower table names."""
    sql.execute("SELECT table_name, table_comment FROM information_schema.tables WHERE table_schema = DATABASE()")
    return {name.lower(): comment for name, comment in sql.fetchall()}
