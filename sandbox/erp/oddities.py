"""Spoils a reply that holds the order named by the switch `odd_order`."""

from sandbox.erp.contract import REFUND, TRADE, Kind, Record
from sandbox.erp.gate import ErpError
from sandbox.erp.quirks import Quirks

BAD_ESCAPE = "\0bad escape"  # stands in a reply until that is written out
_OVERSIZED_BYTES = 2**21


def refuse_if_odd(quirks: Quirks, kind: Kind, records: list[Record]) -> None:
    if quirks.odd_order and any(record.get(kind.number_key) == quirks.odd_order for record in records):
        if quirks.oddity == "busy":
            raise ErpError(1020, "系统错误")
        if quirks.oddity == "unknown_code":
            raise ErpError(9004, "数据异常")  # an invented code


def spoiled_if_odd(quirks: Quirks, kind: Kind, record: Record) -> Record:
    if not quirks.odd_order or record.get(kind.number_key) != quirks.odd_order:
        return record
    status = {TRADE.name: "trade_status", REFUND.name: "process_status"}.get(kind.name, "status")
    left_out = {"no_status": status, "no_lines": kind.lines_key}.get(quirks.oddity)
    changes: dict[str, Record] = {
        "bad_escape": {"remark": BAD_ESCAPE},
        "oversized": {"remark": "x" * _OVERSIZED_BYTES},
        "year_2099": {"modified": "2099-01-01 00:00:00"},
        "lines_as_text": {kind.lines_key: "n/a"},
    }
    return {name: value for name, value in record.items() if name != left_out} | changes.get(quirks.oddity, {})
