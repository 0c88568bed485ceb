"""Several accounts in one settings file, and how one program runs them."""

import threading
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from consumer.cli import main as consumer
from core.current_account import current, with_account
from core.errors import Failure, SettingsError, Stopped
from core.runtime import accounts
from core.runtime.accounts import all_accounts, in_turn, run_accounts
from core.runtime.lifecycle import Lifecycle
from core.settings.accounts import account_values
from core.settings.loader import load_settings
from core.settings.sections import AlertingSettings, PollerSettings
from ops.cli import main as wdtsync
from ops.close.reasons import reason
from producer.cli import main as poller

TOP = """
[mysql]
url = "mysql://u@127.0.0.1:1/d"
password = "of-the-first-server"
[kafka]
bootstrap_servers = "127.0.0.1:1"
[erp]
gateway = "direct"
url = "http://127.0.0.1:1/openapi2"
app_key = "key"
app_secret = "secret"
calls_per_minute = 40
sid = "first"
[trades]
shop_no = ["TM01"]
[refunds]
enabled = true
[stock]
first_load_from = "2025-06-01"
[privacy]
mode = "drop"
[tables.goods]
source = "mysql://u@127.0.0.1:1/pim"
table = "goods"
"""
EAST = '[accounts.east.erp]\nsid = "second"\n'


def write(text):
    Path("wdtsync.toml").write_text(text, "utf-8")


def settings_of(name, model=PollerSettings):
    return in_turn([name], lambda: load_settings(model))[name]


def test_an_account_shares_what_is_general_and_has_its_own_names():
    write(TOP + EAST)
    first, east = settings_of("default"), settings_of("east")
    assert all_accounts() == ["default", "east"]
    assert (first.mysql.table_prefix, first.kafka.topic_prefix, first.kafka.group) == ("jry_wdt_", "wdtsync", "wdtsync")
    names = east.mysql.table_prefix, east.kafka.topic_prefix, east.kafka.group
    assert names == ("jry_wdt_east_", "wdtsync.east", "wdtsync.east")
    assert (east.erp.sid, east.erp.app_key, east.refunds.enabled, east.privacy.mode) == ("second", "key", True, "drop")
    assert (first.trades.shop_no, east.trades.shop_no, [*first.tables], east.tables) == (["TM01"], [], ["goods"], {})
    assert east.stock.first_load_from < first.stock.first_load_from
    assert settings_of("east", AlertingSettings).alert.state != settings_of("default", AlertingSettings).alert.state


def test_credentials_go_to_no_other_edition_or_server(monkeypatch):
    write(TOP + EAST + 'edition = "flagship"\n[accounts.east.mysql]\nurl = "mysql://u@127.0.0.2:1/d"')
    with pytest.raises(SettingsError, match=r"Account east: .*WDTSYNC_ACCOUNTS_EAST_ERP_APP_SECRET is not set"):
        settings_of("east")
    for key, value in {"GATEWAY": "direct", "URL": "http://127.0.0.1:1/openapi", "APP_KEY": "k"}.items():
        monkeypatch.setenv(f"WDTSYNC_ACCOUNTS_EAST_ERP_{key}", value)
    Path("secret").write_text("secret:salt\n")
    monkeypatch.setenv("WDTSYNC_ACCOUNTS_EAST_ERP_APP_SECRET_FILE", "secret")
    east = settings_of("east")
    assert (east.mysql.edition.name, east.erp.calls_per_minute) == ("flagship", 40)
    assert east.mysql.url.password.get_secret_value() == ""


@pytest.mark.parametrize(
    ("more", "said"),
    [
        ('[accounts."华东".erp]\nsid = "b"', "needs a name of a-z"),
        ('[accounts.east-2.erp]\nsid = "b"', "needs a name of a-z"),
        ('[accounts.all.erp]\nsid = "b"', "cannot be named all"),
        ('[accounts.my_stock.erp]\nsid = "b"', "cannot be named my_stock"),
        ('[accounts.the_longest_company.erp]\nsid = "b"', "Shorten the name"),
        ('[accounts.east]\nsid = "b"', r"`sid` under \[accounts.east\] in wdtsync.toml is unknown"),
        ('[accounts.east.erp]\nsid = "first"', "default and east have the same edition and `sid`"),
        (EAST + '[accounts.east.console]\npassword = "of-east-alone"', "cannot differ by account"),
        (EAST + '[accounts.east.mysql]\ntable_prefix = "JRY_wdt_"', "the same database and `table_prefix`"),
        (EAST + '[accounts.east.kafka]\ntopic_prefix = "wdtsync"', "the same Kafka and `topic_prefix`"),
        (EAST + "timeout = -1", r"`timeout` under \[accounts.east.erp\] in wdtsync.toml"),
        (EAST + '[accounts.east.tables.x]\nsource = "s"\ntable = "t"\nupdate = "u"', r"\[accounts.east.tables.x\]"),
    ],
)
def test_a_mistake_is_named(more, said):
    write(TOP + more)
    with pytest.raises(SettingsError, match=said):
        in_turn(all_accounts(), lambda: load_settings(PollerSettings))


def test_with_no_default_account_a_command_for_one_asks_which():
    write(EAST + '[accounts.hang_zhou.erp]\nsid = "c"')
    assert all_accounts() == ["east", "hang_zhou"]
    for command, said in {("trace", "JY1"): "Add --account", ("status", "--account", "west"): "'west' is not"}.items():
        result = CliRunner().invoke(wdtsync, command)
        assert (result.exit_code, said in result.output, "east, hang_zhou" in result.output) == (2, True, True)


def test_the_default_account_counts_while_mysql_cannot_deny_it():
    write(TOP.replace('sid = "first"', "").partition("[tables")[0] + EAST)
    assert all_accounts() == ["default", "east"]


def test_a_default_account_with_no_sid_only_copies_its_tables(monkeypatch):
    write(TOP.replace('sid = "first"', "") + EAST)
    monkeypatch.setattr(
        "producer.cli._run", lambda plan, *_: ran.update({current(): (bool(plan.sources), plan.tables)})
    )
    for options, accounts_run in [([], 2), (["--stream", "trades"], 1), (["2h/1h"], 1)]:
        ran = {}
        result = CliRunner().invoke(poller, ["--window", *options])
        assert (result.exit_code, ran.pop("east"), [*ran.values()]) == (
            0,
            (True, []),
            [(False, ["goods"])][: accounts_run - 1],
        )


def test_a_variable_cannot_hide_an_account_in_the_name_of_a_section(monkeypatch):
    write(TOP + EAST)
    monkeypatch.setenv("WDTSYNC_ACCOUNTS_EAST_OLD_ERP_SID", "third")
    with pytest.raises(SettingsError, match="cannot be named east_old"):
        all_accounts()


def test_a_kafka_login_goes_to_no_other_broker_however_it_is_spelled(monkeypatch):
    write(TOP + EAST + '[accounts.east.kafka]\nbootstrap_servers = "127.0.0.2:1"')
    for name in ("SASL.PASSWORD", "SASL_USERNAME", "SSL_KEY_PASSWORD"):
        monkeypatch.setenv(f"WDTSYNC_KAFKA_{name}", "private")
    assert [[*account_values(name).values()].count("private") for name in ("default", "east")] == [3, 0]


def test_advice_names_the_account_that_it_is_for():
    advice = in_turn(
        ["default", "east"], lambda: with_account(reason("lost_range", "trades", count=1, first="").remedy.en)
    )
    assert advice == {"default": "Run `wdtsync recover`.", "east": "Run `wdtsync --account east recover`."}


def test_every_command_that_reads_the_settings_takes_an_account():
    def without(command):
        subcommands = command.commands.values() if isinstance(command, click.Group) else ()
        own = [] if any("--account" in one.opts for one in command.params) else [command.name]
        return own or [name for one in subcommands for name in without(one)]

    assert [name for one in (poller, consumer, wdtsync) for name in without(one)] == ["demo", "sandbox"]


def test_an_account_that_fails_starts_again_while_the_others_run(monkeypatch):
    monkeypatch.setattr(accounts, "_RESTART_SECONDS", 0)
    whole, starts, is_running = Lifecycle(), [], threading.Event()

    def steady(own):
        starts.append(current())
        is_running.set()
        own.sleep(60)

    def failing(own):
        assert is_running.wait(60)
        starts.append(current())
        if len(starts) == 4:
            whole.stop()
        own.run_together([lambda: 1 / 0])  # which stops its own lifecycle

    with pytest.raises(Stopped):
        run_accounts({"a": steady, "b": failing}, whole, one_shot=False)
    assert starts == ["a", "b", "b", "b"]


@pytest.mark.parametrize("one_shot", [True, False])
def test_the_program_fails_once_no_account_is_left(one_shot):
    def refused(_):
        raise Failure("refused")

    def misconfigured(_):
        raise SettingsError("wrong")

    with pytest.raises(SettingsError, match=r"accounts (a, b|b, a)\."):
        run_accounts({"a": refused, "b": misconfigured}, Lifecycle(), one_shot=one_shot)
