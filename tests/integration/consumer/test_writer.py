"""Versions, lines and the transfer guard, written straight to MySQL."""

import itertools
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from consumer.sinks.writer import Writer
from core.errors import Failure, SettingsError
from core.mysql.database import Database
from core.mysql.errors import Rejected
from core.mysql.upsert import literals, upsert
from tests.support.records import TEN, order, trade, transfer


@pytest.fixture
def write(pipeline):
    writer = Writer(pipeline.database, min_transfer_status=40)
    return lambda *orders: writer.write(orders)


def lines_of(pipeline, trade_id=1):
    return pipeline.column("SELECT rec_id FROM @sales_trade_goods_list WHERE trade_id = %s ORDER BY 1", trade_id)


def test_an_older_version_never_wins(pipeline, write):
    ids = itertools.count(1)
    for older, newer in [((TEN, 9), (TEN + 1, 5)), ((TEN, 5), (TEN, 9))]:
        for batches in (["on"], ["no"], ["o", "n"], ["n", "o"], ["n", "o", "o"]):
            trade_id = next(ids)
            versions = {
                "o": order(trade(trade_id, [1, 2], cs_remark="old"), *older),
                "n": order(trade(trade_id, [3], cs_remark="new"), *newer),
            }
            for batch in batches:
                write(*map(versions.get, batch))
            assert pipeline.column("SELECT cs_remark FROM @sales_trade WHERE trade_id = %s", trade_id) == ["new"]
            assert lines_of(pipeline, trade_id) == [3]


def test_three_lines_become_two_then_none(pipeline, write):
    write(order(trade(2, [1, 2, 3])))
    for second, lines in enumerate([[1, 2, 3], [1, 3], []]):
        write(order(trade(1, lines), TEN + second))
        assert lines_of(pipeline) == lines
    assert pipeline.trade_ids() == {1, 2}
    assert lines_of(pipeline, 2) == [1, 2, 3]


def test_a_line_may_move_to_another_order_in_either_sequence(pipeline, write):
    write(order(trade(1, [1, 2])))
    write(order(trade(2, [2]), TEN + 1))
    write(order(trade(1, [1]), TEN + 1))
    assert (lines_of(pipeline, 1), lines_of(pipeline, 2)) == ([1], [2])


def test_a_value_that_the_erp_cleared_is_cleared(pipeline, write):
    write(order(trade(1, cs_remark="急", unknown="x")))
    write(order(trade(1, cs_remark=""), TEN + 1))
    assert pipeline.rows("SELECT cs_remark, extra FROM @sales_trade") == [{"cs_remark": None, "extra": None}]


def test_a_transfer_is_in_the_tables_when_approved_or_cancelled(pipeline, write):
    for second, (status, shown) in enumerate([(30, 0), (40, 1), (20, 0), (90, 1), (10, 1)]):
        write(order(transfer(1, status, lines=[1, 2]), TEN + second))
        assert pipeline.column("SELECT status FROM @stock_transfer") == [status] * shown
        assert len(pipeline.rows("SELECT 1 FROM @stock_transfer_details_list")) == 2 * shown


def test_a_late_approval_does_not_bring_back_a_transfer_sent_back_to_editing(pipeline, write):
    write(order(transfer(1, 20), TEN + 1))
    write(order(transfer(1, 40), TEN))
    assert pipeline.rows("SELECT 1 FROM @stock_transfer") == []


def test_an_equal_version_mends_damaged_rows_and_keeps_users_own_columns(pipeline, write):
    version = order(trade(1, [1, 2], paid="9.9000"))
    write(version)
    pipeline.rows("ALTER TABLE @sales_trade ADD checked_by VARCHAR(9)")
    pipeline.rows("UPDATE @sales_trade SET paid = 0, checked_by = '财务'")
    pipeline.rows("UPDATE @sales_trade_goods_list SET rec_id = 7 WHERE rec_id = 2")
    write(version)
    assert pipeline.column("SELECT CONCAT(paid, checked_by) FROM @sales_trade") == ["9.9000财务"]
    assert lines_of(pipeline) == [1, 2]


def test_a_batch_that_fails_on_a_line_leaves_no_header_and_no_version(pipeline, write):
    pipeline.rows("ALTER TABLE @sales_trade_goods_list ADD CHECK (rec_id <> 13)")
    with pytest.raises(Rejected):
        write(order(trade(1)), order(trade(2, [13])))
    assert pipeline.trade_ids() == set()
    assert pipeline.rows("SELECT 1 FROM @sync_ledger") == []


@pytest.mark.parametrize(
    "column",
    [
        "DECIMAL(19,4) AS (1 / goods_count)",
        "DATE AS (STR_TO_DATE(buyer_message, '%Y'))",
        "BIGINT AS (trade_id + 9223372036854775807)",
        "JSON AS (JSON_EXTRACT(buyer_message, '$'))",
    ],
)
def test_a_value_that_breaks_a_users_column_is_rejected_without_being_quoted(pipeline, write, column):
    pipeline.rows(f"ALTER TABLE @sales_trade ADD own {column} STORED")
    with pytest.raises(Rejected) as raised:
        write(order(trade(1, goods_count="0", buyer_message="张三")))
    assert "张三" not in str(raised.value)


def test_a_second_account_is_refused(pipeline, write):
    write(order(trade(1)))
    with pytest.raises(SettingsError, match="WDTSYNC_ERP_SID"):
        write(order(trade(2), sid="other"))
    assert pipeline.trade_ids() == {1}


def test_a_reader_never_sees_a_header_without_its_lines_while_writers_overlap(pipeline):
    def version(trade_id, number):
        lines = [{"rec_id": number * 10 + line, "num": number} for line in range(number % 3 + 1)]
        return order(trade(trade_id, lines, version_id=number, goods_type_count=len(lines)), TEN + number)

    def write_all(seed):
        rng, writer = random.Random(seed), Writer(Database(pipeline.settings.mysql), 40)
        for number in range(1, 41):
            writer.write([version(trade_id, number) for trade_id in rng.sample(range(1, 21), 20)])

    seen = {}
    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(write_all, seed) for seed in (1, 2)]
        while not all(writer.done() for writer in writers):
            for row in pipeline.rows(
                "SELECT trade_id, version_id, goods_type_count, COUNT(rec_id) AS found, SUM(num <> version_id) AS old "
                "FROM @sales_trade LEFT JOIN @sales_trade_goods_list USING (trade_id) GROUP BY trade_id"
            ):
                assert (row["found"], row["old"]) == (row["goods_type_count"], 0)
                assert row["version_id"] >= seen.get(row["trade_id"], 0)
                seen[row["trade_id"]] = row["version_id"]
    assert [writer.exception() for writer in writers] == [None, None]
    assert seen
    assert set(pipeline.column("SELECT version_id FROM @sales_trade")) == {40}


STATES = st.dictionaries(
    st.tuples(st.sampled_from(["trade", "transfer"]), st.integers(1, 3), st.integers(0, 3), st.integers(0, 2)),
    st.tuples(st.sampled_from([10, 20, 40, 90]), st.frozensets(st.integers(1, 4))),
    min_size=1,
    max_size=15,
)


@given(states=STATES, rng=st.randoms(use_true_random=False))
def test_shuffled_repeated_and_split_batches_end_at_each_orders_newest_version(pipeline, write, states, rng):
    tables = {"trade": ("sales_trade", "goods_list"), "transfer": ("stock_transfer", "details_list")}
    with pipeline.database.transaction() as sql:
        for table in ["sync_ledger", *(name for h, lines in tables.values() for name in (h, f"{h}_{lines}"))]:
            sql.execute(f"DELETE FROM jry_wdt_{table}")
    messages = [
        order(trade(n, lines, trade_status=status) if kind == "trade" else transfer(n, status, lines), TEN + s, fetched)
        for (kind, n, s, fetched), (status, lines) in states.items()
    ]
    messages += rng.choices(messages, k=rng.randint(0, 10))
    rng.shuffle(messages)
    while messages:
        size = rng.randint(1, len(messages))
        write(*messages[:size])
        del messages[:size]

    newest = {(kind, n): states[kind, n, *version] for kind, n, *version in sorted(states)}
    expected = {key: state for key, state in newest.items() if key[0] == "trade" or state[0] != 20}
    stored = {}
    for kind, (table, lines) in tables.items():
        line_rows = pipeline.rows(f"SELECT {kind}_id AS id, rec_id FROM @{table}_{lines}")
        for row in pipeline.rows(f"SELECT * FROM @{table}"):
            own = {line["rec_id"] for line in line_rows if line["id"] == row[f"{kind}_id"]}
            stored[kind, row[f"{kind}_id"]] = (row.get("status") or row["trade_status"], own)
        assert all((kind, line["id"]) in stored for line in line_rows)
    assert stored == expected


def test_text_stays_text_on_a_server_that_has_no_backslash_escapes(pipeline):
    remark = "\\'); DROP TABLE x; -- %s \0 \\"
    pipeline.rows("SET GLOBAL sql_mode = 'NO_BACKSLASH_ESCAPES'")
    try:
        pipeline.database.close()
        Writer(pipeline.database, 40).write([order(trade(1, cs_remark=remark))])
    finally:
        pipeline.rows("SET GLOBAL sql_mode = DEFAULT")
    assert pipeline.column("SELECT cs_remark FROM @sales_trade") == [remark]

    with pipeline.database.transaction() as sql:
        sql.execute("SET sql_mode = 'NO_BACKSLASH_ESCAPES'")
        with pytest.raises(Failure, match="NO_BACKSLASH_ESCAPES"):
            upsert(sql, "jry_wdt_shop", ["shop_no"], [literals([remark])], ["shop_no = shop_no"])
