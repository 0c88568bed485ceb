"""Settings, command lines and logs."""

import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from core.errors import SettingsError
from core.kafka.clients import Kafka
from core.settings.loader import known_variables, load_settings
from core.settings.sections import ConsumerSettings, PollerSettings
from core.times import Window, parse_time
from producer.cli import main as poller
from sandbox.erp.server import client_settings
from sandbox.ports import HOST, free_port
from sandbox.programs import Programs
from tests.support.forked import consumer, wdtsync
from tests.support.pages import page
from tests.support.records import TEN


@pytest.fixture
def valid(monkeypatch):
    port = free_port()
    servers = {"WDTSYNC_KAFKA_BOOTSTRAP_SERVERS": f"{HOST}:{port}", "WDTSYNC_MYSQL_URL": f"mysql://u:p@{HOST}:{port}/d"}
    for name, value in (client_settings("qimen", HOST, port) | servers).items():
        monkeypatch.setenv(name, value)


@pytest.mark.parametrize("command", [["poller"], ["consumer"], ["wdtsync", "init"]], ids=" ".join)
def test_missing_settings_exit_2_and_are_all_named_in_a_json_line(tmp_path, command):
    with Programs(tmp_path, {}) as programs:
        program = programs.start(*command)
        assert program.wait() == 2
    event = json.loads(program.output)["event"]
    assert "WDTSYNC_MYSQL_URL is not set" in event
    assert "WDTSYNC_KAFKA_BOOTSTRAP_SERVERS is not set" in event
    assert ("WDTSYNC_ERP_SID" in event) == (command == ["poller"])


def test_logs_on_a_terminal_are_for_a_person():
    ours, theirs = pty.openpty()
    subprocess.run([sys.executable, "-m", "consumer"], stderr=theirs, check=False)
    shown = os.read(ours, 4096).decode()
    assert "WDTSYNC_MYSQL_URL is not set" in shown
    assert '"event"' not in shown


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ERP_GATEWAY", "flagship"),
        ("ERP_URL", "erp.example"),
        ("ERP_URL", "https://erp.example/openapi2/trade_query.php"),
        ("ERP_TARGET_APP_KEY", ""),
        ("ERP_CALLS_PER_MINUTE", "0"),
        ("POLL_INTERVAL", "ten"),
        ("POLL_SETTLE", "nan"),
        ("TRADES_CRON", "*/13 * *"),
        ("TRADES_CRON", "0 0 30 2 *"),
        ("TRADES_PAGE_SIZE", "101"),
        ("TRADES_SHOP_NO", "A B"),
        ("TRADES_SHOP_NO", "“A”"),
        ("TRADES_SHOP_NO", "[A,B]"),
        ("MYSQL_URL", "mysql://u:hunter2@127.0.0..1/d"),
        ("KAFKA_BOOTSTRAP_SERVERS", "127.0.0.1:99999"),
        ("KAFKA_TOPIC_PREFIX", "订单"),
        ("KAFKA_ACKS", "0"),
        ("KAFKA_NO_SUCH_PROPERTY", "1"),
        ("KAFKA_SECURITY_PROTOCOL", "carrier-pigeon"),
        ("MYSQL_URL", "postgres://u:hunter2@db.example/d"),
        ("MYSQL_URL", "mysql://u:hunter2@db.example"),
        ("MYSQL_TABLE_PREFIX", "a`b"),
    ],
)
def test_a_wrong_setting_is_named(valid, monkeypatch, name, value):
    monkeypatch.setenv(f"WDTSYNC_{name}", value)
    with pytest.raises(SettingsError, match=f"WDTSYNC_{name}") as raised:
        Kafka(load_settings(PollerSettings).kafka)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("typed", ["A,仓1", " A ， 仓1, ", "A、仓1", "A;仓1", '["A", "仓1"]'])
def test_code_lists_as_people_type_them(valid, monkeypatch, typed):
    monkeypatch.setenv("WDTSYNC_TRANSFERS_FROM_WAREHOUSE_NO", typed)
    assert load_settings(PollerSettings).transfers.from_warehouse_no == ["A", "仓1"]


def test_a_malformed_dotenv_line_is_named_by_number_and_not_shown(valid):
    Path(".env").write_text("# ERP\n\n\nWDTSYNC_ERP_APP_SECRET:hunter2==\n")
    with pytest.raises(SettingsError, match=r"^Cannot read \.env: line 4 is not KEY=VALUE$"):
        load_settings(PollerSettings)


def test_the_environment_beats_dotenv_which_beats_toml(valid, monkeypatch):
    toml = '[poll]\ninterval = 1\nsettle = 1\n[trades]\ncron = "*/13 * * * *"\nshop_no = ["自营", 7]\n'
    Path("wdtsync.toml").write_text(toml, "utf-8")
    Path(".env").write_text(
        '# 注释\nexport WDTSYNC_POLL_INTERVAL = "2"\nWDTSYNC_POLL_SETTLE=2\n', "utf-8-sig", newline="\r\n"
    )
    monkeypatch.setenv("WDTSYNC_POLL_SETTLE", "3")
    settings = load_settings(PollerSettings)
    assert (settings.trades.cron, settings.trades.shop_no) == ("*/13 * * * *", ["自营", "7"])
    assert (settings.poll.interval, settings.poll.settle) == (2, 3)


@pytest.mark.parametrize(
    ("name", "content"), [(".env", "# 注释".encode("gbk")), (".env", b"WDTSYNC_ERP_SID"), ("wdtsync.toml", b"[erp")]
)
def test_an_unreadable_settings_file_is_named(valid, name, content):
    Path(name).write_bytes(content)
    with pytest.raises(SettingsError, match=name):
        load_settings(PollerSettings)


@pytest.mark.parametrize(("typed", "meant"), [("p@ss#/?:$1", "p@ss#/?:$1"), ("p%40ss", "p@ss"), ("100%", "100%")])
def test_a_mysql_password_may_hold_any_character(valid, monkeypatch, typed, meant):
    monkeypatch.setenv("WDTSYNC_MYSQL_URL", f"mysql://user:{typed}@db.example/erp")
    address = load_settings(ConsumerSettings).mysql.url
    assert (address.password.get_secret_value(), str(address)) == (meant, "db.example:3306/erp")


@pytest.mark.parametrize(
    "text", ["2025-03-01 10:00", "2025/3/1 10:00:00", " 2025-03-01T02:00:00Z ", "2025-02-28T21:00-05:00"]
)
def test_times_as_people_type_them(text):
    assert parse_time(text) == TEN


def test_a_bare_date_as_the_end_of_a_range_includes_that_day():
    assert str(Window.parse("2025/3/1/2025/3/2")) == "2025-03-01 00:00:00/2025-03-02 23:59:59"


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--window", "2025-03-02/2025-03-01"], "ends before it starts"),
        (["--window", "2025-03-01"], "is not START/END"),
        (["--window", "2999-01-01/2999-01-02"], "in the future"),
        (["--since", "2025-02-30"], "is not a time"),
        (["--since", "2025-03-01", "--window", "2025-03-01/2025-03-02"], "Give only one"),
        (["--stream", "orders"], "trades"),
    ],
)
def test_bad_usage_exits_2_and_says_why(arguments, said):
    result = CliRunner().invoke(poller, arguments)
    assert (result.exit_code, said in result.output) == (2, True)


def test_every_setting_is_documented():
    documented = "".join(page(f"reference/{name}") for name in ("settings", "streams", "flagship-streams"))
    assert [name for name in known_variables() if f"`{name}`" not in documented] == []


@pytest.mark.parametrize(
    ("text", "seconds"), [("2h", 7200), ("90m", 5400), ("1.5 H", 5400), ("3d ago", 259200), ("1w", 604800), ("now", 0)]
)
def test_a_time_can_be_so_long_ago(monkeypatch, text, seconds):
    monkeypatch.setattr("time.time", lambda: TEN + 0.5)
    assert parse_time(text) == TEN - seconds
    assert Window.parse(f"2025/1/1/{text}").end == Window.parse(f"{text}/now").start == TEN - seconds


def test_a_time_typed_on_a_chinese_keyboard_works():
    assert parse_time("２０２５／3／1　10：00") == TEN


@pytest.mark.parametrize("text", ["2", "h", "-2h", "2y", "999999999w"])
def test_what_is_no_time_ago_is_refused(text):
    with pytest.raises(ValueError, match="is not a time"):
        parse_time(text)


def test_every_help_has_an_example():
    commands = [poller, consumer, wdtsync]
    for command in commands:
        commands += getattr(command, "commands", {}).values()
    assert len(commands) > 20
    assert [command.name for command in commands if "Example" not in command.help] == []
