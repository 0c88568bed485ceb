"""Tells a record of the business in Flagship's fields and codes. The values stay text, as the books keep them."""

from collections.abc import Callable
from decimal import Decimal

from sandbox.erp.contract import NO_DATE, Record
from sandbox.erp.flagship.methods import Fields, Method

_BLANKS = {"integer": "0", "boolean": "0", "decimal": "0.0000"}
# Both editions have these names, but not for the same thing.
_FALSE_FRIENDS = {"freeze_reason", "cancel_reason", "revert_reason", "flag", "delay_to_time", "process_status"}
_SPLIT = 2048
_RESHIPMENT, _EXTRA_PAYMENT = "7", "5"
# By kind: the business's statuses that Flagship numbers otherwise.
_STATUSES: dict[str, dict[str, str]] = {
    "trades": {"100": "96", "105": "101", "113": "95", "115": "110", "120": "110"},
    "transfers": {"42": "40", "44": "40", "46": "40", "60": "50", "62": "50", "64": "50", "66": "50", "70": "50"},
    "refunds": {"40": "10", "60": "30", "70": "30", "80": "30", "69": "80", "71": "80"},
    "stockouts": {"55": "70", **dict.fromkeys(("95", "100", "105", "113", "115", "120"), "110")},
    "returns": {"25": "30", "60": "80"},
    "receipts": {"25": "37", "60": "80"},
}
_STATUS_FIELDS = {"trades": "trade_status", "refunds": "process_status"}

Changes = Callable[[Record], Record]


def status_of(name: str, record: Record) -> str:
    status = str(record.get(_STATUS_FIELDS.get(name, "status")))
    return _STATUSES.get(name, {}).get(status, status)


def translated(method: Method, record: Record) -> Record:
    """Returns all that the current endpoint has of a document, with its lists under the business's names."""
    name = method.books.name
    of_header, of_line = _CHANGES.get(name, (_unchanged, _unchanged))
    status = {"trade_status" if name == "trades" else "status": status_of(name, record)} if method.lines else {}
    document = _row(method.header, record, of_header(record) | status, archive=method.is_archive)
    for list_name, (_, fields) in method.lines.items():
        changes = of_line if list_name == next(iter(method.lines)) else _unchanged
        document[list_name] = [
            _row(fields, line, changes(line), archive=method.is_archive) for line in record.get(list_name) or ()
        ]
    return document


def _row(fields: Fields, record: Record, changes: Record, *, archive: bool) -> Record:
    times = {f"{name}_date": record.get(name) for name in ("modified", "created")}
    values = {name: value for name, value in record.items() if name not in _FALSE_FRIENDS} | times | changes
    row = {}
    for name, (kind, only) in fields.items():
        if only != ("current" if archive else "archive"):
            value = str(values.get(name) or "")
            is_number = value.lstrip("-").replace(".", "", 1).isdecimal()
            if kind in _BLANKS:
                row[name] = (value if kind == "decimal" else value.partition(".")[0]) if is_number else _BLANKS[kind]
            else:
                row[name] = "" if value == NO_DATE else value
    return row


def _unchanged(_: Record) -> Record:
    return {}


def _taken(record: Record, **names: str) -> Record:
    return {name: record.get(theirs) for name, theirs in names.items()}


def _kind_of_sale(record: Record) -> Record:
    """Type 7 is a cash sale here. A reshipment is an ordinary order, and says only how it was made."""
    return {"trade_type": "1", "trade_from": "6"} if record.get("trade_type") == _RESHIPMENT else {}


def _trade(order: Record) -> Record:
    is_split = order.get("split_from_trade_id", "0") != "0"
    return _kind_of_sale(order) | {"trade_mask": _SPLIT * is_split, "shop_platform_id": order.get("platform_id")}


def _refund(refund: Record) -> Record:
    changes = _taken(refund, settle_time="finish_time", trade_id="sales_trade_id", trade_no_list="sales_tid")
    changes |= _taken(
        refund, tid_list="tid", src_tids="tid", raw_refund_nos="src_no", return_warehouse_no="warehouse_no"
    )
    if refund.get("type") == _EXTRA_PAYMENT:  # there is no such type, but any refund can receive money
        changes |= {"type": "4", "actual_refund_amount": "0.0000", "receive_amount": refund["actual_refund_amount"]}
    return changes


def _refund_line(line: Record) -> Record:
    changes = _taken(line, rec_id="order_id", trade_no="sales_tid", trade_order_id="sales_order_id", num="order_num")
    changes |= _taken(line, refund_amount="refund_order_amount", total_amount="refund_order_amount")
    changes |= _taken(line, sys_spec_id="spec_id", sys_goods_id="goods_id", trade_id="sales_trade_id")
    return changes | {"spec_id": f"platform-{line.get('spec_id')}", "goods_id": f"platform-{line.get('goods_id')}"}


def _stockout_line(line: Record) -> Record:
    cost = Decimal(line.get("cost_price") or 0) * Decimal(line.get("goods_count") or 0)
    return {"share_post_amount": line.get("share_post"), "total_amount": f"{cost:.4f}"}


def _stockin(stockin: Record) -> Record:
    return _taken(stockin, order_no="stockin_no", trade_no_list="trade_no", tid_list="tid", purchase_id="src_order_id")


_CHANGES: dict[str, tuple[Changes, Changes]] = {
    "trades": (_trade, lambda line: _taken(line, share_post_price="share_post", share_post_amount="share_post")),
    "refunds": (_refund, _refund_line),
    "stockouts": (lambda one: _kind_of_sale(one) | _taken(one, order_no="stockout_no"), _stockout_line),
    "returns": (_stockin, lambda line: _taken(line, num="goods_count", checked_cost_price="cost_price")),
    "receipts": (_stockin, lambda line: _taken(line, num="goods_count")),
    "warehouses": (lambda one: _taken(one, type="warehouse_type"), _unchanged),
}
