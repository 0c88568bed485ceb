"""A user's unique index never lets one row overwrite another."""

import pytest

from consumer.sinks.writer import Writer
from core.model.listings import Listing
from core.mysql.errors import Rejected
from core.state import directories
from schemas.streams import DIRECTORIES
from tests.support.pipeline import wait_until
from tests.support.records import TEN, order, place, trade


def test_an_order_that_collides_is_refused_whole_and_the_index_is_named(pipeline):
    def split(trade_id, at=TEN, shared="张三"):
        return order(trade(trade_id, [{"rec_id": "1", "src_tid": shared}], src_tids=shared), at)

    write = Writer(pipeline.database, 40).write
    write([split(1), split(2, shared="other")])
    tables = [f"sales_trade{lines}{history}" for lines in ("", "_goods_list") for history in ("", "_history")]
    before = [pipeline.rows(f"SELECT * FROM @{table}") for table in tables]
    for table in tables:
        pipeline.rows(f"ALTER TABLE @{table} ADD UNIQUE mine ({'src_tid' if 'goods' in table else 'src_tids(64)'})")
        new_order, edit, both_new = [split(3)], [split(2, TEN + 1)], [split(4, shared="x"), split(5, shared="x")]
        for batch in (new_order, edit, both_new):
            with pytest.raises(Rejected, match=rf"unique index jry_wdt_{table}\.mine") as raised:
                write([split(1), *batch])
            assert "张三" not in str(raised.value)
        pipeline.rows(f"ALTER TABLE @{table} DROP INDEX mine")
    assert [pipeline.rows(f"SELECT * FROM @{table}") for table in tables] == before


def test_a_shop_does_not_take_anothers_row(pipeline):
    shops = DIRECTORIES["shops"]
    pipeline.rows("ALTER TABLE @shop ADD UNIQUE mine (shop_name)")
    listings = [Listing(shops, "sid", 1, {"shop_no": code, "shop_name": "旗舰店"}) for code in "AB"]
    with pytest.raises(Rejected, match="mine"), pipeline.database.transaction() as sql:
        directories.store(pipeline.database, sql, shops, listings)


def test_a_collision_holds_back_the_claim_until_the_index_is_gone(pipeline, erp, since):
    consumer = pipeline.start("consumer")
    pipeline.publish(order(trade(9)))
    wait_until(pipeline.trade_ids)
    pipeline.rows("ALTER TABLE @sales_trade ADD UNIQUE mine (src_tids(64))")
    for trade_id, shared in enumerate("aab", 1):
        place(erp, trade(trade_id, src_tids=shared), since + 100)
    pipeline.catch_up(since)
    consumer.terminate()
    pipeline.finish(consumer)

    [letter] = pipeline.open_letters()
    assert "mine" in letter["reason"]
    assert pipeline.trade_ids() in ({1, 3, 9}, {2, 3, 9})
    assert set(pipeline.column("SELECT trade_id FROM @sales_trade_goods_list")) == pipeline.trade_ids()
    assert pipeline.completeness()["complete_through"] is None
    pipeline.rows("ALTER TABLE @sales_trade DROP INDEX mine")
    pipeline.run("wdtsync", "dlq", "retry", letter["id"])
    assert pipeline.trade_ids() == {1, 2, 3, 9}
    assert pipeline.completeness()["complete_through"] > since + 100


def test_a_copied_row_does_not_take_anothers_place(mysql_source):
    source, pipeline = mysql_source, mysql_source.pipeline
    source.goods(2)
    source.units(1)
    source.download()
    for table in ("goods", "units"):
        pipeline.rows(f"ALTER TABLE {table} ADD UNIQUE mine (name)")
    source.run("INSERT INTO goods VALUES (3, '商品1', 1, NOW()), (4, 'd', 1, NOW())")
    source.run("INSERT INTO units VALUES (2, 'first')")
    source.sync()
    assert pipeline.column("SELECT id FROM goods ORDER BY 1") == [1, 2, 4]
    assert pipeline.column("SELECT id FROM units") == [1]
    letters = pipeline.open_letters()
    assert {letter["stream"] for letter in letters if "mine" in letter["reason"]} == {"goods", "units"}
    assert [pipeline.completeness(table)["complete_through"] for table in ("goods", "units")] == [None, None]

    for table in ("goods", "units"):
        pipeline.rows(f"ALTER TABLE {table} DROP INDEX mine")
    pipeline.run("wdtsync", "dlq", "retry", *(letter["id"] for letter in letters))
    assert source.is_copied()
    assert source.is_copied("units", "id, name")
