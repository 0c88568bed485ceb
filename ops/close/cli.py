"""The command line of `wdtsync close`."""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import click

from core.current_account import chosen, working_for
from core.runtime.accounts import served
from core.runtime.command import reported, settings_of, stoppable
from core.times import Window
from ops.close import period as periods
from ops.close import report
from ops.close.language import Language
from ops.close.settings import CloseSettings
from ops.options import Period, TypedTime, archive_option, json_option, since_option, until_option
from ops.reporting.terminal import print_json
from producer.cli_options import not_in_the_future

_FURTHEST_END = 366 * 86400


def _begun_month(text: str) -> Window:
    month = periods.parse_month(text)
    not_in_the_future(month.start)
    return month


@click.command()
@click.option("--month", type=_begun_month, metavar="MONTH", help="Such as 2026-11, 202611 or 2026年11月.")
@since_option()
@until_option(help="The last second; a bare date includes that day.")
@click.option(
    "--out",
    type=click.Path(dir_okay=False, readable=False, writable=True, path_type=Path),
    metavar="FILE.xlsx",
    help="Where to write the workbook. [default: close-2026-11.xlsx, after the period]",
)
@click.option(
    "--lang",
    "language",
    type=click.Choice(["zh", "en"], case_sensitive=False),
    default="zh",
    show_default=True,
    help="The workbook's language.",
)
@click.option(
    "--against",
    type=click.IntRange(min=1),
    metavar="N",
    help="List the changes since the period's Nth close. [default: the last]",
)
@click.option(
    "--calls",
    type=click.IntRange(min=0),
    default=40,
    show_default=True,
    metavar="N",
    help="The most ERP calls to spend on comparing counts.",
)
@archive_option
@json_option
def close(
    month: Window | None,
    since: TypedTime | None,
    until: TypedTime | None,
    out: Path | None,
    language: Language,
    against: int | None,
    calls: int,
    no_archive: bool,
    as_json: bool,
) -> None:
    """Write a period's sales, refunds, cost and stock to a workbook, with the evidence that they are complete.

    Exits 1 if they are not complete. Run again later, it lists each document that has changed since.
    With several accounts, it writes a workbook for each and one for the group.

    \b
    Examples:
      wdtsync close --month 2026-11
      wdtsync close --since 2026-11-01 --until 2026-11-15 --lang en --out first-half.xlsx
    """
    from ops.close import group  # XlsxWriter would slow the start of every other command
    from ops.close.run import Request, close_period

    period = _period(month, since, until)
    usual = group.own_path(Path(periods.file_name(period)), chosen())
    request = Request(period, _writable(out or usual), language, against, calls, not no_archive)
    with reported(), stoppable(one_shot=True) as lifecycle:
        settings = settings_of(served(), CloseSettings)
        if len(settings) > 1:
            of_all = group.close_group(settings, lifecycle, request)
            complete, json, show = of_all.complete, partial(group.as_json, of_all), partial(group.show, of_all)
        else:
            [(account, own)] = settings.items()
            with working_for(account):
                closed = close_period(own, lifecycle, request)
            complete, json, show = (
                closed.verdict.complete,
                partial(report.as_json, closed),
                partial(report.show, closed),
            )
        if as_json:
            print_json(json())
        else:
            show()
    sys.exit(0 if complete else 1)


def _period(month: Window | None, since: TypedTime | None, until: TypedTime | None) -> Window:
    if month and not (since or until):
        return month
    if month or not (since and until):
        raise click.UsageError("Give either --month, or both --since and --until.")
    Period.checked(since, until)
    if until.second > time.time() + _FURTHEST_END:
        raise click.UsageError("--until is more than a year from now.")
    return Window(since.second, until.second)


def _writable(path: Path) -> Path:
    """Refuses a bad path now, and not after minutes of work."""
    if path.suffix.lower() != ".xlsx":
        raise click.BadParameter(f"{str(path)!r} must end in .xlsx, or Excel will not open it.", param_hint="--out")
    try:
        path = path.expanduser().resolve()
        path.exists()  # raises if the name is too long
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise click.BadParameter(f"cannot write {str(path)!r}: {error.strerror}.", param_hint="--out") from None
    return path
