"""Creates the tables and topics that are missing, and brings the code dictionary up to date."""

from collections.abc import Collection
from functools import partial

import structlog

from consumer.offsets.loss_check import LossCheck
from core.kafka.clients import Kafka
from core.mysql.database import Database
from core.mysql.migrations import migrate
from core.runtime.command import run_each
from core.runtime.lifecycle import Lifecycle
from core.settings.sections import CommonSettings
from core.state import codes, cursors, gaps, streams
from core.tables import catalogue
from core.tables.settings import TableSettings
from ops.setup import users_columns
from ops.setup.topics import CREATE_SECONDS, create_topics
from ops.tables.retiring import retire
from schemas.declaration import Stream
from schemas.labels import shipped_labels

log = structlog.get_logger()


def initialise(settings: CommonSettings, enabled: Collection[Stream] = ()) -> None:
    """Brings what is installed up to date, and installs the optional streams that are among the `enabled`."""
    kafka = Kafka(settings.kafka)
    database = Database(settings.mysql)
    applied = migrate(database)
    retire(database, keep=settings.tables)  # first, since that may free the name of a stream
    if any(stream.optional for stream in enabled):
        migrate(database, enabled)
    with database.transaction() as sql:
        installed = streams.installed(database, sql)
        of_orders = [name for name, one in installed.items() if isinstance(one, Stream)]
        codes.fill(database, sql, shipped_labels(database.edition.name))
        streams.add_missing(database, sql, dict.fromkeys(of_orders, True))
        cursors.fill_kinds(database, sql)
    users_columns.update_views(database)
    log.info("Tables are ready", database=str(database.address), migrations_applied=applied, streams=of_orders)
    created = create_topics(kafka, [*settings.tables, *catalogue.streams(database)], installed)
    log.info("Topics are ready", kafka=settings.kafka.bootstrap_servers, created=created)
    try:
        run_each(partial(_prepare_table, database, *table) for table in settings.tables.items())
    finally:
        _check_for_loss(kafka, database)


def _prepare_table(database: Database, stream: str, settings: TableSettings) -> None:
    from ops.tables.init import prepare

    prepare(database, stream, settings)


def _check_for_loss(kafka: Kafka, database: Database) -> None:
    # Notes each topic's id, or finds that a topic was recreated. A new one takes a moment to get its leaders.
    loss_check = LossCheck(kafka, database)
    Lifecycle().wait_out(loss_check.run, patience=CREATE_SECONDS, quiet=True)
    if loss_check.gaps:
        log.warning(gaps.describe(loss_check.gaps))
