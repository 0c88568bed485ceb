"""The last act: the history tables must hold what Kafka does, and come out of a full replay as they went in."""

from collections.abc import Iterator

from pymysql.cursors import DictCursor

from chaos.stage import Stage
from sandbox.comparison import TABLES
from sandbox.erp.contract import KINDS

_PATIENCE_SECONDS = 600
_KEYS = {f"{TABLES[kind]}{part}_history": kind.id_key for kind in KINDS for part in ("", f"_{kind.lines_key}")}


def versions_kept(sql: DictCursor) -> int:
    counts = (f"(SELECT COUNT(DISTINCT {kind.id_key}, digest) FROM {TABLES[kind]}_history)" for kind in KINDS)
    sql.execute(f"SELECT {' + '.join(counts)} AS versions")
    return int(sql.fetchall()[0]["versions"])


def ending_elsewhere(sql: DictCursor) -> int:
    """How many orders' history does not end on the version that the ledger calls the newest."""
    return sum(
        sql.execute(
            f"SELECT 1 FROM jry_wdt_sync_ledger l LEFT JOIN {TABLES[kind]}_history h ON h.{kind.id_key} = l.order_id "
            "AND h.valid_to IS NULL WHERE l.stream = %s AND NOT h.digest <=> l.digest",
            [kind.name],
        )
        for kind in KINDS
    )


def changed_by_a_replay(stage: Stage, sql: DictCursor) -> Iterator[str]:
    """Half of the orders lose their history first: they must get it back, and the others must gain nothing."""
    before = _checksums(sql)
    for table, key in _KEYS.items():
        sql.execute(f"DELETE FROM {table} WHERE {key} % 2")
    for seat in stage.replay:
        seat.run(_PATIENCE_SECONDS)
    yield from (table for table, checksum in _checksums(sql).items() if checksum != before[table])


def _checksums(sql: DictCursor) -> dict[str, int]:
    sql.execute(f"CHECKSUM TABLE {', '.join(_KEYS)}")
    return {table: row["Checksum"] for table, row in zip(_KEYS, sql.fetchall(), strict=True)}
