"""Writes the migrations as a script for someone else to read and run: `wdtsync init --print-sql`."""

import structlog

from core.errors import SettingsError, Unavailable
from core.mysql import migrations
from core.mysql.database import Database, quoted
from core.mysql.upsert import literals
from core.settings.sections import BaseSettings

_REFUSAL = "SELECT `Stop: these tables are from another job, or a newer wdtsync`"

log = structlog.get_logger()


def script(settings: BaseSettings) -> str:
    database = Database(settings.mysql)
    try:
        with database.transaction() as sql:
            pending = migrations.pending(database, sql)
    except (SettingsError, Unavailable) as failure:
        log.warning("Printing every migration, because MySQL did not say which it has", reason=str(failure))
        pending = migrations.scripts(database)
    if settings.tables:
        log.warning("The targets of copied tables are left out: `wdtsync init` makes them, with rights of its own")
    if not pending:
        return "-- The tables are up to date."
    name = quoted(database.address.database)
    statements = ["SET NAMES utf8mb4", f"CREATE DATABASE IF NOT EXISTS {name} CHARACTER SET utf8mb4", f"USE {name}"]
    foreign = (
        "SELECT 1 FROM information_schema.tables WHERE table_schema = DATABASE() "
        f"AND table_name IN ({_sql(*migrations.tables_made_by(pending), '')}) "
        f"AND table_comment NOT LIKE '{migrations.OWN_MARK}%'"
    )
    newer = f"SELECT 1 FROM {database.table('sync_migration')} WHERE version > {max(pending)}"
    create_log, *steps = migrations.statements(database, pending)
    statements += [*_stop_if(foreign), create_log, *_stop_if(newer), *steps]
    heading = "-- Stop at the first error. It is safe to run again. Afterwards, run `wdtsync init` as usual.\n\n"
    return heading + "\n\n".join(f"{statement};" for statement in statements)


def _stop_if(query: str) -> list[str]:
    """Returns statements that fail if the query finds a row.

    Outside a procedure, SQL can fail on purpose only by preparing a statement that is wrong.
    """
    return [f"SET @guard = IF(EXISTS({query}), {_sql(_REFUSAL)}, 'DO 0')", "PREPARE guard FROM @guard"]


def _sql(*values: str) -> str:
    return literals(values).decode()
