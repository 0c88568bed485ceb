"""Runs the Qeasy recipe as a process: `REPLACE INTO` for the header and the lines, one transaction an order."""

import json
import sys
import time

import pymysql

from benchmarks.contenders.plain_pages import BLANKS, Order, pages


class Table:
    def __init__(self, name: str, fields: list[str]) -> None:
        self.replace = f"REPLACE INTO {name} (`{'`,`'.join(fields)}`) VALUES ({','.join(['%s'] * len(fields))})"
        self._fields = fields

    def row(self, record: Order) -> list[object]:
        return [None if value in BLANKS else value for value in map(record.get, self._fields)]


def main() -> None:
    settings = json.loads(input())
    headers, lines = Table(*settings["headers"]), Table(*settings["lines"])
    with pymysql.connect(**settings["mysql"], charset="utf8mb4", ssl_disabled=True) as mysql, mysql.cursor() as sql:
        for request in sys.stdin:
            for page in pages(*json.loads(request)):
                for order in page:
                    version = {"header_modified": order["modified"]}
                    sql.execute(headers.replace, headers.row(order))
                    sql.executemany(lines.replace, [lines.row(line | version) for line in order["goods_list"]])
                    mysql.commit()
            print(time.time(), flush=True)


if __name__ == "__main__":
    main()
