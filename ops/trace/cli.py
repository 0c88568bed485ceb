"""Defines the `wdtsync trace` command."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress

import click

from core.errors import Failure, SettingsError
from core.mysql.database import Database
from core.runtime.command import program
from core.settings.sections import PollerSettings
from ops.options import archive_option
from ops.reporting.terminal import say
from ops.trace import pasted, report, tracing
from ops.trace.search import MOST_HITS, Hit, nearest, search
from producer.cli_options import stream_option
from producer.connections import Connections
from producer.erp.budget import Priority
from schemas.declaration import Stream


@click.command()
@click.argument("number")
@click.argument("more", nargs=-1, metavar="[NUMBER]...")
@stream_option
@archive_option
def trace(number: str, streams: list[Stream], no_archive: bool, more: Sequence[str] = ()) -> None:
    """Show an order in the ERP, Kafka and MySQL, or why it is not there.

    NUMBER is the ERP's own number of any document, such as a trade_no or refund_no. For a document that is in MySQL,
    it can also be the platform's order or refund number, or a tracking number. It also lists the documents that
    follow, such as an order's stock-outs and refunds. Exits 1 if nothing has a number, or a place could not be asked.

    \b
    Examples:
      wdtsync trace JY202611110001
      wdtsync trace SF1234567890123 4100000000000000001
    """
    text = " ".join([number, *more])
    with program(PollerSettings, one_shot=True) as (settings, lifecycle):
        # Only a few calls, for a person who waits, and with MySQL down too.
        connections, has_failed = Connections(settings, lifecycle, Priority.LIVE), False
        if not (found := _search(Database(settings.mysql, impatient=True), streams, text)):
            raise SettingsError("NUMBER is empty. Give an order's number, or a tracking number.")
        for own_number, among in _own_numbers(found, streams):
            result = tracing.trace(connections, among, own_number, archive=not no_archive)
            report.show(result, settings)
            has_failed |= bool(result.errors) or not (result.id or result.unusable or result.letters)
    sys.exit(int(has_failed))


def _search(database: Database, streams: Sequence[Stream], text: str) -> dict[str, list[Hit]]:
    try:
        with suppress(Failure), database.snapshot() as sql:  # if MySQL is down, the trace itself says so
            return search(database, sql, streams, text)
        return {number: [] for number in pasted.numbers_in(text)}
    except pasted.TooMany as error:
        raise SettingsError(str(error)) from None


def _own_numbers(found: dict[str, list[Hit]], streams: Sequence[Stream]) -> Iterator[tuple[str, Sequence[Stream]]]:
    """Yields each number to ask the ERP for, with the streams to ask. It first says what led to it."""
    for place, (typed, hits) in enumerate(found.items()):
        if place:
            say()
        others = [hit for hit in nearest(hits) if hit.kind not in ("own", "former") and hit.number]
        if not others:
            yield typed, streams
            continue
        report.show_match(typed, others)
        for hit in others[:MOST_HITS]:
            say()
            yield str(hit.number), [hit.stream]
