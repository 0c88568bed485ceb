"""Stock at each day's end, from versions that are written directly, and the SKUs of a product."""

import itertools
from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from consumer.sinks.writer import Writer
from core.state import cursors, first_load, snapshots
from core.state.cursors import LIVE, SWEEP, CursorKind
from core.times import Window
from sandbox.erp.contract import stamp, unstamp
from schemas.streams.stock import STOCK
from tests.support.records import TEN, product, stock_row

pytestmark = pytest.mark.streams

DAY = 86400
FIRST, SECOND, THIRD = (date(2025, 3, number) for number in (1, 2, 3))
MIDNIGHT = unstamp("2025-03-02 00:00:00")  # which ends the first


@pytest.fixture
def write(migrated_pipeline):
    return lambda *orders: Writer(migrated_pipeline.database, 0).write(orders)


def read_days(pipeline, *read_at):
    """Leaves the state of a poller that began on the first day, and read each day's end at these times."""
    database = pipeline.database
    with database.transaction() as sql:
        first_load.plan(database, sql, STOCK, Window(TEN - 400 * DAY, TEN - 1))
        for name in (LIVE, SWEEP):
            cursors.create(database, sql, "stock", name, CursorKind(name), TEN)
        snapshots.note_today(database, sql, STOCK, TEN)
        for second in read_at:
            snapshots.note_today(database, sql, STOCK, second)
            snapshots.note_read(database, sql, STOCK, second - 1, at=second)
    pipeline.rows("REPLACE INTO @sync_stream (stream, enabled) VALUES ('stock', 1)")
    end = stamp(read_at[-1])
    pipeline.rows("UPDATE @sync_cursor SET read_through = COALESCE(goal, %s), vouched_through = %s", end, end)


def at_end_of(pipeline, day):
    with pipeline.database.snapshot() as sql:
        return snapshots.stock_by_warehouse(pipeline.database, sql, day)


def by_sku(pipeline, day):
    rows = pipeline.rows("SELECT spec_no, stock_num FROM @v_stock_by_sku WHERE day = %s", day)
    assert len({row["spec_no"] for row in rows}) == len(rows)
    return {row["spec_no"]: row["stock_num"] for row in rows}


def test_each_day_keeps_its_last_version_however_they_are_shuffled_repeated_and_batched(migrated_pipeline, write):
    codes = map(str, itertools.count())
    # Time, quantity, fetch. The third and fourth share a second, and nothing changes on the second day.
    life = [(TEN - DAY, 9, None), (TEN, 1, TEN), (TEN + 9, 2, TEN + 9.1), (TEN + 9, 3, TEN + 9.8)]
    life += [(MIDNIGHT + DAY + second, 4 + second, None) for second in (0, 1)]

    @settings(max_examples=20)
    @given(st.permutations([*life, *life[:2]]), st.integers(1, 8))
    def check(arrivals, size):
        code = next(codes)
        versions = [stock_row(code, at, number, fetched_at=fetch) for at, number, fetch in arrivals]
        for first in range(0, len(versions), size):
            write(*versions[first : first + size])
        rows = migrated_pipeline.rows(
            "SELECT day, next_day, stock_num, CONCAT(first_modified) FROM @stock_snapshot "
            "WHERE spec_no = %s ORDER BY 1",
            code,
        )
        assert [tuple(row.values()) for row in rows] == [
            (date(2025, 2, 28), FIRST, 9, stamp(TEN - DAY)),
            (FIRST, THIRD, 3, stamp(TEN)),
            (THIRD, date.max, 5, stamp(MIDNIGHT + DAY)),
        ]

    check()


def test_only_a_row_that_may_have_changed_unseen_is_not_known(migrated_pipeline, write):
    pipeline, unmoved = migrated_pipeline, {"last_inout_time": stamp(TEN)}
    write(
        *(stock_row("dormant", TEN - 300 * DAY, 1), stock_row("elsewhere", TEN, 4, warehouse_no="WH02")),
        *(stock_row("later", TEN, 2), stock_row("later", MIDNIGHT + 7, 20)),
        *(stock_row("racing", TEN, 3), stock_row("racing", MIDNIGHT + 6, 30), stock_row("racing", MIDNIGHT + 99, 31)),
        *(stock_row("seen", MIDNIGHT - 1, 4, fetched_at=MIDNIGHT + 5), stock_row("seen", MIDNIGHT + 6, 40)),
        *(stock_row("reserved", TEN, 5, **unmoved), stock_row("reserved", MIDNIGHT, 5, lock_num=1, **unmoved)),
        *(
            stock_row("and back", TEN, 6, **unmoved),
            stock_row("and back", MIDNIGHT, 6, last_inout_time=stamp(MIDNIGHT)),
        ),
        *(stock_row("no last move", TEN, 7), stock_row("no last move", MIDNIGHT, 7)),
        *(stock_row("first seen", MIDNIGHT + 2, 8), stock_row("new", MIDNIGHT + 60, 9)),
    )
    read_days(pipeline, MIDNIGHT + 6, MIDNIGHT + DAY + 6)

    known = {"dormant": 1, "elsewhere": 4, "later": 2, "seen": 4, "reserved": 5}
    assert by_sku(pipeline, FIRST) == known | dict.fromkeys(["racing", "and back", "no last move", "first seen"])
    first, second = at_end_of(pipeline, FIRST), at_end_of(pipeline, SECOND)
    assert (first.state, first.uncertain_rows, str(first.read_at)) == ("missed", 4, stamp(MIDNIGHT + 6))
    assert first.warehouses == [("WH01", None, 8, 4, None, None, 12, 30), ("WH02", None, 1, 0, 4, 10, 4, 10)]
    assert (second.state, second.warehouses[0][2:6]) == ("taken", (9, 0, 127, Decimal("317.5")))
    others = [at_end_of(pipeline, day) for day in (date(2025, 2, 28), THIRD, date(2025, 4, 1))]
    assert [(one.state, one.warehouses) for one in others] == [("unknown", []), ("pending", []), ("pending", [])]


def test_an_outage_costs_each_of_its_days_only_the_rows_that_changed_after_that_day(migrated_pipeline, write):
    back = MIDNIGHT + DAY + 3600
    write(*(stock_row(code, TEN, 1) for code in "ABC"))
    write(stock_row("B", MIDNIGHT + 60, 2, fetched_at=back), stock_row("C", back - 60, 3, fetched_at=back))
    read_days(migrated_pipeline, back)
    assert by_sku(migrated_pipeline, FIRST) == {"A": 1, "B": None, "C": None}
    assert by_sku(migrated_pipeline, SECOND) == {"A": 1, "B": 2, "C": None}


def test_a_renamed_sku_counts_once_and_a_missing_cost_is_not_zero(migrated_pipeline, write):
    ids = {"warehouse_id": 1, "spec_id": 5}
    write(stock_row("old", TEN, 1, **ids), stock_row("new", TEN + DAY, 2, **ids))
    write(stock_row("old", TEN + 2 * DAY, 3, **ids), stock_row("no cost", TEN + 2 * DAY, 1, cost_price=""))
    read_days(migrated_pipeline, *(MIDNIGHT + days * DAY + 5 for days in range(3)))
    expected = [{"old": 1}, {"new": 2}, {"old": 3, "no cost": 1}]
    assert [by_sku(migrated_pipeline, day) for day in (FIRST, SECOND, THIRD)] == expected
    assert at_end_of(migrated_pipeline, THIRD).warehouses[0][4:] == (4, None, 4, Decimal("7.5"))


def test_a_code_that_is_given_to_another_sku_hides_no_stock_and_changes_no_past_day(migrated_pipeline, write):
    def row(code, spec_id, at, number):
        return stock_row(code, at, number, warehouse_id=1, spec_id=spec_id)

    write(row("shared", 2, TEN - DAY, 500), row("shared", 1, TEN, 0))  # the second is disabled
    write(row("old", 3, TEN - DAY, 70), row("new", 3, TEN, 70), row("old", 4, TEN + DAY, 5))
    read_days(migrated_pipeline, MIDNIGHT + 5, MIDNIGHT + DAY + 5)
    assert [at_end_of(migrated_pipeline, day).warehouses[0].stock_num for day in (FIRST, SECOND)] == [570, 575]


def test_totals_by_warehouse_read_only_their_day_and_look_up_each_name_once(migrated_pipeline, write):
    def names_and_lookups(view):
        with migrated_pipeline.database.snapshot() as sql:
            sql.execute("SHOW SESSION STATUS LIKE 'Handler_read_key'")
            before = int(sql.fetchone()[1])
            sql.execute(f"SELECT warehouse_name FROM {migrated_pipeline.database.table(view)} WHERE day = %s", [FIRST])
            names = {name for (name,) in sql.fetchall()}
            sql.execute("SHOW SESSION STATUS LIKE 'Handler_read_key'")
            return names, int(sql.fetchone()[1]) - before

    write(*(stock_row(f"SKU{number}", TEN, 1, warehouse_name="总仓") for number in range(500)))
    write(stock_row("SKU0", TEN, 1, warehouse_no="WH02", warehouse_name="旧名"))
    migrated_pipeline.rows("UPDATE @warehouse SET name = '分仓' WHERE warehouse_no = 'WH02'")
    read_days(migrated_pipeline, *(MIDNIGHT + days * DAY + 5 for days in range(3)))
    names, lookups = names_and_lookups("v_stock_by_warehouse")
    assert names == {"总仓", "分仓"}
    assert lookups < names_and_lookups("v_stock_by_sku")[1]  # which looks up a name for each row


@pytest.mark.parametrize(
    "trouble",
    [
        "UPDATE @sync_cursor SET read_through = goal - INTERVAL 1 DAY WHERE goal < '2025-01-01'",
        "UPDATE @sync_cursor SET read_through = '2025-03-01 23:59:58' WHERE name = 'sweep'",
        "INSERT INTO @sync_gap (id, stream, window_start, window_end) "
        "VALUES ('1', 'stock', '2025-03-02 00:00:03', '2025-03-02 00:00:09')",
    ],
)
def test_a_day_is_pending_while_any_version_that_bears_on_it_may_be_missing(migrated_pipeline, write, trouble):
    write(stock_row("A", TEN, 1))
    read_days(migrated_pipeline, MIDNIGHT + 5)
    assert at_end_of(migrated_pipeline, FIRST).state == "taken"
    migrated_pipeline.rows(trouble)
    assert (at_end_of(migrated_pipeline, FIRST).state, by_sku(migrated_pipeline, FIRST)) == ("pending", {})


def test_an_absent_sku_stays_and_an_upgrade_of_the_erp_doubles_none(migrated_pipeline, write):
    old = product(("A", TEN), ("B", TEN))
    write(old)
    write(product(("A", TEN + 5, {"spec_id": "7", "spec_name": "edited"})))
    write(old)  # as in a replay
    rows = migrated_pipeline.rows("SELECT spec_no, spec_id > 0, spec_name FROM @goods_spec_list ORDER BY spec_no")
    assert [tuple(row.values()) for row in rows] == [("A", 1, "edited"), ("B", 0, None)]
