"""Tries a dead letter again: writes its message straight to MySQL, or else asks the source and publishes its reply."""

from functools import cached_property

from consumer.sinks.prepared import read
from consumer.sinks.writer import Writer
from core.errors import Failure, SettingsError, Unavailable
from core.model.avro import UnreadableMessage
from core.model.orders import Order
from core.mysql.database import Database
from core.runtime.lifecycle import Lifecycle
from core.settings.loader import load_settings
from core.settings.sections import PollerSettings, ProgramSettings
from core.state import streams
from core.tables.rows import Decoder
from core.times import LAST_SECOND, to_second
from ops.dlq.letters import Letter
from producer.cleaning.cleaner import Unusable
from producer.connections import Connections
from producer.erp.budget import Priority
from producer.lookup import look_up, publish_one
from schemas.declaration import Declaration
from schemas.streams import STREAMS


class Retrier:
    def __init__(self, settings: ProgramSettings, lifecycle: Lifecycle, database: Database) -> None:
        self._settings, self._lifecycle, self._database = settings, lifecycle, database
        self._writer = Writer(database, settings.min_statuses(), keep_history=settings.history.enabled)

    def retry(self, letter: Letter, message: bytes | None) -> str | None:
        """Writes the message, or asks the source again if there is none. Returns why it failed, or None."""
        try:
            if message is not None:
                # It has been in Kafka already, and only MySQL can say whether it now fits.
                self._writer.write([read(letter.stream, message, Decoder(), self._database.edition)])
            elif letter.stream not in self._installed:
                self._read_row_again(letter)
            else:
                order = self._fetch(letter)
                publish_one(self._connections, order, "retry", self._vouched_before(letter))
        except (SettingsError, Unavailable):
            raise  # as it would for every other letter
        except (UnreadableMessage, Unusable, Failure) as problem:
            return str(problem)
        return None

    @cached_property
    def _installed(self) -> dict[str, Declaration]:
        with self._database.transaction() as sql:
            return streams.installed(self._database, sql)

    @cached_property
    def _connections(self) -> Connections:
        """Connects to the ERP on first use, because the consumer's letters need no ERP credentials."""
        connections = Connections(load_settings(PollerSettings), self._lifecycle, Priority.BACKFILL)
        connections.check_setup(one for one in self._installed.values() if one.name in STREAMS)
        return connections

    def _vouched_before(self, letter: Letter) -> int:
        """Returns where the letter holds the claim, as its order must do until it has landed."""
        with self._database.transaction() as sql:
            letters = self._database.table("sync_dead_letter")
            sql.execute(f"SELECT MIN(vouched_before) FROM {letters} WHERE id = %s", [letter.id])
            [(moment,)] = sql.fetchall()
        return to_second(moment) if moment else LAST_SECOND

    def _read_row_again(self, letter: Letter) -> None:
        from producer.tables.extractor import TableExtractor
        from producer.tables.mending import publish_again

        if letter.stream not in self._settings.tables or letter.number is None:
            raise Unusable(f"it cannot be fetched alone; only a read of [tables.{letter.stream}] can replace it")
        extractor = TableExtractor(self._settings, self._lifecycle, letter.stream)
        publish_again(extractor, extractor.open(), [letter.number], delete=False)
        if reason := extractor.refused.get(letter.number):
            raise Unusable(reason)

    def _fetch(self, letter: Letter) -> Order:
        """Fetches the order again. The stored record is as unusable as before, but the ERP may have a better one."""
        if letter.stream not in STREAMS:
            raise Unusable(f"Kafka no longer has it; the next read of the {letter.stream} replaces it")
        if not letter.number:
            raise Unusable(f"{letter.reason}, and it has no number to ask the ERP for")
        if not (found := look_up(self._connections, [self._database.edition.streams[letter.stream]], letter.number)):
            raise Unusable("the ERP shows no order of that number now")
        return found.order
