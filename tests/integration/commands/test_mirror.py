"""`wdtsync mirror` and `wdtsync tail`."""

import json

import pytest
from confluent_kafka import TopicPartition

from core.state.marks import mark_for
from sandbox.erp.contract import SHOP, stamp
from sandbox.erp.gate import SID
from schemas.streams.trades import TRADES
from tests.support.pipeline import WITH_DIRECTORIES, wait_for_log, wait_until
from tests.support.records import TEN, order, place, product, trade, transfer


def newest(messages, key):
    return {one[key]: one for one in sorted(messages, key=lambda one: one["version"])}


def tail(pipeline, *flags):
    output = pipeline.run("wdtsync", "tail", "--no-follow", *flags, LOG_LEVEL="error").output
    return [json.loads(line) for line in output.splitlines()]


@pytest.mark.streams
def test_the_newest_message_of_each_document_says_what_mysql_has(pipeline, erp):
    remark, amount = "茶\x1b[2J\x9b", "123456789012345.6789"
    place(erp, trade(1, [1, 2], receivable=amount, cs_remark=remark, new_field={"a": [1]}), TEN + 5)
    place(erp, trade(2))
    erp.books.directories.save(SHOP, shop_no="JD01", shop_name="京东")
    pipeline.sync(**WITH_DIRECTORIES)
    mark = mark_for(pipeline.database, TRADES, 2, SID, at=2 * 10**15)
    drafted = order(transfer(1, 40)), order(transfer(1, 20), TEN + 1)
    pipeline.publish(mark, order(trade(1, receivable="1")), *drafted, product(("A", TEN), deleted="0"))
    pipeline.run("wdtsync", "mirror", "--drain")

    first, second = map(newest(pipeline.mirrored(), "trade_id").get, (1, 2))
    assert [first[name] for name in ("account", "stream", "deleted", "deleted_at")] == [
        "default",
        "trades",
        False,
        None,
    ]
    assert [first[name] for name in ("receivable", "cs_remark", "modified")] == [amount, remark, stamp(TEN + 5)]
    assert (first["paid"], first["receiver_name"], first["extra"]) == (None, None, {"new_field": {"a": [1]}})
    assert [(line["rec_id"], line["num"]) for line in first["goods_list"]] == [(1, "1.0000"), (2, "1.0000")]
    assert (second["deleted"], second["deleted_at"], second["extra"]) == (True, mark.deleted_at, None)
    assert newest(pipeline.mirrored("transfers"), "transfer_id")[1]["deleted"] is True  # MySQL keeps no draft
    assert [(one["deleted"], one["deleted_"]) for one in pipeline.mirrored("products")] == [(False, 0)]
    assert newest(pipeline.mirrored("shops"), "shop_no")["JD01"]["shop_name"] == "京东"

    printed = tail(pipeline, "--stream", "trades", "--since", "1h")
    assert sorted(printed, key=str) == sorted(pipeline.mirrored(), key=str)
    following = pipeline.start("wdtsync", "tail", "--stream", "trades")
    wait_for_log(following, "JY2")
    pipeline.publish(order(trade(3)))
    wait_for_log(following, "JY3")
    assert not {"\x1b", "\x9b"} & {*following.output}
    following.terminate()
    pipeline.finish(following)


def test_it_goes_on_from_its_own_offsets_and_names_what_it_cannot_mirror(pipeline):
    pipeline.publish(order(trade(1)))
    running = pipeline.start("wdtsync", "mirror")
    wait_for_log(running, "Mirrored a batch")
    pipeline.limit_message_size("json.trades", 100)
    pipeline.publish(order(trade(2)))
    wait_for_log(running, "max.message.bytes")
    running.terminate()
    pipeline.finish(running)
    pipeline.limit_message_size("json.trades", 2**20)
    pipeline.publish_bytes([("trades", "9", b"not Avro")])
    assert "Left a message out" in pipeline.run("wdtsync", "mirror", "--drain", status=1).output
    assert sorted(one["trade_id"] for one in pipeline.mirrored()) == [1, 2]
    assert pipeline.committed() == 0

    pipeline.publish(order(trade(1), TEN + 1))
    ends = [TopicPartition(one.topic, one.partition, -1) for one in pipeline.partitions("trades")]
    wait_until(lambda: [reply.result() for reply in pipeline.kafka.admin.delete_records(ends).values()])
    assert "before the mirror had read them" in pipeline.run("wdtsync", "mirror", "--drain", status=1).output


def test_copied_rows_come_by_name_with_the_deletions_of_large_and_small_tables(mysql_source):
    source, pipeline = mysql_source, mysql_source.pipeline
    source.goods(3)
    source.units(3)
    source.run("ALTER TABLE goods ADD Version BINARY(2), ADD spec JSON, ADD weight DOUBLE")
    source.run("UPDATE goods SET name = '', Version = x'00ff', spec = '[1]', weight = 0.1 WHERE id = 1")
    source.download()
    pipeline.run("wdtsync", "mirror", "--drain")
    source.run("DELETE FROM goods WHERE id = 2", "DELETE FROM units WHERE id = 2")
    source.poll()
    source.verify("--repair", "--delete", status=1)
    source.run("ALTER TABLE goods ADD later INT", "ALTER TABLE units ADD later INT")
    source.download()
    pipeline.run("wdtsync", "mirror", "--drain")

    goods, units = (newest(pipeline.mirrored(name), "id") for name in ("goods", "units"))
    assert [[rows[key]["deleted"] for key in (1, 2, 3)] for rows in (goods, units)] == [[False, True, False]] * 2
    columns = "name", "price", "Version_", "spec", "weight"
    assert [goods[1][name] for name in columns] == ["", "0.01", "00ff", [1], 0.1]
    assert [goods[3][name] for name in columns] == ["商品3", "0.03", None, None, None]
