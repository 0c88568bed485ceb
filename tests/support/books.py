"""Writes small documents straight into the tables, and reads their figures both as `close` does and from the views."""

from collections import defaultdict
from decimal import Decimal
from itertools import count

from core.finance.books import open_books
from core.finance.figures import FIGURES, STREAMS
from core.settings.sections import BaseSettings
from core.times import Window, to_text
from schemas.streams import STREAMS as DECLARED

NOVEMBER, OCTOBER = Window.parse("2025-11-01/2025-11-30"), Window.parse("2025-10-01/2025-10-31")
DAY = "2025-11-10 12:00:00"
UNITS = ("sold_units", "shipped_units", "returned_units")


def line(oid, amount, **columns):
    """A line of an order. `oid` is such as A-1, for the first line of the platform order A."""
    return {"src_tid": oid.partition("-")[0], "src_oid": oid, "spec_no": "X", "share_amount": amount} | columns


def asked(oid, amount, **columns):
    """A line of a refund."""
    return {"tid": oid.partition("-")[0], "oid": oid, "spec_no": "X", "refund_order_amount": amount} | columns


def goods(cost_price, share_amount=None, **columns):
    """A line of a stock-out or a stock-in."""
    price = {} if share_amount is None else {"share_amount": share_amount}
    return {"spec_no": "X", "goods_count": 1, "cost_price": cost_price} | price | columns


def known(figures):
    """Those that are neither zero nor missing."""
    return {name: amount for name, amount in figures.as_dict().items() if amount}


class Tables:
    def __init__(self, pipeline):
        self.pipeline, self._line_ids = pipeline, count(1)

    def order(self, key, *lines, **columns):
        total = sum(Decimal(one["share_amount"]) + Decimal(one.get("share_post", 0)) for one in lines)
        tids = ",".join(dict.fromkeys(one["src_tid"] for one in lines))
        usual = {"trade_status": 30, "trade_type": 1, "pay_time": DAY, "trade_time": DAY, "split_from_trade_id": 0}
        amounts = {"receivable": total, "paid": total, "src_tids": tids}
        self._add("trades", key, usual | amounts | columns, [{"actual_num": 1} | one for one in lines])

    def stockout(self, key, *lines, **columns):
        self._add("stockouts", key, {"trade_id": key, "status": 95, "consign_time": DAY} | columns, lines)

    def refund(self, key, order, amount, *lines, **columns):
        usual = {"type": 4, "process_status": 90, "finish_time": DAY}
        self._add("refunds", key, usual | {"sales_trade_id": order, "actual_refund_amount": amount} | columns, lines)

    def stockin(self, key, *lines, **columns):
        self._add("returns", key, {"refund_no": f"TK{key}", "status": 80, "check_time": DAY} | columns, lines)

    def suspect(self, key, **columns):
        row = {"stream": "trades", "order_id": key, "number": f"JY{key}", "modified": DAY, "noticed_at": DAY}
        self._insert("sync_vanished", row | columns)

    def change(self, name, key, **columns):
        stream, changes = DECLARED[name], ", ".join(f"{column} = %s" for column in columns)
        self.pipeline.rows(f"UPDATE @{stream.table} SET {changes} WHERE {stream.key} = %s", *columns.values(), key)

    def books(self, period=NOVEMBER, streams=STREAMS, shops=None):
        return books_of(self.pipeline, period, streams, shops)

    def totals(self, period=NOVEMBER, streams=STREAMS):
        """Also checks that every breakdown and every view says the same."""
        with self.books(period, streams) as books:
            check_views(self.pipeline, books, period)
            return known(books.totals)

    def close(self, **scope):
        with self.books(**scope) as books:
            return books.record(complete=True)

    def _add(self, name, key, columns, lines):
        stream = DECLARED[name]
        usual = {stream.key: key, stream.number: f"{stream.number_prefix}{key}", "shop_no": "S1", "modified": DAY}
        self._insert(stream.table, usual | columns)
        for one in lines:
            keys = {stream.key: key, stream.lines[0].key: next(self._line_ids), "header_modified": DAY}
            self._insert(stream.line_table, keys | one)

    def _insert(self, table, row):
        self.pipeline.rows(f"INSERT INTO @{table} ({', '.join(row)}) VALUES %s", list(row.values()))


def books_of(pipeline, period, streams=STREAMS, shops=None):
    """As the user with the fewest rights."""
    settings = BaseSettings(mysql={"url": pipeline.runner_url}, log={}, erp={"edition": pipeline.edition})
    return open_books(settings.mysql, period, streams, shops)


def check_views(pipeline, books, period):
    def view(name, keys, columns):
        sums = ", ".join(f"SUM({column}) AS {column}" for column in columns)
        days = to_text(period.start)[:10], to_text(period.end)[:10]
        rows = pipeline.rows(
            f"SELECT {', '.join(keys)}, {sums} FROM @{name} WHERE day BETWEEN %s AND %s GROUP BY {', '.join(keys)}",
            *days,
        )
        return {tuple(row[key] for key in keys): {column: row[column] for column in columns} for row in rows}

    days = {(row.day, row.shop_no): row.figures.as_dict() for row in books.by_shop_and_day()}
    for name in ("v_finance_by_shop", "v_finance_by_document", "v_finance_by_sku"):
        assert _not_zero(view(name, ["day", "shop_no"], FIGURES)) == _not_zero(days), name
    skus = {
        (row.spec_no,): row.figures.as_dict() | {name: getattr(row, name) for name in UNITS} for row in books.by_sku()
    }
    assert _not_zero(view("v_finance_by_sku", ["spec_no"], FIGURES + UNITS)) == _not_zero(skus)
    assert added_up(days.values()) == added_up(skus.values()) == known(books.totals)


def added_up(rows):
    totals = defaultdict(Decimal)
    for row in rows:
        for name in FIGURES:
            totals[name] += row[name] or 0
    return {name: total for name, total in totals.items() if total}


def changes_since(books, close):
    """Also checks that they add up to the difference."""
    changes = list(books.changes(close))
    assert added_up(one.difference.as_dict() for one in changes) == known(books.difference(close))
    return changes


def _not_zero(rows):
    return {key: row for key, row in rows.items() if any(row.values())}
