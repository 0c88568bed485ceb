"""Defines the commands that fill or repair the tables: `backfill`, `recover`, `replay`, `resync` and others."""

import click

from core.mysql.database import Database
from core.mysql.migrations import require_current
from core.runtime.command import command, program
from core.settings.sections import BaseSettings, CommonSettings, PollerSettings
from core.state import privacy_key
from ops.options import Period, TypedTime, archive_option, numbers_argument, since_option, until_option
from ops.repair import backfill as past_ranges
from ops.repair.accept import accept as run_accept
from ops.repair.replay import replay as run_replay
from ops.repair.resync import resync as run_resync
from producer.cli_options import any_stream_option, past_time, stream_option
from schemas.declaration import Stream


@click.command()
@since_option(required=True)
@until_option()
@stream_option
@archive_option
@click.option("--restart", is_flag=True, help="Forget this command's progress and read the whole range again.")
def backfill(since: TypedTime, until: TypedTime | None, streams: list[Stream], no_archive: bool, restart: bool) -> None:
    """Publish the orders of a past range, archived ones included. A poller may run at the same time.

    After a crash or Ctrl-C, the same command goes on where it stopped.

    \b
    Example:
      wdtsync backfill --since 2025-01-01 --until 2025-12-31
    """
    period = Period.checked(since, until)
    with program(PollerSettings, one_shot=True) as (settings, lifecycle):
        past_ranges.backfill(settings, lifecycle, streams, period, archive=not no_archive, restart=restart)


@click.command()
@archive_option
def recover(no_archive: bool) -> None:
    """Fetch again what Kafka lost before it reached MySQL, and correct the offsets stored in MySQL.

    Use it when Kafka deleted old messages before the consumers read them, or when a topic was recreated.

    \b
    Example:
      wdtsync recover && consumer --drain
    """
    with program(PollerSettings, one_shot=True) as (settings, lifecycle):
        past_ranges.recover(settings, lifecycle, archive=not no_archive)


@click.command()
@click.option("--since", type=past_time, metavar="TIME", help="Messages published from this time on, such as 2h.")
@click.option("--from-start", is_flag=True, help="All that Kafka still holds.")
@any_stream_option
@click.option("--yes", "-y", is_flag=True, help="Do not ask before moving the offsets.")
def replay(since: int | None, from_start: bool, names: list[str], yes: bool) -> None:
    """Move the group's offsets back, so that consumers write those orders again.

    It makes no ERP call. Stop the consumers first, and start them afterwards.

    \b
    Examples:
      wdtsync replay --since 2h
      wdtsync replay --from-start --yes && consumer --drain
    """
    if from_start == (since is not None):
        raise click.UsageError("Give either --since TIME or --from-start.")
    with command(CommonSettings) as settings:
        run_replay(settings, names, since, confirmed=yes)


@click.command()
@numbers_argument
@stream_option
@archive_option
def resync(numbers: list[str], streams: list[Stream], no_archive: bool) -> None:
    """Fetch these orders from the ERP again, by trade_no or transfer_no, and publish them.

    \b
    Example:
      wdtsync resync JY202611110001 TF202611110007
    """
    with program(PollerSettings, one_shot=True) as (settings, lifecycle):
        run_resync(settings, lifecycle, streams, numbers, archive=not no_archive)


@click.command()
@since_option(required=True)
@until_option()
@stream_option
@click.option("--reason", required=True, metavar="TEXT", help="Why the range may count as complete. It is recorded.")
@click.option("--by", metavar="NAME", help="Who accepts it. [default: your user and host]")
def accept(since: TypedTime, until: TypedTime | None, streams: list[Stream], reason: str, by: str | None) -> None:
    """Accept the unproven windows of a range as they are, so that the tables count as complete there.

    An order that could not be read stays missing. The range, the person and the reason are kept in sync_accepted.

    \b
    Example:
      wdtsync accept --since '2026-11-11 00:00' --until '2026-11-11 01:00' --reason 'ERP ticket 4711'
    """
    period = Period.checked(since, until)
    if not reason.strip():
        raise click.UsageError("--reason is empty. Say why the range may count as complete.")
    with command(BaseSettings) as settings:
        run_accept(Database(settings.mysql), streams, period, by=by, reason=reason)


@click.command()
def confirm_key() -> None:
    """Accept that WDTSYNC_PRIVACY_KEY has changed, so that it no longer counts as a problem.

    The key that was used last becomes the expected one. No stored hash is rewritten.

    \b
    Example:
      wdtsync confirm-key
    """
    with command(BaseSettings) as settings:
        require_current(database := Database(settings.mysql))
        changed = privacy_key.confirm(database)
    click.echo("The privacy key that was used last is confirmed." if changed else "No change of key has been noticed.")
