"""Renders a stored record as a gateway, and a release of the ERP, shows it."""

import base64
from collections.abc import Callable
from decimal import Decimal

from sandbox.erp.contract import PRODUCT, RECEIPT, REFUND, STOCK, TRANSFER, Directory, Kind, Record
from sandbox.erp.quirks import Quirks

_TAOBAO_PLATFORMS = ("1", "2")
_WITHHELD_BY_QIMEN = (
    *("buyer_nick", "nick_name", "pay_account"),
    *("receiver_name", "receiver_address", "receiver_mobile", "receiver_telno", "id_card"),
    *("return_name", "return_address", "return_mobile", "return_telno"),
    *("swap_receiver", "swap_address", "swap_mobile", "swap_telno"),
)
_PAYMENT_FIELDS = ("pay_id", "pay_status", "pay_time")
_NEWER_GOODS_FIELDS = ("modified", "created", "deleted", "goods_created", "spec_created", "spec_id")
_NO_ORDER = {"sales_trade_id": "0", "sales_tid": ""}
_EXCHANGE_LIST = REFUND.other_lines[0].name


class Rendering:
    def __init__(self, quirks: Quirks) -> None:
        self._quirks = quirks
        self._variants: dict[str, Callable[[Record], Record]] = {
            TRANSFER.name: self._transfer,
            REFUND.name: self._refund,
            RECEIPT.name: self._receipt,
            PRODUCT.name: self._product,
            STOCK.name: self._stock,
        }

    def listing(self, gateway: str, directory: Directory, record: Record) -> Record:
        return self._typed(gateway, record, directory.fields)

    def document(self, gateway: str, kind: Kind, record: Record, *, payments: bool) -> Record:
        if variant := self._variants.get(kind.name):
            record = variant(record)
        if not payments:
            record = _with_lines(record, kind, lambda line: _without(line, *_PAYMENT_FIELDS))
        shown = self._typed(gateway, record, kind.header_fields)
        for name, _, fields in kind.line_lists:
            if isinstance(lines := record.get(name), list):
                shown[name] = [self._typed(gateway, line, fields) if isinstance(line, dict) else line for line in lines]
        if kind is RECEIPT and "status" in record:
            shown["status"] = record["status"]  # it is text even on Qimen
        if gateway == "qimen" and record.get("platform_id") in _TAOBAO_PLATFORMS:
            self._withhold(kind, shown)
        return shown

    def _typed(self, gateway: str, record: Record, fields: dict[str, str]) -> Record:
        if gateway != "qimen" or not self._quirks.qimen_integers_as_numbers:
            return dict(record)
        return {
            name: int(value) if fields.get(name) == "integer" and str(value).isdecimal() else value
            for name, value in record.items()
        }

    def _withhold(self, kind: Kind, shown: Record) -> None:
        style = self._quirks.qimen_private_fields
        for name in filter(kind.header_fields.__contains__, _WITHHELD_BY_QIMEN):
            value = shown.pop(name, "")
            if style == "starred":
                shown[name] = value[:1] + "*" * len(value[1:])
            elif style == "ciphertext":
                shown[name] = base64.b64encode(value.encode() * 40).decode()
            elif style == "empty":
                shown[name] = ""

    def _transfer(self, record: Record) -> Record:
        if self._quirks.transfer_line_ids:
            return record
        return _with_lines(record, TRANSFER, lambda line: _without(line, "rec_id", "transfer_id"))

    def _refund(self, record: Record) -> Record:
        if not record.get(_EXCHANGE_LIST):
            forms: dict[str, Record] = {"absent": {}, "null": {_EXCHANGE_LIST: None}, "empty": {_EXCHANGE_LIST: []}}
            record = _without(record, _EXCHANGE_LIST) | forms[self._quirks.empty_exchange_list]
        if not self._quirks.refunds_name_orders:
            record = _with_lines(record | _NO_ORDER, REFUND, lambda line: line | _NO_ORDER | {"sales_order_id": "0"})
        if self._quirks.refunds_negative and record.get("type") != "5":  # that type is money coming in
            record = _negated(record, "refund_amount", "actual_refund_amount")
            record = _with_lines(record, REFUND, lambda line: _negated(line, "refund_order_amount"))
        return record

    def _receipt(self, record: Record) -> Record:
        if self._quirks.receipt_lines_have_ids:
            return record
        return _with_lines(record, RECEIPT, lambda line: _without(line, "stockin_id", "src_order_detail_id", "spec_id"))

    def _product(self, record: Record) -> Record:
        if not self._quirks.old_goods:
            return record
        record = _without(record, *_NEWER_GOODS_FIELDS)
        return _with_lines(record, PRODUCT, lambda sku: _without(sku, *_NEWER_GOODS_FIELDS, "barcode_list"))

    def _stock(self, record: Record) -> Record:
        record = _without(record, "rec_id", "is_deleted")  # nobody has seen either in a reply
        return record if self._quirks.stock_has_modified else _without(record, "modified")


def _without(record: Record, *names: str) -> Record:
    record = dict(record)
    for name in names:
        record.pop(name, None)
    return record


def _with_lines(record: Record, kind: Kind, change: Callable[[Record], Record]) -> Record:
    if not isinstance(lines := record.get(kind.lines_key), list):
        return record
    return record | {kind.lines_key: [change(line) if isinstance(line, dict) else line for line in lines]}


def _negated(record: Record, *names: str) -> Record:
    return record | {name: f"{0 - Decimal(record[name]):.4f}" for name in names if name in record}
