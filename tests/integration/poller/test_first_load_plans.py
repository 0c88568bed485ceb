"""Two pollers may plan a first load differently, as when its start is given as `100d`."""

from core.state import first_load
from core.state.cursors import StreamCursor
from core.times import Window
from sandbox.erp.gate import SID
from schemas.streams.stock import STOCK
from tests.support.records import TEN


def test_a_dropped_part_that_the_earlier_poller_saves_again_is_still_a_part(migrated_pipeline):
    database = migrated_pipeline.database

    def plan(start):
        with database.transaction() as sql:
            first_load.plan(database, sql, STOCK, Window(start, TEN))
            return first_load.saved(database, sql, STOCK.name)

    [earlier] = plan(TEN - 100)
    cursor = StreamCursor(database, SID, STOCK.name, earlier.name, since=earlier.range.start, kind=first_load.KIND)
    [later] = plan(TEN - 90)
    cursor.save()
    with database.transaction() as sql:
        assert first_load.saved(database, sql, STOCK.name) == [later, earlier]
        assert not first_load.progress(database, sql, STOCK.name).is_read
    assert plan(TEN - 90) == [later]
