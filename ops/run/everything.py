"""Checks the settings, starts the broker, `init` and the programs in that order, and stops them in the opposite."""

import os
import sys
from collections.abc import Collection, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial

import structlog

from core.current_account import chosen
from core.errors import Failure, SettingsError
from core.kafka.clients import Kafka
from core.mysql.database import Database
from core.mysql.errors import NoDatabase
from core.runtime.accounts import Account, in_turn, served
from core.runtime.command import settings_of, stoppable
from core.runtime.lifecycle import TICK_SECONDS, Lifecycle
from core.settings.accounts import account_values, named_accounts
from core.settings.loader import has_only_tables, validate
from core.settings.sections import AlertingSettings, ConsoleSettings, ConsumerSettings, PollerSettings
from core.settings.sources import BROKERS, given_values, variable
from core.times import to_text
from ops.alerts.channels import channels
from ops.run.broker import OwnBroker, claimed
from ops.run.children import Child, spawn
from sandbox.install import ensure_kafka

_MYSQL_SECONDS = 30  # after a reboot, it may start later than we do
_BROKER_SECONDS = 600  # after a crash, it checks its logs first

log = structlog.get_logger()


def run_everything(since: int | None, without: Collection[str] = ()) -> None:
    with ExitStack() as stack:
        broker = stack.enter_context(claimed()) if _needs_a_broker() else None
        os.environ.update(broker.settings() if broker else {})
        accounts = served()
        settings = _checked(accounts)
        if broker:
            ensure_kafka()
        # Until here there is nothing to finish, so a signal simply ends the process.
        lifecycle = stack.enter_context(stoppable(one_shot=False))
        children: list[Child] = []

        def add(child: Child) -> Child:
            stack.callback(child.stop)
            children.extend([] if child.name in without else [child])
            return child

        if broker:
            _start_broker(broker, add(Child("broker", broker.start)), lifecycle)
        init = _program("init", ["ops", "init"])
        stack.callback(init.stop)
        # One of several accounts may fail alone.
        if (status := init.finish(lifecycle)) and len(accounts) == 1:
            kind = SettingsError if status == SettingsError.exit_status else Failure
            raise kind("`wdtsync init` failed. The lines above say why.")
        port = settings.metrics.port
        add(_program("console", ["ops", "console"]))
        add(_program("consumer", ["consumer"], port and port + 1))
        add(_program("poller", ["producer", *(["--since", to_text(since)] if since else [])], port))
        # Last, so that it is the first to stop, and does not report the others' stopping.
        if alerted := [account for account, has_one in in_turn(accounts, _has_an_alert_address).items() if has_one]:
            for place, account in enumerate([chosen()] if alerted == accounts else alerted):
                add(_program("alerts", ["ops", "alerts"], port and port + 2 + place, account))
        log.info("Running until Ctrl-C", programs=[child.name for child in children])
        while True:
            for child in children:
                child.keep_running()
            lifecycle.sleep(TICK_SECONDS)


def _needs_a_broker() -> bool:
    """Says whether the user has named no broker, at the top level or for any account."""
    values = given_values()
    return not any(BROKERS in own for own in (values, *named_accounts(values).values()))


def _checked(accounts: Sequence[Account]) -> ConsumerSettings:
    """Finds what mistakes it can before the long download, and returns the first account's settings."""
    settings = settings_of(accounts, ConsumerSettings)[accounts[0]]
    Kafka(settings.kafka)  # refuses a property that it does not know
    in_turn(accounts, lambda: validate(ConsoleSettings, account_values()))
    in_turn(accounts, lambda: validate(AlertingSettings, account_values()))
    if len(accounts) == 1:
        if not has_only_tables(values := account_values()):
            validate(PollerSettings, values)
        Lifecycle().wait_out(partial(_reach, Database(settings.mysql)), patience=_MYSQL_SECONDS)
    return settings


def _reach(database: Database) -> None:
    with suppress(NoDatabase), closing(database), database.transaction():
        pass


def _start_broker(broker: OwnBroker, child: Child, lifecycle: Lifecycle) -> None:
    child.keep_running()
    lifecycle.wait_out(broker.require_answer, patience=_BROKER_SECONDS, quiet=True)
    log.info("The broker is ready", address=broker.address, data=str(broker.folder))


def _has_an_alert_address() -> bool:
    with suppress(SettingsError):
        return bool(channels(validate(AlertingSettings, account_values()).alert))
    return False


def _program(name: str, arguments: Sequence[str], metrics_port: int | None = None, account: Account = None) -> Child:
    # With -P, a folder named `core` or `ops` beside the settings is not taken for ours.
    command = [sys.executable, "-P", "-m", *arguments]
    command += ["--account", only] if (only := account or chosen()) else []
    own = {variable("metrics", "port"): str(metrics_port)} if metrics_port else {}
    return Child(name, partial(spawn, command, env=os.environ | own))
