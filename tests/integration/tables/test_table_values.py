"""A copied table's types, values, names and keys."""

import json
from datetime import date, datetime, timedelta
from decimal import Decimal

import pytest


def test_mysqls_types_and_values_arrive_as_they_are(mysql_source):
    source, pipeline = mysql_source, mysql_source.pipeline
    columns = {
        "id": ("bigint unsigned", "18446744073709551615"),
        "flag": ("tinyint(1)", "2"),
        "exact": ("decimal(65,30)", "-12345678901234567890123456789012345.123456789012345678901234567891"),
        "single": ("float", "16777215.0 / 7"),
        "twice": ("double", "0.1e0 + 0.2e0"),
        "words": ("varchar(40)", r"' 𠮷🍵 100%s \\ '' \0 \n '"),
        "blank": ("varchar(5)", "''"),
        "letters": ("char(3)", "'ab'"),
        "story": ("mediumtext", "REPEAT('长', 70000)"),
        "raw": ("varbinary(9)", "x'00ff275c80'"),
        "photo": ("blob", "''"),
        "bits": ("bit(9)", "b'100000001'"),
        "document": ("json", """'{"a": [1, 2.5, null, "茶"], "big": 9007199254740993}'"""),
        "nothing": ("json", "'null'"),
        "zero": ("datetime", "'0000-00-00 00:00:00'"),
        "moment": ("datetime(3)", "'2026-11-11 00:00:01.120'"),
        "instant": ("timestamp(6)", "'2026-03-08 02:30:00.000001'"),
        "span": ("time", "'-838:59:59'"),
        "born": ("year", "0"),
    }
    source.run(
        f"CREATE TABLE goods ({', '.join(f'{name} {kind}' for name, (kind, _) in columns.items())}, "
        "size ENUM('大', '小'), tags SET('a', 'b'), padded INT(5) ZEROFILL, spot POINT, PRIMARY KEY (id))",
        f"INSERT INTO goods VALUES ({', '.join(value for _, value in columns.values())}, '小', 'a,b', 7, POINT(1, 2))",
        "INSERT INTO goods (id) VALUES (0)",
    )
    source.configure("goods")
    source.download()
    widened = {"size": "varchar(255)", "tags": "text", "padded": "int unsigned", "spot": "longblob"}
    assert source.types() == {name: kind for name, (kind, _) in columns.items()} | widened
    ask = "SELECT *, single + 0 AS digits FROM {} ORDER BY id"
    assert pipeline.rows(ask.format("goods")) == pipeline.rows(ask.format(f"{source.name}.goods"))
    assert source.verify()["source_rows"] == 2


def test_postgresqls_types_and_values_arrive_as_they_are(postgresql_source):
    source = postgresql_source
    uuid = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
    columns = {
        "id": ("uuid PRIMARY KEY", f"'{uuid}'", "char(36)", uuid),
        "flag": ("boolean", "true", "tinyint(1)", 1),
        "small": ("smallint", "-5", "smallint", -5),
        "price": ("numeric(10,2)", "1.50", "decimal(10,2)", Decimal("1.50")),
        "stock": ("pieces", "7", "bigint", 7),
        "free": ("numeric", "1e-30", "decimal(65,30)", Decimal("1e-30")),
        "vast": ("numeric(80,2)", "1e70", "longtext", f"1{'0' * 70}.00"),
        "single": ("real", "0.1", "float", 0.1),
        "twice": ("float8", "0.1::float8 + 0.2", "double", 0.1 + 0.2),
        "words": ("text", r"' 𠮷🍵 100%s \ '' '", "longtext", r" 𠮷🍵 100%s \ ' "),
        "blank": ("varchar(5)", "''", "varchar(5)", ""),
        "letters": ("char(3)", "'ab'", "varchar(3)", "ab"),
        "raw": ("bytea", r"'\x00ff275c80'", "longblob", b"\0\xff'\\\x80"),
        "document": ("jsonb", """'{"a": [1, 2.50, null]}'""", "json", '{"a": [1, 2.5, null]}'),
        "several": ("text[]", "ARRAY['茶', NULL]", "json", '["茶", null]'),
        "moment": (
            "timestamp(3)",
            "'2026-11-11 00:00:01.12'",
            "datetime(3)",
            datetime.fromisoformat("2026-11-11 00:00:01.12"),
        ),
        "instant": ("timestamptz", "'2050-01-01 00:00Z'", "datetime(6)", datetime.fromisoformat("2050-01-01 08:00")),
        "born": ("date", "'0999-01-02'", "date", date(999, 1, 2)),
        "opens": ("time(0)", "'09:30'", "time", timedelta(hours=9.5)),
        "span": ("interval", "'1 day'", "longtext", "1 day"),
        "size": ("size", "'小'", "varchar(255)", "小"),
    }
    source.run(
        f"ALTER DATABASE {source.name} SET DateStyle = German",
        "CREATE TYPE size AS ENUM ('大', '小'); CREATE DOMAIN pieces AS bigint; CREATE SCHEMA pim",
        f"CREATE TABLE pim.goods ({', '.join(f'{name} {column[0]}' for name, column in columns.items())})",
        f"INSERT INTO pim.goods VALUES ({', '.join(column[1] for column in columns.values())})",
        f"INSERT INTO pim.goods (id) VALUES ('b{uuid[1:]}')",
    )
    source.configure("goods", table="pim.goods", updated="instant")
    source.download()
    assert source.types() == {name: column[2] for name, column in columns.items()}
    full, empty = source.pipeline.rows("SELECT * FROM goods ORDER BY id")
    assert full == {name: column[3] for name, column in columns.items()}
    assert set(empty.values()) == {f"b{uuid[1:]}", None}
    assert source.verify()["source_rows"] == 2


def test_what_mysql_would_alter_is_a_dead_letter_until_its_column_is_text(postgresql_source):
    source, pipeline = postgresql_source, postgresql_source.pipeline
    source.run(
        "CREATE TABLE goods (id INT PRIMARY KEY, amount NUMERIC, document JSONB, updated DATE)",
        "INSERT INTO goods VALUES (1, 1, '[0.1]'), (2, 1e-31, NULL), (3, 'NaN', NULL), "
        "(4, 1, '[0.12345678901234567891]')",
    )
    source.configure("goods", updated="updated")
    source.download()
    assert pipeline.column("SELECT id FROM goods") == [1]
    assert {one["number"]: one["source"] for one in pipeline.open_letters()} == {
        "2": "consumer",
        "3": "consumer",
        "4": "poller",
    }
    assert "NaN" in json.loads(pipeline.run("wdtsync", "dlq", "show", "3").output)["record"]["values"]
    assert (pipeline.completeness("goods")["complete_through"], pipeline.completeness("goods")["held_by"]) == (
        None,
        "dead_letter",
    )
    assert "would round a number in document" in pipeline.run("wdtsync", "dlq", "retry", "4", status=1).output

    source.configure("goods", text=["amount", "document"])
    source.download()
    pipeline.run("wdtsync", "dlq", "retry")
    assert [*map(list, map(dict.values, pipeline.rows("SELECT amount, document FROM goods ORDER BY id")))] == [
        ["1", "[0.1]"],
        [f"0.{'0' * 30}1", None],
        ["NaN", None],
        ["1", "[0.12345678901234567891]"],
    ]


@pytest.mark.parametrize("updated", ["更新时间", None], ids=["large", "small"])
def test_any_name_works_and_only_chosen_columns_come(source, updated):
    percent = "100%s `off`"
    source.run(
        f'CREATE TABLE "商品 表" ("key" INT PRIMARY KEY, "order" TEXT, "{percent}" INT, "秘密" TEXT, "更新时间" DATE)',
        """INSERT INTO "商品 表" VALUES (1, '一', 5, 'secret', NULL), (2, '二', 6, 'secret', NULL)""",
    )
    source.configure("goods", table="商品 表", target="select 商品%", columns=["ORDER", percent], updated=updated)
    source.download()
    source.run('DELETE FROM "商品 表" WHERE "key" = 2')
    assert source.verify("--repair", "--delete", status=1)["only_in_mysql"] == 1
    source.drain()
    expected = {"key": 1, "order": "一", percent: 5} | ({updated: None} if updated else {})
    assert source.pipeline.rows("SELECT * FROM `select 商品%`") == [expected]
    assert not any(b"secret" in message.value() for message in source.pipeline.messages("goods"))


def test_keys_that_differ_only_in_case_spaces_or_the_last_digit_stay_apart(source):
    mysql = source.url.startswith("mysql")
    text = "VARCHAR(300) COLLATE utf8mb4_0900_bin" if mysql else "TEXT"
    kind = "ENUM('z', 'a')" if mysql else "kind"
    source.run(
        "DO 0" if mysql else "CREATE TYPE kind AS ENUM ('z', 'a')",
        f"CREATE TABLE goods (kind {kind}, code {text}, serial DECIMAL(30,1), updated DATE, "
        "PRIMARY KEY (kind, code, serial))",
        *(
            f"INSERT INTO goods SELECT '{kind}', '{code}', 100000000000000000000 + n, NULL FROM {source.numbers(150)}"
            for kind in "za"
            for code in ("a", "A", "a ", "á", "", "长" * 300)
        ),
    )
    source.configure("goods", updated="updated")
    source.download()
    source.run("DELETE FROM goods WHERE code = 'A' AND serial = 100000000000000000007")
    found = source.verify("--repair", "--delete", status=1)
    assert (found["source_rows"], found["mysql_rows"]) == (1798, 1800)
    assert [one["key"] for one in found["differences"]] == [f'["{k}","A","100000000000000000007"]' for k in "az"]
    source.drain()
    assert source.verify()["mysql_rows"] == 1798


def test_a_row_too_wide_for_mysql_as_it_is_gets_text_columns(postgresql_source):
    source = postgresql_source
    lengths = [50] * 70 + [2000] * 12 + [100_000]
    source.run(
        f"CREATE TABLE goods (id INT PRIMARY KEY, {', '.join(f'c{i} VARCHAR({n})' for i, n in enumerate(lengths))})",
        f"INSERT INTO goods VALUES (1, {', '.join(f'''REPEAT('🍵', {n})''' for n in lengths)})",
    )
    source.configure("goods")
    source.download()
    assert source.is_copied(columns="*")
    assert "downloads it" not in source.init()
