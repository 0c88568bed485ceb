"""Makes the views that span all accounts. They are in the first account's database, under the top-level prefix."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, suppress
from typing import NamedTuple

import pymysql
import structlog

from core.current_account import DEFAULT, chosen
from core.errors import Failure
from core.mysql import migrations
from core.mysql.database import Database, quoted
from core.runtime.accounts import Account, all_accounts, in_turn
from core.settings.accounts import account_values
from core.settings.loader import turned_on, validate
from core.settings.sections import BaseSettings, MysqlSettings
from core.settings.sources import variable
from core.state import streams
from ops.setup import users_columns
from schemas.editions import EDITIONS
from schemas.streams import ALWAYS_INSTALLED
from schemas.views.group import Member, group_views

log = structlog.get_logger()


class _Tables(NamedTuple):
    mysql: MysqlSettings
    installed: Collection[str]
    added: Mapping[str, users_columns.Columns]


def create() -> None:
    """Brings the views up to date if there are several accounts. Work on one account does not fail for the others."""
    try:
        _create()
    except Failure as failure:
        if not chosen():
            raise
        log.warning("The views that span the accounts may be out of date", reason=str(failure))


def _create() -> None:
    if not (plan := _plan(with_enabled=False)):
        return
    database, migration = plan
    with closing(database), database.transaction(patient=True) as sql:
        [version] = migration
        done = f"SELECT 1 FROM {database.table(migrations.SERIES_LOG)} WHERE series = %s AND version = %s"
        if sql.execute(done, [migrations.GROUP_VIEWS, version]):
            return
        try:
            for statement in migrations.statements(database, migration, migrations.GROUP_VIEWS):
                sql.execute(statement)
        except pymysql.Error as error:
            raise Failure(
                f"MySQL at {database.address} did not make the views that span the accounts: {error.args[-1]}. Check "
                "that every account has its tables, or have a DBA run what `--print-sql` prints."
            ) from None
    log.info("The views that span the accounts are up to date", database=str(database.address))


def script() -> Iterator[str]:
    """Yields the same as statements for someone else to run."""
    if plan := _plan(with_enabled=True):
        yield f"USE {quoted(plan[0].address.database)}"
        yield from migrations.statements(*plan, migrations.GROUP_VIEWS)


def _plan(*, with_enabled: bool) -> tuple[Database, dict[int, str]] | None:
    if (accounts := all_accounts()) == [None]:
        return None
    servers = in_turn(accounts, lambda: validate(BaseSettings, account_values()).mysql)
    first = servers[accounts[0]]
    prefix = str(account_values(DEFAULT).get(variable("mysql", "table_prefix"), "jry_wdt_")).strip()
    if apart := [name for name, one in servers.items() if _server(one) != _server(first)]:
        log.warning("No view can span the accounts, because some are on another MySQL server", accounts=apart)
        # Views from before would go on answering without those accounts.
        names = group_views([Member("", edition, edition.declarations, "") for edition in EDITIONS.values()])
        return Database(first), {0: f"DROP VIEW IF EXISTS {', '.join(quoted(prefix + name) for name in names)};\n"}
    tables = in_turn(accounts, lambda: _tables(with_enabled=with_enabled))
    selects = group_views([*_members(tables, first)])
    # MySQL expands `*` only once, so the views must be made again when those under them change.
    under = [migrations.whole_plan(Database(one.mysql), one.installed) for one in tables.values()]
    return Database(first), migrations.as_migration(selects, prefix, depends_on=repr(under))


def _tables(*, with_enabled: bool) -> _Tables:
    values = account_values()
    mysql = validate(BaseSettings, values).mysql
    names = {*ALWAYS_INSTALLED, *(one.name for one in turned_on(values) if with_enabled)}
    added = {}
    # A script may be printed before there is any table.
    tolerated = [Failure] if with_enabled else []
    with suppress(*tolerated), closing(Database(mysql)) as database, database.transaction() as sql:
        names |= streams.installed(database, sql).keys()
        added = users_columns.find(database, sql)
    return _Tables(mysql, [name for name in mysql.edition.declarations if name in names], added)


def _members(tables: Mapping[Account, _Tables], first: MysqlSettings) -> Iterator[Member]:
    collations = defaultdict[tuple[str, str], set[str | None]](set)
    for table, columns in (pair for one in tables.values() for pair in one.added.items()):
        for name, collation in columns.items():
            collations[table, name.lower()].add(collation)
    if unlike := [f"{table}.{name}" for (table, name), found in collations.items() if len(found - {None}) > 1]:
        log.warning("The views that span the accounts leave out your columns whose collations differ", columns=unlike)
    for account, (mysql, installed, own) in tables.items():
        added = {
            table: [one for one in columns if f"{table}.{one.lower()}" not in unlike] for table, columns in own.items()
        }
        database = "" if mysql.url.database == first.url.database else f"{quoted(mysql.url.database)}."
        yield Member(str(account), mysql.edition, installed, f"{database}`{mysql.table_prefix}", added)


def _server(mysql: MysqlSettings) -> tuple[str, int]:
    return mysql.url.host.lower(), mysql.url.port
