"""`where`, `query` and `rename`, and times that are kept as numbers or text."""

import time
from datetime import UTC, datetime

from tests.support.pipeline import events


def test_a_row_that_leaves_the_filter_is_deleted_and_another_companys_row_is_not_taken_for_it(source):
    pipeline, now = source.pipeline, source.now
    source.run(
        f"CREATE TABLE goods (company INT, code VARCHAR(9), name VARCHAR(9), updated {source.local_time})",
        "INSERT INTO goods VALUES (1, 'a', 'ours', '2026-01-05'), (1, 'b', 'ours', '2026-01-05'), "
        "(1, 'c', 'ours', '2026-01-05'), (2, 'a', 'secret', '2026-01-05'), (2, 'd', 'joins', '2026-01-05')",
    )
    where = "WHERE goods.company = 1 AND name NOT LIKE ':x%' -- ours"
    source.configure("goods", where=where, key="code", updated="updated", rename={"code": "编码", "updated": "at"})
    source.download()
    source.run(
        f"UPDATE goods SET updated = {now} WHERE name = 'secret'",
        f"UPDATE goods SET company = NULL, updated = {now} WHERE code = 'b'",
        f"UPDATE goods SET company = 1, updated = {now} WHERE code = 'd'",
    )
    source.sync()
    assert pipeline.column("SELECT 编码 FROM goods") == ["a", "c", "d"]
    assert not any(b"secret" in message.value() for message in pipeline.messages("goods"))
    assert source.verify()["source_rows"] == 3

    source.configure("goods", where="company = 1 AND code > 'c'")
    source.download()
    assert pipeline.column("SELECT 编码 FROM goods") == ["d"]


def test_a_query_is_copied_with_its_types_and_cannot_write(source):
    source.goods(3)
    source.units(2)
    query = "SELECT g.*, u.name AS unit, '10:30 5%' AS note FROM goods g LEFT JOIN units u USING (id);"
    source.configure("goods", query=query, key="id")
    source.download()
    source.run(f"UPDATE goods SET price = 9, updated = {source.now} WHERE id = 3")
    assert events(source.sync(), "Finished")[0]["rows_read"] == 1
    assert source.is_copied(columns="id, name, price")
    assert source.pipeline.column("SELECT CONCAT_WS(' ', unit, note) FROM goods")[1:] == ["first 10:30 5%", "10:30 5%"]
    expected = {"id": "bigint", "price": "decimal(10,2)", "updated": "datetime(6)", "unit": "varchar(20)"}
    assert expected.items() <= source.types().items()

    source.run(
        "CREATE FUNCTION wipe() RETURNS INT DETERMINISTIC BEGIN DELETE FROM units; RETURN 1; END"
        if source.url.startswith("mysql")
        else "CREATE FUNCTION wipe() RETURNS INT LANGUAGE SQL AS 'DELETE FROM units; SELECT 1'"
    )
    source.configure("goods", where="wipe() = 1")
    (init := source.pipeline.start("wdtsync", "init")).wait()
    assert "read only transaction" in init.output.lower().replace("-", " ")
    assert len(source.run("SELECT id FROM units")) == 2


def test_times_in_numbers_and_text_are_polled_as_times(source):
    def in_text(pattern):
        return "VARCHAR(40)", lambda second: repr(datetime.fromtimestamp(second, UTC).strftime(pattern))

    kinds = {
        "seconds": ("INT", str),
        "milliseconds": ("BIGINT", lambda second: f"{second}123"),
        "both": ("BIGINT", lambda second: f"{second}{'' if second % 2 else '000'}"),
        "digits": ("CHAR(10)", lambda second: f"'{second}'"),
        "plain": in_text("%Y-%m-%d %H:%M:%S"),
        "compact": in_text("%Y%m%d%H%M%S"),
        "minutes": in_text("%Y/%m/%d %H:%M"),
        "zoned": in_text("%Y-%m-%dT%H:%M:%S.000Z"),
        "loose": in_text("%Y/%-m/%-d %-H:%M:%S"),
    }
    old = int(datetime.fromisoformat("2026-01-05 03:00Z").timestamp())
    source.set_zone(0)
    try:
        for name, (kind, spell) in kinds.items():
            rows = ", ".join(f"({n}, 'old', {spell(old + n)})" for n in range(1, 6))
            blank = "''" if "CHAR" in kind else 0
            source.run(f"CREATE TABLE t_{name} (id INT PRIMARY KEY, name TEXT, at {kind})")
            source.run(f"INSERT INTO t_{name} VALUES {rows}, (6, 'old', {blank})")
            source.configure(f"t_{name}", updated="at")
        source.init()
        source.poll()
        now = int(time.time())
        for name, (_, spell) in kinds.items():
            for key, second in ((1, now), (2, now - 601)):
                source.run(f"UPDATE t_{name} SET name = 'new', at = {spell(second)} WHERE id = {key}")
            source.run(f"UPDATE t_{name} SET name = 'new' WHERE id = 6")
        read = {line["stream"]: line["rows_read"] for line in events(source.sync(), "Finished")}
    finally:
        source.set_zone(None)
    assert read == {f"t_{name}": 3 for name in kinds}
    assert all(source.is_copied(f"t_{name}", "id, name") for name in kinds)
