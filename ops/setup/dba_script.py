"""Writes the migrations as a script for someone else to read and run: `wdtsync init --print-sql`."""

from collections.abc import Collection, Iterator

import structlog

from core.errors import SettingsError, Unavailable
from core.mysql import migrations
from core.mysql.database import Database, quoted
from core.mysql.upsert import literals
from core.settings.sections import BaseSettings
from ops.setup import users_columns
from schemas.declaration import Stream

_REFUSAL = "SELECT `Stop: these tables are from another job, or a newer wdtsync`"

log = structlog.get_logger()


def script(settings: BaseSettings, enabled: Collection[Stream] = ()) -> str:
    database, of_views = Database(settings.mysql), list[str]()
    try:
        with database.transaction() as sql:
            plan = migrations.pending_plan(database, sql, enabled)
            of_views = [] if plan else [*users_columns.statements(database, sql)]
    except migrations.WrongEdition:
        raise
    except (SettingsError, Unavailable) as failure:
        log.warning("Printing every migration, because MySQL did not say which it has", reason=str(failure))
        plan = migrations.whole_plan(database, [stream.name for stream in enabled])
    if settings.tables:
        log.warning("The targets of copied tables are left out: `wdtsync init` makes them, with rights of its own")
    if not (plan or of_views):
        return "-- The tables are up to date."
    name = quoted(database.address.database)
    statements = ["SET NAMES utf8mb4", f"CREATE DATABASE IF NOT EXISTS {name} CHARACTER SET utf8mb4", f"USE {name}"]
    tables = [table for chosen in plan.values() for table in migrations.tables_made_by(chosen)]
    statements += of_views or _stop_if(
        f"{_named(tables)} "
        f"AND (table_comment NOT LIKE '{migrations.OWN_MARK}%' OR table_comment LIKE '{migrations.COPY_MARK}%')"
    )
    for series, chosen in plan.items():
        create_log, *steps = migrations.statements(database, chosen, series)
        statements += [create_log, *_guards(database, series, chosen), *steps]
    heading = "-- Stop at the first error. It is safe to run again. Afterwards, run `wdtsync init` as usual.\n\n"
    return heading + "\n\n".join(f"{statement};" for statement in statements)


def _guards(database: Database, series: str, chosen: dict[int, str]) -> Iterator[str]:
    """Yields statements that fail if the series has gone further than these migrations, or if its names are taken."""
    if series == migrations.MAIN:
        yield from _stop_if(f"SELECT 1 FROM {database.table('sync_migration')} WHERE version > {max(chosen)}")
    elif series != migrations.VIEWS:
        log_table = database.table(migrations.SERIES_LOG)
        yield from _stop_if(f"SELECT 1 FROM {log_table} WHERE series = '{series}' AND version > {max(chosen)}")
    if stream := migrations.stream_of(series):
        copied = f"SELECT 1 FROM {database.table('sync_table')} WHERE stream = '{stream}'"
        yield from _stop_if(copied, f"SELECT `Stop: a copied table has the name {stream}`")
        if 1 in chosen:  # a view is ours only if the tables, which come first, are there too
            views, tables = _named(migrations.views_made_by(chosen)), _named(migrations.tables_made_by(chosen))
            yield from _stop_if(f"{views} AND NOT EXISTS({tables})")


def _named(names: list[str]) -> str:
    """Returns a query for the tables and views that have one of these names."""
    listed = _sql(*names, "")
    return f"SELECT 1 FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name IN ({listed})"


def _stop_if(query: str, refusal: str = _REFUSAL) -> list[str]:
    """Returns statements that fail if the query finds a row.

    Outside a procedure, SQL can fail on purpose only by preparing a statement that is wrong.
    """
    return [f"SET @guard = IF(EXISTS({query}), {_sql(refusal)}, 'DO 0')", "PREPARE guard FROM @guard"]


def _sql(*values: str) -> str:
    return literals(values).decode()
