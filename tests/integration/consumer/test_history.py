"""Every version that was read, in the history tables."""

import itertools
import time
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from consumer.sinks.writer import Writer
from core.mysql.errors import Rejected
from core.state.marks import mark_for
from sandbox.erp.contract import stamp
from sandbox.erp.gate import SID
from schemas.streams.trades import TRADES
from tests.support.pages import run_documented
from tests.support.records import HOUR, TEN, order, trade, transfer

TABLES = ("sales_trade", "sales_trade_goods_list", "stock_transfer", "stock_transfer_details_list")
DAY = 86400


@pytest.fixture
def write(pipeline):
    writer = Writer(pipeline.database, min_transfer_status=40)
    return lambda *orders: writer.write(orders)


def versions(pipeline, trade_id=1):
    """Each one's start, end, previous status, status and lines."""
    rows = pipeline.rows(
        "SELECT CONCAT(valid_from), CONCAT(valid_to), previous_status, trade_status, (SELECT GROUP_CONCAT(rec_id) FROM"
        " @sales_trade_goods_list_history g WHERE (g.trade_id, g.valid_from, g.digest) = (h.trade_id, h.valid_from, "
        "h.digest)) FROM @sales_trade_history h WHERE trade_id = %s ORDER BY valid_from, last_seen_at",
        trade_id,
    )
    return [tuple(row.values()) for row in rows]


def everything(pipeline):
    tables = (pipeline.rows(f"SELECT * FROM @{table}_history") for table in TABLES)
    return [[row | {"last_seen_at": None} for row in rows] for rows in tables]


def test_versions_take_their_places_however_they_are_shuffled_repeated_and_batched(pipeline, write):
    ids = itertools.count(1)
    # Status, lines, second, fetch. The third is the second read again; the fourth shares its second.
    life = [(10, [1, 2], 0, 1), (30, [1], 5, 2), (30, [1], 5, 3), (55, [1], 5, 4), (55, [], 9, 5)]

    @settings(max_examples=25)
    @given(st.permutations([*life, *life[:2]]), st.integers(1, 7))
    def check(arrivals, size):
        trade_id = next(ids)
        orders = [order(trade(trade_id, lines, trade_status=s), TEN + at, fetch) for s, lines, at, fetch in arrivals]
        for start in range(0, len(orders), size):
            write(*orders[start : start + size])
        assert versions(pipeline, trade_id) == [
            (stamp(TEN), stamp(TEN + 5), None, 10, "1,2"),
            (stamp(TEN + 5), stamp(TEN + 5), 10, 30, "1"),
            (stamp(TEN + 5), stamp(TEN + 9), 30, 55, "1"),
            (stamp(TEN + 9), None, 55, 55, None),
        ]

    check()


def test_an_order_that_changes_back_within_one_second_ends_on_what_the_table_holds(pipeline, write):
    for trade_id, arrivals in enumerate(itertools.permutations([(30, 1), (55, 2), (30, 3)]), start=1):
        for status, fetch in arrivals:
            write(order(trade(trade_id, trade_status=status), TEN, fetch))
        assert [one[1:4] for one in versions(pipeline, trade_id)] == [(stamp(TEN), None, 55), (None, 55, 30)]
    assert pipeline.column("SELECT DISTINCT trade_status FROM @sales_trade") == [30]


def test_an_order_whose_modified_went_backwards_ends_on_what_the_table_holds(pipeline, write):
    first, second = order(trade(1, trade_status=30), TEN, 1), order(trade(1, trade_status=55), TEN + 9, 2)
    write(first, second, order(trade(1, trade_status=30), TEN, 3).above(second.version))
    assert [(end, status) for _, end, _, status, _ in versions(pipeline)][1:] == [(stamp(TEN + 9), 55), (None, 30)]
    assert pipeline.column("SELECT trade_status FROM @sales_trade") == [30]


def test_a_transfer_that_has_left_the_tables_stays_in_history(pipeline, write):
    write(order(transfer(1, 40)), order(transfer(1, 20), TEN + 1))
    assert pipeline.rows("SELECT 1 FROM @stock_transfer") == []
    changes = pipeline.column("SELECT to_status_en FROM @v_stock_transfer_status_change ORDER BY changed_at")
    assert changes == ["Approved", "Draft"]


def test_history_and_the_current_rows_are_written_together_or_not_at_all(pipeline, write):
    pipeline.rows("ALTER TABLE @sales_trade_goods_list_history ADD CHECK (rec_id < 5)")
    with pytest.raises(Rejected):
        write(order(trade(1, [7])))
    assert (pipeline.trade_ids(), versions(pipeline)) == (set(), [])


def test_reading_again_and_replaying_change_nothing_and_a_replay_refills_it(pipeline, erp):
    for part in range(2):
        erp.business.write_history(150, TEN + 1800 * part, TEN + 1800 * (part + 1))
        pipeline.sync()
    before = everything(pipeline)
    assert all(before)
    assert len(before[0]) > len(pipeline.trade_ids())
    pipeline.run("poller", "--window", HOUR)
    for emptied in ((), TABLES, TABLES[::2], TABLES[1::2]):
        for table in emptied:
            pipeline.rows(f"TRUNCATE @{table}_history")
        pipeline.rewind()
        pipeline.run("consumer", "--drain")
        assert everything(pipeline) == before


def test_a_replay_leaves_right_rows_alone_and_mends_any_damage(pipeline, write):
    remark = '换行\n"引号" \\ \'\0\x1a'
    orders = [order(trade(number, [1, 2], cs_remark=remark, paid="1.5", tags=["新"])) for number in range(1, 9)]
    write(*orders)
    before = [pipeline.rows(f"SELECT * FROM @{table}") for table in TABLES[:2]]
    for damage in (
        "UPDATE @sales_trade SET paid = 1.5001 WHERE trade_id = 2",
        "UPDATE @sales_trade SET buyer_message = 'NULL' WHERE trade_id = 3",
        "UPDATE @sales_trade SET trade_no = 'jy4', deleted_at = NULL WHERE trade_id = 4",
        "UPDATE @sales_trade SET deleted_at = NOW() WHERE trade_id = 5",
        "DELETE FROM @sales_trade_goods_list WHERE trade_id = 6 AND rec_id = 1",
        "INSERT INTO @sales_trade_goods_list (trade_id, rec_id, header_modified) VALUES (7, 3, NOW())",
        "UPDATE @sales_trade_goods_list SET header_modified = NOW() WHERE trade_id = 8",
    ):
        pipeline.rows(damage)
    write(*orders)
    headers, lines = (pipeline.rows(f"SELECT * FROM @{table}") for table in TABLES[:2])
    assert [new | {"synced_at": old["synced_at"]} for old, new in zip(before[0], headers, strict=True)] == before[0]
    assert (lines, [one["trade_id"] for one in headers if one in before[0]]) == (before[1], [1])


def test_a_replay_mends_the_links_and_a_trigger_on_history_may_write_to_the_current_table(pipeline, write):
    pipeline.rows("ALTER TABLE @sales_trade ADD versions INT DEFAULT 0")
    pipeline.rows(
        "CREATE TRIGGER counts AFTER INSERT ON @sales_trade_history FOR EACH ROW "
        "UPDATE @sales_trade SET versions = versions + 1"
    )
    life = [order(trade(1, trade_status=status), TEN + status) for status in (10, 30, 55)]
    for version in life:
        write(version)
    before = versions(pipeline)
    pipeline.rows("UPDATE @sales_trade_history SET previous_status = NULL, valid_to = valid_to + INTERVAL 1 DAY")
    write(*life)
    assert (versions(pipeline), pipeline.column("SELECT versions FROM @sales_trade")) == (before, [3])


def test_a_message_whose_time_is_no_time_is_refused(write):
    damaged = order(trade(1))
    with pytest.raises(Rejected):
        write(replace(damaged, header=damaged.header | {"modified": "2025-02-30 10:00:00"}))


def test_it_can_be_turned_off(pipeline):
    pipeline.publish(order(trade(1)), order(transfer(1)))
    pipeline.run("consumer", "--drain", HISTORY_ENABLED="false")
    assert (pipeline.trade_ids(), everything(pipeline)) == ({1}, [[], [], [], []])


def test_retention_deletes_only_versions_that_were_replaced_before_it_began(pipeline, write):
    now = int(time.time())
    ages = {10: 50, 30: 40, 55: 20}
    write(*(order(trade(1, [status], trade_status=status), now - age * DAY) for status, age in ages.items()))
    write(order(trade(2), now - 90 * DAY))
    write(*(order(trade(3, []), TEN + second) for second in range(1200)))  # more than one step deletes
    pipeline.run("consumer", "--drain", HISTORY_RETENTION_DAYS=30)
    write(order(trade(1, [95], trade_status=95), now))
    assert [version[2:] for version in versions(pipeline)] == [(10, 30, "30"), (30, 55, "55"), (55, 95, "95")]
    assert (len(versions(pipeline, 2)), len(versions(pipeline, 3))) == (1, 1)
    assert pipeline.column("SELECT rec_id FROM @sales_trade_goods_list_history ORDER BY 1") == [1, 30, 55, 95]


def test_retention_can_keep_each_months_last_version(pipeline, write):
    days = {10: 0, 20: 5, 30: 35, 40: 40, 55: 45}  # after the first of March
    write(*(order(trade(1, [status], trade_status=status), TEN + day * DAY) for status, day in days.items()))
    write(*(order(trade(2, trade_status=status), TEN + day * DAY) for status, day in {30: 20, 95: 33}.items()))
    write(mark_for(pipeline.database, TRADES, 2, SID, at=(TEN + 40 * DAY) * 10**6))
    pipeline.rows("INSERT INTO @sync_history_start VALUES ('trades', 'poller', %s)", stamp(TEN))
    pipeline.run("consumer", "--drain", HISTORY_RETENTION_DAYS=30, HISTORY_KEEP_MONTH_ENDS=True)
    write(order(trade(1, [95], trade_status=95), TEN + 46 * DAY))
    assert versions(pipeline) == [
        (stamp(TEN + 5 * DAY), stamp(TEN + 35 * DAY), 10, 20, "20"),
        (stamp(TEN + 45 * DAY), stamp(TEN + 46 * DAY), 40, 55, "55"),
        (stamp(TEN + 46 * DAY), None, 55, 95, "95"),
    ]
    assert [version[3] for version in versions(pipeline, 2)] == [30, 95]
    starts = pipeline.completeness()
    assert (starts["month_ends_from"], starts["history_from"]) == (TEN, TEN + 45 * DAY)
    assert run_documented(pipeline, "concepts/history", "Keep each month's last version", at="2025-03-31 23:59:59") == [
        (1, "JY1", 20, None),
        (2, "JY2", 30, None),
    ]
