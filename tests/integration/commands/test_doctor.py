"""`wdtsync doctor`, and its probe."""

import re
import time

import pytest
from confluent_kafka.admin import NewTopic

from sandbox.erp.gate import APP_SECRET, SID
from sandbox.ports import HOST
from tests.support.records import place, trade, transfer


def doctor(pipeline, status=0, **settings):
    """The lines that are not `ok`."""
    output = pipeline.run("wdtsync", "doctor", status=status, **settings).output
    assert APP_SECRET not in output
    assert pipeline.mysql.password not in output
    return "\n".join(line for line in output.splitlines() if line.startswith(("warn", "FAIL")))


def test_before_init_it_says_so_and_changes_nothing_and_afterwards_all_is_well(bare_pipeline):
    found = doctor(bare_pipeline, status=1)
    assert re.findall(r"FAIL +(\w+).*`wdtsync init`", found) == ["MySQL", "Topics"]
    assert len(found.splitlines()) == 2
    assert f"{bare_pipeline.prefix}.trades" not in bare_pipeline.kafka.topics()
    bare_pipeline.initialise()
    assert doctor(bare_pipeline) == ""


def test_it_warns_of_a_backlog_that_the_group_has_never_touched(pipeline, erp):
    place(erp, trade(1))
    pipeline.sync()
    assert doctor(pipeline) == ""
    assert "has never committed" in doctor(pipeline, KAFKA_GROUP=f"{pipeline.prefix}-mistyped")


def test_settings_credentials_clock_gateway_and_endpoints(pipeline, erp):
    found = doctor(pipeline, status=2, ERP_SID="", POLL_INTERVALL=3)
    assert "WDTSYNC_ERP_SID is not set" in found
    assert "Did you mean WDTSYNC_POLL_INTERVAL" in found
    found = doctor(pipeline, status=1, ERP_APP_SECRET="wrong")
    assert re.fullmatch("FAIL +Credentials .*Check WDTSYNC_ERP_APP_SECRET.*", found)
    pipeline.gateway = "direct"
    erp.quirks.seconds_ahead = 100
    erp.quirks.unfiltered_transfers_refused = True
    found = doctor(pipeline, status=1, TRADES_ARCHIVE_ENDPOINT="other.php")
    assert "Taobao and Tmall" in found
    assert re.search(r"Clock .* (99|100) s ahead", found)
    assert re.search("FAIL .*WDTSYNC_TRANSFERS_FROM_WAREHOUSE_NO", found)
    assert re.search("warn .*For backfill and verify", found)


def test_topics_grants_and_tables(bare_pipeline):
    pipeline, topic = bare_pipeline, f"{bare_pipeline.prefix}.trades"
    config = {"cleanup.policy": "compact", "retention.ms": str(72 * 3_600_000)}
    pipeline.kafka.admin.create_topics([NewTopic(topic, 1, config=config)])[topic].result()
    pipeline.initialise()
    pipeline.rows("ALTER TABLE @stock_transfer CONVERT TO CHARACTER SET utf8mb3, DROP COLUMN outer_no")
    pipeline.rows("ALTER TABLE @sales_trade ADD UNIQUE KEY mine (trade_no), ADD COLUMN note INT NOT NULL")
    pipeline.rows(f"CREATE USER {pipeline.name} IDENTIFIED BY 'p'")
    pipeline.rows(f"GRANT SELECT, INSERT ON {pipeline.name}.* TO {pipeline.name}")
    limited = {"MYSQL_URL": f"mysql://{pipeline.name}:p@{HOST}:{pipeline.mysql.port}/{pipeline.name}"}
    found = doctor(pipeline, status=1, **limited)
    for remedy in (
        "cleanup.policy=delete",
        "keeps 3 d",
        "max.message.bytes=",
        "jry_wdt_stock_transfer CONVERT TO CHARACTER SET utf8mb4",
        "lacks outer_no",
        "unique index mine",
        "1 added column that wdtsync cannot fill: note",
        "GRANT UPDATE, DELETE ON",
    ):
        assert remedy in found
    pipeline.rows(re.search("GRANT .*;", found)[0])
    assert "GRANT" not in doctor(pipeline, status=1, **limited)


def test_a_dropped_or_changed_column_of_any_table_is_named(pipeline):
    pipeline.rows("ALTER TABLE @sync_cursor DROP place, MODIFY goal DATETIME NOT NULL, MODIFY name VARCHAR(99)")
    pipeline.rows("ALTER TABLE @sync_ledger MODIFY fetched_at INT NOT NULL")
    pipeline.rows("ALTER TABLE @sync_gap DROP PRIMARY KEY")
    pipeline.rows("ALTER TABLE @sales_trade_history DROP valid_to, MODIFY paid DECIMAL(10,2)")
    pipeline.rows("DROP TABLE @sync_lease")
    pipeline.rows("DROP VIEW @sync_status")
    found = doctor(pipeline, status=1)
    expected = [
        "sync_cursor lacks place",
        "sync_cursor.goal",
        "sync_ledger.fetched_at is int",
        "sync_gap must have the primary key (id)",
        "sales_trade_history lacks valid_to",
        "sales_trade_history.paid is decimal(10,2)",
        "sync_lease is missing",
        "sync_status cannot be read",
    ]
    assert [said for said in expected if said not in found] == []
    assert "sync_cursor.name" not in found  # a wider column does no harm


@pytest.mark.parametrize(
    ("switches", "answers"),
    [
        (
            {},
            [
                "sort order modified ascending",
                "page cap 100 served",
                "page cap 40 refused, 30 accepted",
                "equal bounds refused",
                "first page present, middle page absent or 0, last page absent or 0",
                "rec_id on every line, unique",
                "Date header: yes",
            ],
        ),
        (
            {
                "sort": "id_descending",
                "trade_page_cap": 40,
                "oversized_page": "shortened",
                "equal_bounds_refused": False,
                "total_count": "zero_on_last_page",
                "transfer_line_ids": False,
                "date_header": False,
            },
            [
                "sort order trade_id descending",
                "page cap 100 silently shortened to 40",
                "equal bounds accepted, and that second is included",
                "first page present, middle page present, last page absent or 0",
                "rec_id on no line",
                "Date header: no",
            ],
        ),
    ],
)
def test_the_probe_reads_the_simulators_switches_and_shows_no_order_data(bare_pipeline, erp, switches, answers):
    for name, value in switches.items():
        setattr(erp.quirks, name, value)
    for n in range(120):
        at = time.time() - 5000 + n * 37 % 120
        odd = {"new_field": "hidden-value", "13800138000": 1, "receiver_name": "张三"}
        place(erp, trade(880000 + n, [990000 + n], **odd), at)
        place(erp, transfer(770000 + n, lines=[660000 + n]), at)
    output = " ".join(bare_pipeline.run("wdtsync", "doctor", "--probe").output.split())
    assert [answer for answer in answers if answer not in output] == []
    assert "unknown header fields new_field, 1 with unusual names" in output
    assert not re.search(rf"\d{{6}}(?! s)\b|hidden-value|张三|{SID}", output)
    assert len(erp.calls) <= 20
