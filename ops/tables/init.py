"""Makes a copied table's target, or changes it to match its source and settings. It never drops a column or row."""

from collections.abc import Iterable
from contextlib import closing

import structlog
from pymysql.cursors import Cursor

from core.errors import Failure, SettingsError
from core.mysql.database import Database, column_list, quoted, taking_zero_dates
from core.mysql.errors import Rejected
from core.mysql.upsert import literals
from core.state import cursors, streams
from core.tables import catalogue, collation
from core.tables.catalogue import STAGE_VERSION
from core.tables.layout import Layout
from core.tables.settings import TableSettings
from core.tables.types import holds
from producer.tables.planning import Plan
from producer.tables.queries import SourceTable
from producer.tables.shape import Shape
from producer.tables.small import require_small
from producer.tables.source import SourceDatabase

_LONGEST_COMMENT = 1024

log = structlog.get_logger()


def prepare(database: Database, stream: str, settings: TableSettings) -> None:
    with database.transaction() as sql:
        if stream in streams.installed(database, sql):
            raise SettingsError(
                f"[tables.{stream}] has the name of a stream that was turned on here before, and that keeps its topic "
                "and tables. Choose another name."
            )
    with closing(SourceDatabase.of(stream, settings)) as source:
        shape = source.shape_for(stream, settings)
        with database.transaction() as sql:
            entry = catalogue.entries(database, sql).get(stream)
            current = entry.layout if entry else None
            layout = Plan(stream, settings, shape).layout(current)
            collation.require_exact(sql, stream, layout)
            existing = _existing_columns(database, sql, stream, layout)
            is_made = layout == current and all(holds(existing.get(n, "none"), kind) for n, kind in layout.columns)
        others = [n for n in layout.source_names.values() if shape.columns[n].charset not in (None, "latin1")]
        if source.encoding and others:
            log.warning(
                "?charset is only for latin1 columns. These are read as declared", stream=stream, columns=others
            )
        if not is_made:
            table = SourceTable(source, shape, layout)
            table.require_unique_key()
            if layout.updated:
                table.require_stamps()
            else:
                require_small(table)
    if not is_made:
        _make(database, stream, layout, shape, existing)
    with database.transaction() as sql:
        if not layout.updated:
            columns = f"{STAGE_VERSION} BIGINT NOT NULL, {_definitions(layout, shape, layout.names)}"
            _create(database, sql, stream, catalogue.stage(database, stream), columns, [STAGE_VERSION, *layout.key])
        catalogue.enter(database, sql, stream, layout, list(shape.columns))
    next_step = {} if is_made else {"next": "the poller downloads it"}
    log.info("The table is ready", stream=stream, target=layout.target, columns=len(layout.names), **next_step)
    if left := [name for name in (current.names if current else ()) if name not in layout.names]:
        log.warning("These columns stay in the target, and are no longer updated", stream=stream, columns=left)


def _existing_columns(database: Database, sql: Cursor, stream: str, layout: Layout) -> dict[str, str]:
    """Returns the type of each of the target's columns. It is empty if there is no target yet."""
    if (comment := catalogue.comment_of(sql, layout.target)) is None:
        return {}
    where = f"[tables.{stream}]: MySQL at {database.address} already has {layout.target}"
    if not catalogue.is_ours(database, stream, comment):
        raise SettingsError(f"{where}, which wdtsync did not make for this stream. Choose another `target`.")
    sql.execute(f"SHOW COLUMNS FROM {quoted(layout.target)}")
    columns = sql.fetchall()
    if {name for name, _, _, index, *_ in columns if index == "PRI"} != set(layout.key):
        raise SettingsError(
            f"{where} with another key than {', '.join(layout.key)}. Drop it, or choose another `target`."
        )
    # MySQL's names are the same in any case.
    spelled = {name.lower(): name for name in layout.names}
    return {spelled.get(name.lower(), name): kind for name, kind, *_ in columns}


def _make(database: Database, stream: str, layout: Layout, shape: Shape, existing: dict[str, str]) -> None:
    """Creates or alters the target.

    DDL commits by itself. The layout is withdrawn first, so an init that is cut short leaves the stream stopped.
    """
    with database.transaction() as sql:
        catalogue.enter(database, sql, stream, None, list(shape.columns))
        cursors.forget(database, sql, stream, cursors.LIVE)
        sql.execute(f"DELETE FROM {database.table('sync_snapshot')} WHERE stream = %s", [stream])
    changes = [
        f"{'MODIFY' if name in existing else 'ADD'} COLUMN {_definitions(layout, shape, [name])}"
        for name, kind in layout.columns
        if not holds(existing.get(name, "none"), kind)
    ]
    try:
        with database.transaction(patient=True) as sql, taking_zero_dates(sql):
            sql.execute(f"DROP TABLE IF EXISTS {catalogue.stage(database, stream)}")
            if not existing:
                _create(
                    database, sql, stream, quoted(layout.target), _definitions(layout, shape, layout.names), layout.key
                )
            elif changes:
                sql.execute(f"ALTER TABLE {quoted(layout.target)} {', '.join(changes)}")
    except Rejected as problem:
        remedy = "Drop the changed columns there" if existing else "Choose fewer `columns`"
        raise Failure(
            f"[tables.{stream}]: cannot make {layout.target} match its source: {problem}. {remedy}, and run this again."
        ) from None


def _create(database: Database, sql: Cursor, stream: str, table: str, columns: str, key: Iterable[str]) -> None:
    sql.execute(
        f"CREATE TABLE IF NOT EXISTS {table} ({columns}, PRIMARY KEY ({column_list(key)})) ENGINE=InnoDB "
        f"DEFAULT CHARSET=utf8mb4 ROW_FORMAT=DYNAMIC COMMENT={_text(catalogue.target_comment(database, stream))}"
    )


def _definitions(layout: Layout, shape: Shape, names: Iterable[str]) -> str:
    def definition(name: str) -> str:
        kind, in_key = layout.types[name], name in layout.key
        exact = f" COLLATE {collation.EXACT}" if name in collation.text_keys(layout) else ""
        comment = _text((shape.columns[layout.source_names[name]].comment or "")[:_LONGEST_COMMENT])
        return f"{quoted(name)} {kind}{exact} {'NOT NULL' if in_key else 'NULL'} COMMENT {comment}"

    return ", ".join(map(definition, names))


def _text(text: str) -> str:
    return literals([text]).decode()
