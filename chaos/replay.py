"""Checks at the end of a run that the history tables hold what Kafka does, and that a full replay changes nothing."""

from collections.abc import Collection, Iterator

from pymysql.cursors import DictCursor

from chaos.checker import marked
from chaos.stage import Stage
from chaos.topics import Version
from sandbox.comparison import TABLES, lines_table
from sandbox.erp.contract import Kind

_PATIENCE_SECONDS = 600


def versions_kept(sql: DictCursor, kinds: Collection[Kind]) -> set[Version]:
    kept = set()
    for kind in kinds:
        sql.execute(f"SELECT {kind.id_key} AS id, digest FROM {TABLES[kind]}_history")
        kept |= {Version(kind.name, row["id"], row["digest"]) for row in sql.fetchall()}
    return kept


def ending_elsewhere(sql: DictCursor, kinds: Collection[Kind]) -> int:
    """Counts the unmarked orders whose history does not end on the version that the ledger calls the newest."""
    return sum(
        sql.execute(
            f"SELECT 1 FROM jry_wdt_sync_ledger l LEFT JOIN {TABLES[kind]}_history h ON h.{kind.id_key} = l.order_id "
            f"AND h.valid_to IS NULL LEFT JOIN {TABLES[kind]} t ON t.{kind.id_key} = l.order_id "
            "WHERE l.stream = %s AND NOT h.digest <=> l.digest AND t.deleted_at IS NULL",
            [kind.name],
        )
        for kind in kinds
    )


def not_closed(sql: DictCursor, kinds: Collection[Kind]) -> int:
    """Counts the marked orders whose history does not end at their `deleted_at`."""
    return sum(
        sql.execute(
            f"SELECT 1 FROM {TABLES[kind]} t LEFT JOIN {TABLES[kind]}_history h USING ({kind.id_key}) "
            f"WHERE t.deleted_at IS NOT NULL GROUP BY {kind.id_key} HAVING COUNT(valid_to) < COUNT(*) "
            "OR MAX(valid_to) <> GREATEST(MAX(valid_from), MAX(t.deleted_at))"
        )
        for kind in kinds
    )


def changed_by_a_replay(
    stage: Stage, sql: DictCursor, intact: Collection[tuple[str, int]], skipped: set[Version]
) -> Iterator[str]:
    """Replays everything, and yields what changed.

    Half of the intact orders lose their history first. They must get it back, and the others must gain nothing.
    The marked ones among those also lose their header and their place in the ledger, so only Kafka has their marks.
    The `skipped` versions must arrive, so the history of their orders is not compared.
    """
    kinds = stage.plan.versioned
    histories = {
        f"{table}_history": kind
        for kind in kinds
        for table in (TABLES[kind], *(lines_table(kind, lines) for lines in kind.line_lists))
    }

    def checksums() -> dict[str, int]:
        for table, kind in histories.items():
            if ids := [one.order_id for one in skipped if one.stream == kind.name]:
                sql.execute(f"DELETE FROM {table} WHERE {kind.id_key} IN %s", [ids])
        return _checksums(sql, histories)

    before, marks = checksums(), marked(sql, kinds)
    for kind, order_id in (key for key in marks if key.id % 2 and (key.kind.name, key.id) in intact):
        sql.execute(f"DELETE FROM {TABLES[kind]} WHERE {kind.id_key} = %s", [order_id])
        sql.execute("DELETE FROM jry_wdt_sync_ledger WHERE stream = %s AND order_id = %s", [kind.name, order_id])
    for table, kind in histories.items():
        if ids := [order_id for stream, order_id in intact if stream == kind.name and order_id % 2]:
            sql.execute(f"DELETE FROM {table} WHERE {kind.id_key} IN %s", [ids])
    for slot in stage.replay:
        slot.run(_PATIENCE_SECONDS)
    if skipped - versions_kept(sql, kinds):
        yield "too little: a skipped version is still missing"
    yield from (table for table, checksum in checksums().items() if checksum != before[table])
    if marked(sql, kinds) != marks:
        yield "the marks of deletion"


def _checksums(sql: DictCursor, tables: Collection[str]) -> dict[str, int]:
    sql.execute(f"CHECKSUM TABLE {', '.join(tables)}")
    return {table: row["Checksum"] for table, row in zip(tables, sql.fetchall(), strict=True)}
