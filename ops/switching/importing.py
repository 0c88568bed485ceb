"""Publishes the old tables' orders, as versions that any from the ERP replaces: `wdtsync import`."""

import hashlib
import time
from collections.abc import Sequence
from functools import partial

import structlog

from core.errors import Failure
from core.kafka import group
from core.kafka.clients import Kafka
from core.kafka.partitions import Partitions
from core.kafka.publisher import Publisher
from core.mysql.database import Database
from core.mysql.migrations import require_current
from core.runtime.lifecycle import Lifecycle
from core.settings.sections import SwitchSettings
from core.state import cursors
from core.state.account import tied_account
from core.times import LAST_SECOND, Window, to_second, to_text
from core.words import counted
from ops.options import TypedTime
from ops.switching.old_orders import OldOrder, OldOrders, Unreadable, old_streams
from producer.cleaning.cleaner import Unusable, to_message
from producer.cleaning.privacy_guard import check_privacy
from producer.windows.backfill import PATIENCE
from schemas.declaration import Stream

# Live orders queue behind ours, and short retention could lose a long backlog.
MOST_WAITING = 10_000
_BEFORE_EVERY_ID = -(2**63)
_BATCHES_A_STEP = 10
_PROGRESS_SECONDS = 10
_MOST_NAMED = 20

log = structlog.get_logger()


def import_orders(
    settings: SwitchSettings,
    lifecycle: Lifecycle,
    streams: Sequence[Stream],
    since: TypedTime | None,
    until: TypedTime | None,
    *,
    restart: bool,
) -> None:
    database, kafka = Database(settings.mysql), Kafka(settings.kafka)
    require_current(database, streams)
    kafka.require_topics(stream.name for stream in streams)
    with database.transaction() as sql:
        check_privacy(database, sql, settings.privacy)
        # The ERP has accepted this one, whereas a mistyped setting would stick to the tables.
        if not (sid := tied_account(database, sql)):
            raise Failure("These tables belong to no ERP account yet. Run `poller --window` once, and then this.")
    wanted = Window(since.second if since else 0, until.second if until else LAST_SECOND)
    left_out = 0
    with old_streams(settings, lifecycle, streams, sid) as sources:
        for old in sources:
            # Named by the command, so that the same one resumes and any other starts afresh.
            name = hashlib.sha256(repr([old.where, since and since.name, until and until.name]).encode()).hexdigest()
            left_out += _Import(old, name, wanted, database, kafka, lifecycle).run(restart=restart)
    log.info("Finished", next="`wdtsync verify --repair` over the imported time makes it count as complete")
    if left_out:
        raise Failure(
            f"{counted(left_out, 'order was', 'orders were')} left out, as the log says. "
            "`verify --repair` takes them from the ERP."
        )


class _Import:
    def __init__(
        self, old: OldOrders, name: str, wanted: Window, database: Database, kafka: Kafka, lifecycle: Lifecycle
    ) -> None:
        self._old, self._wanted, self._database, self._lifecycle = old, wanted, database, lifecycle
        self._stream, self._name = old.stream.name, name
        # Where the ERP has been read, an order that only the old tables have is one that the ERP does not.
        self._read = cursors.ranges_read(database, self._stream)
        self._publisher, self._topic = Publisher(kafka, lifecycle), Partitions(kafka, [self._stream])
        self._log = log.bind(stream=self._stream)
        self._published = self._left_out = 0

    def run(self, *, restart: bool) -> int:
        """Returns how many orders could not be imported."""
        old, saved = self._old, None if restart else self._saved()
        after = _BEFORE_EVERY_ID if saved is None else saved
        self._log.info("Importing", except_what_was_read_since=[to_text(window.start) for window in self._read])
        for table, columns in old.columns_left_out.items():
            if columns:
                self._log.info("Leaving out columns that are not the ERP's", table=table, columns=columns)
        if nameless := old.list_ids(self._wanted):
            self._log.warning(f"Leaving out rows that have no usable {old.stream.key}", rows=nameless)
        total, done, next_progress = old.count(after=after), 0, 0.0
        if saved is not None:
            self._log.info("Resuming" if total else "Nothing is left; --restart imports all again", after=after)
        for number, batch in enumerate(old.batches(after=after)):
            self._lifecycle.check()
            if not number % _BATCHES_A_STEP:
                self._wait_for_consumers()
            for one in filter(None, batch.values()):
                self._publish(one)
            done += len(batch)
            if done == total or not (number + 1) % _BATCHES_A_STEP:
                self._publisher.confirm()
                self._lifecycle.wait_out(partial(self._save, max(batch)), patience=PATIENCE)
                if done == total or time.monotonic() >= next_progress:
                    next_progress = time.monotonic() + _PROGRESS_SECONDS
                    self._log.info("Progress", orders=self._published, percent=round(100 * done / total, 1))
        return self._left_out + nameless

    def _publish(self, one: OldOrder | Unreadable) -> None:
        if isinstance(one, Unreadable):
            self._leave_out(one)
        elif self._is_wanted(to_second(one.order.modified)):
            try:
                self._publisher.publish(self._stream, str(one.order.id), to_message(one.order))
                self._published += 1
            except Unusable as problem:
                self._leave_out(Unreadable(one.order.id, str(problem)))

    def _is_wanted(self, modified: int) -> bool:
        return modified in self._wanted and not any(modified in window for window in self._read)

    def _leave_out(self, one: Unreadable) -> None:
        self._left_out += 1
        if self._left_out <= _MOST_NAMED:
            self._log.warning("Leaving out an order", id=one.id, reason=one.reason)

    def _wait_for_consumers(self) -> None:
        def waiting() -> int:
            lags = self._lifecycle.wait_out(lambda: group.lags(self._topic), patience=PATIENCE)
            return sum(lag.messages for lag in lags)

        next_reminder = time.monotonic() + _PROGRESS_SECONDS
        while (messages := waiting()) > MOST_WAITING:
            if time.monotonic() >= next_reminder:
                next_reminder += 60
                self._log.warning("Waiting for the consumers; start one if none runs", messages=messages)
            self._lifecycle.sleep(0.5)

    def _saved(self) -> int | None:
        with self._database.transaction() as sql:
            ask = f"SELECT through_id FROM {self._database.table('sync_import')} WHERE stream = %s AND name = %s"
            sql.execute(ask, [self._stream, self._name])
            return next((through for (through,) in sql.fetchall()), None)

    def _save(self, through_id: int) -> None:
        with self._database.transaction() as sql:
            sql.execute(
                f"INSERT INTO {self._database.table('sync_import')} VALUES (%s, %s, %s) "
                "ON DUPLICATE KEY UPDATE through_id = VALUES(through_id)",
                [self._stream, self._name, through_id],
            )
