"""`wdtsync alerts`."""

import re

from sandbox.erp.contract import stamp
from sandbox.ports import HOST, free_port
from tests.support.pipeline import wait_until
from tests.support.robots import NAMES, SECRET, TOKEN


def news(robots):
    return [
        [[one["kind"] for one in body[part]] for part in ("firing", "resolved")] for body in robots.heard["webhook"]
    ]


def test_every_robot_hears_once_of_wrong_credentials_and_once_of_the_recovery(pipeline, robots, since):
    watcher = pipeline.start(
        "wdtsync", "alerts", ALERT_INTERVAL=0.2, ALERT_PATIENCE=0, ALERT_NAME="沪", **robots.settings
    )
    for _ in range(2):
        pipeline.run("poller", "--window", "--since", stamp(since), status=1, ERP_APP_SECRET="wrong")
    wait_until(lambda: all(robots.heard[name] for name in NAMES))
    assert "Another `wdtsync alerts`" in pipeline.run("wdtsync", "alerts", "--once", status=1, **robots.settings).output
    pipeline.start("poller")
    wait_until(lambda: all(len(robots.heard[name]) > 1 for name in NAMES))
    watcher.terminate()
    assert not re.search(f"{TOKEN}|{re.escape(SECRET)}", pipeline.finish(watcher).output)
    assert news(robots) == [[["erp_refused"], []], [[], ["erp_refused"]]]
    for name in NAMES[:3]:
        alert, recovery = robots.heard[name]
        assert re.match(r"【wdtsync 沪】告警.*\n✗ ERP 拒绝调用.*\n.*WDTSYNC_ERP_APP_SECRET", alert)
        assert re.fullmatch(r"【wdtsync 沪】已恢复.*\n✓ ERP 拒绝调用.*", recovery)


def test_from_cron_it_tells_of_lateness_a_dead_letter_and_mysql_once_each(pipeline, robots, since):
    def look(status=0, **settings):
        only_webhook = {"ALERT_WEBHOOK_URL": robots.settings["ALERT_WEBHOOK_URL"], "ALERT_PATIENCE": 0}
        pipeline.run("wdtsync", "alerts", "--once", status=status, **only_webhook | settings)

    pipeline.catch_up(since)
    look()
    pipeline.publish_bytes([("trades", "1", b"no order")])
    pipeline.run("consumer", "--drain")
    robots.busy.add("webhook")
    look(status=1)
    robots.busy.clear()
    look()
    look()
    look(MYSQL_URL=f"mysql://u:hunter2@{HOST}:{free_port()}/d")
    pipeline.run("wdtsync", "dlq", "dismiss", pipeline.open_letters()[0]["id"])
    pipeline.rows("UPDATE @sync_cursor SET read_through = read_from WHERE stream = 'trades' AND name = 'live'")
    look(HEALTH_MAX_AGE=300)
    pipeline.catch_up(since)
    look()
    assert news(robots) == [
        [["dead_letters"], []],
        [["mysql_down"], []],
        [["poller_behind"], ["dead_letters", "mysql_down"]],
        [[], ["poller_behind"]],
    ]
    assert "hunter2" not in str(robots.heard)


def test_a_refusal_of_one_stream_stands_while_the_other_is_polled(pipeline, erp, since):
    pipeline.catch_up(since)
    pipeline.run("poller", "--window", status=1, TRANSFERS_ENDPOINT="wdt.not.granted")
    pipeline.start("poller", "--stream", "trades")
    wait_until(lambda: pipeline.rows("SELECT 1 FROM @sync_cursor JOIN @sync_refusal ON moved_at > refused_at"))
    assert [(one["kind"], one["stream"]) for one in pipeline.report("status")["problems"]] == [
        ("erp_refused", "transfers")
    ]
    pipeline.rows("UPDATE @sync_refusal SET refused_at = refused_at - INTERVAL 1 HOUR")
    assert pipeline.report("status")["problems"] == []


def test_a_test_message_names_each_channel_that_refuses_it_and_shows_no_address(bare_pipeline, robots):
    bare_pipeline.run("wdtsync", "alerts", "--test", **robots.settings)
    assert [len(robots.heard[name]) for name in NAMES] == [1] * 4
    wrong = robots.settings | {"ALERT_DINGTALK_SECRET": "x", "ALERT_FEISHU_SECRET": ""}
    wrong["ALERT_WECOM_URL"] = f"http://{HOST}:{free_port()}/send?key={TOKEN}"
    output = bare_pipeline.run("wdtsync", "alerts", "--test", status=1, **wrong).output
    assert all(said in output for said in ("sign not match", "code 19021", "WDTSYNC_ALERT_WECOM_URL did not answer"))
    assert (TOKEN in output, len(robots.heard["webhook"])) == (False, 2)
    for settings, said in [({}, "nowhere"), ({"ALERT_DINGDING_URL": "x"}, "nearest is WDTSYNC_ALERT_DINGTALK_URL")]:
        assert said in bare_pipeline.run("wdtsync", "alerts", status=2, **settings).output
