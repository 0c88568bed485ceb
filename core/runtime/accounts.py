"""Finds the accounts that a command serves, and runs its work for each so that one account's failure stops no other."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from concurrent.futures import Future, wait
from contextlib import closing, suppress
from functools import partial
from typing import TypeVar

import structlog

from core.current_account import DEFAULT, chosen, working_for
from core.errors import Failure, SettingsError, Stopped, Unavailable
from core.mysql.database import Database
from core.mysql.errors import NoDatabase
from core.runtime.lifecycle import TICK_SECONDS, Lifecycle, in_background
from core.settings.accounts import Values, account_values, named_accounts
from core.settings.loader import validate
from core.settings.sections import BaseSettings
from core.settings.sources import read_values, variable

# None stands for the only account of an installation that names none.
Account = str | None
T = TypeVar("T")

_RESTART_SECONDS = 60

log = structlog.get_logger()


def all_accounts(*, must_know: bool = False) -> list[Account]:
    """Returns every account, the default one first.

    Beside named accounts, the default one exists if it has a `sid` or copied tables, or else if MySQL has its tables:
    only the poller may have been given its credentials. If MySQL cannot tell, the account is taken to exist, so that no
    report passes without it. With `must_know`, an outage raises `Unavailable` instead.
    """
    values = read_values()
    if not (named := [*named_accounts(values)]):
        return [None]
    top = account_values(DEFAULT, values)
    is_set_up = any(name.startswith((variable("erp", "sid"), variable("tables", ""))) for name in top)
    names = [DEFAULT, *named] if is_set_up or _may_have_tables(top, must_know=must_know) else named
    _refuse_overlaps({name: account_values(name, values) for name in names})
    return [*names]


def served(*, must_know: bool = False) -> list[Account]:
    """Returns the account that `--account` has chosen, or else all."""
    return [name] if (name := chosen()) else all_accounts(must_know=must_know)


def in_turn(accounts: Iterable[Account], work: Callable[[], T]) -> dict[Account, T]:
    """Does the work for one account after another. It stops at the first failure, which names its account."""
    results = {}
    for account in accounts:
        with working_for(account):
            try:
                results[account] = work()
            except Failure as failure:
                failure.args = (f"Account {account}: {failure}",) if account else failure.args
                raise
    return results


def at_once(jobs: Mapping[Account, Callable[[], T]]) -> dict[Account, Future[T]]:
    """Starts each account's job in a thread."""
    futures = {}
    for account, job in jobs.items():
        with working_for(account):
            futures[account] = in_background(job)
    return futures


def run_each_account(jobs: Mapping[Account, Callable[[], object]]) -> None:
    """Runs the jobs one after another, even if one fails, and then fails if any did."""
    if len(jobs) == 1:
        _run_the_only(jobs)
        return
    failures = {}
    for account, job in jobs.items():
        with working_for(account):
            failures[account] = _failure_of(job)
    _raise_if_any(failures)


def run_accounts(jobs: Mapping[Account, Callable[[Lifecycle], None]], lifecycle: Lifecycle, *, one_shot: bool) -> None:
    """Runs the jobs side by side. Unless `one_shot`, one that fails starts again later, while any other still runs."""
    if len(jobs) == 1:
        _run_the_only({account: partial(job, lifecycle) for account, job in jobs.items()})
        return
    failures: dict[Account, Failure | None] = {}

    def keep_running(account: Account) -> None:
        lifecycle.watch_this_thread()
        while True:
            own = Lifecycle(lifecycle)
            try:
                failures[account] = _failure_of(partial(jobs[account], own))
            finally:
                own.stop()  # ends whatever threads the job has left
            if one_shot:
                return
            if sum(map(bool, failures.values())) == len(jobs):
                _raise_if_any(failures)
            log.warning("This account starts again later, and the others go on", in_seconds=_RESTART_SECONDS)
            lifecycle.sleep(_RESTART_SECONDS)
            del failures[account]

    running = at_once({account: partial(keep_running, account) for account in jobs}).values()
    while (threads := wait(running, TICK_SECONDS)).not_done:
        lifecycle.check(grace=float("inf"))  # each account takes its own time to stop
        if threads.done and not one_shot:
            lifecycle.stop()
    for error in sorted(filter(None, (one.exception() for one in running)), key=lambda one: isinstance(one, Stopped)):
        raise error
    _raise_if_any(failures)


def _run_the_only(jobs: Mapping[Account, Callable[[], object]]) -> None:
    for account, job in jobs.items():
        with working_for(account):
            job()


def _failure_of(job: Callable[[], object]) -> Failure | None:
    """Runs the job, and logs its failure while the account is still the current one."""
    try:
        job()
    except Stopped:
        raise
    except Failure as failure:
        log.error(str(failure))
        return failure
    except Exception:
        log.exception("Unexpected error; this is a bug in wdtsync")
        return Failure("a bug")
    return None


def _raise_if_any(failures: Mapping[Account, Failure | None]) -> None:
    if failed := {str(account): failure for account, failure in failures.items() if failure}:
        kind = SettingsError if any(isinstance(one, SettingsError) for one in failed.values()) else Failure
        raise kind(
            f"This failed for the account{'s' * (len(failed) > 1)} {', '.join(failed)}. The lines above say why."
        )


def _may_have_tables(values: Values, *, must_know: bool) -> bool:
    if variable("mysql", "url") not in values:
        return False
    try:
        database = Database(validate(BaseSettings, values).mysql, impatient=True)
        with closing(database), database.transaction() as sql:
            ours = "table_schema = DATABASE() AND table_name = %s"
            return bool(
                sql.execute(f"SELECT 1 FROM information_schema.tables WHERE {ours}", [f"{database.prefix}sync_account"])
            )
    except Failure as failure:
        if must_know and isinstance(failure, Unavailable):
            raise
        return not isinstance(failure, NoDatabase)


def _refuse_overlaps(accounts: Mapping[str, Values]) -> None:
    owners: dict[tuple[str, Hashable], str] = {}
    for name, values in accounts.items():
        for claim in _claims(values):
            if (owner := owners.setdefault(claim, name)) != name:
                raise SettingsError(f"The accounts {owner} and {name} have the same {claim[0]}. Give each its own.")


def _claims(values: Values) -> Iterator[tuple[str, Hashable]]:
    """Yields what no two accounts may have in common, since their documents would be mixed or counted twice."""

    def given(section: str, *keys: str) -> tuple[str, ...]:
        return tuple(str(values.get(variable(section, key), "")).strip() for key in keys)

    with suppress(SettingsError):  # that account's own command says so
        mysql = validate(BaseSettings, values).mysql
        yield "database and `table_prefix`", (str(mysql.url), mysql.table_prefix.lower())
    yield (
        "Kafka and `topic_prefix`",
        (given("kafka", "bootstrap_servers"), values.get(variable("kafka", "topic_prefix"), "wdtsync")),
    )
    if isinstance(values.get(variable("erp", "sid")), str | int):
        yield "edition and `sid`", (given("erp", "edition")[0].lower() or "enterprise", given("erp", "sid"))
