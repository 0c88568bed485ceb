"""A cursor that an earlier release made gets its kind, and `sync_status` lists the streams of `sync_stream`."""

import pytest

from core.mysql import migrations
from core.state import cursors, streams
from core.state.cursors import BACKFILL, CursorKind, StreamCursor
from sandbox.erp.contract import stamp

KINDS = {
    "live": ("live", 0),
    "sweep": ("sweep", 0),
    "backfill 2h/now": ("backfill", 1),
    "backfill 2h/now no-archive": ("backfill", 0),
    "backfill by verify 2026-01-01 00:00:00": ("backfill", 1),
    "recover 1f": ("recover", 0),
    "backfill": ("other", 0),
    "backfilling now": ("other", 0),
    "live too": ("other", 0),
}
LONG_AGO = 1_700_000_000


def insert_as_released(pipeline, name, start, end):
    pipeline.rows(
        "INSERT INTO @sync_cursor (stream, name, read_from, read_through, caught_up_through, caught_up_at, "
        "vouched_through, moved_at) VALUES ('trades', %s, %s, %s, %s, %s, %s, %s)",
        name,
        stamp(start),
        *[stamp(end)] * 5,
    )


def kinds(pipeline):
    rows = pipeline.rows("SELECT name, kind, with_archive FROM @sync_cursor")
    return {row["name"]: (row["kind"], row["with_archive"]) for row in rows}


def migrate_again(pipeline):
    pipeline.rows("DELETE FROM @sync_migration WHERE version >= 12")
    assert 12 in migrations.migrate(pipeline.database)


def open_a_cursor(pipeline):
    StreamCursor(pipeline.database, "sid", "trades", "live", since=None)


@pytest.mark.parametrize("fill", [migrate_again, open_a_cursor, lambda pipeline: pipeline.initialise()])
def test_rows_without_a_kind_get_one_and_do_not_seem_to_have_moved(pipeline, fill):
    for name in KINDS:
        insert_as_released(pipeline, name, LONG_AGO - 9, LONG_AGO)
    fill(pipeline)
    assert kinds(pipeline) == KINDS
    assert pipeline.column("SELECT DISTINCT CONCAT(moved_at) FROM @sync_cursor") == [stamp(LONG_AGO)]


def test_a_cursor_that_is_given_no_kind_takes_it_from_its_name(pipeline, since):
    for name in KINDS:
        StreamCursor(pipeline.database, "sid", "trades", name, since=since)
    StreamCursor(pipeline.database, "sid", "trades", "March", since=since, kind=CursorKind(BACKFILL))
    assert kinds(pipeline) == KINDS | {"March": ("backfill", 0)}


def test_only_the_kind_makes_a_cursor_count_as_a_backfill(pipeline, since):
    for name in ("live", "sweep"):
        insert_as_released(pipeline, name, since, since + 60)
    insert_as_released(pipeline, "backfill 1h/now", since - 3600, since + 60)
    pipeline.rows(
        "INSERT INTO @sync_in_flight (topic, partition_no, first_offset, last_offset, name, window_start, window_end, "
        "vouched_before) VALUES (%s, 0, 0, 0, 'backfill 1h/now', %s, %s, %s)",
        "other.trades",
        *map(stamp, (since + 30, since + 60, since)),
    )

    def claimed():
        found = pipeline.completeness()
        return found["complete_from"], found["complete_through"], len(cursors.ranges_read(pipeline.database, "trades"))

    assert claimed() == (since, since + 29, 1)
    open_a_cursor(pipeline)
    assert claimed() == (since - 3600, since + 60, 2)


def test_the_status_view_lists_the_enabled_streams_and_init_turns_none_back_on(pipeline):
    assert pipeline.column("SELECT stream FROM @sync_status") == ["trades", "transfers"]
    with pipeline.database.transaction() as sql:
        streams.set_enabled(pipeline.database, sql, {"transfers": False, "refunds": True})
        streams.add_missing(pipeline.database, sql, {"trades": False, "stock": False})
    pipeline.initialise()
    assert pipeline.column("SELECT stream FROM @sync_status ORDER BY 1") == ["refunds", "trades"]
