"""That tables which a released version made are taken over whole."""

from unittest.mock import patch

from consumer.writer import Writer
from core import migrations
from core.cursors import LIVE, Cursor
from core.in_flight import Published
from sandbox.erp.gate import SID
from tests.records import HOUR, order, trade


def test_tables_from_before_copied_tables_keep_their_orders_cursor_and_claim(mysql_source):
    pipeline, pending = mysql_source.pipeline, migrations._pending
    with patch.object(migrations, "_pending", lambda *given: {n: s for n, s in pending(*given).items() if n <= 6}):
        migrations.migrate(pipeline.database)
    Writer(pipeline.database, 40).write([order(trade(1))])
    cursor = Cursor(pipeline.database, SID, "trades", LIVE, since=HOUR.start)
    cursor.advance(Published(HOUR, 1, [], {}))
    cursor.save()
    before = pipeline.completeness()
    assert "wdtsync init" in pipeline.run("consumer", "--drain", status=1).output

    mysql_source.units(2)
    mysql_source.download()
    assert (pipeline.trade_ids(), pipeline.cursor(), pipeline.completeness()) == ({1}, HOUR.end, before)
    assert mysql_source.is_copied("units", "id, name")
