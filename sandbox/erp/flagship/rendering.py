"""Renders a translated record as one of Flagship's gateways sends it."""

from decimal import Decimal
from typing import Any

from sandbox.erp.contract import Record, unstamp
from sandbox.erp.flagship import methods
from sandbox.erp.flagship.methods import Fields, Method
from sandbox.erp.quirks import Quirks


def rendered(quirks: Quirks, gateway: str, method: Method, document: Record) -> Record:
    def row(fields: Fields, values: Record) -> Record:
        present = {name: value for name, value in values.items() if name in fields}
        if quirks.flagship_empty_fields == "absent":
            present = {name: value for name, value in present.items() if value != ""}
        return {name: _value(quirks, gateway, fields[name].type, value) for name, value in present.items()}

    shown = row(method.header, document)
    shown |= {
        sent_as: [row(fields, line) for line in document[name]] for name, (sent_as, fields) in method.lines.items()
    }
    if method.books.name == methods.REFUNDS.books.name:
        if sent := shown.pop("swap_order_detail_list"):
            shown["swap_order"] = {"shop_no": document["shop_no"], "swap_order_detail_list": sent}
        for line in shown["detail_list"] if method.is_archive else ():
            line["spec_id"] = int(line["spec_id"].removeprefix("platform-"))  # there it is the ERP's own id
    return shown


def _value(quirks: Quirks, gateway: str, kind: str, value: str) -> Any:
    is_quoted = gateway == "qimen" and quirks.flagship_qimen_quotes_numbers
    if kind == "decimal":
        number = Decimal(value).quantize(Decimal(10) ** -quirks.flagship_decimal_places)
        return f"{number:f}" if is_quoted else number
    if kind in ("datetime", "milliseconds") and value:
        form = quirks.flagship_times if quirks.flagship_times != "as_documented" else kind
        milliseconds = 1000 * unstamp(value) + 999
        return value if form != "milliseconds" else str(milliseconds) if is_quoted else milliseconds
    return value == "1" if kind == "boolean" else int(value) if kind == "integer" else value
