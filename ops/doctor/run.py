"""Runs every check that the settings allow, and prints each as it is done."""

from collections import Counter
from collections.abc import Iterator

from rich.text import Text

from core.current_account import working_for
from core.errors import Failure, SettingsError
from core.mysql.database import Database
from core.mysql.migrations import require_current
from core.runtime.accounts import served
from core.runtime.lifecycle import Lifecycle
from core.settings.accounts import account_values
from core.settings.loader import S, has_only_tables, spelled_like, unknown_names, validate
from core.settings.sections import CommonSettings, ConsumerSettings, PollerSettings
from core.settings.sources import as_typed
from core.state import privacy_key, streams
from core.words import counted
from ops.doctor import Check, fail, ok, warn
from ops.doctor.budget import check_budget
from ops.doctor.erp import check_erp
from ops.doctor.kafka import check_kafka
from ops.doctor.mysql import check_mysql
from ops.reporting.terminal import console, plain, say

_STYLES = {"ok": "green", "warn": "yellow", "FAIL": "bold red"}


def examine() -> None:
    checks = []
    for check in _of_all_accounts():
        checks.append(check)
        level = plain(f"{check.level:5}", _STYLES[check.level])
        console.print(Text.assemble(level, plain(f" {check.subject:14}{check.text}")), soft_wrap=True)
    counts = Counter(check.level for check in checks)
    summary = f"{counts['FAIL']} failed, {counted(counts['warn'], 'warning')}, {counts['ok']} fine."
    say()
    say(summary, "bold")
    if counts["FAIL"]:
        bad_settings = any(check[:2] == ("FAIL", "Settings") for check in checks)
        raise (SettingsError if bad_settings else Failure)("Some checks failed. The lines marked FAIL say what to fix.")


def _of_all_accounts() -> Iterator[Check]:
    try:
        accounts = served()
    except SettingsError as error:
        yield fail("Settings", error)
        return
    for account in accounts:
        if len(accounts) > 1:
            say(f"Account {account}", "bold")
        with working_for(account):
            yield from _checks()


def _checks() -> Iterator[Check]:
    try:
        values = account_values()
        only_tables = has_only_tables(values)
    except SettingsError as error:
        yield fail("Settings", error)
        return
    for name, nearest in unknown_names(values).items():
        hint = f" Did you mean {spelled_like(name, nearest)}?" if nearest else ""
        yield warn("Settings", f"{as_typed(name)} is unknown, so it is ignored.{hint}")
    errors: list[SettingsError] = []

    def if_valid(model: type[S]) -> S | None:
        try:
            return validate(model, values)
        except SettingsError as error:
            errors.append(error)
            return None

    poller = None if only_tables else if_valid(PollerSettings)
    _, common = if_valid(ConsumerSettings), if_valid(CommonSettings)
    yield fail("Settings", errors[0]) if errors else ok("Settings", "complete")
    if poller:
        yield from _privacy(poller)
    if common:
        sid, enabled = (poller.erp.sid, poller.enabled_streams()) if poller else (None, [])
        yield from check_mysql(Database(common.mysql), sid, enabled)
        yield from check_kafka(common.kafka, common.tables, _installed(common))
        for table in common.tables.items():
            from ops.doctor.tables import check_copied_table

            yield from check_copied_table(Database(common.mysql), *table)
    if poller:
        yield from check_budget(poller)
        yield from check_erp(poller, Lifecycle())


def _installed(settings: CommonSettings) -> list[str]:
    database = Database(settings.mysql, impatient=True)
    try:
        with database.transaction() as sql:
            return [*streams.installed(database, sql)]
    except Failure:
        return []  # MySQL's own checks say why


def _privacy(settings: PollerSettings) -> Iterator[Check]:
    modes = Counter(settings.privacy.hidden_fields(edition=settings.edition).values())
    hashed = counted(modes["hash"], "field")
    yield ok("Privacy", f"mode {settings.privacy.mode}: {hashed} hashed, {modes['drop']} dropped")
    database = Database(settings.mysql, impatient=True)
    try:
        require_current(database)
        with database.transaction() as sql:
            changed_at = privacy_key.changed_at(database, sql)
            differs = privacy_key.differs(database, sql, settings.privacy)
    except Failure:
        return  # MySQL's own checks say why
    if changed_at:
        yield warn("Privacy", privacy_key.describe(changed_at))
    if differs:
        yield warn(
            "Privacy",
            "WDTSYNC_PRIVACY_KEY is not the key that was last used, so a buyer's new hashes would not match the old "
            "ones. If you mean to change it, restart the poller and run `wdtsync confirm-key`.",
        )
