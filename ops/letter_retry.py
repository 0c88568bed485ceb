"""Gives a dead letter another chance, once its cause has been mended."""

import time
from functools import cached_property

from consumer.writer import Writer
from core import in_flight
from core.avro import UnreadableMessage
from core.errors import Failure, SettingsError, Unavailable
from core.in_flight import Published
from core.lifecycle import Lifecycle
from core.mysql import Database
from core.orders import Order
from core.settings import PollerSettings, ProgramSettings
from core.settings_loader import load_settings
from core.streams import STREAMS
from core.times import Window, to_second
from ops.letter_box import Letter
from producer.cleaning import Cleaner, Unusable, to_message
from producer.erp.budget import Priority
from producer.erp.client import Query
from producer.reader import queries_for
from producer.station import Station


class Retrier:
    def __init__(self, settings: ProgramSettings, lifecycle: Lifecycle, database: Database) -> None:
        self._lifecycle = lifecycle
        self._writer = Writer(database, settings.transfers.min_status)

    def retry(self, letter: Letter, message: bytes | None) -> str | None:
        """With no message, asks the ERP for the order. Returns why it failed again, if it did."""
        try:
            if message is not None:
                # It has been in Kafka already, and only MySQL can say whether it now fits.
                self._writer.write([Order.decode(STREAMS[letter.stream], message)])
            else:
                self._publish(self._fetch(letter))
        except (SettingsError, Unavailable):
            raise  # as it would for every other letter
        except (UnreadableMessage, Unusable, Failure) as problem:
            return str(problem)
        return None

    @cached_property
    def _station(self) -> Station:
        """On demand, because the consumer's letters need no ERP credentials."""
        return Station(load_settings(PollerSettings), self._lifecycle, Priority.SWEEP)

    def _fetch(self, letter: Letter) -> Order:
        """The record as received is as unusable as before, but the ERP may have a better one by now."""
        if not letter.number:
            raise Unusable(f"{letter.reason}, and no number to ask the ERP for")
        station, stream = self._station, STREAMS[letter.stream]
        cleaner = Cleaner(stream, station.settings.erp.sid)
        # A number overrides the window, but Qimen wants one all the same.
        window = Window(int(time.time()) - 60, int(time.time()))
        endpoints = {query.endpoint: None for query in queries_for(stream, station.settings, archive=True)}
        for endpoint in endpoints:
            page = station.erp.fetch(Query(stream, endpoint, {stream.number: letter.number}), window, 0, 1)
            if page.records and cleaner.peek(page.records[0], stream.number) == letter.number:
                return cleaner.clean(page.records[0], page.fetched_at)
        raise Unusable("the ERP shows no order of that number now")

    def _publish(self, order: Order) -> None:
        station, second = self._station, to_second(order.version.modified)
        station.publisher.publish(order.stream.name, str(order.id), to_message(order))
        published = Published(Window(second, second), 1, [], station.publisher.confirm())
        with station.database.transaction() as sql:
            in_flight.record(station.database, sql, "retry", [published])
