"""Holds the merchant's shops and warehouses as the ERP lists them, with their credentials."""

from typing import Any

from sandbox.erp import catalogue
from sandbox.erp.contract import SHOP, WAREHOUSE, Directory, Record, blank

SECRET = "invented-credential"  # every credential starts with it
_CREDENTIALS = {SHOP: ("app_key", "refresh_token", "sh_secret", "cust_data"), WAREHOUSE: ("api_key",)}


class Directories:
    def __init__(self) -> None:
        self.records: dict[Directory, dict[str, Record]] = {SHOP: {}, WAREHOUSE: {}}
        for shop in catalogue.SHOPS:
            self.save(SHOP, **shop._asdict(), auth_state="1")
        self.save(SHOP, shop_id="9", shop_no="TB00", shop_name="山岚淘宝老店", platform_id="1", is_disabled="1")
        for code, warehouse_id in catalogue.WAREHOUSES.items():
            name = catalogue.WAREHOUSE_NAMES.get(code, code)
            self.save(WAREHOUSE, warehouse_id=warehouse_id, warehouse_no=code, name=name, warehouse_type="1", type="1")
        self.save(WAREHOUSE, warehouse_id="9", warehouse_no="WH00", name="临平旧仓", is_disabled="1")

    def save(self, directory: Directory, **fields: Any) -> None:
        code = fields[directory.key]
        usual = {"contact": "示例联系人", "mobile": "13100000000", "created": "2024-05-06 09:00:00"}
        credentials = {name: f"{SECRET}-{name}" for name in _CREDENTIALS[directory]}
        record = self.records[directory].get(code) or blank(directory.fields) | usual | credentials
        self.records[directory] = self.records[directory] | {code: record | fields}
