"""The command line of `wdtsync verify`, for both orders and copied tables."""

import sys

import click

from core.mysql.database import Database
from core.runtime.command import program, reported
from core.settings.accounts import account_values
from core.settings.loader import edition_in, enabled_streams, has_only_tables, tables_in
from core.settings.sections import PollerSettings, ProgramSettings
from core.times import LAST_SECOND, Window
from ops.options import Period, TypedTime, archive_option, json_option, since_option, until_option
from ops.reporting import blind_spots
from ops.reporting.terminal import print_json
from ops.tables import report as table_report
from ops.verify import report
from ops.verify.run import verify as verify_orders
from producer.cli_options import any_stream_option, choose


@click.command()
@since_option()
@until_option()
@any_stream_option
@archive_option
@click.option("--repair", is_flag=True, help="Publish what differs again, and mark what the ERP has deleted.")
@click.option("--delete", is_flag=True, help="With --repair, also remove a copied table's rows that its source lacks.")
@json_option
def verify(
    since: TypedTime | None,
    until: TypedTime | None,
    names: list[str],
    no_archive: bool,
    repair: bool,
    delete: bool,
    as_json: bool,
) -> None:
    """Compare MySQL, field by field, with the orders modified in a range, or with all of a copied table's source.

    Exits 1 if it finds a difference, with --repair too. Orders and rows on their way are not differences.

    \b
    Examples:
      wdtsync verify --since 2h
      wdtsync verify --since 2026-11-11 --until 2026-11-11 --repair
      wdtsync verify --stream goods --repair --delete
    """
    if since:
        Period.checked(since, until)
    with reported():
        values = account_values()
        copied = tables_in(values)  # one may have the name of an optional stream that is off
        by_default = copied if has_only_tables(values) else [one.name for one in enabled_streams(values)]
        declared = edition_in(values).streams
        chosen = choose(names, declared | copied if names else by_default)
    streams, tables = [declared[n] for n in chosen if n not in copied], [n for n in chosen if n in copied]
    if streams and not since:
        raise click.UsageError("Missing option '--since', which orders need. A copied table needs only --stream NAME.")
    if delete and not (repair and tables):
        raise click.UsageError("--delete goes with --repair and a copied table's --stream. Orders are only marked.")

    with program(PollerSettings if streams else ProgramSettings, one_shot=True) as (settings, lifecycle):
        tallies, unseen, of_tables = [], [], []
        if since and isinstance(settings, PollerSettings):
            wanted = Window(since.second, until.second if until else LAST_SECOND)
            tallies = verify_orders(settings, lifecycle, streams, wanted, archive=not no_archive, repair=repair)
            shops = blind_spots.shops_in(Database(settings.mysql))
            unseen = blind_spots.find(settings, shops, streams, archive=not no_archive)
        for table in tables:
            from ops.tables.verify import verify_table

            of_tables.append(verify_table(settings, lifecycle, table, repair=repair, delete=delete))
        agrees = report.agrees(tallies) and not any(tally.counts for tally in of_tables)
        if as_json:
            copied = {tally.stream: table_report.as_json(tally) for tally in of_tables}
            print_json(report.as_json(tallies, unseen) | {"agrees": agrees} | ({"tables": copied} if copied else {}))
        else:
            if tallies:
                report.show(tallies, unseen)
            for tally in of_tables:
                table_report.show(tally)
    sys.exit(0 if agrees else 1)
