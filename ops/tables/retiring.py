"""Forgets a copied table once it is out of the settings and its target has been dropped."""

from collections.abc import Collection

import structlog

from core.mysql.database import Database
from core.tables import catalogue

_BY_STREAM = ("sync_cursor", "sync_lease", "sync_snapshot", "sync_table_version", "sync_table")
_DELETED_AT_ONCE = {"sync_row_ledger": 50_000, "sync_row_list": 500}

log = structlog.get_logger()


def retire(database: Database, *, keep: Collection[str]) -> None:
    with database.transaction() as sql:
        retired = [
            stream
            for stream, entry in catalogue.entries(database, sql).items()
            if stream not in keep and not (entry.layout and catalogue.has_target(database, sql, stream, entry.layout))
        ]
    for stream in retired:
        _forget_versions(database, stream)
        with database.transaction() as sql:
            sql.execute(f"DROP TABLE IF EXISTS {catalogue.stage(database, stream)}")
            for table in _BY_STREAM:
                sql.execute(f"DELETE FROM {database.table(table)} WHERE stream = %s", [stream])
            # An optional stream may get this name next, and these windows say nothing about it.
            in_flight = database.table("sync_in_flight")
            sql.execute(f"DELETE FROM {in_flight} WHERE SUBSTRING_INDEX(topic, '.', -1) = %s", [stream])
        log.info("Forgot a copied table, because its target was dropped. Its Kafka topic still exists", stream=stream)


def _forget_versions(database: Database, stream: str) -> None:
    for table, most in _DELETED_AT_ONCE.items():
        deleted = most
        while deleted:
            with database.transaction() as sql:
                deleted = sql.execute(f"DELETE FROM {database.table(table)} WHERE stream = %s LIMIT {most}", [stream])
