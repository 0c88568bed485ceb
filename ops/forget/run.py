"""Finds a buyer's documents, asks the user, and erases the details in MySQL and then in Kafka."""

from collections.abc import Sequence
from functools import partial

from pymysql.cursors import Cursor

from core.errors import Failure, SettingsError
from core.kafka.clients import Kafka
from core.kafka.publisher import Publisher
from core.model.erasure import Tag
from core.mysql.database import Database
from core.mysql.migrations import require_current
from core.runtime.command import run_each
from core.runtime.lifecycle import Lifecycle
from core.settings.sections import ConsumerSettings
from core.state import erasing, forgotten
from core.state.erasing import Document
from core.words import counted
from ops.forget import in_kafka
from ops.forget.in_mirror import update_mirror
from ops.reporting.terminal import ask_first, console, say, table
from ops.trace import pasted
from ops.trace.search import MOST_HITS, Hit, search

MOST_DOCUMENTS = 100  # for one number. More would hardly be one buyer's, and there is no way back.


def forget_buyers(settings: ConsumerSettings, lifecycle: Lifecycle, text: str, *, confirmed: bool) -> None:
    database, kafka = Database(settings.mysql), Kafka(settings.kafka)
    require_current(database)
    with database.snapshot() as sql:
        tags, rows = _find(database, sql, text)
    console.print(table(["Given", "Stream", "Document"], rows))
    ask_first(
        "Erase the buyer's details of these documents? This cannot be undone",
        "Nothing was erased.",
        confirmed=confirmed,
    )

    def erase() -> list[Document]:
        with database.transaction() as sql:
            forgotten.lock(database, sql, to_change=True)
            return erasing.erase(database, sql, tags)

    documents = lifecycle.wait_out(erase, patience=60)
    say(f"Erased the buyer's details of {counted(len(documents), 'document')} in MySQL, with their history.", "green")
    publisher = Publisher(kafka, lifecycle)
    try:
        run_each(
            [
                partial(in_kafka.rewrite_dead_letters, kafka, publisher, database),
                partial(update_mirror, settings, lifecycle, kafka, database, tags),
                partial(in_kafka.say_when_copies_expire, kafka, {stream for _, stream, _ in rows}),
            ]
        )
    except Failure as failure:
        raise Failure(f"MySQL is done, but Kafka is not. {failure} Then run this command again.") from None
    say("Backups, MySQL's binary logs, your own exports and the ERP itself still have the details.")


def _find(database: Database, sql: Cursor, text: str) -> tuple[set[Tag], list[tuple[str, str, str]]]:
    """Returns the tags to forget, and a row for each document. It fails unless every number is known."""
    streams = erasing.buyers_streams(database, sql)
    try:
        found = search(database, sql, streams, text)
    except pasted.TooMany as error:
        raise SettingsError(str(error)) from None
    if not found:
        raise SettingsError("NUMBER is empty. Give an order's number.")
    tags, rows = set[Tag](), list[tuple[str, str, str]]()
    for number, hits in found.items():
        sql.execute(
            f"SELECT DISTINCT stream FROM {database.table('sync_dead_letter')} "
            "WHERE LOWER(number) = %s AND stream IN %s",
            [number.lower(), [stream.name for stream in streams]],
        )
        set_aside = [stream for (stream,) in sql.fetchall()]
        if not (set_aside or hits):
            raise Failure(
                f"No order, stock-out, refund or return has the number {number}, so nothing was erased. If wdtsync has "
                "not read it yet, fetch it with `wdtsync resync NUMBER` first."
            )
        own = {Tag.of(stream, number) for stream in set_aside}
        documents = _of_one_buyer(database, sql, number, own, hits)
        tags = tags.union(own, *(one.own | one.linked for one in documents))
        rows += [(number, one.stream.name, one.number) for one in documents]
        rows += [(number, stream, "a dead letter") for stream in set_aside]
    return tags, rows


def _of_one_buyer(database: Database, sql: Cursor, number: str, tags: set[Tag], hits: Sequence[Hit]) -> list[Document]:
    """Returns all documents that a number leads to. It fails if they may belong to different buyers."""
    first = {Tag.of(f"{hit.stream.name}.id", hit.id) for hit in hits[:1]}
    try:
        documents = erasing.related(database, sql, tags | first, both_ways=True, most=MOST_DOCUMENTS)
    except erasing.TooMany as error:
        raise Failure(f"{number} leads to {error}. They can hardly be one buyer's, so nothing was erased.") from None
    is_cut_short = len(hits) > MOST_HITS and any(hit.kind == "tracking" for hit in hits)
    if is_cut_short or {(hit.stream, hit.id) for hit in hits} - {(one.stream, one.id) for one in documents}:
        some = ", ".join(str(hit.number) for hit in hits[:MOST_HITS])
        raise Failure(
            f"Documents that may be different buyers' have the number {number}, such as {some}. Nothing was erased. "
            "Give the ERP's own numbers of those that you mean."
        )
    return documents
