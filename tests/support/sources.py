"""A test's own database on MySQL or PostgreSQL, to copy tables from. Names in statements are in double quotes."""

import json
from pathlib import Path

import psycopg

from core.tables.rows import Decoder


class _Source:
    def __init__(self, pipeline, server):
        self.pipeline, self.server, self.name = pipeline, server, f"{pipeline.prefix}_source"
        self.url = server.url(self.name)
        pipeline.gateway = None
        self._tables = {}
        self._create_database()
        self._connection = self.connect()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._connection.close()

    def run(self, *statements):
        with self._connection.cursor() as sql:
            for statement in statements:
                sql.execute(statement)
            return list(sql.fetchall()) if sql.description else None

    def configure(self, stream, **keys):
        """Writes wdtsync.toml. None removes a key."""
        self._tables[stream] = self._tables.get(stream, {"source": self.url}) | keys
        lines = []
        for name, table in self._tables.items():
            lines += [f"[tables.{name}]", *(f"{k} = {_toml(v)}" for k, v in table.items() if v is not None)]
        Path("wdtsync.toml").write_text("\n".join(lines), "utf-8")

    def goods(self, rows, *, updated_type=None, stamp="'2026-01-05 10:00:00'", **keys):
        """A large table with ids from 1."""
        self.run(
            "CREATE TABLE goods (id BIGINT PRIMARY KEY, name VARCHAR(20), price DECIMAL(10,2), "
            f"updated {updated_type or self.local_time} NULL)",
            f"INSERT INTO goods SELECT n, CONCAT('商品', n), n / 100.0, {stamp} FROM {self.numbers(rows)}",
        )
        self.configure("goods", **{"updated": "updated"} | keys)

    def units(self, rows):
        """A small one."""
        self.run(
            "CREATE TABLE units (id INT PRIMARY KEY, name VARCHAR(20))",
            f"INSERT INTO units SELECT n, 'first' FROM {self.numbers(rows)}",
        )
        self.configure("units")

    def init(self, status=0):
        return self.pipeline.run("wdtsync", "init", status=status).output

    def poll(self, *flags, status=0):
        return self.pipeline.run("poller", "--window", *flags, status=status)

    def drain(self, **settings):
        return self.pipeline.run("consumer", "--drain", **settings)

    def sync(self):
        poller = self.poll()
        self.drain()
        return poller

    def download(self):
        self.init()
        return self.sync()

    def is_copied(self, table="goods", columns="id, name, price"):
        ask = f"SELECT {columns} FROM {table} ORDER BY id"
        return self.pipeline.rows(ask) == self.run(ask)

    def types(self, table="goods"):
        return {row["Field"]: row["Type"] for row in self.pipeline.rows(f"SHOW COLUMNS FROM `{table}`")}

    def published(self, stream="goods"):
        return [*map(Decoder().decode, (message.value() for message in self.pipeline.messages(stream)))]

    def letters(self):
        """The reason of each open dead letter, by its row's key."""
        return {one["number"]: one["reason"] for one in self.pipeline.open_letters()}

    def reader(self, *grants):
        """The URL of a new user who has only these rights."""
        user, identified = f"r{self.pipeline.prefix}", "IDENTIFIED BY" if self.url.startswith("mysql") else "PASSWORD"
        self.run(f"CREATE USER {user} {identified} 'pw'", *(f"GRANT {grant} TO {user}" for grant in grants))
        return self.url.replace(f"wdtsync:{self.server.password}", f"{user}:pw")

    def verify(self, *flags, stream="goods", status=0):
        return self.pipeline.report("verify", "--stream", stream, *flags, status=status)["tables"][stream]


class MysqlSource(_Source):
    local_time, instant, now = "DATETIME(6)", "TIMESTAMP(6)", "NOW(6)"

    def connect(self):
        connection = self.server.connect(self.name)
        connection.query("SET sql_mode = 'ANSI_QUOTES'")
        return connection

    def numbers(self, count):
        """With no WITH, which MySQL 5.7 lacks."""
        digits, places = " UNION ALL ".join(f"SELECT {digit} AS d" for digit in range(10)), range(len(str(count - 1)))
        number = " + ".join(f"{10**place} * t{place}.d" for place in places)
        tables = ", ".join(f"({digits}) t{place}" for place in places)
        return f"(SELECT 1 + {number} AS n FROM {tables} HAVING n <= {count} ORDER BY n LIMIT {count}) up"

    def retype(self, column, kind):
        self.run(f"ALTER TABLE goods MODIFY {column} {kind}")

    def set_zone(self, hours):
        """The server's own, which the caller must put back."""
        self.run(f"SET GLOBAL time_zone = {'DEFAULT' if hours is None else repr(f'{hours:+03}:00')}")
        self.run("SET time_zone = DEFAULT")

    def _create_database(self):
        with self.server.connect() as connection:
            connection.query(f"CREATE DATABASE {self.name} CHARACTER SET utf8mb4")


class PostgresqlSource(_Source):
    local_time, instant, now = "TIMESTAMP", "TIMESTAMPTZ", "now()"

    def connect(self):
        return psycopg.connect(self.url, autocommit=True, row_factory=psycopg.rows.dict_row)

    def numbers(self, count):
        return f"generate_series(1, {count}) n"

    def retype(self, column, kind):
        self.run(f"ALTER TABLE goods ALTER {column} TYPE {kind}")

    def set_zone(self, hours):
        zone = "DEFAULT" if hours is None else f"'Etc/GMT{-hours:+}'"
        self.run(f"ALTER DATABASE {self.name} SET TimeZone = {zone}", f"SET TimeZone = {zone}")

    def _create_database(self):
        with psycopg.connect(self.server.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {self.name}")


def _toml(value):
    if isinstance(value, dict):
        return f"{{{', '.join(f'{_toml(name)} = {_toml(one)}' for name, one in value.items())}}}"
    return json.dumps(value, ensure_ascii=False)
