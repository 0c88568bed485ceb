"""Buyers' details and shops' credentials, and every place that they must not reach."""

import pytest

from ops.alerts.message import TITLES
from sandbox.erp.books import Entry
from sandbox.erp.contract import SHOP, TRADE, stamp
from sandbox.erp.directories import SECRET
from schemas.streams import ALWAYS_INSTALLED
from tests.support.buyers import HASHED, KEY, PHONE, marked
from tests.support.pipeline import WITH_DIRECTORIES
from tests.support.records import HOUR, TEN, place, trade, transfer


@pytest.mark.parametrize("mode", ["keep", "hash", "drop"])
def test_a_planted_phone_and_token_reach_no_topic_table_or_log_and_verify_agrees(pipeline, erp, mode):
    line = {"rec_id": "1", "remark": PHONE, "pay_id": [PHONE], "new_field": {"tel": PHONE}}
    everywhere = dict.fromkeys(marked("trade"), PHONE) | {"shop_no": "JD01", "mobile2": PHONE, "tags": [PHONE]}
    place(erp, trade(1, [line], **everywhere))
    place(erp, trade(2, receiver_mobile=f"{PHONE}\ud83d", receiver_name={"phone": PHONE}))
    for trade_id, lines in enumerate([{"0": line}, line, [line, PHONE], PHONE], start=3):
        place(erp, trade(trade_id) | {"goods_list": lines})
    place(erp, transfer(1, remark=PHONE) | {"details_list": [line]})
    erp.books.directories.save(SHOP, shop_no="JD01", mobile=PHONE, new_token=SECRET)
    erp.books.directories.save(SHOP, shop_no="", auth_state=[SECRET])
    settings = WITH_DIRECTORIES | {"PRIVACY_MODE": mode, "PRIVACY_KEY": KEY, "LOG_LEVEL": "debug"}
    # The poller refuses the first, and MySQL the second.
    erp.books.plant(TRADE, Entry(8, TEN, trade("?", [line], **everywhere)))
    place(erp, trade(9, [line], **everywhere))
    pipeline.rows("ALTER TABLE @sales_trade ADD CONSTRAINT not_nine CHECK (trade_id <> 9)")
    programs = [pipeline.run("poller", "--window", HOUR, **settings), pipeline.run("consumer", "--drain", **settings)]
    assert {letter["source"] for letter in pipeline.dead_letters()} == {"poller", "consumer"}

    erp.books.remove(TRADE, 8)
    pipeline.rows("ALTER TABLE @sales_trade DROP CHECK not_nine")
    period = ["--since", stamp(HOUR.start), "--until", stamp(HOUR.end)]
    for command in (["dlq", "retry", "JY9"], ["resync", "JY1"], ["trace", "JY1"], ["verify", *period]):
        programs.append(pipeline.run("wdtsync", *command, **settings))
    assert pipeline.trade_ids() == {1, 2, 3, 4, 5, 6, 9}

    places = {name: str([m.value() for m in pipeline.messages(name)]) for name in [*ALWAYS_INSTALLED, "dead-letters"]}
    places |= {table: str(pipeline.rows(f"SELECT * FROM {table}")) for table in pipeline.column("SHOW TABLES")}
    places["logs"] = "".join(program.output for program in programs)
    assert [name for name, text in places.items() if SECRET in text or KEY in text] == []
    with_phone = {name for name, text in places.items() if PHONE in text}
    if mode == "keep":  # which shows that the search can find it
        assert with_phone >= {"trades", "dead-letters", "jry_wdt_sales_trade", "jry_wdt_stock_transfer_history"}
        assert not with_phone & {"logs", "shops", "jry_wdt_shop"}
    else:
        assert with_phone == set()
    stored = pipeline.column("SELECT receiver_mobile FROM @sales_trade WHERE trade_id IN (1, 9)")
    assert stored == 2 * [{"keep": PHONE, "hash": HASHED, "drop": None}[mode]]


def test_after_a_change_of_mode_verify_names_the_old_rows_and_repair_rewrites_them(pipeline, erp):
    place(erp, trade(1, receiver_mobile=PHONE))
    pipeline.sync()
    verify = ["wdtsync", "verify", "--since", stamp(HOUR.start), "--until", stamp(HOUR.end), "--repair"]
    assert PHONE not in pipeline.run(*verify, status=1, PRIVACY_MODE="hash", PRIVACY_KEY=KEY).output
    pipeline.run("consumer", "--drain")
    assert pipeline.column("SELECT receiver_mobile FROM @sales_trade") == [HASHED]
    assert pipeline.column("SELECT receiver_mobile FROM @sales_trade_history ORDER BY seen_at") == [PHONE, HASHED]


def test_a_command_that_lacks_the_privacy_settings_publishes_nothing(pipeline, erp):
    place(erp, trade(1, receiver_mobile=PHONE))
    erp.books.plant(TRADE, Entry(8, TEN, trade("?")))
    assert "WDTSYNC_PRIVACY_MODE is not set" in pipeline.run("poller", "--window", PRIVACY_KEY=KEY, status=2).output
    pipeline.sync(PRIVACY_DROP="receiver_mobile")
    period = ["--since", stamp(HOUR.start), "--until", stamp(HOUR.end)]
    for command in (["resync", "JY1"], ["verify", "--repair", *period], ["backfill", *period], ["dlq", "retry"]):
        assert "has been hidden" in pipeline.run("wdtsync", *command, status=2).output
    assert "has been hidden" in pipeline.run("poller", status=2).output
    pipeline.run("wdtsync", "resync", "JY1", PRIVACY_MODE="keep")
    assert [order.header.get("receiver_mobile") for order in pipeline.published()] == ["", PHONE]


def test_a_changed_key_is_named_until_it_is_confirmed_and_stops_nothing(pipeline, erp, since):
    old, new = ({"PRIVACY_MODE": "hash", "PRIVACY_KEY": key} for key in (KEY, KEY[::-1]))

    def named(*command, **settings):
        return "WDTSYNC_PRIVACY_KEY" in pipeline.run(*command, **settings).output

    poll = ["poller", "--window", "--since", stamp(since)]
    assert not named(*poll, **old)
    assert named("wdtsync", "doctor", **new)
    assert pipeline.report("status")["problems"] == []  # `doctor` changes nothing
    assert [named(*poll, **new), named(*poll, **new), named("wdtsync", "doctor", **new)] == [True] * 3
    [problem] = pipeline.report("status", "--check", status=1)["problems"]
    assert problem["kind"] in TITLES
    assert "wdtsync confirm-key" in problem["text"]
    pipeline.run("wdtsync", "confirm-key")
    assert [named(*poll, **new), named("wdtsync", "doctor", **new), named("wdtsync", "status")] == [False] * 3
