"""The quick ways into MySQL store what an upsert would, and refuse what it would refuse."""

import json
import re
from collections import Counter

import pymysql
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from consumer.sinks.writer import Writer
from core.errors import Failure, Unavailable
from core.mysql import shortcuts
from core.mysql.connection import BoundedCursor, Connection
from core.mysql.errors import Rejected
from schemas.streams.trades import TRADES
from tests.support.records import TEN, order, trade

MANY = range(1, 13)  # enough for a load
AWKWARD = [
    "NULL",
    "\\N",
    "\\",
    "'",
    "''",
    "a','b",
    ",",
    "'),ROW('",
    "a\n'b\r\n",
    "\0\x1a\t",
    "\1\2",
    "😀 ",
    "%s",
    "None",
    '"',
]
TEXTS = st.one_of(st.none(), st.sampled_from(AWKWARD), st.text(max_size=20))


@pytest.fixture
def write(pipeline):
    return Writer(pipeline.database, 0).write


@pytest.fixture
def sent(monkeypatch):
    """The statements that MySQL has carried out on the two current tables of orders."""
    statements, execute, load = [], BoundedCursor.execute, Connection.load

    def noting(method):
        def call(self, statement, *more):
            result = method(self, statement, *more)
            text = statement if isinstance(statement, str) else statement.decode()
            if "_sales_trade" in text and "_history" not in text and not text.startswith("SELECT"):
                statements.append(text)
            return result

        return call

    monkeypatch.setattr(BoundedCursor, "execute", noting(execute))
    monkeypatch.setattr(Connection, "load", noting(load))
    return statements


def kinds(statements):
    return Counter(statement.split()[0] for statement in statements)


def many(at=TEN, **of_the_fifth):
    return [order(trade(number, **of_the_fifth if number == 5 else {}), at) for number in MANY]


def test_any_text_is_loaded_and_updated_exactly(pipeline, write, sent):
    def orders(texts, at):
        return [
            order(trade(number, [{"rec_id": "1", "remark": text}], cs_remark=text, unknown=text), at)
            for number, text in zip(MANY, texts, strict=True)
        ]

    @given(*[st.lists(TEXTS, min_size=len(MANY), max_size=len(MANY))] * 2)
    @example(AWKWARD[:12], [None, *AWKWARD[4:]])
    @example(AWKWARD[3:], [None] * 12)
    @example(AWKWARD[:2:-1], AWKWARD[:12])
    @example([None, *AWKWARD[:11]], [None] * 12)
    def check(first, second):
        for table in ("sales_trade", "sales_trade_goods_list"):
            pipeline.rows(f"DELETE FROM @{table}")
            pipeline.rows(f"DELETE FROM @{table}_history")
        pipeline.rows("DELETE FROM @sync_ledger")
        sent.clear()
        for step, texts in enumerate([first, second]):
            write(orders(texts, TEN + step))
            rows = pipeline.rows("SELECT cs_remark, extra FROM @sales_trade ORDER BY trade_id")
            remarks = pipeline.column("SELECT remark FROM @sales_trade_goods_list ORDER BY trade_id")
            assert [row["cs_remark"] for row in rows] == remarks == [text or None for text in texts]
            assert [json.loads(row["extra"]) for row in rows] == [{"unknown": text} for text in texts]
        assert kinds(sent) == {"INSERT": 2, "LOAD": 2, "UPDATE": 2}

    check()


def test_an_update_sends_only_the_columns_that_differ(pipeline, write, sent):
    write([order(trade(1, [1, 2], paid="1", cs_remark="stays")), order(trade(2, buyer_message="goes"))])
    sent.clear()
    write([order(trade(1, [1, 2], paid="2.5", cs_remark="stays"), TEN + 1), order(trade(2), TEN + 1)])
    assert [set(re.findall(r"t\.`(\w+)` = v", one.partition(" SET ")[2])) for one in sent] == [
        {"paid", "buyer_message", "modified"},
        {"header_modified"},
    ]
    assert pipeline.column("SELECT CONCAT_WS(' ', paid, cs_remark, buyer_message) FROM @sales_trade") == [
        "2.5000 stays",
        "",
    ]


def test_an_update_of_every_column_to_its_largest_value_equals_an_insert(pipeline, write, sent):
    def largest(columns):
        values = {"int": -(2**31), "bigint": 2**63 - 1, "datetime": "9999-12-31 23:59:59", "mediumtext": "长" * 30_000}
        for name, kind in columns.items():
            sizes = [*map(int, re.findall(r"\d+", kind))]
            if kind.startswith("varchar"):
                yield name, "😀" * sizes[0]
            elif kind.startswith("decimal"):
                yield name, f"-{'9' * (sizes[0] - sizes[1])}.{'9' * sizes[1]}"
            elif kind in values and name not in ("trade_id", "rec_id"):
                yield name, values[kind]

    def full(number):
        header = {
            name: value for name, value in largest(TRADES.header_columns) if TRADES.header_columns[name] != "mediumtext"
        }
        line = dict(largest(TRADES.lines[0].columns), rec_id="1")
        return order(trade(number, [line], **header, cs_remark="长" * 30_000), TEN + 1)

    write([order(trade(1)), order(trade(2))])
    sent.clear()
    write([order(trade(1), TEN + 1), full(2), full(3)])  # the first row of the update has only NULLs
    assert kinds(sent) == {"UPDATE": 2, "INSERT": 2}
    for table in ("sales_trade", "sales_trade_goods_list"):
        rows = pipeline.rows(f"SELECT * FROM @{table} ORDER BY trade_id")
        blank, updated, inserted = (row | {"trade_id": None, "synced_at": None} for row in rows)
        assert updated == inserted
        assert sum(value is not None for value in blank.values()) <= 3 < sum(map(bool, updated.values()))


def test_a_line_that_alone_was_damaged_moves_its_orders_synced_at(pipeline, write):
    write(many())
    pipeline.rows("UPDATE @sales_trade SET synced_at = '2020-01-01'")
    pipeline.rows("UPDATE @sales_trade_goods_list SET num = 9 WHERE trade_id = 5")
    write(many())
    assert pipeline.column("SELECT trade_id FROM @sales_trade WHERE synced_at > '2020-01-01'") == [5]
    assert pipeline.column("SELECT DISTINCT num FROM @sales_trade_goods_list") == [1]


@pytest.mark.parametrize("is_stored", [False, True], ids=["new", "updated"])
@pytest.mark.parametrize(
    ("change", "fields", "cause"),
    [
        ("MODIFY buyer_nick VARCHAR(3)", {"buyer_nick": "long"}, "too long"),
        ("MODIFY paid DECIMAL(6, 4)", {"paid": "100"}, "out of range"),
        ("MODIFY buyer_nick VARCHAR(9) CHARACTER SET latin1", {"buyer_nick": "王"}, "wrong type|character set"),
        ("MODIFY trade_no VARCHAR(40) NOT NULL", {"trade_no": ""}, "NULL"),
        ("ADD CHECK (paid > 0)", {"paid": "-1"}, "CHECK"),
        ("ADD UNIQUE mine (trade_no)", {"trade_no": "JY4"}, "unique index"),
    ],
)
def test_a_value_that_a_users_table_cannot_hold_is_refused_and_never_cut_or_skipped(
    pipeline, write, is_stored, change, fields, cause
):
    pipeline.rows(f"ALTER TABLE @sales_trade {change}")
    write(many() if is_stored else [])
    before = pipeline.rows("SELECT * FROM @sales_trade")
    with pytest.raises(Rejected, match=cause):
        write(many(TEN + 1, **fields))
    assert pipeline.rows("SELECT * FROM @sales_trade") == before


def test_a_load_invents_no_value_for_a_users_column_without_a_default(pipeline, write):
    pipeline.rows("ALTER TABLE @sales_trade ADD mine INT NOT NULL")
    with pytest.raises(Unavailable, match="Give the added column a default"):
        write(many())


def test_a_server_that_forbids_loads_gets_inserts(pipeline, write, sent):
    write([])  # connects while loads are allowed
    pipeline.rows("SET GLOBAL local_infile = OFF")
    try:
        write(many())
        pipeline.database.close()
        Writer(pipeline.database, 0).write([order(trade(100 + number)) for number in MANY])
    finally:
        pipeline.rows("SET GLOBAL local_infile = ON")
    assert set(kinds(sent)) == {"INSERT"}
    assert len(pipeline.trade_ids()) == 2 * len(MANY)


def test_after_a_proxy_hangs_up_on_a_load_the_next_try_inserts(pipeline, write, monkeypatch):
    def hang_up(*_):
        raise pymysql.OperationalError(2013, "Lost connection to MySQL server during query")

    monkeypatch.setattr(Connection, "load", hang_up)
    with pytest.raises(Unavailable):
        write(many())
    write(many())
    assert pipeline.trade_ids() == set(MANY)


@pytest.mark.parametrize("code", [1105, 1153, 9001])
def test_after_a_proxy_refuses_an_update_the_next_try_upserts(pipeline, write, monkeypatch, code):
    def refuse_updates(sql, statement, *more, execute=BoundedCursor.execute):
        if statement[:14] == "UPDATE (VALUES":
            sql.connection._force_close()
            raise pymysql.OperationalError(code, "refused")
        return execute(sql, statement, *more)

    write(many())
    monkeypatch.setattr(BoundedCursor, "execute", refuse_updates)
    with pytest.raises(Unavailable):
        write(many(TEN + 1, paid="2"))
    write(many(TEN + 1, paid="2"))
    assert pipeline.column("SELECT trade_id FROM @sales_trade WHERE paid = 2") == [5]


def test_an_older_server_gets_upserts(pipeline, write, sent, monkeypatch):
    monkeypatch.setattr(shortcuts, "_OLDEST_FOR_VALUES", (99,))
    write([order(trade(1))])
    write([order(trade(1, paid="2"), TEN + 1)])
    assert kinds(sent) == {"INSERT": 4}
    assert pipeline.column("SELECT paid FROM @sales_trade") == [2]


def test_no_file_is_sent_to_a_server_that_asks_for_one(pipeline, tmp_path):
    (secret := tmp_path / "secret").write_text("a secret")
    pipeline.rows("CREATE TABLE taken (line TEXT)")
    with pytest.raises((RuntimeError, Failure)), pipeline.database.transaction() as sql:
        sql.execute("LOAD DATA LOCAL INFILE %s INTO TABLE taken", [str(secret)])
    assert not pipeline.rows("SELECT 1 FROM taken")
