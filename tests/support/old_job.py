"""Tables as a Qeasy job fills them: REPLACE of whatever the ERP sent, in a database beside ours."""

from sandbox.erp.contract import KINDS, TRADE

TABLES = {
    kind: ("jry_wdt_sales_trade", "jry_wdt_sales_trade_goods_list")
    if kind is TRADE
    else ("jry_wdt_stock_transfer", "jry_wdt_stock_transfer_details_list")
    for kind in KINDS
}
_LACKING = {"fenxiao_nick", "cs_remark", "gift_type", "creator_name"}
_ID = "id INT AUTO_INCREMENT PRIMARY KEY, pushed_at TIMESTAMP DEFAULT NOW()"
_TYPES = {"integer": "BIGINT", "decimal": "DECIMAL(19,4)", "datetime": "DATETIME"}


class OldJob:
    """`typed` has real types and unique keys. `text` has only TEXT, and no index but an auto-increment id."""

    def __init__(self, pipeline, style):
        self.name, self._typed = f"{pipeline.prefix}_old", style == "typed"
        self._connection = pipeline.mysql.connect()
        self.run(f"CREATE DATABASE {self.name} CHARACTER SET utf8mb4")
        self._connection.select_db(self.name)
        self.run("SET sql_mode = '', innodb_strict_mode = OFF")
        self._columns = {}
        for kind, (headers, lines) in TABLES.items():
            self._create(headers, kind.header_fields, kind.id_key)
            self._create(lines, kind.line_fields, f"{kind.id_key}, rec_id")
        # With this alone, nothing can be written.
        self.run(f"GRANT SELECT ON {self.name}.* TO wdtsync_test")
        self.url = pipeline.runner_url.replace(f"/{pipeline.name}", f"/{self.name}")
        pipeline.programs.settings["WDTSYNC_OLD_URL"] = self.url

    def run(self, statement, *values):
        with self._connection.cursor() as sql:
            sql.execute(statement, values or None)
            return list(sql.fetchall())

    def write(self, kind, record):
        headers, lines = TABLES[kind]
        self._replace(headers, record)
        for line in record["goods_list" if kind is TRADE else "details_list"]:
            self._replace(lines, line | {kind.id_key: record[kind.id_key]})

    def _create(self, table, fields, key):
        self._columns[table] = [name for name in fields if name not in _LACKING]
        types = {name: _TYPES.get(kind, "TEXT") if self._typed else "TEXT" for name, kind in fields.items()}
        columns = ", ".join(f"`{name}` {types[name]}" for name in self._columns[table])
        self.run(f"CREATE TABLE {table} ({_ID}, {columns}{f', UNIQUE ({key})' if self._typed else ''})")

    def _replace(self, table, row):
        names = [name for name in self._columns[table] if name in row]
        self.run(f"REPLACE INTO {table} (`{'`, `'.join(names)}`) VALUES %s", [row[name] for name in names])
