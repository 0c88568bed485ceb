"""Sources whose types, keys, text or rights could lead to a wrong copy."""

import sqlite3

import psycopg
import pytest

from tests.support.pipeline import events


def test_a_target_that_lost_its_floats_places_is_mended_by_init(mysql_source):
    source, pipeline = mysql_source, mysql_source.pipeline
    source.run("CREATE TABLE goods (id INT PRIMARY KEY, price FLOAT)", "INSERT INTO goods VALUES (1, 12345.67)")
    source.configure("goods")
    source.download()
    source.retype("price", "FLOAT(10,2)")
    assert "price is now float(10,2)" in source.poll(status=1).output
    source.download()
    assert pipeline.column("SELECT price FROM goods") == [12345.67]
    pipeline.rows("ALTER TABLE goods MODIFY price FLOAT")
    assert source.verify(status=1)["differences"] == [{"kind": "different", "key": "1", "columns": ["price"]}]


def test_a_key_is_checked_unless_a_constraint_covers_every_row(postgresql_source):
    source = postgresql_source
    source.goods(3)
    source.run("CREATE TABLE old_goods () INHERITS (goods)", "CREATE TABLE units AS SELECT 1 AS id FROM goods")
    source.run("ALTER TABLE units ALTER id SET NOT NULL")
    with pytest.raises(psycopg.errors.UniqueViolation):
        source.run("CREATE UNIQUE INDEX CONCURRENTLY ON units (id)")
    source.download()
    source.run("INSERT INTO old_goods VALUES (1, 'child', 0, now())")
    assert "Rows of goods share a value of id" in source.poll(status=2).output
    source.configure("units", key="id")
    assert "Rows of units share a value of id" in source.init(status=2)


def test_domains_are_their_base_types_and_an_infinite_time_lands_as_text(postgresql_source):
    source, pipeline = postgresql_source, postgresql_source.pipeline
    source.run(
        "CREATE DOMAIN tags AS varchar(20)[]; CREATE DOMAIN prices AS numeric(10,2)[]",
        "CREATE DOMAIN instant AS timestamptz(3); CREATE DOMAIN stamp AS instant",
        "CREATE TABLE goods (id INT PRIMARY KEY, tags tags, prices prices, updated stamp)",
        "INSERT INTO goods VALUES (1, '{茶}', '{1.25}', now() - INTERVAL '1' HOUR), (2, NULL, NULL, '-infinity')",
    )
    source.configure("goods", updated="updated")
    source.download()
    assert source.types() == {"id": "int", "tags": "json", "prices": "json", "updated": "datetime(3)"}
    assert "in updated; list that column under `text`" in source.letters()["2"]
    source.configure("goods", text="updated")
    source.download()
    assert pipeline.rows("SELECT tags, prices FROM goods WHERE id = 1") == [{"tags": '["茶"]', "prices": "[1.25]"}]
    assert pipeline.column("SELECT updated FROM goods WHERE id = 2") == ["-infinity"]
    assert events(source.poll(), "Finished")[0]["rows_read"] == 1  # a clock 8 hours early would read both


def test_utf8_in_a_latin1_table_is_read_as_the_url_says(mysql_source):
    source, pipeline = mysql_source, mysql_source.pipeline
    tea, cup = (f"x'{text.encode().hex()}'" for text in ("茶叶", "杯"))
    source.run(
        "CREATE TABLE goods (id VARCHAR(9) PRIMARY KEY, name TEXT, updated DATE) CHARSET latin1",
        f"INSERT INTO goods VALUES ({cup}, {tea}, NULL), ('cafe', 'café', NULL)",
    )
    source.configure("goods", updated="updated")
    source.download()
    source.configure("goods", source=f"{source.url}?charset=latin1")
    assert "Run `wdtsync init`" in source.poll(status=2).output
    source.download()
    assert pipeline.rows("SELECT id, name FROM goods WHERE id <> 'cafe'") == [{"id": "杯", "name": "茶叶"}]
    assert "name does not hold utf-8" in source.letters()["cafe"]
    assert source.verify(status=1)["differences"] == [{"kind": "different", "key": "cafe", "columns": ["name"]}]


def test_rows_outside_the_filter_that_were_never_copied_do_no_harm(mysql_source):
    source = mysql_source
    source.run(
        "CREATE TABLE goods (id VARCHAR(9) PRIMARY KEY, company INT, updated DATE) CHARSET gbk",
        "INSERT INTO goods VALUES ('茶', 1, NULL), ('杯', 1, NULL), ('壶', 2, NULL), (x'aaa1', 2, NULL)",
    )
    source.configure("goods", updated="updated", where="company = 1")
    source.download()
    source.run("UPDATE goods SET company = 2 WHERE id = '杯'")
    source.sync()
    assert [row.key for row in source.published() if row.head.kind == "DELETED"] == ["杯"]


def test_an_impossible_date_stops_nothing_and_an_error_shows_no_value(postgresql_source):
    source = postgresql_source
    source.goods(2, updated_type="TEXT", stamp="'2026/2/30 9:00:00'")
    source.run("UPDATE goods SET name = '138-0000', updated = '2026/1/5' WHERE id = 1")
    source.download()
    assert source.is_copied()
    source.configure("goods", where="name::int > 0", key="name", target="others")
    said = source.init(status=1)
    assert ("invalid input syntax for type integer" in said, "138-0000" in said or "商品" in said) == (True, False)


def test_select_is_the_only_right_that_a_view_a_query_or_some_columns_need(any_mysql_source):
    source = any_mysql_source
    source.goods(3)
    source.run("CREATE VIEW cheap AS SELECT id, price FROM goods")
    url = source.reader("SELECT (id, name, updated) ON goods", "SELECT ON cheap")
    source.configure("goods", source=url)
    source.configure("cheap", source=url, key="id")
    source.configure("twice", source=url, key="id", query="SELECT id, 2 * price AS price, '箱' AS unit FROM cheap")
    source.download()
    assert list(source.types()) == ["id", "name", "updated"]
    assert (source.is_copied(columns="id, name"), source.is_copied("cheap", "*")) == (True, True)
    assert source.pipeline.column("SELECT CONCAT(price, unit) FROM twice") == ["0.02箱", "0.04箱", "0.06箱"]


def test_postgresqls_column_grants_choose_the_columns(postgresql_source):
    source = postgresql_source
    source.goods(3)
    source.configure("goods", source=source.reader("SELECT (id, name, updated) ON goods"))
    source.download()
    assert (list(source.types()), source.is_copied(columns="id, name")) == (["id", "name", "updated"], True)


@pytest.mark.parametrize("refused_by", ["its type", "the target"])
def test_a_small_table_that_cannot_be_replaced_is_not_called_complete(postgresql_source, refused_by):
    source, pipeline = postgresql_source, postgresql_source.pipeline
    source.run("CREATE TABLE units (id INT PRIMARY KEY, size FLOAT)", "INSERT INTO units VALUES (1, 1), (2, 2)")
    source.configure("units")
    source.init()
    if refused_by == "its type":
        source.run("UPDATE units SET size = 'NaN' WHERE id = 2")
    else:
        pipeline.rows("ALTER TABLE units ADD CHECK (size < 2)")
    source.sync()
    pipeline.run("wdtsync", "dlq", "dismiss")
    assert pipeline.completeness("units")["complete_through"] is None
    assert "keeps its old content" in pipeline.run("wdtsync", "status", "--check", status=1).output
    source.run("UPDATE units SET size = 1.5 WHERE id = 2")
    source.sync()
    assert source.is_copied("units", "*")
    pipeline.publish_bytes([("units", "", pipeline.messages("units")[-1].value())])  # its end, once more
    source.drain()
    assert pipeline.completeness("units")["complete_through"]


def test_another_database_needs_only_its_driver(bare_pipeline, tmp_path):
    with sqlite3.connect(tmp_path / "pim.db") as connection:
        connection.executescript(
            "CREATE TABLE units (id INT PRIMARY KEY, name TEXT, size REAL); "
            "INSERT INTO units VALUES (1, '箱', 0.1 + 0.2)"
        )
    for command in (["wdtsync", "init"], ["poller", "--window", "--stream", "units"], ["consumer", "--drain"]):
        bare_pipeline.run(*command, TABLES_UNITS_SOURCE="sqlite:///pim.db")
    assert bare_pipeline.rows("TABLE units") == [{"id": 1, "name": "箱", "size": 0.1 + 0.2}]
