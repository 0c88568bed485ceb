"""One stream's way from the ERP into Kafka."""

import json
from collections.abc import Callable, Iterator

import structlog

from core.kafka.dead_letters import DeadLetter, letter_id
from core.model.orders import Order
from core.state.in_flight import Published
from core.status import metrics
from core.times import Window, to_text
from producer.cleaning.cleaner import Cleaner, Unusable, to_message
from producer.connections import Connections, Horizon
from producer.windows.proof import Sighting
from producer.windows.reader import WindowReader, WindowResult, queries_for
from schemas.declaration import Stream

# Takes an order and its message.
Outlet = Callable[[Order, bytes], None]
_BATCH_BYTES = 2**19  # of messages

log = structlog.get_logger()


class Extractor:
    def __init__(self, connections: Connections, stream: Stream, *, archive: bool = False, quiet: bool = False) -> None:
        settings = connections.settings
        self.stream = stream
        self.published = 0
        self._connections = connections
        self._cleaner = Cleaner(stream, settings.erp.sid, settings.privacy)
        queries = queries_for(stream, settings, archive=archive)
        self._reader = WindowReader(connections.erp, queries, self._cleaner, settings.of_stream(stream.name).page_size)
        self._published_metric = metrics.PUBLISHED.labels(stream.name, connections.priority.name.lower())
        self._quiet = quiet
        self._log = log.bind(stream=stream.name)
        self._extra_fields_reported: set[str] = set()

    def publish_window(self, start: int, horizon: Horizon) -> Published | None:
        """Publishes the next window from `start`, and returns once the broker has confirmed all of it.

        Returns None when there is nothing up to the horizon.
        """
        connections = self._connections
        topic = connections.settings.kafka.topic(self.stream.name)
        while start <= (end := horizon()):
            # The proof holds only for a window that is wholly past.
            connections.lifecycle.sleep(end + 1 - connections.erp.clock.now())
            before = self.published
            reading = self._publish(Window(start, end))
            spans = {where: span for where, span in connections.publisher.confirm().items() if where.topic == topic}
            # If not, a reply showed that our clock was ahead, and the window may still grow.
            if reading.window.end <= horizon():
                self._report(reading, self.published - before)
                return Published(reading.window, reading.records, reading.unproven, spans, reading.reasons)
        return None

    def publish_range(self, start: int, horizon: Horizon) -> Iterator[Published]:
        while published := self.publish_window(start, horizon):
            yield published
            start = published.window.end + 1

    def publish_again(self, window: Window) -> Iterator[Published]:
        return self.publish_range(window.start, lambda: window.end)

    def ask_the_time(self) -> None:
        """Lets a reply correct the clock. The question is about the past, whichever clock is right."""
        self._reader.ask_the_time(int(self._connections.erp.clock.now()) - 86400)

    def _publish(self, wanted: Window) -> WindowResult:
        return self._read(wanted, self._send)

    def _send(self, order: Order, message: bytes) -> None:
        self._connections.publisher.publish(self.stream.name, str(order.id), message)
        self.published += 1

    def _read(self, wanted: Window, outlet: Outlet) -> WindowResult:
        def clean(sighting: Sighting) -> None:
            if self._cleaner.lacks_lines(sighting.record):
                return  # its window is unproven, so it is read again
            try:
                order = self._cleaner.clean(sighting.record, sighting.fetched_at, asked=sighting.asked)
                message = to_message(order)
            except Unusable as problem:
                self._set_aside(sighting, wanted, str(problem))
            else:
                outlet(order, message)

        return self._reader.read(wanted, clean)

    def _read_in_batches(self, wanted: Window, outlet: Callable[[list[Order]], None]) -> WindowResult:
        waiting: list[Order] = []
        waiting_bytes = 0

        def collect(order: Order, message: bytes) -> None:
            nonlocal waiting, waiting_bytes
            waiting.append(order)
            waiting_bytes += len(message)
            if waiting_bytes > _BATCH_BYTES:
                outlet(waiting)
                waiting, waiting_bytes = [], 0

        reading = self._read(wanted, collect)
        outlet(waiting)
        return reading

    def _set_aside(self, sighting: Sighting, wanted: Window, reason: str) -> None:
        name = self.stream.name
        # Escaped, as one emoji makes any other text four times its size.
        record = json.dumps(self._cleaner.hide(sighting.record)).encode()
        number = self._cleaner.peek(sighting.record, self.stream.number)
        origin = f"the window from {to_text(wanted.start)}"
        modified = to_text(sighting.modified if sighting.modified and sighting.modified in wanted else wanted.start)
        letter = DeadLetter(letter_id(name, record), name, "poller", origin, number, reason, modified, record)
        self._connections.dead_letters.set_aside(letter)

    def _report(self, reading: WindowResult, published: int) -> None:
        extra = self._cleaner.extra_counts
        self._published_metric.inc(published)
        metrics.EXTRA_VALUES.labels(self.stream.name).inc(extra.total())
        report = self._log.info if published and not self._quiet else self._log.debug
        counts = {"values_in_extra": extra.total()} if extra else {}
        report("Published a window", window=str(reading.window), orders=published, **counts)
        if new_fields := sorted(extra.keys() - self._extra_fields_reported)[: 1000 - len(self._extra_fields_reported)]:
            self._log.warning("Unknown or unfit values were kept in `extra`", fields=new_fields[:50])
        self._extra_fields_reported.update(new_fields)
        extra.clear()
        for window in reading.unproven:
            self._log.warning(
                "Could not prove a window complete", window=str(window), reason=reading.reasons.get(window)
            )
