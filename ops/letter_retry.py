"""Gives a dead letter another chance, once its cause has been mended."""

from functools import cached_property

from consumer.ready import read
from consumer.writer import Writer
from core.avro import UnreadableMessage
from core.errors import Failure, SettingsError, Unavailable
from core.lifecycle import Lifecycle
from core.mysql import Database
from core.orders import Order
from core.settings import PollerSettings, ProgramSettings
from core.settings_loader import load_settings
from core.streams import SOURCES, STREAMS
from core.tables.rows import Decoder
from ops.letter_box import Letter
from producer.cleaning import Unusable
from producer.erp.budget import Priority
from producer.lookup import look_up, publish_one
from producer.station import Station


class Retrier:
    def __init__(self, settings: ProgramSettings, lifecycle: Lifecycle, database: Database) -> None:
        self._settings, self._lifecycle = settings, lifecycle
        self._writer = Writer(database, settings.transfers.min_status, keep_history=settings.history.enabled)

    def retry(self, letter: Letter, message: bytes | None) -> str | None:
        """With no message, asks the ERP for the order. Returns why it failed again, if it did."""
        try:
            if message is not None:
                # It has been in Kafka already, and only MySQL can say whether it now fits.
                self._writer.write([read(letter.stream, message, Decoder())])
            elif letter.stream not in SOURCES:
                self._read_row_again(letter)
            else:
                order = self._fetch(letter)
                publish_one(self._station, order, "retry")
        except (SettingsError, Unavailable):
            raise  # as it would for every other letter
        except (UnreadableMessage, Unusable, Failure) as problem:
            return str(problem)
        return None

    @cached_property
    def _station(self) -> Station:
        """On demand, because the consumer's letters need no ERP credentials."""
        station = Station(load_settings(PollerSettings), self._lifecycle, Priority.SWEEP)
        station.check_setup(STREAMS.values())
        return station

    def _read_row_again(self, letter: Letter) -> None:
        from producer.tables.feed import TableFeed
        from producer.tables.mending import publish_again

        if letter.stream not in self._settings.tables or letter.number is None:
            raise Unusable(f"only a read of [tables.{letter.stream}] can mend it")
        feed = TableFeed(self._settings, self._lifecycle, letter.stream)
        publish_again(feed, feed.open(), [letter.number], delete=False)
        if reason := feed.refused.get(letter.number):
            raise Unusable(reason)

    def _fetch(self, letter: Letter) -> Order:
        """The record as received is as unusable as before, but the ERP may have a better one by now."""
        if letter.stream not in STREAMS:
            raise Unusable(f"Kafka no longer has it; the next read of the {letter.stream} replaces it")
        if not letter.number:
            raise Unusable(f"{letter.reason}, and no number to ask the ERP for")
        if not (found := look_up(self._station, [STREAMS[letter.stream]], letter.number)):
            raise Unusable("the ERP shows no order of that number now")
        return found.order
